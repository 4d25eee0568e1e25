"""What code outside the Keras layers knows about a model: its specification and its training record."""

import enum
import json
import math
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from aedtf.config.options import Reading, StoredChannel

MAX_BIN_COUNT = 1001

Curve = list[tuple[int, float]]  # step and value
EventCount = Annotated[int, Meta(ge=0, le=2**40)]


class Task(enum.Enum):
    """What a corpus is annotated for."""

    DETECTION = "detection"
    CLASSIFICATION = "classification"


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """The inputs and outputs of a model, independent of the runtime that computes it.

    Attributes
    ----------
    labels
        The classes, in output order.
    boundary_class_ids
        The classes that have an event boundary output. Those outputs follow the classes' outputs.
    band_hz
        The lowest and highest frequency that the front end reads.
    context_samples
        The audio before and after a block that its scores depend on.
    gap_frames
        The silence that makes two consecutive recordings independent.
    stride_frames
        Recordings and blocks must start at multiples of this, because an encoder subsamples time by it.
    has_encoder
        Whether a pretrained encoder adds to the cost of a block.
    chain_count, state_count
        The decoder's shape. State 0 of each chain is background.
    look_ahead_frames
        The later frames that a decoded state may depend on; None if unlimited.
    supports_detection
        False if the model has no background state, and so only classifies clips.
    embedding_size
        The length of a frame's embedding; None if the model gives none.
    """

    labels: tuple[str, ...]
    boundary_class_ids: tuple[int, ...]
    sample_rate_hz: int
    hop_samples: int
    band_hz: tuple[float, float]
    context_samples: tuple[int, int]
    gap_frames: int
    stride_frames: int = 1
    has_encoder: bool = False
    chain_count: int
    state_count: int
    look_ahead_frames: int | None
    supports_detection: bool
    embedding_size: int | None

    @property
    def hop_seconds(self) -> float:
        return self.hop_samples / self.sample_rate_hz

    @property
    def output_count(self) -> int:
        """The number of class outputs and boundary outputs."""
        return len(self.labels) + len(self.boundary_class_ids)

    @property
    def delay_seconds(self) -> float:
        """The later audio that a frame's decoded state depends on."""
        if self.look_ahead_frames is None:
            return math.inf
        return self.context_samples[1] / self.sample_rate_hz + self.look_ahead_frames * self.hop_seconds


class StoredReading(msgspec.Struct, frozen=True, kw_only=True):
    """The `Reading` with which a model's corpus was read."""

    label_column: str | None = field(name="label_column", default=None)
    encoding: str | None = field(name="encoding", default=None)
    label_map: dict[str, str] = field(name="map", default_factory=dict)
    ignored_labels: tuple[str, ...] = field(name="ignore", default=())
    group_by: str | None = field(name="group_by", default=None)
    channel: int | None = field(name="channel", default=None)
    filename_column: str | UnsetType = field(name="filename_column", default=UNSET)
    onset_column: str | UnsetType = field(name="onset_column", default=UNSET)
    offset_column: str | UnsetType = field(name="offset_column", default=UNSET)
    default_label: str | UnsetType = field(name="default_label", default=UNSET)

    @classmethod
    def from_reading(cls, reading: Reading) -> StoredReading:
        return cls(
            label_column=reading.label_column,
            encoding=reading.encoding,
            label_map=dict(reading.map),
            ignored_labels=tuple(reading.ignore),
            group_by=reading.group_by,
            channel=reading.channel,
            filename_column=reading.filename_column or UNSET,
            onset_column=reading.onset_column or UNSET,
            offset_column=reading.offset_column or UNSET,
            default_label=reading.default_label or UNSET,
        )

    def to_reading(self) -> Reading:
        return Reading(
            label_column=self.label_column,
            encoding=self.encoding,
            map=self.label_map,
            ignore=self.ignored_labels,
            group_by=self.group_by,
            channel=StoredChannel(self.channel) if self.channel else None,
            filename_column=self.filename_column or None,
            onset_column=self.onset_column or None,
            offset_column=self.offset_column or None,
            default_label=self.default_label or None,
        )


