"""Fitting the calibration, on synthetic outcomes whose true curve is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from aedtf.data.segments import AudioSegment, ClassIntervals
from aedtf.evaluation.calibration_fit import OUTCOME_COLUMNS, collect_outcomes, fit_calibration
from aedtf.events import build_event_table
from aedtf.inference.calibration import calibrate_score
from tests.inference.test_backend import CONTEXT_SAMPLES, SAMPLE_RATE_HZ, PolarityBackend, generate_pulses


def generate_outcomes(label, count, slope, intercept, is_reviewed=False):
    rng = np.random.default_rng(count)
    scores = rng.uniform(0.2, 0.99, count).round(4)
    is_correct = rng.random(count) < expit(slope * logit(scores) + intercept)
    return pd.DataFrame(
        {"event_label": label, "score": scores, "is_correct": is_correct, "is_reviewed": is_reviewed}
    )


def test_many_events_recover_each_class_curve():
    outcomes = pd.concat([generate_outcomes("a", 4000, 2, -1), generate_outcomes("b", 4001, 0.7, 0.5)])
    curves = fit_calibration(outcomes, ["a", "b"])
    assert (curves["a"].slope, curves["a"].intercept) == pytest.approx((2, -1), abs=0.15)
    assert (curves["b"].slope, curves["b"].intercept) == pytest.approx((0.7, 0.5), abs=0.15)
    assert sum(curves["a"].detection_counts) == 4000
    assert sum(curves["a"].correct_counts) == outcomes["is_correct"].iloc[:4000].sum()


def test_class_without_events_follows_the_others():
    curves = fit_calibration(generate_outcomes("a", 1000, 2, -2), ["a", "absent"])
    assert calibrate_score(0.6, curves["absent"]) == pytest.approx(
        calibrate_score(0.6, curves["a"]), abs=0.06
    )


def test_no_events_give_the_identity():
    curves = fit_calibration(build_event_table(columns=OUTCOME_COLUMNS), ["a"])
    assert calibrate_score(0.6, curves["a"]) == 0.6


@pytest.mark.parametrize(("count", "slope", "intercept"), [(3, 1, 50), (3, 1, -50), (300, -3, 0)])
def test_degenerate_outcomes_give_an_increasing_curve_below_certainty(count, slope, intercept):
    curve = fit_calibration(generate_outcomes("a", count, slope, intercept), ["a"])["a"]
    assert 0.01 < calibrate_score(0.5, curve) < calibrate_score(0.8, curve) < 0.99


def test_optimistic_reviews_do_not_inflate_scores_or_counts():
    held_out = generate_outcomes("a", 300, 1, 0)
    outcomes = pd.concat([held_out, generate_outcomes("a", 2000, 1, 2, is_reviewed=True)])
    curve = fit_calibration(outcomes, ["a"])["a"]
    assert calibrate_score(0.5, curve) == pytest.approx(0.5, abs=0.07)
    assert sum(curve.detection_counts) == len(held_out)


def test_reviews_lower_the_scores_of_a_class_that_they_reject():
    tables = [generate_outcomes(label, 100, 1, intercept, True) for label, intercept in [("a", 1), ("b", -2)]]
    curves = fit_calibration(pd.concat(tables), ["a", "b"])
    assert calibrate_score(0.7, curves["b"]) < calibrate_score(0.7, curves["a"]) - 0.3


def test_outcomes_need_an_overlap_of_the_same_class_and_omit_unreviewed_detections():
    backend = PolarityBackend()
    samples = generate_pulses()
    annotated = AudioSegment(samples, SAMPLE_RATE_HZ, np.array([[1.4, 1.7], [42, 44]]), np.array([0, 0]))
    decisions = ClassIntervals(np.array([[1.4, 1.7], [44.9, 45]]), np.array([0, 1]))
    log_posteriors = backend.score_block(np.pad(samples, CONTEXT_SAMPLES))
    segments = [annotated, replace(annotated, target_intervals=decisions)]
    assert collect_outcomes(backend, segments, [log_posteriors] * 2).values.tolist() == [
        ["positive", 0.9, True, False],
        ["positive", 0.7, False, False],
        ["negative", 0.8, False, False],
        ["negative", 0.6, False, False],
        ["positive", 0.9, True, True],
        ["negative", 0.6, False, True],
    ]


def test_degraded_outcomes_move_the_curve_but_support_no_threshold():
    outcomes = generate_outcomes("a", 300, 1, 0)
    clean = fit_calibration(outcomes, ["a"])["a"]
    combined = fit_calibration(outcomes, ["a"], generate_outcomes("a", 301, 1, -2))["a"]
    assert calibrate_score(0.7, combined) < calibrate_score(0.7, clean) - 0.1
    assert sum(combined.detection_counts) == 300
