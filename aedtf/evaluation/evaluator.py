"""Evaluating predictors on an annotated corpus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aedtf.config.metadata import Task
from aedtf.config.options import DEFAULT_EVENT_OPTIONS, DetectionOptions, EventOptions, Reading
from aedtf.data.annotations.dataframes import TableSource, get_source_path, to_table_source
from aedtf.data.annotations.reader import build_canonical_label_map
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.recording import (
    Recording,
    filter_classes,
    list_classes,
)
from aedtf.errors import InputError, ParameterError
from aedtf.evaluation.alignment import align_with_recordings, exclude_lost_intervals, split_scores_by_interval
from aedtf.evaluation.bootstrap import compare_accuracies, compare_systems
from aedtf.evaluation.classification import compute_clip_metrics
from aedtf.evaluation.counts import AlignedEvents
from aedtf.evaluation.evaluation_set import EvaluationSet, NamedRecord, read_evaluation_set, select_held_out
from aedtf.evaluation.metrics import Metrics, compute_event_metrics
from aedtf.evaluation.psds import ScoredRecording, compute_psds
from aedtf.evaluation.score_metrics import compute_calibration_metrics, sweep_thresholds
from aedtf.events import DETECTION_COLUMNS, build_event_table
from aedtf.inference.predictor import Predictor
from aedtf.utils.progress import log


@dataclass(frozen=True, kw_only=True)
class EventEvaluation:
    """A predictor's output on annotated recordings.

    Attributes
    ----------
    detected
        A table of `DETECTION_COLUMNS`.
    aligned_events, aligned_labels
        The reference and detected events, and the label of each of their class IDs.
    frame_scores, score_labels
        Each recording's `[frames, classes]` probabilities, and the label of each column.
    scored_intervals
        The parts of `frame_scores` that are annotated.
    """

    detected: pd.DataFrame
    durations_seconds: dict[str, float]
    aligned_events: AlignedEvents
    aligned_labels: list[str]
    frame_scores: dict[str, np.ndarray]
    score_labels: list[str]
    scored_intervals: list[ScoredRecording]
    hop_seconds: float

    def get_peak_score(self, name: str, onset: float, offset: float, label: str) -> float:
        """Return the highest probability of `label` in recording `name` between two times in seconds."""
        if label not in self.score_labels:
            return 0.0
        frames = slice(int(onset / self.hop_seconds), int(offset / self.hop_seconds) + 1)
        return float(self.frame_scores[name][frames, self.score_labels.index(label)].max(initial=0))


@dataclass(frozen=True, kw_only=True)
class ClipEvaluation:
    """A predictor's output on annotated clips.

    Attributes
    ----------
    scores, score_labels
        Shape `[clips, classes]`, and the label of each column.
    predicted_labels
        One for each clip; "" for silence.
    """

    clips: list[Recording]
    scores: np.ndarray
    score_labels: list[str]
    predicted_labels: list[str]

    @property
    def reference_labels(self) -> list[str]:
        return [clip.clip_label for clip in self.clips]


class _ClassMapping:
    """A many-to-one map from a model's classes to the evaluated classes, as the annotations spell them."""

    def __init__(self, predictor: Predictor, evaluation_set: EvaluationSet) -> None:
        mapped_labels = {label: evaluation_set.map_label(label) for label in predictor.spec.labels}
        kept_labels = {label: mapped for label, mapped in mapped_labels.items() if mapped is not None}
        spellings = build_canonical_label_map(
            kept_labels.values(), Diagnostics(collect=True), list_classes(evaluation_set.recordings)
        )
        self.evaluated_labels = {label: spellings[mapped] for label, mapped in kept_labels.items()}
        self.class_ids: dict[str, list[int]] = {}
        for class_id, label in enumerate(predictor.spec.labels):
            if label in self.evaluated_labels:
                self.class_ids.setdefault(self.evaluated_labels[label], []).append(class_id)

    def merge_scores(self, scores: np.ndarray) -> np.ndarray:
        """Map `[rows, model classes]` to `[rows, evaluated classes]`, by the maximum where classes merge."""
        merged = scores.take([class_ids[0] for class_ids in self.class_ids.values()], axis=1)
        for column, class_ids in enumerate(self.class_ids.values()):
            if len(class_ids) > 1:
                merged[:, column] = scores[:, class_ids].max(axis=1)
        return merged


