"""Counts of detections beside the recording effort: `aedtf.summarize`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aedtf.analysis.detections import read_survey
from aedtf.analysis.effort import ACTIVITY_KEYS, HISTORY_KEYS, EffortTable, validate_summary_keys
from aedtf.analysis.sites import assign_sites
from aedtf.config.analysis_options import SummaryKey, SummaryOptions
from aedtf.config.options import DEFAULT_READING, MinScore, Reading
from aedtf.data.annotations.dataframes import TableSource, get_source_path
from aedtf.data.annotations.writers import RowWriter, open_text_output
from aedtf.utils.atomic import check_path_conflicts, validate_output_file
from aedtf.utils.files import PathLike, to_optional_path


def summarize(
    detections: TableSource,
    audio: PathLike,
    by: Sequence[SummaryKey] = SummaryOptions.by,
    *,
    sites: TableSource | None = None,
    site_pattern: str | None = None,
    day_start_hour: int = SummaryOptions.day_start_hour,
    labels: Sequence[str] | None = None,
    min_score: MinScore | None = None,
    out: PathLike | None = None,
    history: PathLike | None = None,
    occasion_days: int = SummaryOptions.occasion_days,
    figure: PathLike | None = None,
    reading: Reading = DEFAULT_READING,
    force: bool = False,
) -> pd.DataFrame:
    """Count detections, with a row for each combination of the keys `by` that was recorded.

    The parameters that are not listed are described in `aedtf summarize --help`.

    Parameters
    ----------
    detections
        A table of events, as a file or a DataFrame.
    audio
        The directory that was searched. Each of its recordings counts as effort.
    by
        Any of "site", "recording", "month", "day", "hour" and "class".
    sites
        A table with the columns `site`, and `filename` or `directory`. By default, each subdirectory of
        `audio` is a site.
    labels, min_score
        Count only these classes, and only events with at least this score: one number, or one for each class.
    out, history, figure
        Files for the table, the detection history and the activity figure.

    Returns
    -------
    The keys, `count`, `duration_seconds`, `recorded_hours` and `count_per_hour`.
    """
    options = SummaryOptions(
        by=by,
        site_pattern=site_pattern,
        day_start_hour=day_start_hour,
        out=to_optional_path(out),
        history=to_optional_path(history),
        occasion_days=occasion_days,
        figure=to_optional_path(figure),
        force=force,
    )
    survey = read_survey(detections, audio, labels, min_score, reading)
    output_paths = [path for path in (options.out, options.history, options.figure) if path]
    table_paths = [get_source_path(table) for table in (detections, sites) if table is not None]
    check_path_conflicts(output_paths, [*table_paths, *survey.paths.values()])
    for path in output_paths:
        validate_output_file(path, force)
    keys = [*options.by, *(["day"] if history or figure else [])]
    effort = EffortTable(
        survey, assign_sites(survey, sites, site_pattern, reading.encoding), keys, day_start_hour
    )
    table = effort.count_events(options.by)
    if options.out:
        write_summary(table, options.out, force)
    if options.history:
        write_summary(build_history(effort.count_events(HISTORY_KEYS), occasion_days), options.history, force)
    if options.figure:
        from aedtf.analysis.activity import plot_activity, write_figure

        write_figure(plot_activity(effort.count_events(ACTIVITY_KEYS), day_start_hour), options.figure, force)
    return table


def build_history(summary: pd.DataFrame, occasion_days: int = 1) -> pd.DataFrame:
    """Return a detection history, with a row for each class and site, and a column for each occasion.

    A cell is 1 if the class was detected, 0 if it was not, and missing if nothing was recorded.

    Parameters
    ----------
    summary
        A result of `summarize` by site, day and class.
    occasion_days
        The days in one occasion. The first starts on the first day, and each is named for its first date.
    """
    SummaryOptions(occasion_days=occasion_days)
    validate_summary_keys(summary, HISTORY_KEYS)
    if summary.empty:
        return summary[["class", "site"]]
    days = pd.to_datetime(summary["day"])
    occasions = ((days - days.min()).dt.days // occasion_days).rename("occasion")
    counts = summary.groupby(["class", "site", occasions])["count"].sum()
    history = (
        (counts > 0).astype("Int8").reset_index().pivot_table("count", ["class", "site"], "occasion", "max")
    )
    history = history.reindex(columns=range(occasions.max() + 1)).astype("Int8")
    dates = pd.date_range(days.min(), periods=history.shape[1], freq=f"{occasion_days}D")
    return history.set_axis(dates.strftime("%Y-%m-%d"), axis="columns").reset_index()


def write_summary(table: pd.DataFrame, path: Path | None, force: bool = False) -> None:
    """Write CSV if `path` ends in .csv, and otherwise TSV; to standard output for None."""
    format = "csv" if path and path.suffix.lower() == ".csv" else "tsv"
    if "day" in table:
        table = table.assign(day=table["day"].dt.strftime("%Y-%m-%d"))
    cells = table.round(9).astype(object).where(table.notna(), "NA")
    with open_text_output(path, force, format) as stream:
        RowWriter(stream, format, list(table)).write(cells.itertuples(index=False))
