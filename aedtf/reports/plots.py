"""Figures of NumPy arrays. In all of them, time increases to the right and frequency upward."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

DOTS_PER_INCH = 100
FIGURE_WIDTH_INCHES = 10
TITLE_HEIGHT_INCHES = 0.3
ROW_LEFT_MARGIN_INCHES = 0.7
ROW_TOP_MARGIN_INCHES = 0.25
ROW_BOTTOM_MARGIN_INCHES = 0.27
FILTERS_PER_ROW = 10
DYNAMIC_RANGE_DB = 60
MAX_ANNOTATED_CLASS_COUNT = 21  # a larger confusion matrix has no numbers in its cells
MAX_LABELED_CLASS_COUNT = 60  # a larger confusion matrix has no class labels on its axes
MAX_SCATTER_CLASS_COUNT = 10  # the length of Matplotlib's color cycle
MAX_MARKER_COUNT = 19  # a curve with more points has no markers
MAX_LABEL_LENGTH = 30
EPSILON = 1e-20


def plot_filters(filters: np.ndarray) -> Figure:
    """Plot a convolution's kernel, of shape `[filters, frames, bins]`."""
    filter_count, frame_count, bin_count = filters.shape
    start_indices = range(0, filter_count, FILTERS_PER_ROW)
    row_height_inches = min(2, FIGURE_WIDTH_INCHES / FILTERS_PER_ROW * bin_count / frame_count) + 0.5
    figure, rows = _create_rows(
        "Learned filters (time →, frequency ↑; red is positive)", len(start_indices), row_height_inches
    )
    for axes, start_index in zip(rows, start_indices, strict=True):
        indices = range(start_index, min(start_index + FILTERS_PER_ROW, filter_count))
        tiles = [_apply_diverging_colormap(filters[index]) for index in indices]
        _draw_tiles(axes, tiles, [f"F{index + 1}" for index in indices])
        axes.set(yticks=[], xlim=(0, FILTERS_PER_ROW))
    return figure


def plot_patches(title: str, patches: Mapping[str, np.ndarray], max_frequency_hz: float) -> Figure:
    """Plot a row for each item of `patches`: hidden units' weights, of shape `[units, frames, bins]`."""
    row_height_inches = 4 if len(patches) == 1 else 2
    figure, rows = _create_rows(f"{title} (time →; red is positive)", len(patches), row_height_inches)
    for axes, (name, weights) in zip(rows, patches.items(), strict=True):
        tiles = [_apply_diverging_colormap(unit_weights) for unit_weights in weights]
        _draw_tiles(axes, tiles, [str(index + 1) for index in range(len(tiles))])
        _set_frequency_ticks(axes, np.array([0, max_frequency_hz]))
        _set_row_title(axes, name)
    return figure


def plot_feature_maps(
    examples: Mapping[str, tuple[np.ndarray, np.ndarray]],
    filter_ids: Sequence[int],
    frequencies_hz: np.ndarray,
) -> Figure:
    """Plot a row for each example, with its input features and the feature maps of `filter_ids`.

    Parameters
    ----------
    examples
        By name, features of shape `[frames, bins]` and feature maps of shape `[frames, bins, filters]`.
    frequencies_hz
        The frequencies at evenly spaced positions from the lowest bin to the highest.
    """
    figure, rows = _create_rows("Feature maps of the first convolution (time →)", len(examples), 2)
    tile_labels = ["Input", *(f"M{filter_id + 1}" for filter_id in filter_ids)]
    for axes, (name, (features, feature_maps)) in zip(rows, examples.items(), strict=True):
        tiles = [_apply_sequential_colormap(features, "magma")]
        tiles += [_apply_sequential_colormap(feature_maps[..., index], "viridis") for index in filter_ids]
        _draw_tiles(axes, tiles, tile_labels)
        _set_frequency_ticks(axes, frequencies_hz)
        _set_row_title(axes, truncate_label(name))
    return figure


def plot_resolutions(
    spectrograms_db: Mapping[str, Mapping[str, np.ndarray]], max_frequency_hz: float, duration_seconds: float
) -> Figure:
    """Plot `spectrograms_db[resolution][example]`, each `[frames, bins]`, with a row for each resolution."""
    title = f"The same {duration_seconds:.2g} s at each resolution"
    figure, rows = _create_rows(title, len(spectrograms_db), 2.4)
    for axes, (resolution, examples) in zip(rows, spectrograms_db.items(), strict=True):
        tiles = []
        for spectrogram_db in examples.values():
            clipped_db = np.maximum(spectrogram_db, spectrogram_db.max() - DYNAMIC_RANGE_DB)
            tiles.append(_apply_sequential_colormap(clipped_db, "magma"))
        _draw_tiles(axes, tiles, [truncate_label(name) for name in examples])
        _set_frequency_ticks(axes, np.array([0, max_frequency_hz]))
        _set_row_title(axes, resolution)
    return figure