def evaluate_predictor(
    predictor: Predictor,
    baselines: Iterable[Predictor],
    data: TableSource | None,
    labels: Sequence[str] | None,
    reading: Reading,
    collar_seconds: float,
    *,
    baseline_records: Sequence[NamedRecord] = (),
    options: EventOptions = DEFAULT_EVENT_OPTIONS,
    sweep: bool = False,
) -> Metrics:
    """Return the metrics of `predictor`, as `Detector.evaluate` describes them.

    `baselines` is consumed one model at a time, and adds a `comparison` if it has any. The audio of
    `baseline_records` is excluded for all models. `options` applies to each model.
    """
    if not isinstance(data, pd.DataFrame):
        data = data or predictor.record.test_corpus
    if data is None:
        raise InputError(
            f"{predictor.path}: its training corpus has no test split; give the data to evaluate on"
        )
    root = get_source_path(data)
    evaluation_set = read_evaluation_set(predictor, to_table_source(data), labels, reading)
    evaluation_set = select_held_out(evaluation_set, predictor, root, baseline_records)
    log.info(f"Evaluating {predictor.path} on {len(evaluation_set.recordings):,} recordings of {root}")
    named_baselines = _name_baselines(predictor, baselines)
    if evaluation_set.task is Task.CLASSIFICATION:
        if event_parameters := options.list_changed_parameters() + ["sweep"] * sweep:
            raise ParameterError(event_parameters[0], f"applies to events, and {root} has clip labels")
        return _evaluate_clips(predictor, named_baselines, evaluation_set)
    return _evaluate_events(predictor, named_baselines, evaluation_set, collar_seconds, options, sweep)


def classify_labeled_clips(predictor: Predictor, evaluation_set: EvaluationSet) -> ClipEvaluation:
    """Classify the clips whose classes the model has, and warn of the others."""
    all_clips = evaluation_set.recordings
    model_classes = _ClassMapping(predictor, evaluation_set).class_ids
    clips = filter_classes(all_clips, model_classes)
    if not clips:
        raise InputError(
            f"{predictor.path}: has none of these clips' classes, such as {all_clips[0].clip_label!r}"
        )
    if unknown_labels := sorted(set(list_classes(all_clips)) - set(model_classes)):
        log.warning(
            f"Skipped {len(all_clips) - len(clips)} clips of classes that the model lacks, "
            f"such as {unknown_labels[0]!r}"
        )
    return _classify_all_clips(predictor, replace(evaluation_set, recordings=clips))


def detect_in_labeled_recordings(
    predictor: Predictor,
    evaluation_set: EvaluationSet,
    sensitivity: float = DetectionOptions.sensitivity,
    options: EventOptions = DEFAULT_EVENT_OPTIONS,
) -> EventEvaluation:
    """Detect events, and align them and the frame scores with the annotations.

    The sensitivity and labels of `options` are replaced by `sensitivity` and the classes of `evaluation_set`.
    """
    recordings = evaluation_set.recordings
    hop_seconds = predictor.spec.hop_seconds
    mapping = _ClassMapping(predictor, evaluation_set)
    if not mapping.class_ids:
        raise InputError(
            f"{predictor.path}: has none of the classes to evaluate; "
            f"it has {', '.join(predictor.spec.labels)}"
        )
    options = replace(options, sensitivity=sensitivity, labels=list(mapping.evaluated_labels))
    score_blocks: list[np.ndarray] = []
    detections = predictor.detect_files(
        {recording.name: recording.path for recording in recordings},
        DetectionOptions(**vars(options), channel=recordings[0].channel),
        lambda name, edges_seconds, scores: score_blocks.append(mapping.merge_scores(scores)),
    )
    rows = []
    durations_seconds = {}
    frame_scores = {}
    scored_intervals: list[ScoredRecording] = []
    usable_recordings = []
    for recording, detection in zip(recordings, detections, strict=True):
        if detection.error:
            raise detection.error
        recording.validate_duration(detection.duration_seconds)
        for name, onset, offset, label, score in detection.events:
            if label in mapping.evaluated_labels:
                rows.append((name, onset, offset, mapping.evaluated_labels[label], score))
        durations_seconds[recording.name] = detection.duration_seconds
        frame_scores[recording.name] = np.concatenate(score_blocks)
        score_blocks.clear()
        usable_recording = exclude_lost_intervals(recording, detection.lost_intervals)
        usable_recordings.append(usable_recording)
        scored_intervals += split_scores_by_interval(
            usable_recording, frame_scores[recording.name], detection.duration_seconds, hop_seconds
        )
    detected = build_event_table(rows, DETECTION_COLUMNS)
    aligned_events, aligned_labels = align_with_recordings(usable_recordings, detected, durations_seconds)
    return EventEvaluation(
        detected=detected,
        durations_seconds=durations_seconds,
        aligned_events=aligned_events,
        aligned_labels=aligned_labels,
        frame_scores=frame_scores,
        score_labels=list(mapping.class_ids),
        scored_intervals=scored_intervals,
        hop_seconds=hop_seconds,
    )


