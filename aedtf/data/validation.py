"""Validating a corpus from its annotations and audio headers: `aedtf.check`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from aedtf.audio.ffmpeg import measure_duration_seconds, read_header_duration_seconds
from aedtf.config.metadata import Task
from aedtf.config.options import DEFAULT_READING, Reading
from aedtf.data.annotations.dataframes import TableSource, to_table_source
from aedtf.data.annotations.intervals import clip_intervals, crop_events
from aedtf.data.annotations.types import PartialLabels
from aedtf.data.corpus import Corpus, CorpusReader
from aedtf.data.dataframe_corpus import CorpusSource, DataFrameCorpusReader
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.recording import (
    Recording,
    canonicalize_labels,
    describe_multiple_tags,
    infer_task,
    list_classes,
    reject_multiple_tags,
    split_listed_labels,
)
from aedtf.errors import InputError, format_parameter
from aedtf.utils.files import find_duplicate_files
from aedtf.utils.progress import log, make_progress_bar

MAX_CLASS_COUNT = 2000
MAX_PRINTED_MESSAGE_COUNT = 20
END_TOLERANCE_SECONDS = 0.05


@dataclass(frozen=True)
class ValidationReport:
    """The result of `check`.

    Attributes
    ----------
    durations_seconds
        The duration of each audio file that could be read.
    faults
        The errors, any of which stops `train`.
    notes
        The warnings.
    formats
        The files that were read, by their dialect and the columns that were used.
    left_out
        The reason for each audio or annotation file that was not used.
    """

    corpus: Corpus
    durations_seconds: dict[Path, float]
    faults: list[str]
    notes: list[str]
    formats: dict[str, list[Path]] = field(default_factory=dict)
    left_out: dict[Path, str] = field(default_factory=dict)

    def hours(self) -> pd.DataFrame:
        """Return `recordings`, `hours` and `labelled_hours`, with a row for each split."""
        rows = {}
        for split, recordings in self.corpus.splits.items():
            durations = {recording.path: self._get_duration_seconds(recording) for recording in recordings}
            annotated_seconds = sum(map(self._get_annotated_seconds, recordings))
            rows[split] = (len(durations), sum(durations.values()) / 3600, annotated_seconds / 3600)
        return pd.DataFrame.from_dict(rows, orient="index", columns=["recordings", "hours", "labelled_hours"])

    def classes(self) -> pd.DataFrame:
        """Return each class's count of events or clips in each split, and their durations in seconds."""
        rows = []
        for split, recordings in self.corpus.splits.items():
            for recording in recordings:
                rows += [(label, split, seconds) for label, seconds in self._list_label_durations(recording)]
        events = pd.DataFrame(rows, columns=["class", "split", "seconds"]).astype({"seconds": float})
        counts = pd.crosstab(events["class"], events["split"]).reindex(
            columns=list(self.corpus.splits), fill_value=0
        )
        durations = events.groupby("class")["seconds"].agg(
            shortest="min", median="median", longest="max", total="sum"
        )
        return counts.join(durations.add_suffix("_seconds")).rename_axis(columns=None)

    def _get_duration_seconds(self, recording: Recording) -> float:
        return self.durations_seconds.get(recording.path, 0.0)

    def _get_annotated_seconds(self, recording: Recording) -> float:
        duration_seconds = self._get_duration_seconds(recording)
        annotation = recording.annotation
        intervals = (
            annotation.reviewed_intervals
            if isinstance(annotation, PartialLabels)
            else recording.usable_intervals
        )
        if intervals is None:
            return duration_seconds
        return float(np.diff(clip_intervals(intervals, duration_seconds)).sum())

    def _list_label_durations(self, recording: Recording) -> list[tuple[str, float]]:
        duration_seconds = self._get_duration_seconds(recording)
        labels = recording.annotation.list_labels()
        if recording.annotation.task is Task.CLASSIFICATION:
            return [(label, duration_seconds) for label in labels]
        events = recording.annotation.events
        onsets = events["onset"].to_numpy()
        offsets = events["offset"].to_numpy()
        # An event that starts past the end is an error, and keeps its annotated length.
        offsets = np.where(onsets < duration_seconds, np.minimum(offsets, duration_seconds), offsets)
        return list(zip(labels, (offsets - onsets).tolist(), strict=True))


def check(data: TableSource, reading: Reading = DEFAULT_READING) -> ValidationReport:
    """Validate a corpus's annotations and audio headers, without starting TensorFlow.

    Parameters
    ----------
    data
        A directory of annotated recordings or clips, or a DataFrame of labels whose filenames are absolute or
        relative to the working directory.
    reading
        Options for ambiguous files.
    """
    return _validate_corpus(to_table_source(data), reading, None, ())


def load_corpus(
    source: CorpusSource,
    reading: Reading,
    split_names: Sequence[str] | None = None,
    review_paths: Sequence[Path] = (),
) -> Corpus:
    """Read and validate a corpus. Log its warnings, and raise its errors.

    Parameters
    ----------
    split_names
        The splits to read; by default, all that exist.
    review_paths
        Reviews from outside the corpus, to add to `train`.
    """
    report = _validate_corpus(source, reading, split_names, review_paths)
    reject_multiple_tags(report.corpus.recordings)
    for warning in _truncate_messages(report.notes):
        log.warning(warning)
    if report.faults:
        raise InputError("\n".join(_truncate_messages(report.faults)))
    return report.corpus


