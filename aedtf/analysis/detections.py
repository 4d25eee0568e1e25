"""Reading a table of detections, and matching it to the recordings of a directory."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from aedtf.audio.discovery import find_recordings
from aedtf.config.options import DEFAULT_READING, DetectionOptions, MinScore, Reading
from aedtf.data.annotations.dataframes import TableSource, get_source_path
from aedtf.data.annotations.reader import get_recording_stem, read_annotations
from aedtf.data.annotations.rows import MAX_TIME_SECONDS, AnnotationFile, AnnotationKind, AnnotationRow
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.matching import match_audio_files
from aedtf.errors import InputError, ParameterError
from aedtf.events import DETECTION_COLUMNS
from aedtf.inference.calibration import resolve_min_scores
from aedtf.labels import get_label_key
from aedtf.utils.files import PathLike
from aedtf.utils.progress import log


@dataclass(frozen=True)
class Survey:
    """Detections, and all the recordings that were searched for them.

    Attributes
    ----------
    table_path
        The detections' file, or `DATAFRAME_PATH`.
    events
        A table with `DETECTION_COLUMNS`, whose filenames are keys of `paths`.
    labels
        The classes, including those that are left with no event.
    paths
        Each audio file, by its path relative to `directory`.
    """

    table_path: Path
    events: pd.DataFrame
    labels: list[str]
    directory: Path
    paths: dict[str, Path]


def read_survey(
    detections: TableSource,
    audio: PathLike,
    labels: Sequence[str] | None,
    min_score: MinScore | None,
    reading: Reading,
) -> Survey:
    """Read `detections` of the directory or file `audio`. Keep the classes in `labels`, from `min_score`."""
    DetectionOptions(min_score=min_score)
    audio = Path(audio)
    if not audio.exists():
        raise ParameterError("audio", f"must be the directory of the recordings, got {audio}")
    directory = audio if audio.is_dir() else audio.parent
    paths = find_recordings([audio])
    table = _read_detector_output(detections, reading) or read_annotations(detections, reading)
    if table.kind is AnnotationKind.TAGS:
        raise InputError(f"{table.path}: has clip labels, and no event times")
    if table.kind is AnnotationKind.REVIEW:
        log.warning(f"{table.path}: is a review, so only its accepted events are used.")
    events = table.events[list(DETECTION_COLUMNS)]
    if len(events) and not table.recordings:
        name = next(iter(paths)) if len(paths) == 1 else get_recording_stem(table.path)
        table = replace(table, recordings={name: AnnotationRow(line=1)})
        events = events.assign(filename=name)
    audio_paths = match_audio_files(table, directory, list(paths.values()), Diagnostics())
    names = {name: path.relative_to(directory).as_posix() for name, path in audio_paths.items()}
    events = events.assign(filename=events["filename"].map(names).astype("str"))

    table_labels = sorted(events["event_label"].unique())
    selected_labels = table_labels if labels is None else _spell_labels(labels, table_labels, table.path)
    if min_score is not None:
        if events["score"].hasnans:
            raise ParameterError("min_score", f"requires a score for every event of {table.path}")
        min_scores = resolve_min_scores(min_score, sorted({*table_labels, *selected_labels}), table.path)
        events = events[events["score"] >= events["event_label"].map(min_scores).astype(float)]
    events = events[events["event_label"].isin(selected_labels)].reset_index(drop=True)
    return Survey(table.path, events, selected_labels, directory, paths)


def _spell_labels(requested: Sequence[str], table_labels: list[str], table_path: Path) -> list[str]:
    """A class that was never detected is allowed, because its zeros are a result."""
    labels_by_key = {get_label_key(label): label for label in table_labels}
    labels = set()
    for label in [requested] if isinstance(requested, str) else requested:
        if get_label_key(label) not in labels_by_key:
            log.warning(f"{table_path}: has no event of the class {label!r}")
        labels.add(labels_by_key.get(get_label_key(label), label))
    return sorted(labels)


def _read_detector_output(source: TableSource, reading: Reading) -> AnnotationFile | None:
    """Read a table as `detect` writes it, in a fraction of the memory that `read_annotations` needs.

    Return None for any table that `read_annotations` could reject or normalize.
    """
    if replace(reading, channel=None) != DEFAULT_READING:
        return None
    try:
        table = source if isinstance(source, pd.DataFrame) else _read_delimited_file(Path(source))
        if [column for column in table if column not in ("clock_onset", "clock_offset")] != [
            *DETECTION_COLUMNS
        ]:
            return None
    except OSError, ValueError, pd.errors.ParserWarning:
        return None
    events = table[list(DETECTION_COLUMNS)].reset_index(drop=True)
    if any(events[column].dtype != np.float64 for column in ("onset", "offset", "score")):
        return None
    if not (events["onset"].between(0, events["offset"]) & (events["offset"] < MAX_TIME_SECONDS)).all():
        return None
    text_columns = ["filename", "event_label"]
    try:
        is_first = ~events["filename"].duplicated() | ~events["event_label"].duplicated()
    except TypeError:  # a cell is a list
        return None
    examples = events[is_first]
    diagnostics = Diagnostics(collect=True)
    parsed = read_annotations(examples, reading, diagnostics)
    texts = examples[text_columns].to_numpy().tolist()
    if diagnostics.errors or diagnostics.warnings or parsed.rows[text_columns].to_numpy().tolist() != texts:
        return None
    if any(text.startswith("'") for row in texts for text in row):  # possibly an escaped formula
        return None
    first_line = 1 if isinstance(source, pd.DataFrame) else 2
    recordings = {
        name: row._replace(line=int(examples.index[row.line - 1]) + first_line)
        for name, row in parsed.recordings.items()
    }
    return AnnotationFile(get_source_path(source), events.astype(DETECTION_COLUMNS), recordings)


def _read_delimited_file(path: Path) -> pd.DataFrame:
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):  # a row is too long
        return pd.read_csv(
            path,
            sep=separator,
            dtype=DETECTION_COLUMNS,
            index_col=False,
            na_filter=False,
            compression=None,
        )
