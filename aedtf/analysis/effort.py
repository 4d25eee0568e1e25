"""Recording effort, and counts of detections for each unit of it."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from aedtf.analysis.detections import Survey
from aedtf.audio.ffmpeg import measure_duration_seconds, read_header_duration_seconds
from aedtf.audio.timestamps import UNIX_EPOCH, parse_start_time
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.events import expand_ranges
from aedtf.utils.progress import log, make_progress_bar

SECONDS_PER_HOUR = 3600
HISTORY_KEYS = ("site", "day", "class")
ACTIVITY_KEYS = ("site", "day", "hour")
TIME_KEYS = frozenset({"month", "day", "hour"})


class EffortTable:
    """Divides each recording at the clock's hours, and assigns each event to the part in which it starts.

    Parameters
    ----------
    sites
        The site of each recording.
    keys
        All the keys that `count_events` will get. `TIME_KEYS` require a timestamp in each filename.
    day_start_hour
        The hour at which the date changes.
    """

    def __init__(
        self, survey: Survey, sites: Mapping[str, str], keys: Collection[str], day_start_hour: int
    ) -> None:
        self._survey = survey
        has_times = not TIME_KEYS.isdisjoint(keys)
        start_times = {name: _parse_start_seconds(name) if has_times else 0.0 for name in survey.paths}
        durations = _read_durations_seconds(survey)
        names = pd.Index(list(durations))
        starts = np.array([start_times[name] for name in names])
        # Times are relative to each recording's first hour, because Unix times have little precision left.
        first_hours, starts = np.divmod(starts, SECONDS_PER_HOUR)
        ends = starts + np.array(list(durations.values()))
        hour_counts = np.maximum(1, np.ceil(ends.round(3) / SECONDS_PER_HOUR)).astype(int)
        indices, hours = expand_ranges(np.zeros_like(hour_counts), hour_counts)
        part_starts = np.maximum(starts[indices], hours * SECONDS_PER_HOUR)
        part_ends = np.minimum(ends[indices], (hours + 1) * SECONDS_PER_HOUR)
        clock_hours = first_hours[indices].astype(np.int64) + hours
        days = (clock_hours - day_start_hour).astype("datetime64[h]").astype("datetime64[D]")
        self._parts = pd.DataFrame(
            {
                "site": names.map(sites)[indices],
                "recording": names[indices],
                "month": days.astype("datetime64[M]").astype(str),
                "day": days.astype("datetime64[s]"),
                "hour": clock_hours % 24,
                "recorded_hours": (part_ends - part_starts) / SECONDS_PER_HOUR,
            }
        )
        event_recordings = names.get_indexer(survey.events["filename"])
        event_hours = (starts[event_recordings] + survey.events["onset"].to_numpy()).round(
            6
        ) // SECONDS_PER_HOUR
        event_hours = np.minimum(event_hours.astype(int), hour_counts[event_recordings] - 1)
        self._event_parts = (np.cumsum(hour_counts) - hour_counts)[event_recordings] + event_hours

    def count_events(self, keys: Sequence[str]) -> pd.DataFrame:
        """Return a row for each combination of `keys` that was recorded, sorted by them."""
        events = self._survey.events
        effort_keys = [key for key in keys if key != "class"]
        groups = self._parts.assign(total=0).groupby(effort_keys or "total")
        table = groups["recorded_hours"].sum().reset_index()
        row_indices = groups.ngroup().to_numpy()[self._event_parts]
        if "class" in keys:
            labels = pd.Index(self._survey.labels, dtype="str")
            table = table.merge(labels.to_frame(name="class"), how="cross")
            row_indices = row_indices * len(labels) + labels.get_indexer(events["event_label"])
        table["count"] = np.bincount(row_indices, minlength=len(table))
        durations_seconds = np.bincount(row_indices, events["offset"] - events["onset"], len(table))
        table["duration_seconds"] = durations_seconds.astype(float).round(6)
        table["count_per_hour"] = table["count"] / table["recorded_hours"]
        columns = [*keys, "count", "duration_seconds", "recorded_hours", "count_per_hour"]
        return table[columns].sort_values(list(keys), ignore_index=True)


def validate_summary_keys(summary: pd.DataFrame, keys: Sequence[str]) -> None:
    """Reject a table that is not a result of `summarize` with all of `keys`."""
    if not isinstance(summary, pd.DataFrame) or not {*keys, "count", "recorded_hours"} <= set(summary):
        raise ParameterError(
            "summary", f"must be a result of summarize whose {format_parameter('by')} has {', '.join(keys)}"
        )


def _parse_start_seconds(name: str) -> float:
    if (start_time := parse_start_time(name)) is None:
        raise InputError(
            f"{name}: has no date and time in its filename, such as 20240501_060000; "
            f"without them, {format_parameter('by')} can only be site, recording and class"
        )
    return (start_time - UNIX_EPOCH).total_seconds()


def _read_durations_seconds(survey: Survey) -> dict[str, float]:
    """An unreadable file with no detection, such as a recorder's empty last one, counts as not recorded."""
    last_onsets = survey.events.groupby("filename")["onset"].max().to_dict()
    durations_seconds = {}
    errors = []
    for name, path in make_progress_bar(survey.paths.items(), desc="Reading durations", unit="file"):
        last_onset = last_onsets.get(name, 0)
        try:
            duration_seconds = read_header_duration_seconds(path)
            if duration_seconds <= last_onset:
                duration_seconds = measure_duration_seconds(path)
        except InputError as error:
            if name in last_onsets:
                raise
            errors.append(error)
            continue
        if last_onset > duration_seconds:
            raise InputError(
                f"{survey.table_path}: an event starts at {last_onset:g} s, past the end of {name} "
                f"({duration_seconds:.3f} s)"
            )
        durations_seconds[name] = duration_seconds
    if not durations_seconds:
        raise errors[0]
    if errors:
        log.warning(f"{len(errors):,} unreadable files count as not recorded, such as {errors[0]}")
    return durations_seconds
