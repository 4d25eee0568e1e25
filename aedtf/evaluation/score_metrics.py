"""Metrics of event scores. A detection is correct if it overlaps a reference event of its class."""

from dataclasses import replace

import numpy as np

from aedtf.evaluation.counts import AlignedEvents
from aedtf.evaluation.event_based import find_overlapping_events
from aedtf.evaluation.metrics import Metrics, compute_event_metrics

BIN_COUNT = 10
SWEEP_THRESHOLDS = (*(step / 20 for step in range(20)), 0.99)
SWEEP_KEYS = ("detected_events", "overlap_precision", "overlap_recall", "overlap_f1", "event_f1", "frame_f1")


def has_probability_scores(events: AlignedEvents) -> bool:
    """Return True if every detection has a score in `[0, 1]`."""
    scores = events.detected_scores
    return scores is not None and bool(np.all((scores >= 0) & (scores <= 1)))


def compute_calibration_metrics(events: AlignedEvents) -> Metrics:
    """Return the expected `calibration_error` over equal-width score bins, and the non-empty bins.

    The error is None if there is no detection, or if a score is not a probability.
    """
    scores = events.detected_scores
    if scores is None or not len(scores) or not has_probability_scores(events):
        return {"calibration_error": None, "calibration_bins": []}
    _, is_correct = find_overlapping_events(events)
    bin_ids = np.minimum(np.round(scores * BIN_COUNT, 6).astype(int), BIN_COUNT - 1)
    bins = [
        {
            "detected_events": int(is_in_bin.sum()),
            "mean_score": float(scores[is_in_bin].mean()),
            "overlap_precision": float(is_correct[is_in_bin].mean()),
        }
        for is_in_bin in np.unique(bin_ids)[:, None] == bin_ids
    ]
    error = np.abs(np.bincount(bin_ids, scores - is_correct)).sum() / len(scores)
    return {"calibration_error": float(error), "calibration_bins": bins}


def sweep_thresholds(events: AlignedEvents, labels: list[str], collar_seconds: float) -> list[Metrics]:
    """Return `min_score` and `SWEEP_KEYS` at each of `SWEEP_THRESHOLDS`, pooled and under `per_class`."""
    if events.detected_scores is None:
        raise ValueError("events.detected_scores is required to sweep thresholds, got None")
    rows = []
    for min_score in SWEEP_THRESHOLDS:
        detected = events.detected.select_rows(events.detected_scores >= min_score)
        kept_events = replace(events, detected=detected, detected_scores=None)
        metrics = compute_event_metrics(kept_events, labels, collar_seconds)
        per_class = {label: _select_sweep_keys(values) for label, values in metrics["per_class"].items()}
        rows.append({"min_score": min_score, **_select_sweep_keys(metrics), "per_class": per_class})
    return rows


def _select_sweep_keys(metrics: Metrics) -> Metrics:
    return {key: metrics[key] for key in SWEEP_KEYS}