def _validate_corpus(
    source: CorpusSource, reading: Reading, split_names: Sequence[str] | None, review_paths: Sequence[Path]
) -> ValidationReport:
    diagnostics = Diagnostics(collect=True)
    reader: CorpusReader | DataFrameCorpusReader
    if isinstance(source, pd.DataFrame):
        reader = DataFrameCorpusReader(source, reading, diagnostics)
        root = reader.root
    else:
        reader = CorpusReader(source, reading, diagnostics)
        root = source
    splits = _read_splits(reader, reading, split_names, review_paths, diagnostics)
    all_recordings = [recording for recordings in splits.values() for recording in recordings]
    corpus = Corpus(root, splits, infer_task(all_recordings))
    class_count = len(list_classes(all_recordings))
    if class_count > MAX_CLASS_COUNT:
        raise InputError(
            f"{root}: has {class_count:,} classes, over the limit of {MAX_CLASS_COUNT:,}; "
            f"check {format_parameter('label_column')}"
        )
    durations_seconds = {}
    for recording in make_progress_bar(all_recordings, desc="Checking", unit="file"):
        try:
            durations_seconds[recording.path] = _validate_recording(recording, diagnostics)
        except InputError as error:
            diagnostics.add_error(str(error))
    _validate_distinct_audio(corpus, durations_seconds, diagnostics)
    _validate_split_contents(corpus, diagnostics)
    if message := describe_multiple_tags(all_recordings):
        diagnostics.add_warning(message)
    paths_by_format: dict[str, list[Path]] = {}
    for path, description in diagnostics.formats.items():
        paths_by_format.setdefault(description, []).append(path)
    # A table in the root is left out of one split, and may be read for another.
    left_out = {
        path: reason for path, reason in diagnostics.left_out.items() if path not in diagnostics.formats
    }
    errors = list(diagnostics.errors)
    return ValidationReport(
        corpus, durations_seconds, errors, list(diagnostics.warnings), paths_by_format, left_out
    )


def _read_splits(
    reader: CorpusReader | DataFrameCorpusReader,
    reading: Reading,
    split_names: Sequence[str] | None,
    review_paths: Sequence[Path],
    diagnostics: Diagnostics,
) -> dict[str, list[Recording]]:
    """Return the splits that could be read. Each interprets its labels by the classes of the earlier ones."""
    splits = {}
    earlier_classes: set[str] = set()
    for split in split_names or reader.list_split_names():
        try:
            recordings = reader.read_recordings(split, review_paths if split == "train" else ())
        except InputError as error:
            diagnostics.add_error(str(error))
            continue
        recordings = split_listed_labels(recordings, reading, earlier_classes)
        splits[split] = canonicalize_labels(recordings, diagnostics, earlier_classes)
        earlier_classes.update(list_classes(splits[split]))
    return splits


def _truncate_messages(messages: list[str]) -> list[str]:
    omitted_count = len(messages) - MAX_PRINTED_MESSAGE_COUNT
    if omitted_count <= 0:
        return messages
    return [*messages[:MAX_PRINTED_MESSAGE_COUNT], f"and {omitted_count:,} more, which aedtf check lists"]


def _validate_recording(recording: Recording, diagnostics: Diagnostics) -> float:
    """Return the duration in seconds. The audio is decoded only if its header contradicts the events."""
    duration_seconds = read_header_duration_seconds(recording.path, recording.channel)
    events = recording.annotation.events
    onsets = events["onset"].to_numpy()
    offsets = events["offset"].to_numpy()
    last_event_seconds = max(onsets.max(initial=0), offsets.max(initial=0) - END_TOLERANCE_SECONDS)
    if not duration_seconds or last_event_seconds > duration_seconds:
        duration_seconds = measure_duration_seconds(recording.path)
    recording.validate_duration(duration_seconds, diagnostics)

    is_truncated = (offsets > duration_seconds + END_TOLERANCE_SECONDS) & (onsets <= duration_seconds)
    masks_by_cause = {
        f"ends past the end of {recording.name} ({duration_seconds:.3f} s), and is truncated": is_truncated,
        "has zero duration, so it is evaluated but not trained on": offsets == onsets,
    }
    if (intervals := recording.usable_intervals) is not None:
        masks_by_cause["is outside the annotated intervals"] = ~events.index.isin(
            crop_events(events, intervals).index
        )
    for cause, mask in masks_by_cause.items():
        if mask.any():
            for line in events["line"][mask].tolist():
                diagnostics.add_warning(f"{recording.annotation_path}, line {line}: the event {cause}")
    return duration_seconds


def _validate_distinct_audio(
    corpus: Corpus, durations_seconds: dict[Path, float], diagnostics: Diagnostics
) -> None:
    splits_by_path: dict[Path, str] = {}
    for split, recordings in corpus.splits.items():
        splits_by_path |= {
            recording.path: split for recording in recordings if recording.path in durations_seconds
        }
    for original, *duplicates in find_duplicate_files(list(splits_by_path)):
        for duplicate in duplicates:
            if splits_by_path[original] == splits_by_path[duplicate]:
                diagnostics.add_warning(f"{duplicate}: is a duplicate of {original}")
            else:
                diagnostics.add_error(
                    f"{duplicate}: is the same audio as {original}, in another split; remove one"
                )


def _validate_split_contents(corpus: Corpus, diagnostics: Diagnostics) -> None:
    first_splits: dict[str, str] = {}
    training_classes = set(list_classes(corpus.splits.get("train", [])))
    for split, recordings in corpus.splits.items():
        for group in sorted({recording.group for recording in recordings if recording.group} - {"."}):
            if first_splits.setdefault(group, split) != split:
                diagnostics.add_warning(
                    f"The group {group} is in both the {first_splits[group]} and the {split} split"
                )
        untrained_classes = sorted(set(list_classes(recordings)) - training_classes)
        if training_classes and untrained_classes:
            diagnostics.add_warning(
                f"Classes in the {split} split with no training examples: {', '.join(untrained_classes)}"
            )
