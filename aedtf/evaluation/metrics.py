"""All detection metrics by name, pooled and per class."""

from typing import Any

import numpy as np

from aedtf.evaluation.counts import AlignedEvents, MatchCounts, convert_nan_to_none, divide_or_nan
from aedtf.evaluation.event_based import match_by_center, match_by_collar, match_by_overlap
from aedtf.evaluation.segment_based import (
    Overlap,
    compute_exact_overlap,
    compute_frame_overlap,
    compute_segment_overlap,
)

Metrics = dict[str, Any]

HEADLINE_METRICS = {
    "frame_error": "Frame error",
    "frame_f1": "Frame F1",
    "aed_acc": "AED-ACC",
    "aed_er": "AED-ER",
    "segment_f1": "Segment F1",
    "event_f1": "Event F1",
}
METRIC_TITLES = {**HEADLINE_METRICS, "accuracy": "Accuracy"}


def format_headline_metrics(metrics: Metrics) -> str:
    """Return the defined metrics among `METRIC_TITLES` as one line of percentages."""
    return ", ".join(
        f"{title} {metrics[key]:.1%}" for key, title in METRIC_TITLES.items() if metrics.get(key) is not None
    )


def compute_event_metrics(events: AlignedEvents, labels: list[str], collar_seconds: float) -> Metrics:
    """Return the metrics pooled over classes, and under `per_class` those of each of `labels`.

    `macro` holds each metric's mean over the classes that have reference events, where it is defined.

    An undefined metric is None. That includes the pooled `frame_error` if `events` has no durations, and
    `psds1` and `psds2`, which need frame scores.
    """
    frame_overlap = compute_frame_overlap(events)
    segment_overlap = compute_segment_overlap(events)
    exact_overlap = compute_exact_overlap(events)
    class_counts = {
        "frame": frame_overlap.counts,
        "segment": segment_overlap.counts,
        "event": match_by_collar(events, collar_seconds),
        "aed": match_by_center(events),
        "overlap": match_by_overlap(events),
    }
    pooled_counts = {prefix: counts.pool_classes() for prefix, counts in class_counts.items()}
    class_columns = {
        "frame_error": 1 - frame_overlap.counts.recall,
        **_compute_retrieval_metrics(class_counts),
        "aed_er": _compute_class_error_rates(exact_overlap.counts),
        "segment_er": _compute_class_error_rates(segment_overlap.counts),
    }
    pooled_columns = {
        "frame_error": divide_or_nan(
            frame_overlap.mismatched.sum(keepdims=True), frame_overlap.total.sum(keepdims=True)
        ),
        **_compute_retrieval_metrics(pooled_counts),
        "aed_er": _compute_pooled_error_rate(exact_overlap),
        "segment_er": _compute_pooled_error_rate(segment_overlap),
    }
    per_class = {
        label: _build_metric_row(class_columns, class_counts["event"], class_id)
        for class_id, label in enumerate(labels)
    }
    return {
        **_build_metric_row(pooled_columns, pooled_counts["event"], 0),
        "psds1": None,
        "psds2": None,
        "collar_seconds": collar_seconds,
        "macro": {
            key: _compute_defined_mean(values[class_counts["event"].reference > 0])
            for key, values in class_columns.items()
        },
        "per_class": per_class,
    }


def _compute_defined_mean(values: np.ndarray) -> float | None:
    defined_values = values[~np.isnan(values)]
    return float(defined_values.mean()) if len(defined_values) else None


def _compute_retrieval_metrics(counts_by_prefix: dict[str, MatchCounts]) -> dict[str, np.ndarray]:
    columns = {}
    for prefix, counts in counts_by_prefix.items():
        columns["aed_acc" if prefix == "aed" else f"{prefix}_f1"] = counts.f1  # CLEAR calls its F1 AED-ACC
        columns[f"{prefix}_precision"] = counts.precision
        columns[f"{prefix}_recall"] = counts.recall
    return columns


def _compute_class_error_rates(counts: MatchCounts) -> np.ndarray:
    return divide_or_nan(counts.reference + counts.detected - 2 * counts.matched_reference, counts.reference)


def _compute_pooled_error_rate(overlap: Overlap) -> np.ndarray:
    return divide_or_nan(overlap.errors.sum(keepdims=True), overlap.counts.pool_classes().reference)


def _build_metric_row(columns: dict[str, np.ndarray], event_counts: MatchCounts, index: int) -> Metrics:
    return {
        **{key: convert_nan_to_none(values[index]) for key, values in columns.items()},
        "reference_events": int(event_counts.reference[index]),
        "detected_events": int(event_counts.detected[index]),
    }
