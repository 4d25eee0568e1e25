"""Groups of options, each with its defaults, validation and help.

A public function builds a group from its keywords, and the CLI flattens the same group into flags.
This module imports no numerical library, so that `--help` starts quickly.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from aedtf.errors import ParameterError, format_parameter
from aedtf.labels import get_label_key

DEFAULT_MINUTES = 10.0
DEFAULT_SEARCH = "fig3"
MAX_SEED = 2**32 - 1
MIN_SCENE_COUNT = 3  # one for each split
MAX_SCENE_COUNT = 100_000
MAX_SCENE_SECONDS = 3600
MAX_SNR_DB = 60
OTHER_CLASSES = "*"  # in a `MinScore` mapping, the key for the classes that it does not name

MinScore = float | Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base class of the option groups. Each `__post_init__` calls the next, so groups can be combined."""

    def __post_init__(self) -> None:
        pass

    def _require(self, parameter: str, is_valid: bool, requirement: str) -> None:
        if not is_valid:
            raise ParameterError(parameter, f"must be {requirement}, got {getattr(self, parameter)!r}")


class StoredChannel(int):
    """The channel that a model was trained on. Unlike one that the user gives, it also accepts mono audio."""


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(Options):
    """Channel selection.

    Parameters
    ----------
    channel
        Use only this channel, counted from 1. By default, the one that the model was trained on, or else the
        average.
    """

    channel: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("channel", self.channel is None or self.channel >= 1, "at least 1")


@dataclass(frozen=True)
class Reading(ChannelOptions):
    """Options for reading annotations and audio. Each is needed only where the files are ambiguous.

    Parameters
    ----------
    label_column
        The column, or TextGrid tier, that holds the labels.
    encoding
        The encoding of annotation files that are not UTF-8, UTF-16 or Windows-1252.
    map
        Rename or merge classes, from old labels to new labels.
    ignore
        Drop these classes. Their events become background.
    group_by
        Keep each group on one side of a split: "folder", a column, or a regular expression for the path.
    filename_column
        The column that names each row's recording: a heading, a number from 1, or "none".
    onset_column
        The column of start times, or "none" for a table of clips.
    offset_column
        The column of end times.
    default_label
        The class of events that have no label.
    channel
        Use only this channel, counted from 1. By default, the channels are averaged.
    """

    label_column: str | None = None
    encoding: str | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    group_by: str | None = None
    filename_column: str | None = None
    onset_column: str | None = None
    offset_column: str | None = None
    default_label: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        ignored_labels = (self.ignore,) if isinstance(self.ignore, str) else tuple(self.ignore)
        object.__setattr__(self, "ignore", ignored_labels)
        try:
            b" ".decode(self.encoding or "utf-8", "ignore")
        except LookupError:
            self._require("encoding", False, "a text encoding such as cp1251 or shift_jis")

    def fill_unset(self, defaults: Reading) -> Reading:
        """Return a copy in which each option that is not set has its value in `defaults`."""
        return Reading(**{name: value or getattr(defaults, name) for name, value in vars(self).items()})

    def map_label(self, label: str) -> str | None:
        """Return the class of `label`, or None if it is ignored under its old or its new name."""
        key = get_label_key(label)
        new_label = next((new for old, new in self.map.items() if get_label_key(old) == key), label)
        ignored_keys = set(map(get_label_key, self.ignore))
        return new_label if ignored_keys.isdisjoint({key, get_label_key(new_label)}) else None


DEFAULT_READING = Reading()


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    """Class selection.

    Parameters
    ----------
    labels
        Use only these classes.
    """

    labels: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    """Seeding.

    Parameters
    ----------
    seed
        The seed of all random choices, except the assignment of recordings to splits and folds.
    """

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("seed", 0 <= self.seed <= MAX_SEED, f"in [0, {MAX_SEED}]")


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(Options):
    """Options of the event metrics.

    Parameters
    ----------
    collar_seconds
        The onset tolerance of event F1, in seconds.
    """

    collar_seconds: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("collar_seconds", 0 < self.collar_seconds < math.inf, "positive")


@dataclass(frozen=True, kw_only=True)
class DecodingOptions(ClassOptions):
    """Options of the decoder.

    Parameters
    ----------
    sensitivity
        Between 0 and 1. A value above 0.5 gives more events, and a value below it fewer.
    """

    sensitivity: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("sensitivity", 0 < self.sensitivity < 1, "between 0 and 1")

    @property
    def log_odds_shift(self) -> float:
        return math.log(self.sensitivity / (1 - self.sensitivity))


@dataclass(frozen=True, kw_only=True)
class StreamOptions(ChannelOptions, DecodingOptions):
    """Options of live detection."""


