"""Tables of metrics, as text."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from aedtf.evaluation.bootstrap import Estimate
from aedtf.evaluation.metrics import METRIC_TITLES, Metrics

# Frame error is not a column, because a class's `frame_error` is a miss rate and the pooled one is not.
EVENT_METRIC_COLUMNS = {
    "frame_precision": "Frame P",
    "frame_recall": "Frame R",
    "frame_f1": "Frame F1",
    "event_precision": "Event P",
    "event_recall": "Event R",
    "event_f1": "Event F1",
    "overlap_precision": "Overlap P",
    "segment_f1": "Segment F1",
    "aed_acc": "AED-ACC",
    "aed_er": "AED-ER",
}
SWEEP_COLUMNS = {
    "overlap_precision": "Overlap P",
    "overlap_recall": "Overlap R",
    "overlap_f1": "Overlap F1",
    "event_f1": "Event F1",
    "frame_f1": "Frame F1",
}
MAX_MATRIX_CLASS_COUNT = 20  # with more, each class's errors are listed instead


def format_percentage(fraction: float | None, sign: str = "") -> str:
    """Return `fraction` in percent with one decimal, or "-" for None. `sign` is a format's sign option."""
    return "-" if fraction is None else f"{100 * fraction:{sign}.1f}"


def format_metrics(metrics: Metrics) -> str:
    """Return the table for either clip metrics or event metrics."""
    return format_clip_metrics(metrics) if "accuracy" in metrics else format_event_metrics(metrics)


def format_event_metrics(metrics: Metrics) -> str:
    """Return a table of each class's event counts and metrics, and of the pooled and macro averages."""
    rows = []
    for label, values in [*metrics["per_class"].items(), ("All, pooled", metrics)]:
        percentages = [format_percentage(values[key]) for key in EVENT_METRIC_COLUMNS]
        rows.append([label, str(values["reference_events"]), str(values["detected_events"]), *percentages])
    if macro := metrics.get("macro"):
        rows.append(["All, macro", "", "", *(format_percentage(macro[key]) for key in EVENT_METRIC_COLUMNS)])
    lines = align_rows(["Class", "Events", "Detected", *EVENT_METRIC_COLUMNS.values()], rows)
    if metrics["frame_error"] is not None:
        lines.append(f"Frame error, background included: {format_percentage(metrics['frame_error'])}")
    if metrics["psds1"] is not None:
        lines.append(f"PSDS 1: {100 * metrics['psds1']:.1f}   PSDS 2: {100 * metrics['psds2']:.1f}")
    if metrics.get("calibration_error") is not None:
        lines.append(f"Calibration error of the scores: {format_percentage(metrics['calibration_error'])}")
    lines.append(
        "Metrics are percentages; P is precision and R is recall. "
        f"Events match within a collar of {metrics['collar_seconds']:g} s."
    )
    return "\n".join(lines)


def format_sweep(sweep: list[Metrics]) -> str:
    """Return a table of the pooled metrics at each score threshold."""
    rows = []
    for values in sweep:
        percentages = [format_percentage(values[key]) for key in SWEEP_COLUMNS]
        rows.append([f"{values['min_score']:.2f}", str(values["detected_events"]), *percentages])
    lines = align_rows(["Min score", "Detected", *SWEEP_COLUMNS.values()], rows)
    return "\n".join([*lines, "In the overlap metrics, events of one class match if they overlap at all."])


def format_clip_metrics(metrics: Metrics) -> str:
    """Return a table of each class's metrics, beside its row of the confusion matrix."""
    labels = list(metrics["per_class"])
    rows = []
    for number, (label, values) in enumerate(metrics["per_class"].items(), 1):
        percentages = [format_percentage(values[key]) for key in ("precision", "recall", "f1")]
        rows.append([f"{number:<4}{label}", str(values["clips"]), *percentages])
    metric_lines = align_rows(["    Class", "Clips", "Precision", "Recall", "F1"], rows)
    confusion = np.array(metrics["confusion"])
    if len(labels) <= MAX_MATRIX_CLASS_COUNT:
        confusion_lines = _format_confusion_matrix(confusion)
    else:
        confusion_lines = _list_misclassifications(confusion, labels)
    lines = [f"{left}  | {right}".rstrip() for left, right in zip(metric_lines, confusion_lines, strict=True)]
    lines.append(f"Accuracy: {100 * metrics['accuracy']:.1f}   Macro F1: {100 * metrics['macro_f1']:.1f}")
    lines.append("Metrics are percentages. Right of the | are the clip counts by predicted class.")
    return "\n".join(lines)


