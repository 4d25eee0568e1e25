"""Evaluating files of detections against files of reference events."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aedtf.audio.chunking import Interval
from aedtf.audio.discovery import find_recordings
from aedtf.audio.ffmpeg import measure_duration_seconds
from aedtf.config.options import DEFAULT_READING, EventOptions, MinScore, Reading, ScoringOptions
from aedtf.data.annotations.dataframes import TableSource
from aedtf.data.annotations.intervals import extract_region_markers, is_region_marker
from aedtf.data.annotations.reader import build_canonical_label_map
from aedtf.data.annotations.rows import AnnotationFile, AnnotationKind
from aedtf.data.annotations.types import StrongLabels
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.matching import match_audio_files
from aedtf.data.recording import Recording
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.evaluation.alignment import align_within_intervals, subtract_lost_intervals
from aedtf.evaluation.event_files import match_reference_filenames, read_event_files
from aedtf.evaluation.metrics import Metrics, compute_event_metrics
from aedtf.evaluation.review_precision import DEFAULT_PRECISION, estimate_review_precision
from aedtf.evaluation.score_metrics import (
    compute_calibration_metrics,
    has_probability_scores,
    sweep_thresholds,
)
from aedtf.inference.calibration import resolve_min_scores
from aedtf.labels import get_label_key, select_labels
from aedtf.utils.files import PathLike
from aedtf.utils.progress import make_progress_bar


def score(
    reference: TableSource,
    detections: TableSource,
    *,
    audio: PathLike | None = None,
    collar_seconds: float = ScoringOptions.collar_seconds,
    labels: Sequence[str] | None = None,
    min_score: MinScore | None = None,
    precision: float | None = None,
    sweep: bool = False,
    reading: Reading = DEFAULT_READING,
) -> Metrics:
    """Compute the metrics of detections against reference events. Each is a DataFrame, file or directory.

    In a directory, a file with no filename column describes the recording that it is named after.

    Parameters
    ----------
    reference
        Annotations with event times, in any supported format. It defines the recordings to evaluate,
        and its region markers restrict the evaluation to the annotated intervals. Or a review of a
        random sample of `detections`, which gives the result of `estimate_review_precision` instead.
    detections
        Detected events, in any supported format. Recordings that `reference` does not list are
        skipped with a warning.
    audio
        The directory of the recordings. Their durations are required for the pooled `frame_error`.
    collar_seconds
        The onset tolerance of event F1, in seconds.
    labels
        Evaluate only these classes.
    min_score
        Drop detections with a lower score, as in `Detector.detect`.
    precision
        With a review: the precision for which each class's threshold is estimated. By default, 0.9.
    sweep
        Add the key `sweep`, as in `Detector.evaluate`.
    reading
        Options for reading `reference`. Only `map`, `ignore` and `default_label` also apply to `detections`.

    Returns
    -------
    dict
        The pooled metrics by name, and under `per_class` those of each label. An undefined metric is None,
        as are `psds1` and `psds2`, which need frame scores.
    """
    options = ScoringOptions(collar_seconds=collar_seconds)
    selection = EventOptions(labels=labels, min_score=min_score, precision=precision)
    reference_file, detection_file = read_event_files(reference, detections, reading)
    reference_file, detection_file = _select_events(reference_file, detection_file, selection)
    if reference_file.kind is AnnotationKind.REVIEW:
        if sweep:
            raise ParameterError("sweep", f"requires full annotations, and {reference_file.path} is a review")
        return estimate_review_precision(
            reference_file.rows, detection_file.events, precision or DEFAULT_PRECISION
        )
    if precision is not None:
        raise ParameterError(
            "precision",
            f"requires a model, or a review as the reference; give {format_parameter('sweep')} to see the "
            "precision at each threshold",
        )
    reference_events, markers = _separate_region_markers(reference_file.events)
    durations_seconds = None
    annotated_intervals = _find_annotated_intervals(markers)
    if audio is not None:
        durations_seconds, lost_intervals = _measure_recordings(
            replace(reference_file, rows=reference_events), Path(audio)
        )
        for name, intervals in lost_intervals.items():
            annotated_intervals[name] = subtract_lost_intervals(annotated_intervals.get(name), intervals)

    detected = match_reference_filenames(detection_file, reference_file)
    label_map = build_canonical_label_map(
        detected["event_label"].tolist(), Diagnostics(), set(reference_events["event_label"].tolist())
    )
    detected = detected.assign(event_label=detected["event_label"].map(label_map))
    detected, _ = _separate_region_markers(detected)
    events, aligned_labels = align_within_intervals(
        reference_events, detected, durations_seconds, annotated_intervals
    )
    metrics = compute_event_metrics(events, aligned_labels, options.collar_seconds)
    metrics |= compute_calibration_metrics(events)
    if sweep:
        if not has_probability_scores(events):
            raise ParameterError(
                "sweep", f"requires a score in [0, 1] for each event of {detection_file.path}"
            )
        metrics["sweep"] = sweep_thresholds(events, aligned_labels, options.collar_seconds)
    return metrics


def _select_events(
    reference: AnnotationFile, detections: AnnotationFile, options: EventOptions
) -> tuple[AnnotationFile, AnnotationFile]:
    """Apply `options.min_score` to `detections`, and `options.labels` to both. Region markers are kept."""
    source = f"{reference.path} with {detections.path}"
    all_labels = sorted({*reference.rows["event_label"].unique(), *detections.rows["event_label"].unique()})
    labels_by_key = {get_label_key(label): label for label in all_labels if not is_region_marker(label)}
    labels = list(labels_by_key.values())
    if options.min_score is not None:
        rows, _ = _separate_region_markers(detections.rows)
        if rows["score"].isna().any():
            raise ParameterError("min_score", f"requires a score for each event of {detections.path}")
        min_scores = resolve_min_scores(options.min_score, labels, source)
        row_min_scores = rows["event_label"].map(get_label_key).map(labels_by_key).map(min_scores)
        detections = replace(detections, rows=rows[rows["score"] >= row_min_scores.astype(float)])
    if options.labels is None:
        return reference, detections
    keys = set(map(get_label_key, select_labels(options.labels, labels, source)))
    kept_labels = [label for label in all_labels if get_label_key(label) in keys or is_region_marker(label)]
    reference, detections = (
        replace(file, rows=file.rows[file.rows["event_label"].isin(kept_labels)])
        for file in (reference, detections)
    )
    return reference, detections


def _separate_region_markers(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that are events, and those that are region markers."""
    marker_labels = [label for label in rows["event_label"].unique() if is_region_marker(label)]
    is_marker = rows["event_label"].isin(marker_labels)
    return rows[~is_marker], rows[is_marker]


