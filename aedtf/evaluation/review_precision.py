"""Estimating precision, and the threshold that reaches a precision, from a review of sampled detections."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aedtf.data.filenames import FilenameIndex
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.evaluation.metrics import Metrics
from aedtf.evaluation.review_sample import (
    STRATUM_KEY,
    STRATUM_MIN_SCORES,
    rank_within_strata,
    validate_scores,
)
from aedtf.labels import get_label_key

DEFAULT_PRECISION = 0.9
CONFIDENCE_LEVEL = 0.95
NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2)
MIN_VERDICT_COUNT = 10  # unless every detection has a verdict
MAX_SKIPPED_FRACTION = 0.2
# Added to each outcome over all strata, so that a stratum of equal verdicts has a variance.
PSEUDOCOUNT = 1.0
MIN_SAME_EVENT_OVERLAP = 0.5  # intersection over union, as in the review page's decisions.js
TIME_TOLERANCE_SECONDS = 1e-4  # gives an event of zero duration an overlap with itself


class StratumCounts(NamedTuple):
    """Counts by stratum: all detections, and the sampled ones that were accepted, rejected or skipped."""

    detections: np.ndarray
    accepted: np.ndarray
    rejected: np.ndarray
    skipped: np.ndarray


def estimate_review_precision(
    review: pd.DataFrame, detections: pd.DataFrame, precision: float = DEFAULT_PRECISION
) -> Metrics:
    """Estimate each class's precision from the verdicts that form a sample of `draw_review_sample`.

    Other verdicts are counted and left out, because the reason for which they were reviewed is unknown.

    Parameters
    ----------
    review
        A table of `LABEL_COLUMNS` and the boolean `accepted`.
    detections
        The population: a table of `DETECTION_COLUMNS`, including recordings that have no verdict.
    precision
        The precision that each class's threshold must reach.

    Returns
    -------
    dict
        `target_precision`, `confidence_level`, `unsampled_verdicts`, `unmatched_verdicts` and `per_class`.
        A class has the keys of `estimate_precision`; `by_threshold`, a list of those with a `min_score`;
        `threshold`, the first of that list whose interval is at or above `precision`, or None; and
        `threshold_status`, which is "supported", "too few verdicts" or "not reached".
    """
    if not 0 < precision < 1:
        raise ParameterError("precision", f"must be between 0 and 1, got {precision!r}")
    validate_scores(detections)
    ranked = rank_within_strata(detections.drop_duplicates(["filename", "onset", "offset", "event_label"]))
    review = review.drop_duplicates(["filename", "onset", "offset", "event_label", "accepted"])
    verdicts = _match_verdicts(review, ranked)
    if verdicts.empty:
        raise InputError("no verdict of the review is on one of the detections; give those that you reviewed")
    counts = _count_sampled_verdicts(ranked.assign(accepted=verdicts.astype(float)))
    per_class = {label: _estimate_class(table, precision) for label, table in counts.groupby("event_label")}
    if not any(row["interval"] for values in per_class.values() for row in values["by_threshold"]):
        raise InputError(
            f"no class has {MIN_VERDICT_COUNT} verdicts that are a random sample of its detections, and "
            f"other verdicts would bias its precision. Make a report with {format_parameter('sample')}, and "
            "review its events in order"
        )
    return {
        "target_precision": precision,
        "confidence_level": CONFIDENCE_LEVEL,
        "unsampled_verdicts": len(verdicts) - sum(values["verdicts"] for values in per_class.values()),
        "unmatched_verdicts": len(review) - len(verdicts),
        "per_class": per_class,
    }


def estimate_precision(counts: StratumCounts) -> dict[str, Any]:
    """Return the numbers of `detections`, `verdicts` and `skipped`, the `precision` and its `interval`.

    The last two are None unless every stratum has a verdict, and the sample is large and complete enough.
    A skipped detection counts as rejected in the lower limit and as accepted in the upper limit.
    """
    verdict_counts = counts.accepted + counts.rejected
    detection_count, verdict_count = int(counts.detections.sum()), int(verdict_counts.sum())
    skipped_count = int(counts.skipped.sum())
    estimate = {"detections": detection_count, "verdicts": verdict_count, "skipped": skipped_count}
    if (
        not verdict_counts.all()
        or verdict_count < min(MIN_VERDICT_COUNT, detection_count)
        or skipped_count > MAX_SKIPPED_FRACTION * (verdict_count + skipped_count)
    ):
        return estimate | {"precision": None, "interval": None}
    sample_sizes = verdict_counts + counts.skipped
    lower_limit, _ = _compute_interval(counts.detections, sample_sizes, counts.accepted)
    _, upper_limit = _compute_interval(counts.detections, sample_sizes, counts.accepted + counts.skipped)
    precision = float(np.average(counts.accepted / verdict_counts, weights=counts.detections))
    return estimate | {"precision": precision, "interval": [lower_limit, upper_limit]}


def _compute_interval(sizes: np.ndarray, sample_sizes: np.ndarray, successes: np.ndarray) -> list[float]:
    """Return Wilson's interval of a stratified proportion, at the design's effective sample size."""
    weights = sizes / sizes.sum()
    proportion = float(np.average(successes / sample_sizes, weights=sizes))
    pseudocount = PSEUDOCOUNT / len(sizes)
    smoothed = (successes + pseudocount) / (sample_sizes + 2 * pseudocount)
    # One verdict gives no estimate of a variance, so its stratum gets the largest possible.
    variances = np.where(sample_sizes > 1, smoothed * (1 - smoothed) / np.maximum(sample_sizes - 1, 1), 0.25)
    variance = np.sum(weights**2 * (1 - sample_sizes / sizes) * variances)
    smoothed_proportion = weights @ smoothed
    inverse_size = variance / (smoothed_proportion * (1 - smoothed_proportion))
    ratio = NORMAL_QUANTILE**2 * inverse_size
    half_width = np.sqrt(ratio * proportion * (1 - proportion) + ratio**2 / 4)
    limits = (proportion + ratio / 2 + np.array([-half_width, half_width])) / (1 + ratio)
    # The population's count is an integer, and its reviewed part bounds it.
    lower_count, upper_count = np.round(limits * sizes.sum(), 6)
    bounds = successes.sum(), (sizes - sample_sizes + successes).sum()
    return (np.clip([np.floor(lower_count), np.ceil(upper_count)], *bounds) / sizes.sum()).tolist()


def _estimate_class(strata: pd.DataFrame, precision: float) -> dict[str, Any]:
    """`strata` has a row for each of a class's nonempty strata, from the lowest scores."""
    counts = strata[list(StratumCounts._fields)].to_numpy()
    estimates = [estimate_precision(StratumCounts(*counts[index:].T)) for index in range(len(strata))]
    by_threshold = [
        {"min_score": STRATUM_MIN_SCORES[stratum], **estimate}
        for stratum, estimate in zip(strata["stratum"], estimates, strict=True)
    ]
    threshold = next(
        (row for row in by_threshold if row["interval"] and row["interval"][0] >= precision), None
    )
    if threshold:
        status = "supported"
    elif all(row["interval"] and row["interval"][1] < precision for row in by_threshold):
        status = "not reached"
    else:
        status = "too few verdicts"
    return estimates[0] | {"by_threshold": by_threshold, "threshold": threshold, "threshold_status": status}