class ConfusionMatrix(msgspec.Struct, frozen=True, kw_only=True):
    """Seconds or clip counts of shape `[reference, predicted]`, with the label of each row."""

    values: list[list[int | float]] = field(name="amounts")
    labels: list[str] = field(name="names")
    title: str = field(name="title")


class ClassCalibration(msgspec.Struct, frozen=True, kw_only=True):
    """One class's event score: `expit(slope * logit(mean frame probability) + intercept)`.

    Attributes
    ----------
    bin_scores, detection_counts, correct_counts
        A histogram of the validation detections: the lowest calibrated score of each non-empty bin, in
        ascending order, and the counts in that bin.
    """

    slope: Annotated[float, Meta(gt=0)] = field(name="slope")
    intercept: float = field(name="intercept")
    bin_scores: Annotated[tuple[float, ...], Meta(max_length=MAX_BIN_COUNT)] = field(
        name="scores", default=()
    )
    detection_counts: tuple[EventCount, ...] = field(name="detections", default=())
    correct_counts: tuple[EventCount, ...] = field(name="correct", default=())

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.slope, self.intercept, *self.bin_scores))):
            raise ValueError("slope, intercept and scores must be finite")
        if not len(self.bin_scores) == len(self.detection_counts) == len(self.correct_counts):
            raise ValueError("scores, detections and correct must have equal lengths")


class TrainingRecord(msgspec.Struct, frozen=True, kw_only=True):
    """How a model was trained. Each `name` is a key in saved models and in `Detector.record`.

    Attributes
    ----------
    test_corpus
        The absolute path of the corpus, if it has a test split.
    planned_steps, completed_steps
        These differ if training was interrupted or ran out of time.
    best_step
        The step whose weights were kept.
    validation_metrics, confusion
        Results on validation data; empty and None if there was none.
    decoder_parameters
        The values that decoder tuning selected.
    descriptor_ranking
        Each descriptor's chi-square and information gain, in rank order. Bottleneck models only.
    task
        What the training corpus was annotated for. Unset in format 1.
    training_audio_ids, validation_audio_ids
        The result of `identify_file` for each recording of those splits. Unset in format 1.
    calibration
        By label. Unset in formats 1 and 2 and in models of clips, whose event scores are uncalibrated.
    """

    test_corpus: str | None = field(name="test_data", default=None)
    reading: StoredReading = field(name="reading", default_factory=StoredReading)
    seed: int = field(name="seed", default=0)
    planned_steps: int = field(name="steps", default=0)
    completed_steps: int = field(name="steps_done", default=0)
    best_step: int = field(name="best_step", default=0)
    was_interrupted: bool = field(name="interrupted", default=False)
    curves: dict[str, Curve] = field(name="curves", default_factory=dict)
    validation_metrics: dict[str, float | None] = field(name="validation", default_factory=dict)
    confusion: ConfusionMatrix | None = field(name="confusion", default=None)
    decoder_parameters: dict[str, float | list[float]] = field(name="decoder", default_factory=dict)
    descriptor_ranking: dict[str, dict[str, float]] = field(name="descriptors", default_factory=dict)
    task: Task | UnsetType = field(name="task", default=UNSET)
    training_audio_ids: tuple[str, ...] | UnsetType = field(name="training_audio_ids", default=UNSET)
    validation_audio_ids: tuple[str, ...] | UnsetType = field(name="validation_audio_ids", default=UNSET)
    calibration: dict[str, ClassCalibration] | UnsetType = field(name="calibration", default=UNSET)

    @property
    def was_trained_on_events(self) -> bool:
        if self.task is UNSET:
            return "frame_f1" in self.validation_metrics
        return self.task is Task.DETECTION

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, as JSON values. It omits the parts that the system does not have."""
        stored = json.loads(json.dumps(msgspec.to_builtins(self)))
        return {key: value for key, value in stored.items() if value or key not in ("decoder", "descriptors")}