def _find_annotated_intervals(markers: pd.DataFrame) -> dict[str, np.ndarray]:
    intervals_by_filename = {}
    for filename, rows in markers.groupby("filename"):
        _, intervals = extract_region_markers(rows)
        if intervals is not None:
            intervals_by_filename[filename] = intervals
    return intervals_by_filename


def _measure_recordings(
    reference: AnnotationFile, audio_directory: Path
) -> tuple[dict[str, float], dict[str, list[Interval]]]:
    """Return the durations in seconds and any lost intervals. Reject an event that starts after the end."""
    if not audio_directory.is_dir():
        raise InputError(f"{audio_directory}: no such directory")
    audio_paths = list(find_recordings([audio_directory]).values())
    paths_by_name = match_audio_files(reference, audio_directory, audio_paths, Diagnostics())
    events_by_name = dict(list(reference.events.groupby("filename")))
    durations_seconds = {}
    lost_intervals: dict[str, list[Interval]] = {}
    for name, path in make_progress_bar(paths_by_name.items(), desc="Measuring", unit="file"):
        durations_seconds[name] = measure_duration_seconds(path, lost_intervals.setdefault(name, []))
        annotation = StrongLabels(events_by_name.get(name, reference.events[:0]))
        recording = Recording(name=name, path=path, annotation=annotation, annotation_path=reference.path)
        recording.validate_duration(durations_seconds[name])
    return durations_seconds, {name: intervals for name, intervals in lost_intervals.items() if intervals}
