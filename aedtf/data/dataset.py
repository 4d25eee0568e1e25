"""From a corpus to a training dataset: decoded segments, a validation split and a resolved pipeline."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aedtf.audio.discovery import find_recordings
from aedtf.audio.ffmpeg import read_sample_rate_hz
from aedtf.config.metadata import Task
from aedtf.config.options import DEFAULT_READING, Reading
from aedtf.config.pipeline import Pipeline
from aedtf.config.systems import SYSTEMS
from aedtf.data.activity import annotate_active_intervals
from aedtf.data.auto_config import describe_inferred_config, resolve_config
from aedtf.data.dataframe_corpus import CorpusSource, list_training_splits
from aedtf.data.grouping import Grouping, select_validation_grouping, split_grouped_clips
from aedtf.data.recording import (
    Recording,
    filter_classes,
    infer_task,
    list_classes,
    make_unlabeled_recordings,
    select_classes,
    select_labeled_recordings,
)
from aedtf.data.segments import AudioSegment, load_segments, release_pages
from aedtf.data.splits import assign_groups, split_segments, split_segments_by_directory
from aedtf.data.synthetic_background import enable_added_noise, generate_background, lacks_background
from aedtf.data.validation import load_corpus
from aedtf.errors import InputError, format_parameter
from aedtf.utils.files import identify_file
from aedtf.utils.progress import log

MAX_SUBSTITUTE_CLIP_COUNT = 100  # training clips that tune the decoder when there is no validation data
MIN_RELIABLE_CLIP_COUNT = 5  # in a class


@dataclass(frozen=True, kw_only=True)
class TrainingDataset[PipelineType: Pipeline]:
    """The input of a trainer.

    Attributes
    ----------
    labels
        The class of each class ID.
    training, validation
        Fully annotated segments. The events of a clip are its active intervals.
    has_validation_split
        If False, `validation` is a subset of `training`, and only tunes the decoder.
    backgrounds
        Noise to mix into training windows.
    reviewed
        Segments with partial labels.
    has_synthetic_background
        Whether `training` and `validation` include generated segments, because the corpus has no background.
    training_audio_ids, validation_audio_ids
        As in `TrainingRecord`. A recording that is split by time is training audio.
    """

    pipeline: PipelineType
    task: Task
    labels: list[str]
    training: list[AudioSegment]
    validation: list[AudioSegment]
    has_validation_split: bool = True
    backgrounds: Sequence[AudioSegment] = ()
    reviewed: Sequence[AudioSegment] = ()
    has_synthetic_background: bool = False
    training_audio_ids: frozenset[str] = frozenset()
    validation_audio_ids: frozenset[str] = frozenset()


class TrainingCorpus:
    """The recordings to train and validate on. They are decoded once for any number of runs.

    Parameters
    ----------
    root
        The corpus directory, for error messages.
    recordings
        The training recordings, including those with partial labels.
    validation_recordings
        If empty, a detection corpus validates on part of `recordings`, and a clip corpus does not validate.
    noise_paths
        Files and directories of background audio.
    select_grouping
        Decides what stays on one side of an automatic validation split.
    """

    def __init__(
        self,
        root: Path,
        recordings: list[Recording],
        validation_recordings: list[Recording],
        noise_paths: Sequence[Path] = (),
        select_grouping: Callable[[Sequence[Recording]], Grouping] = select_validation_grouping,
    ) -> None:
        self.root = root
        self.task = infer_task([*recordings, *validation_recordings])
        self.labels = list_classes(recordings)
        if not recordings or (self.task is Task.CLASSIFICATION and len(self.labels) < 2):
            raise InputError(
                f"{root}: clip classification requires at least two classes, got {self.labels}; "
                "to detect events, add events.tsv"
            )
        self.recordings = select_labeled_recordings(recordings, root)
        self.reviewed_recordings = [recording for recording in recordings if not recording.annotation.task]
        self.validation_recordings = [
            recording for recording in validation_recordings if recording.annotation.task
        ]
        if set(list_classes(self.validation_recordings)) - set(self.labels):
            self.validation_recordings = filter_classes(self.validation_recordings, self.labels)
        self.noise_recordings = make_unlabeled_recordings(
            find_recordings(noise_paths).values() if noise_paths else []
        )
        self.grouping: Grouping | None = None  # of a validation split that `build_dataset` makes
        if self.task is Task.DETECTION and not self.validation_recordings:
            self.grouping = select_grouping(self.recordings)
        self._has_groups = any(recording.group for recording in self.recordings)
        self._segment_cache: dict[tuple[str, int], list[AudioSegment]] = {}
        self._audio_ids: dict[Path, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Omit the memory-mapped audio, which the receiving process decodes again."""
        return vars(self) | {"_segment_cache": {}}

    @classmethod
    def read(
        cls,
        source: CorpusSource,
        noise_paths: Sequence[Path] = (),
        labels: Sequence[str] | None = None,
        reading: Reading = DEFAULT_READING,
        review_paths: Sequence[Path] = (),
        select_grouping: Callable[[Sequence[Recording]], Grouping] = select_validation_grouping,
    ) -> TrainingCorpus:
        """Validate and read the `train` and `validation` splits of `source`. `test` is never opened.

        `labels` selects classes, and `review_paths` adds reviews from outside the corpus.
        """
        corpus = load_corpus(source, reading, list_training_splits(source), review_paths)
        root = corpus.root
        recordings = select_classes(corpus.splits["train"], labels, root)
        validation_recordings = corpus.splits.get("validation", [])
        clips = [recording for recording in recordings if recording.annotation.task is Task.CLASSIFICATION]
        grouping = None
        if clips and not validation_recordings:
            grouping = select_grouping(clips)
            training_clips, validation_recordings = split_grouped_clips(clips, grouping)
            reviewed_recordings = [recording for recording in recordings if not recording.annotation.task]
            recordings = training_clips + reviewed_recordings
        training_corpus = cls(root, recordings, validation_recordings, noise_paths, select_grouping)
        if grouping := grouping or training_corpus.grouping:
            log.info(f"For the validation split, recordings are grouped by {grouping.description}.")
        return training_corpus

    def validate_pipeline(self, pipeline: Pipeline) -> None:
        """Reject a pipeline whose system cannot train on this corpus."""
        if SYSTEMS[pipeline.system].supports_detection:
            return
        if self.task is Task.DETECTION:
            raise InputError(
                f"{self.root}: has event labels, and the {pipeline.system} system only classifies clips"
            )
        if self.noise_recordings or self.reviewed_recordings:
            raise InputError(
                f"the {pipeline.system} system trains only on clips, "
                f"without {format_parameter('train_noise')} or reviews"
            )

    def build_dataset(self, pipeline: Pipeline) -> TrainingDataset[Any]:
        """Resolve `pipeline`, decode the audio at its rate, and split it if there is no validation data."""
        self.validate_pipeline(pipeline)
        sample_rate_hz = pipeline.front_end.sample_rate_hz or self._read_median_sample_rate_hz()
        training = self._load_segments("train", self.recordings, sample_rate_hz)
        if not _count_events(training):
            raise InputError(
                f"{self.recordings[0].annotation_path}: has no training event with a positive duration"
            )
        pipeline = resolve_config(pipeline, training)
        sample_rate_hz = pipeline.front_end.sample_rate_hz or sample_rate_hz
        training = self._load_segments("train", self.recordings, sample_rate_hz)
        validation = self._load_segments("validation", self.validation_recordings, sample_rate_hz)
        has_validation_split = bool(validation) or self.task is Task.DETECTION
        if not has_validation_split:
            validation = training[:: math.ceil(len(training) / MAX_SUBSTITUTE_CLIP_COUNT)]
        elif not validation:
            training, validation = self._split_segments(training)
        for split, segments in (("training", training), ("validation", validation)):
            if not _count_events(segments):
                remedy = (
                    f"{format_parameter('group_by')} requires each class in two groups"
                    if self._has_groups
                    else "annotate more events"
                )
                raise InputError(
                    f"{self.root}: no event is left for {split}; {remedy}, or add a validation directory"
                )
        training_audio_ids = self._identify_training_audio(training)
        all_recordings = [*self.recordings, *self.validation_recordings]
        has_synthetic_background = self.task is Task.DETECTION and lacks_background(training)
        if has_synthetic_background:
            pipeline = enable_added_noise(pipeline)
            training = training + generate_background(training, seed=0, can_repeat=True)
            validation = validation + generate_background(validation, seed=1, can_repeat=False)
        return TrainingDataset(
            pipeline=pipeline,
            task=self.task,
            labels=self.labels,
            training=training,
            validation=validation,
            has_validation_split=has_validation_split,
            backgrounds=self._load_segments("noise", self.noise_recordings, sample_rate_hz),
            reviewed=self._load_segments("reviewed", self.reviewed_recordings, sample_rate_hz),
            has_synthetic_background=has_synthetic_background,
            training_audio_ids=training_audio_ids,
            validation_audio_ids=self._identify_audio(all_recordings) - training_audio_ids,
        )

    def _split_segments(self, segments: list[AudioSegment]) -> tuple[list[AudioSegment], list[AudioSegment]]:
        if self.grouping and self.grouping.directories:
            if sides := split_segments_by_directory(segments, self.grouping.directories):
                return sides
            log.warning("No directory with events is short enough to hold out, so the split is by file.")
        return split_segments(segments, allow_time_split=not self._has_groups)

    def _identify_training_audio(self, training: list[AudioSegment]) -> frozenset[str]:
        groups = {segment.group for segment in training}
        recordings = [recording for recording in assign_groups(self.recordings) if recording.group in groups]
        return self._identify_audio([*recordings, *self.reviewed_recordings, *self.noise_recordings])

    def _identify_audio(self, recordings: list[Recording]) -> frozenset[str]:
        for recording in recordings:
            if recording.path not in self._audio_ids:
                self._audio_ids[recording.path] = identify_file(recording.path)
        return frozenset(self._audio_ids[recording.path] for recording in recordings)

    def _read_median_sample_rate_hz(self) -> int:
        with_events = [recording for recording in self.recordings if recording.annotation.list_labels()]
        return statistics.median_high(
            read_sample_rate_hz(recording.path) for recording in with_events or self.recordings
        )

    def _load_segments(
        self, name: str, recordings: list[Recording], sample_rate_hz: int
    ) -> list[AudioSegment]:
        if recordings and (name, sample_rate_hz) not in self._segment_cache:
            segments = load_segments(assign_groups(recordings), self.labels, sample_rate_hz)
            if infer_task(recordings) is Task.CLASSIFICATION:
                segments = _annotate_clips(recordings, segments)
            self._segment_cache[name, sample_rate_hz] = segments
        return self._segment_cache.get((name, sample_rate_hz), [])


