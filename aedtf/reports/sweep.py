"""The figure of a sweep over score thresholds."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aedtf.evaluation.metrics import Metrics
from aedtf.reports.plots import FIGURE_WIDTH_INCHES, encode_png, truncate_label
from aedtf.utils.atomic import write_file
from aedtf.utils.progress import log

CURVES = {
    "overlap_precision": ("Precision", "-"),
    "overlap_recall": ("Recall", "--"),
    "overlap_f1": ("F1", ":"),
}
COLUMN_COUNT = 4
MAX_CLASS_COUNT = 24
SUMMARY_HEIGHT_INCHES = 3.8
ROW_HEIGHT_INCHES = 1.9
PERCENT_LIMITS = (-3, 103)


def write_sweep_figure(metrics: Metrics, path: Path, force: bool) -> None:
    """Write `plot_sweep(metrics)` as a PNG file."""
    write_file(path, encode_png(plot_sweep(metrics)), force)
    log.info(f"Wrote {path}.")


def plot_sweep(metrics: Metrics) -> Figure:
    """Plot the pooled curves and a reliability diagram, above the curves of the most frequent classes."""
    sweep = metrics["sweep"]
    thresholds = [row["min_score"] for row in sweep]
    event_counts = {label: values["reference_events"] for label, values in metrics["per_class"].items()}
    labels = sorted(sorted(event_counts, key=lambda label: -event_counts[label])[:MAX_CLASS_COUNT])
    row_count = max(1, math.ceil(len(labels) / COLUMN_COUNT))
    heights_inches = [SUMMARY_HEIGHT_INCHES, 0.4 + row_count * ROW_HEIGHT_INCHES]
    figure = Figure((FIGURE_WIDTH_INCHES, sum(heights_inches)), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=heights_inches)
    summary_figure, class_figure = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    pooled_axes, reliability_axes = summary_figure.subplots(1, 2)
    _draw_curves(pooled_axes, thresholds, sweep)
    pooled_axes.set(title="All classes, pooled", xlabel="Minimum score", ylabel="Overlap metric (%)")
    pooled_axes.legend(frameon=False, loc="lower left")
    _draw_reliability(reliability_axes, metrics)
    for number, label in enumerate(labels, 1):
        axes = class_figure.add_subplot(row_count, COLUMN_COUNT, number)
        _draw_curves(axes, thresholds, [row["per_class"][label] for row in sweep])
        title = f"{truncate_label(label)} ({event_counts[label]:,} events)"
        axes.set_title(title, fontsize="small", parse_math=False)
    class_figure.supxlabel("Minimum score", fontsize="medium")
    class_figure.supylabel("Overlap metric (%)", fontsize="medium")
    return figure


def _draw_curves(axes: Axes, thresholds: Sequence[float], rows: Sequence[Metrics]) -> None:
    for key, (name, line_style) in CURVES.items():
        axes.plot(thresholds, 100 * np.array([row[key] for row in rows], float), line_style, label=name)
    axes.set(xlim=(0, 1), ylim=PERCENT_LIMITS)
    axes.grid(alpha=0.3)


def _draw_reliability(axes: Axes, metrics: Metrics) -> None:
    points = [(row["mean_score"], 100 * row["overlap_precision"]) for row in metrics["calibration_bins"]]
    axes.plot([0, 1], [0, 100], "--", color="gray", label="Perfect calibration")
    axes.plot(*np.reshape(points, (-1, 2)).T, "o", label="Score bin, with its detection count")
    for point, row in zip(points, metrics["calibration_bins"], strict=True):
        count = f"{row['detected_events']:,}"
        axes.annotate(count, point, (0, -12), textcoords="offset points", ha="center", size="small")
    error = metrics["calibration_error"]
    title = "Reliability" if error is None else f"Reliability (calibration error {error:.1%})"
    axes.set(
        title=title, xlabel="Mean score", ylabel="Correct detections (%)", xlim=(0, 1.03), ylim=(-9, 103)
    )
    axes.legend(frameon=False, fontsize="small")
