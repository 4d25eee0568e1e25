"""Selecting the recordings to evaluate a model on, and the options with which they are read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from aedtf.config.metadata import Task, TrainingRecord
from aedtf.config.options import Reading
from aedtf.data.annotations.dataframes import get_source_path
from aedtf.data.corpus import read_split
from aedtf.data.dataframe_corpus import CorpusSource, DataFrameCorpusReader
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.recording import (
    Recording,
    infer_task,
    list_classes,
    select_classes,
    select_labeled_recordings,
)
from aedtf.errors import InputError
from aedtf.inference.predictor import Predictor
from aedtf.labels import get_label_key
from aedtf.utils.files import find_identified_files
from aedtf.utils.progress import log

HELD_OUT_REMEDY = (
    "for a held-out figure, evaluate on new recordings, move some into a test directory and train again, "
    "or cross-validate with crossval"
)

NamedRecord = tuple[Path, TrainingRecord]  # with the path of its model


@dataclass(frozen=True)
class EvaluationSet:
    """Recordings to evaluate on.

    Attributes
    ----------
    map_label
        Gives the class that a model's label counts as, or None to leave it out.
    """

    recordings: list[Recording]
    task: Task
    map_label: Callable[[str], str | None]


def read_evaluation_set(
    predictor: Predictor, source: CorpusSource, labels: Sequence[str] | None, reading: Reading
) -> EvaluationSet:
    """Read the test split of `source`, restricted to `labels`. Unset options in `reading` are the model's."""
    root = get_source_path(source)
    stored_reading = predictor.record.reading.to_reading()
    recordings = select_labeled_recordings(_read_test_split(source, reading, predictor), root)
    recordings = select_classes(recordings, labels, root)
    selected_keys = set(map(get_label_key, list_classes(recordings)))
    model_reading = reading.fill_unset(stored_reading)
    if model_reading.map == stored_reading.map:  # the model already has the new labels
        model_reading = replace(model_reading, map={})

    def map_label(label: str) -> str | None:
        mapped = model_reading.map_label(label)
        return mapped if labels is None or get_label_key(mapped or "") in selected_keys else None

    return EvaluationSet(recordings, infer_task(recordings), map_label)


def find_training_recordings(record: TrainingRecord, recordings: Iterable[Recording]) -> set[str]:
    """Return the names of the recordings that the model trained on, whatever their present paths."""
    return _find_recordings(record.training_audio_ids or (), recordings)


def select_held_out(
    evaluation_set: EvaluationSet,
    predictor: Predictor,
    root: Path,
    baseline_records: Sequence[NamedRecord] = (),
) -> EvaluationSet:
    """Drop every model's training recordings, and their validation recordings unless there are no others."""
    recordings = evaluation_set.recordings
    records = [(predictor.path, predictor.record), *baseline_records]
    subjects = [str(path) for path, _ in records] if baseline_records else ["the model"]
    for (path, record), subject in zip(records, subjects, strict=True):
        training_names = find_training_recordings(record, recordings)
        if len(training_names) == len(recordings):
            scope = "its" if len(recordings) == len(evaluation_set.recordings) else "the remaining"
            raise InputError(f"{root}: {path} was trained on all of {scope} recordings; {HELD_OUT_REMEDY}")
        recordings = _drop_recordings(recordings, training_names, f"{subject} was trained on")
    validation_ids = {audio_id for _, record in records for audio_id in record.validation_audio_ids or ()}
    validation_names = _find_recordings(validation_ids, recordings)
    subject = "a compared model" if baseline_records else "the model"
    if len(validation_names) < len(recordings):
        recordings = _drop_recordings(recordings, validation_names, f"{subject} was validated on")
    else:
        log.warning(
            f"These {len(recordings):,} recordings are the validation split, which selected {subject}'s "
            f"weights and decoder, so the metrics are optimistic; {HELD_OUT_REMEDY}."
        )
    return replace(evaluation_set, recordings=recordings)


def _read_test_split(root: CorpusSource, reading: Reading, predictor: Predictor) -> list[Recording]:
    record = predictor.record
    labels = predictor.spec.labels
    stored_reading = replace(record.reading.to_reading(), group_by=None)
    reading = replace(reading, group_by=None)
    if isinstance(root, Path) and str(root.resolve()) == record.test_corpus:
        return read_split(root, "test", reading.fill_unset(stored_reading), known_labels=labels)
    # Another corpus may have other columns. It may have another encoding too, which would not fail.
    with_columns = replace(stored_reading, encoding=None)
    without_columns = replace(
        with_columns, label_column=None, filename_column=None, onset_column=None, offset_column=None
    )
    if isinstance(root, pd.DataFrame):
        return _read_dataframe(root, reading.fill_unset(without_columns))
    try:
        return read_split(root, "test", reading.fill_unset(with_columns), known_labels=labels)
    except InputError:
        if with_columns == without_columns:
            raise
    return read_split(root, "test", reading.fill_unset(without_columns), known_labels=labels)


def _read_dataframe(dataframe: pd.DataFrame, reading: Reading) -> list[Recording]:
    """Read the only split of `dataframe`, or else its test split."""
    reader = DataFrameCorpusReader(dataframe, reading, Diagnostics())
    split_names = reader.list_split_names()
    return reader.read_recordings(split_names[0] if len(split_names) == 1 else "test")


def _find_recordings(audio_ids: Collection[str], recordings: Iterable[Recording]) -> set[str]:
    names_by_path = {recording.path: recording.name for recording in recordings}
    return {names_by_path[path] for path in find_identified_files(names_by_path, audio_ids)}


def _drop_recordings(recordings: list[Recording], names: set[str], reason: str) -> list[Recording]:
    if names:
        log.warning(f"Left out {len(names):,} recordings that {reason}, such as {min(names)}")
    return [recording for recording in recordings if recording.name not in names]