def _name_baselines(predictor: Predictor, baselines: Iterable[Predictor]) -> Iterator[tuple[str, Predictor]]:
    used_paths = {predictor.path}
    for number, baseline in enumerate(baselines, 2):
        name = f"{baseline.path} ({number})" if baseline.path in used_paths else str(baseline.path)
        used_paths.add(baseline.path)
        yield name, baseline


def _evaluate_events(
    predictor: Predictor,
    baselines: Iterable[tuple[str, Predictor]],
    evaluation_set: EvaluationSet,
    collar_seconds: float,
    options: EventOptions,
    sweep: bool,
) -> Metrics:
    evaluation = detect_in_labeled_recordings(predictor, evaluation_set, options.sensitivity, options)
    metrics = compute_event_metrics(evaluation.aligned_events, evaluation.aligned_labels, collar_seconds)
    metrics |= compute_calibration_metrics(evaluation.aligned_events)
    if sweep:
        metrics["sweep"] = sweep_thresholds(
            evaluation.aligned_events, evaluation.aligned_labels, collar_seconds
        )
    if evaluation.scored_intervals:
        metrics |= compute_psds(evaluation.scored_intervals, evaluation.score_labels, evaluation.hop_seconds)
    events_by_model = {str(predictor.path): evaluation.aligned_events}
    for name, baseline in baselines:
        events_by_model[name] = detect_in_labeled_recordings(
            baseline, evaluation_set, options.sensitivity, options
        ).aligned_events
    if len(events_by_model) > 1:
        metrics["comparison"] = compare_systems(events_by_model, collar_seconds)
    return metrics


def _evaluate_clips(
    predictor: Predictor, baselines: Iterable[tuple[str, Predictor]], evaluation_set: EvaluationSet
) -> Metrics:
    evaluation = classify_labeled_clips(predictor, evaluation_set)
    reference_labels = evaluation.reference_labels
    metrics = compute_clip_metrics(reference_labels, evaluation.predicted_labels)
    classified_set = replace(evaluation_set, recordings=evaluation.clips)
    labels_by_model = {str(predictor.path): evaluation.predicted_labels}
    for name, baseline in baselines:
        labels_by_model[name] = _classify_all_clips(baseline, classified_set).predicted_labels
    if len(labels_by_model) > 1:
        is_correct = {name: np.array(labels) == reference_labels for name, labels in labels_by_model.items()}
        metrics["comparison"] = compare_accuracies(is_correct)
    return metrics


def _classify_all_clips(predictor: Predictor, evaluation_set: EvaluationSet) -> ClipEvaluation:
    clips = evaluation_set.recordings
    mapping = _ClassMapping(predictor, evaluation_set)
    predictions = list(predictor.classify_files({clip.name: clip.path for clip in clips}, clips[0].channel))
    model_labels = [prediction.get_top_labels(predictor.spec.labels)[0] for prediction in predictions]
    return ClipEvaluation(
        clips=clips,
        scores=mapping.merge_scores(np.array([prediction.scores[0] for prediction in predictions])),
        score_labels=list(mapping.class_ids),
        predicted_labels=[mapping.evaluated_labels.get(label, label) for label in model_labels],
    )
