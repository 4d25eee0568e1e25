"""Converting an annotation file to another format: `aedtf.convert`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pandas as pd

from aedtf.audio.discovery import find_recordings, is_audio_file
from aedtf.audio.ffmpeg import measure_duration_seconds
from aedtf.config.options import DEFAULT_READING, Reading
from aedtf.config.output_options import EventFormat, EventOutputOptions, TableFormat
from aedtf.data.annotations.dataframes import TableSource
from aedtf.data.annotations.reader import get_recording_stem, read_annotations
from aedtf.data.annotations.rows import BAND_COLUMNS, AnnotationFile, AnnotationKind, AnnotationRow
from aedtf.data.annotations.writers import EventRow, get_track_paths, open_event_writer
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.filenames import strip_common_directory
from aedtf.data.matching import match_audio_files
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.events import DETECTION_COLUMNS, LABEL_COLUMNS
from aedtf.utils.atomic import check_path_conflicts
from aedtf.utils.files import PathLike, to_optional_path
from aedtf.utils.progress import log


def convert(
    labels: TableSource,
    out: PathLike | None = None,
    format: EventFormat | None = None,
    *,
    audio: PathLike | None = None,
    reading: Reading = DEFAULT_READING,
    force: bool = False,
) -> None:
    """Write the events of an annotation file in another format, with their scores and frequency bounds.

    Parameters
    ----------
    labels
        An annotation file or a DataFrame. If a file names no recording, its filename gives the name.
    out
        The file to write, or a directory for the Audacity tracks of several recordings. By default,
        standard output.
    format
        `tsv`, `csv`, `jsonl`, `audacity` or `raven`. By default, that of the extension of `out`, or `tsv`.
    audio
        The directory of the recordings, whose durations a Raven file sequence needs.
    reading
        Options for ambiguous files.
    force
        Replace the output if it exists.
    """
    output = EventOutputOptions(out=to_optional_path(out), format=format, force=force)
    if output.out and is_audio_file(output.out) and not output.out.is_dir():
        raise ParameterError("out", f"must not be an audio file, got {output.out}")
    annotations = read_annotations(labels, reading)
    if annotations.kind is AnnotationKind.TAGS:
        raise InputError(f"{annotations.path}: has clip labels, and no event times to convert")
    if _is_review(annotations):
        if annotations.events.empty:
            raise InputError(f"{annotations.path}: is a review with no accepted event to convert")
        log.warning(f"{annotations.path}: is a review, so only its accepted events are written.")
    _write_annotations(annotations, output, to_optional_path(audio))


def _is_review(annotations: AnnotationFile) -> bool:
    """A review whose classes are all ignored has no rows, so only its recordings' first rows show it."""
    has_decisions = any(row.is_accepted is not None for row in annotations.recordings.values())
    return has_decisions or annotations.kind is AnnotationKind.REVIEW


def _write_annotations(
    annotations: AnnotationFile, output: EventOutputOptions, audio_directory: Path | None
) -> None:
    format = output.resolved_format
    events = annotations.events
    new_names = strip_common_directory(annotations.recordings) or {"": get_recording_stem(annotations.path)}
    columns = _select_columns(events)
    rows_by_name = _group_events(events, columns, new_names)
    track_paths = get_track_paths(output.out, format, rows_by_name)
    if _is_review(annotations) and format != "raven":  # Raven's running times need every recording
        # Rejections do not show that a recording has no events, as an empty row or track would state.
        rows_by_name = {name: rows for name, rows in rows_by_name.items() if rows}
        track_paths = {name: path for name, path in track_paths.items() if name in rows_by_name}
    audio_paths = _find_audio_paths(annotations, new_names, audio_directory) if audio_directory else {}
    output_paths = [*track_paths.values(), *([output.out] if output.out else [])]
    check_path_conflicts(output_paths, [annotations.path, *audio_paths.values()])

    if not audio_directory and format == "raven" and len(rows_by_name) > 1:
        log.warning(
            f"Without {format_parameter('audio')} the recordings' durations are unknown, "
            "so File Offset is correct and Begin Time is not."
        )
    # A row with only a filename records that the recording was annotated and has no events.
    has_background_rows = bool(annotations.recordings) and format in get_args(TableFormat)
    with open_event_writer(
        output.out, format, output.force, track_paths, columns, audio_paths
    ) as write_events:
        for name, rows in rows_by_name.items():
            if audio_paths:
                duration_seconds = measure_duration_seconds(audio_paths[name])
            else:
                duration_seconds = max((offset for _, _, offset, *_ in rows), default=0)
            if not rows and has_background_rows:
                rows = [(name, *[None] * (len(columns) - 1))]
            write_events(name, rows, duration_seconds)


def _select_columns(events: pd.DataFrame) -> list[str]:
    """Include the score if every event has one, and the frequency bounds if any event has one."""
    has_scores = len(events) > 0 and events["score"].notna().all()
    has_bands = events[list(BAND_COLUMNS)].notna().any(axis=None)
    return [*(DETECTION_COLUMNS if has_scores else LABEL_COLUMNS), *(BAND_COLUMNS if has_bands else ())]


def _group_events(
    events: pd.DataFrame, columns: Collection[str], new_names: dict[str, str]
) -> dict[str, list[EventRow]]:
    """Return each recording's rows under its new name, sorted by onset and offset."""
    rows_by_name: dict[str, list[EventRow]] = {name: [] for name in new_names.values()}
    for old_name, *fields in zip(*(_list_values(events[column]) for column in columns), strict=True):
        name = new_names[old_name]
        rows_by_name[name].append((name, *fields))
    for rows in rows_by_name.values():
        rows.sort(key=lambda row: (row[1], row[2]))
    return rows_by_name


def _list_values(column: pd.Series) -> list[object]:
    """Return None for NaN, which is neither an empty cell nor valid JSON."""
    if column.dtype.kind == "f" and column.hasnans:
        column = column.astype(object).where(column.notna(), None)
    return column.tolist()


def _find_audio_paths(
    annotations: AnnotationFile, new_names: dict[str, str], directory: Path
) -> dict[str, Path]:
    first_rows = {
        new: annotations.recordings.get(old, AnnotationRow(line=1)) for old, new in new_names.items()
    }
    audio_paths = list(find_recordings([directory]).values())
    return match_audio_files(
        replace(annotations, recordings=first_rows), directory, audio_paths, Diagnostics()
    )
