"""The figure of each site's activity by hour and date."""

import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps, dates
from matplotlib.figure import Figure

from aedtf.analysis.effort import ACTIVITY_KEYS, validate_summary_keys
from aedtf.config.analysis_options import SummaryOptions
from aedtf.errors import ParameterError
from aedtf.utils.atomic import write_atomically

PANEL_INCHES = (5.0, 2.4)
PANELS_PER_COLUMN = 4  # times the number of columns
UNRECORDED_COLOR = "0.85"
DOTS_PER_INCH = 150


def plot_activity(summary: pd.DataFrame, day_start_hour: int = 0) -> Figure:
    """Plot detections per recorded hour, by date and hour of day, with a panel for each site.

    Parameters
    ----------
    summary
        A result of `summarize` by site, day and hour. If it also has classes, they are added up.
    day_start_hour
        The value that `summarize` was given.
    """
    SummaryOptions(day_start_hour=day_start_hour)
    validate_summary_keys(summary, ACTIVITY_KEYS)
    if summary.empty:
        raise ParameterError("summary", "must have at least one row")
    summary = summary.assign(day=pd.to_datetime(summary["day"]))
    effort_keys = [key for key in (*ACTIVITY_KEYS, "recording") if key in summary]
    totals = summary.groupby(effort_keys).agg({"count": "sum", "recorded_hours": "first"})
    totals = totals.groupby(list(ACTIVITY_KEYS)).sum()
    rates = (totals["count"] / totals["recorded_hours"]).rename("rate").reset_index()
    first_day = rates["day"].min()
    day_count = (rates["day"].max() - first_day).days + 1
    left = dates.date2num(first_day) - 0.5
    site_count = rates["site"].nunique()
    column_count = math.ceil(math.sqrt(site_count / PANELS_PER_COLUMN))
    row_count = math.ceil(site_count / column_count)
    size_inches = (PANEL_INCHES[0] * column_count + 1.5, PANEL_INCHES[1] * row_count + 0.5)
    figure = Figure(size_inches, layout="constrained")
    for index, (site, site_rates) in enumerate(rates.groupby("site"), 1):
        grid = np.full((24, day_count), np.nan)
        grid[(site_rates["hour"] - day_start_hour) % 24, (site_rates["day"] - first_day).dt.days] = (
            site_rates["rate"]
        )
        axes = figure.add_subplot(row_count, column_count, index)
        image = axes.imshow(
            grid,
            colormaps["viridis"].with_extremes(bad=UNRECORDED_COLOR),
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=(left, left + day_count, 0, 24),
            vmin=0,
            vmax=rates["rate"].max() or 1,
        )
        axes.set_title(str(site), parse_math=False)
        axes.set_yticks(
            range(0, 25, 6), [f"{(day_start_hour + hour) % 24:02}:00" for hour in range(0, 25, 6)]
        )
        tick_days = pd.date_range(first_day, periods=day_count)[:: math.ceil(day_count / 4)]
        axes.set_xticks(dates.date2num(tick_days), tick_days.strftime("%Y-%m-%d"))
        axes.set(xlabel="Date", ylabel="Time of day")
    figure.colorbar(
        image, ax=figure.axes, label="Detections per recorded hour\n(gray: not recorded)", aspect=30
    )
    return figure


def write_figure(figure: Figure, path: Path, force: bool) -> None:
    """Write `figure` atomically, in the format of the extension of `path`."""
    with write_atomically(path, force) as temporary_path, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a site in a script that the font lacks
        figure.savefig(temporary_path, dpi=DOTS_PER_INCH)