@dataclass(frozen=True, kw_only=True)
class EventOptions(DecodingOptions):
    """Options that select the events of a whole recording.

    Parameters
    ----------
    merge_gap_seconds
        Merge events of one class that are at most this many seconds apart.
    min_duration_seconds
        Drop events that are shorter than this many seconds, after merging.
    min_score
        Drop events with a lower score. One number, or a mapping from labels, with "*" for the other classes.
    precision
        Instead of a minimum score, give each class the lowest threshold at which its validation
        detections show that at least this fraction is correct.
    """

    merge_gap_seconds: float = 0.0
    min_duration_seconds: float = 0.0
    min_score: MinScore | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("merge_gap_seconds", 0 <= self.merge_gap_seconds < math.inf, "non-negative")
        self._require("min_duration_seconds", 0 <= self.min_duration_seconds < math.inf, "non-negative")
        self._require("precision", self.precision is None or 0 < self.precision < 1, "between 0 and 1")
        if self.min_score is None:
            return
        scores = self.min_score.values() if isinstance(self.min_score, Mapping) else [self.min_score]
        is_valid = all(isinstance(score, Real) and 0 <= float(score) <= 1 for score in scores)
        self._require("min_score", is_valid, "in [0, 1]")
        if self.precision is not None:
            raise ParameterError("min_score", f"and {format_parameter('precision')} are mutually exclusive")

    def list_changed_parameters(self) -> list[str]:
        """Return the names of the options, other than `labels`, that differ from their defaults."""
        defaults = vars(EventOptions(labels=self.labels))
        return [name for name, default in defaults.items() if getattr(self, name) != default]


DEFAULT_EVENT_OPTIONS = EventOptions()


@dataclass(frozen=True, kw_only=True)
class DetectionOptions(StreamOptions, EventOptions):
    """Options of detection in recordings."""


DEFAULT_DETECTION_OPTIONS = DetectionOptions()


@dataclass(frozen=True, kw_only=True)
class ClassificationOptions(ChannelOptions):
    """Options of clip classification.

    Parameters
    ----------
    top
        The number of highest-scoring classes to give for each clip, one in each row.
    """

    top: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("top", self.top >= 1, "at least 1")


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(SeedOptions, ClassOptions):
    """The options that `train`, `tune` and `crossval` share.

    Parameters
    ----------
    minutes
        The wall-clock budget of the whole run, or of each fold in crossval. The default is 10, except in
        tune, which takes its steps from the search file.
    steps
        The training steps of each model, instead of a budget in minutes. This makes a run repeatable.
    train_noise
        Files or directories of background audio, with none of the classes in it, to mix into training.
    network
        A Python file whose function "network" builds your own Keras layers.
    encoder
        The pretrained encoder: auto, none, whisper-tiny, whisper-base, whisper-small, mobilenetv3,
        efficientnet, resnet18, or a directory. Join two names with "+". By default, the data decides.
    """

    minutes: float | None = None
    steps: int | None = None
    train_noise: Sequence[Path] = ()
    network: Path | Callable[..., Any] | None = None
    encoder: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.steps is not None:
            raise ParameterError("minutes", f"and {format_parameter('steps')} are mutually exclusive")
        self._require("minutes", self.minutes is None or 0 < self.minutes < math.inf, "positive")
        self._require("steps", self.steps is None or self.steps >= 1, "at least 1")

    @property
    def budget_minutes(self) -> float | None:
        """The time budget with its default applied, or None if the budget is in steps."""
        return None if self.steps else float(self.minutes or DEFAULT_MINUTES)


@dataclass(frozen=True, kw_only=True)
class MixOptions(SeedOptions, ClassOptions):
    """Options of soundscape synthesis.

    Parameters
    ----------
    scenes
        The number of recordings to write.
    seconds
        The duration of each recording.
    snr_db
        The lowest and highest SNR of an event against the background under it, in dB.
    overlap
        The probability that an event starts before the previous one ends.
    gap_seconds
        The mean pause before any other event, in seconds.
    """

    scenes: int = 100
    seconds: float = 30.0
    snr_db: tuple[float, float] = (-6.0, 6.0)
    overlap: float = 0.15
    gap_seconds: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        low_db, high_db = self.snr_db
        is_ordered = -MAX_SNR_DB <= low_db <= high_db <= MAX_SNR_DB
        has_valid_count = MIN_SCENE_COUNT <= self.scenes <= MAX_SCENE_COUNT
        self._require("scenes", has_valid_count, f"in [{MIN_SCENE_COUNT}, {MAX_SCENE_COUNT}]")
        self._require("seconds", 1 <= self.seconds <= MAX_SCENE_SECONDS, f"in [1, {MAX_SCENE_SECONDS}]")
        self._require("snr_db", is_ordered, f"a low and a high value in [{-MAX_SNR_DB}, {MAX_SNR_DB}]")
        self._require("overlap", 0 <= self.overlap <= 1, "in [0, 1]")
        self._require("gap_seconds", 0 <= self.gap_seconds < math.inf, "non-negative")
