"""A trained model on any backend: detection, classification and frame scores, with progress bars."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec import UNSET

from aedtf.config.metadata import ModelSpec, TrainingRecord
from aedtf.config.options import DEFAULT_DETECTION_OPTIONS, ClassificationOptions, DetectionOptions
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.events import CLASSIFICATION_COLUMNS, DETECTION_COLUMNS, build_event_table
from aedtf.inference.backend import InferenceBackend
from aedtf.inference.calibration import (
    Calibration,
    Threshold,
    log_thresholds,
    resolve_min_scores,
    select_threshold,
)
from aedtf.inference.chains import to_output_probabilities
from aedtf.inference.classification import ClipPrediction, classify_clips, classify_clips_by_events
from aedtf.inference.detection import Detection, FrameCallback, detect_events
from aedtf.inference.engine import BlockEngine
from aedtf.inference.packing import Source
from aedtf.inference.sources import Audio, LiveAudio, open_files, open_sources, open_stream
from aedtf.inference.streaming import StreamEvent, StreamingDetector
from aedtf.labels import select_labels
from aedtf.utils.progress import make_progress_bar


class IncompleteDetectionError(InputError):
    """Some recordings could not be read.

    Attributes
    ----------
    failures
        The error of each such recording.
    events
        The result for the other recordings.
    """

    def __init__(self, failures: list[InputError], events: pd.DataFrame) -> None:
        super().__init__("\n".join(map(str, failures)))
        self.failures = failures
        self.events = events


@dataclass(frozen=True)
class Predictor:
    """A backend, with the path and training record of its model.

    `Detector` documents the parameters that its methods share with these.
    """

    backend: InferenceBackend
    path: Path
    record: TrainingRecord

    @property
    def spec(self) -> ModelSpec:
        return self.backend.spec

    @property
    def calibration(self) -> Calibration:
        """Empty if the model's event scores are uncalibrated."""
        return self.record.calibration or {}

    def select_channel(self, requested: int | None) -> int | None:
        """Return `requested`, or by default the channel that the model was trained on."""
        return requested or self.record.reading.to_reading().channel

    def validate_detection_options(self, options: DetectionOptions) -> None:
        """Reject a model that cannot detect, and labels or a calibration that it does not have."""
        if not self.spec.supports_detection:
            raise InputError(
                f"{self.path}: this model only classifies clips; to detect events, train with "
                f"{format_parameter('pipeline')} classifier"
            )
        select_labels(options.labels or (), self.spec.labels, "the model")
        resolve_min_scores(options.min_score, self.spec.labels, self.path)
        if options.precision is not None and not self.calibration.keys() >= set(self.spec.labels):
            raise ParameterError(
                "precision",
                f"requires calibrated scores, which {self.path} does not have; train it again on event "
                f"labels, or give {format_parameter('min_score')}",
            )

    def select_thresholds(self, precision: float, labels: Sequence[str] | None) -> dict[str, Threshold]:
        """Return the threshold for `precision` of each of `labels`, or of each class if None."""
        self.validate_detection_options(DetectionOptions(precision=precision, labels=labels))
        selected = self.spec.labels if labels is None else select_labels(labels, self.spec.labels, self.path)
        return {label: select_threshold(self.calibration[label], precision) for label in selected}

    def detect(
        self,
        audio: Audio,
        sample_rate_hz: float | None = None,
        options: DetectionOptions = DEFAULT_DETECTION_OPTIONS,
    ) -> pd.DataFrame:
        """Return a table of `DETECTION_COLUMNS`, or raise `IncompleteDetectionError`."""
        sources = open_sources(self.spec, audio, sample_rate_hz, self.select_channel(options.channel))
        detections = list(self._detect_sources(sources, options, None))
        rows = chain.from_iterable(detection.events for detection in detections)
        return _require_complete(build_event_table(rows, DETECTION_COLUMNS), detections)

    def detect_files(
        self,
        paths: Mapping[str, Path],
        options: DetectionOptions = DEFAULT_DETECTION_OPTIONS,
        on_frames: FrameCallback | None = None,
    ) -> Iterator[Detection]:
        """Yield each named file's result. `on_frames` receives probabilities, `[frames, classes]`."""
        sources = open_files(self.spec, paths, self.select_channel(options.channel))
        return self._detect_sources(sources, options, on_frames)

    def detect_stream(
        self, audio: LiveAudio, sample_rate_hz: float | None, options: DetectionOptions
    ) -> Iterator[StreamEvent]:
        """Yield a dictionary when each event starts and when it ends."""
        self.validate_detection_options(options)
        chunks = open_stream(self.spec, audio, sample_rate_hz, self.select_channel(options.channel))
        return StreamingDetector(self.backend, options, self.calibration).detect_stream(chunks)

    def classify(
        self, audio: Audio, sample_rate_hz: float | None, options: ClassificationOptions
    ) -> pd.DataFrame:
        """Return a table of `CLASSIFICATION_COLUMNS`, or raise `IncompleteDetectionError`."""
        channel = self.select_channel(options.channel)
        sources = open_sources(self.spec, audio, sample_rate_hz, channel, trim=True)
        predictions = list(self._classify_sources(sources))
        labels = self.spec.labels
        rows = chain.from_iterable(prediction.build_rows(labels, options.top) for prediction in predictions)
        return _require_complete(build_event_table(rows, CLASSIFICATION_COLUMNS), predictions)

    def classify_files(
        self, paths: Mapping[str, Path], channel: int | None = None
    ) -> Iterator[ClipPrediction]:
        """Yield each named file's result."""
        return self._classify_sources(open_files(self.spec, paths, self.select_channel(channel), trim=True))

    def compute_frame_scores(self, source: Source) -> pd.DataFrame:
        """Return a column of probabilities for each class, indexed by frame centers in seconds."""
        engine = BlockEngine(self.spec, self.backend.score_block)
        (scores,) = engine.score_recordings(
            [source], lambda values: self._to_class_probabilities(values)[None]
        )
        return self._build_frame_table(scores[0], list(self.spec.labels))

    def compute_embeddings(self, source: Source) -> pd.DataFrame:
        """Return `spec.embedding_size` columns, indexed by frame centers in seconds."""
        if self.spec.embedding_size is None:
            raise InputError(
                f"{self.path}: has no bottleneck layer; train with {format_parameter('pipeline')} bottleneck"
            )
        (embeddings,) = BlockEngine(self.spec, self.backend.embed_block).score_recordings([source])
        return self._build_frame_table(embeddings[0], None)

    def _detect_sources(
        self, sources: list[Source], options: DetectionOptions, on_frames: FrameCallback | None
    ) -> Iterator[Detection]:
        def report_frames(name: str, edges_seconds: np.ndarray, log_posteriors: np.ndarray) -> None:
            progress.update(edges_seconds[-1] - edges_seconds[0])
            if on_frames:
                on_frames(name, edges_seconds, self._to_class_probabilities(log_posteriors))

        self.validate_detection_options(options)
        if options.precision is not None:
            thresholds = self.select_thresholds(options.precision, options.labels)
            log_thresholds(thresholds, options.precision)
            min_scores = {label: threshold.min_score for label, threshold in thresholds.items()}
            options = replace(options, min_score=min_scores, precision=None)
        with make_progress_bar(bar_format="Detecting: {desc}{n:,.0f} s of audio in {elapsed}") as progress:
            detections = detect_events(
                self.backend, sources, options, report_frames, calibration=self.calibration
            )
            for completed_count, detection in enumerate(detections, 1):
                progress.desc = f"{completed_count:,} of {len(sources):,} files, "
                yield detection

    def _classify_sources(self, sources: list[Source]) -> Iterator[ClipPrediction]:
        if self.record.was_trained_on_events:
            # The results of format 1, whose record has no task, are scores that sum to 1.
            predictions = classify_clips_by_events(self.backend, sources, normalize=self.record.task is UNSET)
        else:
            predictions = classify_clips(self.backend, sources)
        return iter(make_progress_bar(predictions, desc="Classifying", unit="file", total=len(sources)))

    def _to_class_probabilities(self, log_posteriors: np.ndarray) -> np.ndarray:
        return to_output_probabilities(log_posteriors)[:, self.backend.class_output_ids]

    def _build_frame_table(self, values: np.ndarray, columns: list[str] | None) -> pd.DataFrame:
        centers_seconds = (np.arange(len(values)) + 0.5) * self.spec.hop_seconds
        return pd.DataFrame(values, pd.Index(centers_seconds, name="seconds"), columns, copy=False)


def _require_complete(table: pd.DataFrame, results: list[Detection] | list[ClipPrediction]) -> pd.DataFrame:
    if failures := [result.error for result in results if result.error]:
        raise IncompleteDetectionError(failures, table)
    return table