def plot_confusion(confusion: np.ndarray, labels: Sequence[str], title: str) -> Figure:
    """Plot a `[reference, detected]` confusion matrix as percentages of each row's sum."""
    percentages = 100 * confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1e-9)
    height_inches = min(14, 4 + 0.3 * len(labels))
    figure = Figure((height_inches + 1, height_inches), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="% of the reference class", shrink=0.7)
    axes.set(title=title, xlabel="Detected", ylabel="Reference")
    if len(labels) <= MAX_LABELED_CLASS_COUNT:
        ticks = range(len(labels))
        tick_labels = [truncate_label(label) for label in labels]
        axes.set_xticks(ticks, tick_labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
        axes.set_yticks(ticks, tick_labels, parse_math=False)
    if len(labels) <= MAX_ANNOTATED_CLASS_COUNT:
        for row, column in np.argwhere(percentages >= 0.5).tolist():
            percentage = percentages[row, column]
            color = "white" if percentage > 55 else "black"
            axes.text(column, row, f"{percentage:.0f}", ha="center", va="center", color=color, size=9)
    return figure


def plot_curves(curves: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """Plot each curve's `(step, value)` points. Curves named `a/b` and `a/c` share a subplot."""
    names_by_prefix: dict[str, list[str]] = {}
    for name in curves:
        names_by_prefix.setdefault(name.split("/")[0], []).append(name)
    figure = Figure((FIGURE_WIDTH_INCHES, 3.2), layout="constrained")
    subplots = figure.subplots(1, len(names_by_prefix), squeeze=False)[0]
    for axes, (prefix, names) in zip(subplots, names_by_prefix.items(), strict=True):
        for name in names:
            line_format = "o-" if len(curves[name]) <= MAX_MARKER_COUNT else "-"
            axes.plot(*np.transpose(curves[name]), line_format, label=name.split("/")[-1])
        axes.set(title=prefix.replace("_", " ").capitalize(), xlabel="Step")
        axes.legend(frameon=False)
    return figure


def plot_scatter(points: np.ndarray, labels: Sequence[str], title: str) -> Figure:
    """Plot `points`, `[frames, dimensions]`, on their first two principal components, colored by label."""
    centered = points - points.mean(axis=0)
    _, eigenvectors = np.linalg.eigh(centered.T @ centered)  # in ascending order of eigenvalue
    projected = centered @ eigenvectors[:, [-1, -min(2, points.shape[1])]]
    figure = Figure((8, 6), layout="constrained")
    axes = figure.subplots()
    class_labels = sorted(set(labels))[:MAX_SCATTER_CLASS_COUNT]
    handles = []
    for label in class_labels:
        class_points = projected[np.array(labels) == label]
        handles += axes.plot(*class_points.T, ".", markersize=5, markeredgewidth=0, alpha=0.55)
    # The leading space keeps Matplotlib from hiding a label that starts with an underscore.
    legend_labels = [f" {truncate_label(label)}" for label in class_labels]
    legend = figure.legend(handles, legend_labels, loc="outside right upper", markerscale=3)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set(title=title, xlabel="First principal component", ylabel="Second principal component")
    return figure


def encode_png(figure: Figure) -> bytes:
    """Render `figure` as a PNG image."""
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a label in a script that the font lacks
        figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
        return buffer.getvalue()


def _create_rows(title: str, row_count: int, row_height_inches: float) -> tuple[Figure, Sequence[Axes]]:
    """Return a figure and its rows. Margins are fixed, because automatic layout is slower than drawing."""
    height_inches = TITLE_HEIGHT_INCHES + row_count * row_height_inches
    figure = Figure((FIGURE_WIDTH_INCHES, height_inches))
    figure.suptitle(title, y=1 - 0.1 / height_inches)
    axes_height_inches = row_height_inches - ROW_TOP_MARGIN_INCHES - ROW_BOTTOM_MARGIN_INCHES
    margins = {
        "left": ROW_LEFT_MARGIN_INCHES / FIGURE_WIDTH_INCHES,
        "right": 0.995,
        "top": 1 - (TITLE_HEIGHT_INCHES + ROW_TOP_MARGIN_INCHES) / height_inches,
        "bottom": ROW_BOTTOM_MARGIN_INCHES / height_inches,
        "hspace": (ROW_TOP_MARGIN_INCHES + ROW_BOTTOM_MARGIN_INCHES) / axes_height_inches,
    }
    return figure, figure.subplots(row_count, squeeze=False, gridspec_kw=margins)[:, 0].tolist()


def _set_row_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", y=1, fontsize="medium", parse_math=False)


def _draw_tiles(axes: Axes, tiles: Sequence[np.ndarray], labels: Sequence[str]) -> None:
    """Draw `[frames, bins, 4]` RGBA tiles side by side. One `Axes` for all is much faster than one each."""
    for index, tile in enumerate(tiles):
        extent = (index + 0.04, index + 0.96, 0, 1)
        axes.imshow(
            tile.transpose(1, 0, 2), origin="lower", aspect="auto", extent=extent, interpolation="nearest"
        )
    axes.set_xticks(np.arange(len(tiles)) + 0.5, labels, parse_math=False)
    axes.set(xlim=(0, len(tiles)), ylim=(0, 1), frame_on=False)
    axes.tick_params(axis="x", length=0)


def _set_frequency_ticks(axes: Axes, frequencies_hz: np.ndarray) -> None:
    ticks = np.linspace(0, 1, 5)
    ticks_hz = np.interp(ticks, np.linspace(0, 1, len(frequencies_hz)), frequencies_hz)
    axes.set_yticks(ticks, [f"{round(tick_hz / 1000, 1):g}" for tick_hz in ticks_hz])
    axes.set_ylabel("kHz")


def _apply_diverging_colormap(values: np.ndarray) -> np.ndarray:
    limit = np.quantile(np.abs(values), 0.998)
    return colormaps["RdBu_r"](0.5 + values / (2 * limit + EPSILON), bytes=True)


def _apply_sequential_colormap(values: np.ndarray, colormap_name: str) -> np.ndarray:
    low, high = np.quantile(values, [0.01, 0.999])
    return colormaps[colormap_name]((values - low) / (high - low + EPSILON), bytes=True)


def truncate_label(label: str) -> str:
    """Return `label` in at most `MAX_LABEL_LENGTH` characters."""
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"