def format_comparison(systems: list[dict[str, Any]]) -> str:
    """Return a table of the systems' metrics, and of their differences from the first system's."""
    baseline, *others = systems
    keys = list(baseline["scores"])
    empty_cells = [""] * len(keys)
    rows = []
    for system in systems:
        rows.append([system["system"], *(_format_estimate(system["scores"][key]) for key in keys)])
    rows.append(["", *empty_cells])
    rows.append([f"Minus {baseline['system']}", *empty_cells])
    for system in others:
        rows.append([system["system"], *(_format_estimate(system["differences"][key], "+") for key in keys)])
    lines = align_rows(["System", *(METRIC_TITLES[key] for key in keys)], rows)
    caption = "Percentages, with 95% bootstrap intervals over recordings where there are several."
    return "\n".join([*lines, "", caption])


def format_table(table: pd.DataFrame) -> str:
    """Return `table` as text, with its float columns converted from fractions to percentages."""
    percentages = {name: 100 * column for name, column in table.items() if column.dtype.kind == "f"}
    # A hyperparameter value in an object column, such as 0.01, must not be rounded as a percentage is.
    strings = {
        name: column.map(str, na_action="ignore") for name, column in table.items() if column.dtype == object
    }
    converted = table.assign(**percentages, **strings)
    return converted.to_string(index=False, float_format="{:.1f}".format, na_rep="-")


def build_noise_tables(metrics: Metrics) -> dict[str, pd.DataFrame]:
    """Return a table for each noise, by title, as in Tables 4 to 6 of Mun et al.

    Each has a row for each system, and a column for each SNR in the cross-validation's `conditions`.
    """
    conditions = pd.DataFrame(metrics["conditions"])
    metric_key = conditions.columns[-1]
    clean_values = conditions[conditions["noise"].isna()].set_index("system")[metric_key]
    tables = {}
    for noise, noise_conditions in conditions.groupby("noise", sort=False):
        columns = {
            f"{snr_db:g} dB": snr_conditions.set_index("system")[metric_key]
            for snr_db, snr_conditions in noise_conditions.groupby("snr_db")
        }
        table = pd.DataFrame(columns, dtype=float)
        table = table.assign(mean=table.mean(axis=1), clean=clean_values).reset_index()
        table.insert(0, "noise", PurePosixPath(noise).stem)
        tables[f"{METRIC_TITLES[metric_key]} in {noise}"] = table
    return tables


def format_crossval(metrics: Metrics) -> str:
    """Return the tables of a cross-validation: pooled, by fold and by noise."""
    folds = pd.DataFrame(metrics["folds"]).drop(columns="steps").set_index("fold").astype(float)
    fold_table = pd.concat([folds, folds.agg(["mean", "std"])])
    fold_table = fold_table.rename(columns=METRIC_TITLES).reset_index(names="Fold")
    tables = {"Each fold": fold_table, **build_noise_tables(metrics)}
    sections = [f"{title} (%)\n{format_table(table)}" for title, table in tables.items()]
    return "\n\n".join([format_metrics(metrics), *sections])


def align_rows(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a table's lines, with the first column aligned left and the others right."""
    first_heading, *value_headings = headings
    table = pd.DataFrame(rows, columns=headings).set_index(first_heading)
    table = table.rename_axis(index=None, columns=first_heading)  # puts it on the line of the other headings
    # pandas separates headings by one space, which is ambiguous when they contain spaces.
    min_widths = [len(heading) + 1 for heading in value_headings]
    return [line.rstrip() for line in table.to_string(justify="right", col_space=min_widths).split("\n")]


def _format_confusion_matrix(confusion: np.ndarray) -> list[str]:
    """Return a line of class numbers, and a line of clip counts for each reference class."""
    class_count = len(confusion)
    cells = np.where(confusion == 0, ".", confusion.astype(str))
    table = pd.DataFrame(cells, columns=[str(index + 1) for index in range(class_count)])
    column_width = len(str(max(confusion.max(), class_count)))
    return table.to_string(index=False, justify="right", col_space=column_width).split("\n")


def _list_misclassifications(confusion: np.ndarray, labels: Sequence[str]) -> list[str]:
    """Return a heading, and for each reference class a line of its errors, the most frequent first."""
    lines = ["Misclassified as"]
    for reference_id, clip_counts in enumerate(confusion):
        errors = [
            f"{labels[predicted_id]} {clip_counts[predicted_id]}"
            for predicted_id in np.argsort(-clip_counts, kind="stable")
            if predicted_id != reference_id and clip_counts[predicted_id]
        ]
        lines.append(", ".join(errors))
    return lines


def _format_estimate(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (format_percentage(estimate[key], sign) for key in ("value", "low", "high"))
    if estimate["value"] is None or estimate["low"] is None:
        return value
    return f"{value} [{low}, {high}]"
