"""The populations are synthetic: each detection is correct with a probability that depends on its score."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from aedtf.errors import InputError
from aedtf.evaluation.review_precision import StratumCounts, estimate_precision, estimate_review_precision
from aedtf.evaluation.review_sample import STRATUM_MIN_SCORES, draw_review_sample
from aedtf.reports.review_precision import format_review_precision

# The parameters of the scores' beta distribution, and the probability that a detection is correct.
POPULATIONS = {
    "uniform": ((1, 1), lambda scores: scores),
    "mostly_low": ((1, 4), lambda scores: scores),
    "mostly_high": ((6, 1), lambda scores: scores),
    "bimodal": ((0.4, 0.4), lambda scores: scores**2),
    "separable": ((2, 2), lambda scores: 1 / (1 + np.exp(-25 * (scores - 0.5)))),
    "uninformative": ((3, 2), lambda scores: 0.7),
}


def build_population(name="uniform", count=2000, seed=0):
    """Return detections whose column `accepted` is the verdict that a reviewer would give."""
    rng = np.random.default_rng(seed)
    shape, compute_probability = POPULATIONS[name]
    scores = rng.beta(*shape, count).round(4)
    onsets = np.arange(count, dtype=float)
    columns = {"filename": [f"site/{index % 50}.wav" for index in range(count)], "onset": onsets}
    columns |= {"offset": onsets + 1, "event_label": "auk", "score": scores}
    return pd.DataFrame(columns | {"accepted": rng.random(count) < compute_probability(scores)})


def review_sample(population, count):
    return population.loc[draw_review_sample(population, count)]


def estimate_class(review, population, precision=0.9):
    metrics = estimate_review_precision(review, population.drop(columns="accepted"), precision)
    return metrics["per_class"]["auk"]


@pytest.fixture(scope="module")
def population():
    return build_population()


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.parametrize(
    ("detection_count", "sample_count", "max_coverage"),
    [(30, 20, 1), (2000, 20, 1), (2000, 50, 0.98), (2000, 100, 0.98), (2000, 400, 0.97)],
)
def test_intervals_cover_about_95_percent(name, detection_count, sample_count, max_coverage):
    population = build_population(name, detection_count)
    strata = np.digitize(population["score"], STRATUM_MIN_SCORES[1:])
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    correct_counts = np.bincount(strata[population["accepted"]], minlength=len(sizes))
    sample_sizes = np.bincount(strata[draw_review_sample(population, sample_count)])
    rng = np.random.default_rng(1)
    samples = rng.hypergeometric(correct_counts, sizes - correct_counts, sample_sizes, (1500, len(sizes)))
    counts = (StratumCounts(sizes, accepted, sample_sizes - accepted, 0 * sizes) for accepted in samples)
    lower_limits, upper_limits = np.array([estimate_precision(count)["interval"] for count in counts]).T
    expected = population["accepted"].mean()
    assert 0.925 <= np.mean((lower_limits <= expected) & (expected <= upper_limits)) <= max_coverage


@pytest.mark.slow
def test_partial_reviews_give_unbiased_estimates_and_valid_thresholds():
    errors, coverages, threshold_precisions = [], [], []
    for seed in range(80):
        population = build_population("mostly_high", 800, seed)
        estimate = estimate_class(review_sample(population, 400)[: 100 + seed], population, 0.85)
        expected = population["accepted"].mean()
        errors.append(estimate["precision"] - expected)
        coverages.append(estimate["interval"][0] <= expected <= estimate["interval"][1])
        if threshold := estimate["threshold"]:
            retained = population[population["score"] >= threshold["min_score"]]
            threshold_precisions.append(retained["accepted"].mean())
    assert abs(np.mean(errors)) < 0.01
    assert np.mean(coverages) >= 0.9
    assert len(threshold_precisions) > 40
    assert np.mean(np.array(threshold_precisions) >= 0.85) >= 0.95


@pytest.mark.parametrize("accepted_count", [0, 37, 190, 200])
def test_interval_of_one_large_stratum_is_wilson_interval(accepted_count):
    counts = StratumCounts(*np.array([[10**9], [accepted_count], [200 - accepted_count], [0]]))
    expected = binomtest(accepted_count, 200).proportion_ci(method="wilson")
    assert estimate_precision(counts)["interval"] == pytest.approx(expected, abs=5e-4)


def test_strata_are_weighted_by_size():
    counts = StratumCounts(*np.array([[900, 100], [2, 10], [8, 0], [0, 0]]))
    assert estimate_precision(counts)["precision"] == pytest.approx(0.9 * 0.2 + 0.1)


def test_complete_review_is_exact():
    population = build_population(count=7)
    assert estimate_class(population, population)["interval"] == [population["accepted"].mean()] * 2


def test_review_of_highest_scores_describes_only_those(population):
    estimate = estimate_class(population[population["score"] >= 0.9], population)
    assert estimate["precision"] is None
    assert [row["min_score"] for row in estimate["by_threshold"] if row["interval"]] == [0.9, 0.95, 0.98]


@pytest.mark.parametrize(
    "select_review",
    [
        lambda population: population.nlargest(30, "score"),
        lambda population: population.sort_values("score")[::8],
        lambda population: population[population["filename"] < "site/2"],
    ],
    ids=["highest_scores", "evenly_spaced_scores", "some_recordings"],
)
def test_nonrandom_review_is_rejected(population, select_review):
    with pytest.raises(InputError, match="random sample"):
        estimate_class(select_review(population), population)


def test_review_of_only_acceptances_gives_no_overall_precision(population):
    assert estimate_class(review_sample(population, 400).query("accepted"), population)["precision"] is None


def test_verdicts_outside_sample_are_counted_and_left_out(population):
    sample = review_sample(population, 100)
    others = population.drop(draw_review_sample(population, 300)).query("accepted")[:40]
    metrics = estimate_review_precision(pd.concat([sample, others]), population)
    assert metrics["per_class"]["auk"] == estimate_class(sample, population)
    assert "not in the random sample: 40." in format_review_precision(metrics)


def test_skipped_detections_widen_interval(population):
    sample = review_sample(population, 200)
    complete = estimate_class(sample, population)
    incomplete = estimate_class(sample.drop(sample.index[40:50]), population)
    assert incomplete["skipped"] == 10
    assert incomplete["interval"][0] < complete["interval"][0] < complete["interval"][1]
    assert incomplete["interval"][1] > complete["interval"][1]


def test_verdicts_match_despite_directory_spelling_and_shifted_times(population):
    sample = review_sample(population, 100)
    filenames = sample["filename"].str.removeprefix("site/")
    review = sample.assign(filename=filenames, event_label="Auk", onset=sample["onset"] + 0.1)
    assert estimate_class(review, population) == estimate_class(sample, population)


def test_new_class_of_relabeled_detection_is_unmatched(population):
    sample = review_sample(population, 100)
    review = pd.concat([sample, sample[:1].assign(event_label="gull", accepted=True)])
    assert estimate_review_precision(review, population)["unmatched_verdicts"] == 1


def test_contradictory_verdicts_are_rejected(population):
    review = pd.concat([population[:1].assign(accepted=accepted) for accepted in (True, False)])
    with pytest.raises(InputError, match="two verdicts"):
        estimate_class(review, population)


@pytest.mark.parametrize("count", [0, 20])
def test_review_of_other_detections_is_rejected(population, count):
    with pytest.raises(InputError, match="no verdict of the review"):
        estimate_class(population[:20].assign(filename="other.wav"), population[:count])


@pytest.mark.parametrize(
    ("name", "sample_count", "expected"),
    [
        ("separable", 300, "supported"),
        ("separable", 15, "too few verdicts"),
        ("uninformative", 1900, "not reached"),
    ],
)
def test_threshold_status(name, sample_count, expected):
    population = build_population(name)
    metrics = estimate_review_precision(review_sample(population, sample_count), population, 0.9)
    assert json.loads(json.dumps(metrics))["per_class"]["auk"]["threshold_status"] == expected
    assert expected.replace("supported", "0.60") in format_review_precision(metrics)
