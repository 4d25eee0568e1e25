"""The precision that a review gives, as text."""

from typing import Any

from aedtf.errors import format_parameter
from aedtf.evaluation.metrics import Metrics
from aedtf.evaluation.review_precision import MAX_SKIPPED_FRACTION, MIN_VERDICT_COUNT
from aedtf.reports.text import align_rows, format_percentage


def format_review_precision(metrics: Metrics) -> str:
    """Return the tables of a result of `estimate_review_precision`, and notes on what they leave out."""
    interval_heading = f"{metrics['confidence_level']:.0%} interval"
    headings = ["Detections", "Verdicts", "Precision", interval_heading]
    overall_rows = []
    threshold_rows = []
    for label, values in metrics["per_class"].items():
        overall_rows.append([label, *_format_estimate(values)])
        if threshold := values["threshold"]:
            threshold_rows.append([label, f"{threshold['min_score']:.2f}", *_format_estimate(threshold)])
        else:
            threshold_rows.append([label, values["threshold_status"], *["-"] * len(headings)])
    target_percentage = f"{100 * metrics['target_precision']:g}%"
    lines = [
        "All detections:",
        *align_rows(["Class", *headings], overall_rows),
        "",
        f"The lowest threshold whose whole interval is at or above {target_percentage}:",
        *align_rows(["Class", "Min score", *headings], threshold_rows),
        "",
        "Precision is in percent, from a random sample. It describes these detections, not other audio.",
    ]
    return "\n".join([*lines, *_list_notes(metrics)])


def _format_estimate(estimate: dict[str, Any]) -> list[str]:
    interval = " to ".join(map(format_percentage, estimate["interval"] or [None]))
    counts = [f"{estimate['detections']:,}", f"{estimate['verdicts']:,}"]
    return [*counts, format_percentage(estimate["precision"]), interval]


def _list_notes(metrics: Metrics) -> list[str]:
    notes = []
    classes = metrics["per_class"].values()
    if any(values["precision"] is None for values in classes):
        notes.append(
            f"An estimate needs {MIN_VERDICT_COUNT} sampled verdicts, one in each score stratum, and at most "
            f"{MAX_SKIPPED_FRACTION:.0%} of the sample skipped."
        )
    if skipped_count := sum(values["skipped"] for values in classes):
        notes.append(
            f"Sampled detections with no verdict: {skipped_count:,}. The intervals allow for either verdict."
        )
    if unsampled_count := metrics["unsampled_verdicts"]:
        notes.append(
            f"Verdicts left out because they are not in the random sample: {unsampled_count:,}. "
            f"A report with {format_parameter('sample')} lists that sample."
        )
    if unmatched_count := metrics["unmatched_verdicts"]:
        notes.append(
            f"Verdicts on no detection, such as the new class of a relabelled one: {unmatched_count:,}."
        )
    return notes