def log_dataset(dataset: TrainingDataset[Any], original_pipeline: Pipeline) -> None:
    """Log the values that were inferred for `original_pipeline`, and the size and classes of `dataset`."""
    if inferred_lines := describe_inferred_config(original_pipeline, dataset.pipeline):
        log.info("\n  ".join(["Settings inferred from this corpus:", *inferred_lines]))
    if dataset.has_synthetic_background:
        log.warning(
            "Events cover nearly all of the audio, so synthetic noise is added as background, for training "
            "and validation. Real recordings with no events would give fewer false alarms."
        )
    log.info(f"Training on {_describe_size(dataset.training, dataset.task)}.")
    if dataset.has_validation_split:
        log.info(f"Validating on {_describe_size(dataset.validation, dataset.task)}.")
    decisions = [segment.target_intervals for segment in dataset.reviewed if segment.target_intervals]
    if decisions:
        decision_count = sum(len(intervals.class_ids) for intervals in decisions)
        log.info(f"Also training on {decision_count:,} review decisions.")
    log.info(f"Classes: {', '.join(dataset.labels)}")
    if dataset.task is Task.CLASSIFICATION:
        counts = Counter(dataset.labels[segment.class_ids[0]] for segment in dataset.training)
        rare_classes = [
            f"{label} ({counts[label]})"
            for label in dataset.labels
            if counts[label] < MIN_RELIABLE_CLIP_COUNT
        ]
        if rare_classes:
            log.warning(f"Classes with too few clips to generalize from: {', '.join(rare_classes)}")
    if not dataset.has_validation_split:
        log.warning("There are too few clips for a validation split, so the accuracy is unknown.")


def _count_events(segments: list[AudioSegment]) -> int:
    return sum(segment.event_count for segment in segments)


def _describe_size(segments: list[AudioSegment], task: Task) -> str:
    minutes = sum(segment.duration_seconds for segment in segments) / 60
    if task is Task.CLASSIFICATION:
        return f"{minutes:.1f} minutes, in {len(segments):,} clips"
    return f"{minutes:.1f} minutes, with {_count_events(segments):,} events"


def _annotate_clips(clips: list[Recording], segments: list[AudioSegment]) -> list[AudioSegment]:
    """Give each clip its active intervals as events, and drop the silent clips."""
    annotated_segments = []
    silent_paths = []
    for clip, segment in zip(clips, segments, strict=True):
        annotated = annotate_active_intervals(segment) if segment.event_count else segment
        release_pages()
        if annotated.event_count:
            annotated_segments.append(annotated)
        else:
            silent_paths.append(clip.path)
    if silent_paths:
        log.warning(f"Skipped {len(silent_paths)} silent clips, such as {silent_paths[0]}")
    return annotated_segments