def _count_sampled_verdicts(ranked: pd.DataFrame) -> pd.DataFrame:
    """Return `STRATUM_KEY` and the fields of `StratumCounts`. `accepted` in `ranked` is 1, 0 or NaN.

    A stratum's sample is the longest prefix of its random order in which verdicts outnumber gaps the most.
    That tolerates a skipped detection, and excludes verdicts that are scattered through the order.
    """
    rows = []
    for key, stratum in ranked.groupby(STRATUM_KEY)["accepted"]:
        verdicts = stratum.to_numpy()
        balances = np.cumsum(np.r_[0, np.where(np.isnan(verdicts), -1, 1)])
        sample = verdicts[: np.flatnonzero(balances == balances.max())[-1]]
        rows.append((*key, len(verdicts), np.sum(sample == 1), np.sum(sample == 0), np.isnan(sample).sum()))
    return pd.DataFrame(rows, columns=[*STRATUM_KEY, *StratumCounts._fields])


def _match_verdicts(review: pd.DataFrame, detections: pd.DataFrame) -> pd.Series:
    """Return `accepted` by index label of `detections`. A verdict matches the one that it overlaps most."""
    names = _match_filenames(review, detections)
    left = review.assign(filename=review["filename"].map(names), verdict_index=np.arange(len(review)))
    right = detections.assign(detection_index=detections.index)
    left, right = (
        table.assign(label_key=table["event_label"].map(get_label_key)).astype(
            {"filename": "str", "label_key": "str"}
        )
        for table in (left, right[right["filename"].isin(names.values())])
    )
    conflicts = left[left.duplicated(["filename", "onset", "offset", "label_key"]) & left["filename"].notna()]
    if len(conflicts):
        first = conflicts.iloc[0]
        raise InputError(
            f"the review has two verdicts on {first['event_label']!r} at {first['onset']:g} s in "
            f"{first['filename']}; keep one"
        )
    right = right[["filename", "label_key", "onset", "offset", "detection_index"]]
    pairs = left.merge(right, on=["filename", "label_key"], suffixes=("_verdict", "_detection"))
    onsets = pairs[["onset_verdict", "onset_detection"]].to_numpy(float)
    offsets = pairs[["offset_verdict", "offset_detection"]].to_numpy(float) + TIME_TOLERANCE_SECONDS
    pairs["overlap"] = (offsets.min(axis=1) - onsets.max(axis=1)) / (offsets.max(axis=1) - onsets.min(axis=1))
    pairs = pairs[pairs["overlap"] > MIN_SAME_EVENT_OVERLAP].sort_values("overlap", ascending=False)
    pairs = pairs.drop_duplicates("verdict_index").drop_duplicates("detection_index")
    return pairs.set_index("detection_index")["accepted"]


def _match_filenames(review: pd.DataFrame, detections: pd.DataFrame) -> dict[str, str]:
    """Map each of the review's recordings that has detections to its name in `detections`."""
    index = FilenameIndex(detections["filename"].unique())
    names = {}
    for name in review["filename"].unique():
        candidates = index.find_candidates(name)
        if len(candidates) > 1:
            raise InputError(f"the review's {name} could be {' or '.join(candidates[:3])} of the detections")
        if candidates:
            names[name] = candidates[0]
    return names
