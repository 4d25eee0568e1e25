"""The sections of a pipeline file.

A field whose name differs from its TOML key gives the key as `name`. Keys are stored in models.
`None` marks a value to infer from the training data. A section that allows it has a `Resolved` form that does
not, and layers and trainers accept only that form.
"""

import math
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import msgspec
from msgspec import Meta, field

from aedtf.config.options import ScoringOptions

MEL_KNEE_HZ = 700  # the mel scale is about linear below this frequency, and logarithmic above it
MIN_DESCRIPTOR_WINDOW_SAMPLES = 32
DEGRADATION_KEYS = ("distractor_probability", "reverberation_probability", "microphone_probability")
FULL_FILTERS = (32, 48, 64, 64)
THIN_FILTERS = (16, 24, 32)
MAX_REVERBERATION_SECONDS = 0.8  # the default RT60 of the most reverberant room
ZERO_RUN_SAMPLES = 32  # a power of two; `remove_dc_offset` takes this many consecutive zeros for padding

PositiveInt = Annotated[int, Meta(gt=0)]
PositiveInts = Annotated[tuple[PositiveInt, ...], Meta(min_length=1)]
BandCount = Annotated[int, Meta(ge=1, le=512)]
Probability = Annotated[float, Meta(ge=0, le=1)]
LeaveProbability = Annotated[float, Meta(gt=0, le=0.5)]
SmallFraction = Annotated[float, Meta(ge=0, le=0.5)]
GainRange = Annotated[float, Meta(ge=0, le=60)]
Seconds = Annotated[float, Meta(ge=0, le=60)]
ReverberationSeconds = Annotated[float, Meta(gt=0, le=10)]
FrameSeconds = Annotated[float, Meta(ge=1e-5, le=1)]
WindowLengths = Annotated[tuple[FrameSeconds, ...], Meta(min_length=1)]
Hertz = Annotated[float, Meta(ge=0, le=1e6)]
SampleRate = Annotated[int, Meta(ge=1000, le=2_000_000)]
LearningRate = Annotated[float, Meta(gt=0, le=1)]
Descriptor = Literal[
    "attack_slope", "zero_crossing_rate", "roll_off_85", "brightness", "roughness", "centroid", "spread",
    "flatness", "rms", "skewness", "kurtosis", "roll_off_95", "entropy", "irregularity", "flux", "low_energy",
    "attack_time", "attack_leap", "decay_slope", "crest_factor",
]  # fmt: skip
DescriptorNames = Annotated[tuple[Descriptor, ...], Meta(min_length=1)]
FeatureSet = Literal["mel", "mfcc+deltas", "bn", "bn+mel", "bn+mfcc"]
DESCRIPTORS: tuple[str, ...] = get_args(Descriptor)
FEATURE_SETS: tuple[FeatureSet, ...] = get_args(FeatureSet)


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base class of the structs that TOML files are parsed into."""


class FrontEndConfig(Config, frozen=True, kw_only=True):
    """The keys that every `[front_end]` has."""

    sample_rate_hz: SampleRate | None = None
    hop_seconds: FrameSeconds | None = None
    remove_dc_offset: bool = True

    @property
    def resolutions(self) -> list[SpectrogramFrontEndConfig]:
        """The spectrograms that separate networks read. Empty if the features are not plain spectrograms."""
        return []


class ResolvedFrontEndConfig(FrontEndConfig, frozen=True, kw_only=True):
    sample_rate_hz: SampleRate
    hop_seconds: FrameSeconds

    @property
    def hop_samples(self) -> int:
        return round(self.hop_seconds * self.sample_rate_hz)


class SpectrogramFrontEndConfig(ResolvedFrontEndConfig, frozen=True, kw_only=True):
    """One log power spectrogram."""

    window_seconds: FrameSeconds

    def __post_init__(self) -> None:
        if not 0 < self.hop_samples <= self.window_samples:
            raise ValueError(
                f"hop_seconds must be at least one sample and at most window_seconds={self.window_seconds}, "
                f"got {self.hop_seconds}"
            )

    @property
    def window_samples(self) -> int:
        return round(self.window_seconds * self.sample_rate_hz)

    @property
    def fft_samples(self) -> int:
        return 1 << (self.window_samples - 1).bit_length()

    @property
    def resolutions(self) -> list[SpectrogramFrontEndConfig]:
        return [self]


class MultiResolutionFrontEndConfig(ResolvedFrontEndConfig, frozen=True, kw_only=True):
    """A log power spectrogram for each window length."""

    windows_seconds: WindowLengths

    def __post_init__(self) -> None:
        _ = self.resolutions  # each validates its window

    @property
    def resolutions(self) -> list[SpectrogramFrontEndConfig]:
        return [
            SpectrogramFrontEndConfig(
                sample_rate_hz=self.sample_rate_hz,
                hop_seconds=self.hop_seconds,
                remove_dc_offset=self.remove_dc_offset,
                window_seconds=window_seconds,
            )
            for window_seconds in self.windows_seconds
        ]


class DescriptorFrontEndConfig(SpectrogramFrontEndConfig, frozen=True, kw_only=True):
    """Log-mel bands, MFCCs and descriptors. The trainer resolves `descriptors="best"` by ranking them."""

    band_count: BandCount = field(name="bands")
    coefficient_count: PositiveInt = field(name="coefficients")
    descriptors: Literal["best"] | DescriptorNames

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.coefficient_count > self.band_count:
            raise ValueError(
                f"coefficients must be at most bands={self.band_count}, got {self.coefficient_count}"
            )
        if self.window_samples < MIN_DESCRIPTOR_WINDOW_SAMPLES:
            raise ValueError(
                f"window_seconds must be at least {MIN_DESCRIPTOR_WINDOW_SAMPLES} samples, "
                f"got {self.window_samples}"
            )


class ResolvedDescriptorFrontEndConfig(DescriptorFrontEndConfig, frozen=True, kw_only=True):
    descriptors: DescriptorNames


class MelFrontEndConfig(FrontEndConfig, frozen=True, kw_only=True):
    """Background-normalized mel spectrograms. `background_seconds` is before and after a frame."""

    band_count: BandCount = field(name="bands")
    band_hz: tuple[Hertz, Hertz] | None = None
    windows_seconds: WindowLengths | None = None
    background_seconds: tuple[Seconds, Seconds] | None = None
    mask_near_silence: bool = True  # treat near-silent gaps in louder audio as digital silence


class ResolvedMelFrontEndConfig(ResolvedFrontEndConfig, frozen=True, kw_only=True):
    band_count: BandCount = field(name="bands")
    band_hz: tuple[Hertz, Hertz]
    windows_seconds: WindowLengths
    background_seconds: tuple[Seconds, Seconds]
    mask_near_silence: bool = True


class MelNetworkConfig(Config, frozen=True, kw_only=True):
    """A network on the mel front end. `context_seconds` is its receptive field before and after a frame."""

    context_seconds: tuple[Seconds, Seconds] | None = None

    @property
    def min_look_ahead_frames(self) -> int:
        """The later frames that the network reads however short `context_seconds` is."""
        return 0


class DilatedCnnConfig(MelNetworkConfig, frozen=True, kw_only=True):
    """The default network. `dropout` is the probability that a training window skips a dilated layer."""

    filters: PositiveInts | None = None
    width: PositiveInt
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0

    @property
    def min_look_ahead_frames(self) -> int:
        return len(self.filters or FULL_FILTERS)


class ResolvedDilatedCnnConfig(DilatedCnnConfig, frozen=True, kw_only=True):
    filters: PositiveInts
    context_seconds: tuple[Seconds, Seconds]


class CustomNetworkConfig(MelNetworkConfig, frozen=True, kw_only=True):
    """A user's Keras layers."""

    options: dict[str, Any] = {}  # keyword arguments of the function that builds the layers
    use_softmax: bool = False  # one softmax over background and the classes, instead of a sigmoid for each
    layers_json: str = ""  # the layers' Keras configuration, which the trainer sets


class ResolvedCustomNetworkConfig(CustomNetworkConfig, frozen=True, kw_only=True):
    context_seconds: tuple[Seconds, Seconds]


class PatchDnnConfig(Config, frozen=True, kw_only=True):
    """The DNN of Espi et al."""

    patch_frames: PositiveInt
    hidden_units: PositiveInts


class PatchCnnConfig(Config, frozen=True, kw_only=True):
    """The CNN of Espi et al."""

    patch_frames: PositiveInt
    filter_size: PositiveInt
    filters: PositiveInt
    pool: tuple[PositiveInt, PositiveInt]  # frequency by time, as in the paper
    hidden_units: PositiveInts

    def __post_init__(self) -> None:
        if self.patch_frames < self.filter_size + self.pool[1] - 1:
            raise ValueError(
                f"patch_frames={self.patch_frames} is too short for filter_size={self.filter_size} "
                f"and pool={list(self.pool)}"
            )


class BottleneckConfig(Config, frozen=True, kw_only=True):
    """The bottleneck network of Mun et al., with a classifier for each feature set."""

    hidden_units: PositiveInts
    feature_sets: Annotated[tuple[FeatureSet, ...], Meta(min_length=1)]
    component_count: PositiveInt = field(name="components")
    classifier_units: PositiveInts


class TrainingNoiseConfig(Config, frozen=True, kw_only=True):
    """The copies of each training clip, in white noise, that the bottleneck system learns from."""

    snrs_db: Annotated[tuple[Annotated[float, Meta(ge=-60, le=200)], ...], Meta(min_length=1)]
    include_clean: bool = field(name="also_clean")
    speed_range: SmallFraction = 0.0
    gain_range_db: GainRange = 0.0


class PoolingConfig(Config, frozen=True, kw_only=True):
    """Pooling of frame scores over a clip. A frame's weight is its power raised to `energy_power`."""

    energy_power: Annotated[float, Meta(ge=0, le=1)] = 0.25


class AugmentationConfig(Config, frozen=True, kw_only=True):
    """Sampling and augmentation of training windows."""

    event_window_probability: Probability = field(name="on_event_share", default=0.0)
    mix_probability: Probability = field(name="mix_share", default=0.0)
    speed_range: SmallFraction | None = None
    max_warp_fraction: SmallFraction | None = field(name="warp_share", default=None)  # of the bands
    gain_range_db: GainRange = 0.0
    added_noise_probability: Probability = field(name="added_noise_share", default=0.0)
    babble_probability: Probability = field(name="crowd_share", default=0.0)  # given that noise is added
    noise_window_probability: Probability = field(name="plain_noise_share", default=0.0)
    spec_augment: bool = False
    distractor_probability: Probability = 0.0
    distractor_window_probability: Probability = 0.0  # that a window has a distractor and no recorded audio
    reverberation_probability: Probability = 0.0
    max_reverberation_seconds: ReverberationSeconds | None = None
    microphone_probability: Probability = 0.0
    degraded_fraction: Probability | None = None  # of the recorded windows; the others get none of the three

    def __post_init__(self) -> None:
        if self.babble_probability and not self.added_noise_probability:
            raise ValueError(
                f"crowd_share must be 0 when added_noise_share is 0, got {self.babble_probability}"
            )


class ResolvedAugmentationConfig(AugmentationConfig, frozen=True, kw_only=True):
    speed_range: SmallFraction = 0.0
    max_warp_fraction: SmallFraction = field(name="warp_share", default=0.0)
    max_reverberation_seconds: ReverberationSeconds = MAX_REVERBERATION_SECONDS
    degraded_fraction: Probability = 1.0

    @property
    def degrades_audio(self) -> bool:
        return bool(self.degraded_fraction) and any(getattr(self, name) for name in DEGRADATION_KEYS)

    def make_degradations_certain(self) -> Self:
        """Return a copy in which each degradation that is possible has probability 1."""
        return msgspec.structs.replace(
            self, **{name: math.ceil(getattr(self, name)) for name in DEGRADATION_KEYS}
        )


class TrainingConfig(Config, frozen=True, kw_only=True):
    """The optimizer and its schedule. `max_steps` limits the steps that a budget in minutes becomes."""

    batch_windows: PositiveInt
    learning_rate: LearningRate
    warmup_steps: PositiveInt
    weight_decay: Probability = 0.0
    optimizer: Literal["adam", "muon"] = "adam"
    max_steps: PositiveInt | Annotated[float, Meta(ge=1)] = field(name="most_steps", default=math.inf)


class WindowTrainingConfig(TrainingConfig, frozen=True, kw_only=True):
    """Training on waveform windows of `window_frames` frames."""

    window_frames: PositiveInt | None = None


class ResolvedWindowTrainingConfig(WindowTrainingConfig, frozen=True, kw_only=True):
    window_frames: PositiveInt


class PretrainingConfig(Config, frozen=True, kw_only=True):
    """Layer-wise contrastive divergence with one Gibbs step."""

    steps: Annotated[int, Meta(ge=0)]  # the maximum for each layer; 0 disables pretraining
    gaussian_learning_rate: LearningRate
    binary_learning_rate: LearningRate
    gibbs_steps: Literal[1] = 1  # not an option, but each search's best.toml has the key


class HmmSearchConfig(Config, frozen=True, kw_only=True):
    """The grid from which validation data selects an HMM decoder's parameters."""

    kind: ClassVar[str] = "hmm"
    split_at_boundaries: ClassVar[bool] = False
    collar_seconds: ClassVar[float] = ScoringOptions.collar_seconds
    delay_seconds: ClassVar[float] = math.inf

    # One minus the self-transition probability, which is often too close to 1 for a float.
    leave_probabilities: Annotated[tuple[LeaveProbability, ...], Meta(min_length=1)]
    prior_weights: Annotated[tuple[Annotated[float, Meta(ge=-10, le=10)], ...], Meta(min_length=1)]


class ThresholdSearchConfig(Config, frozen=True, kw_only=True):
    """The grid from which validation data selects each class's threshold and switch cost."""

    kind: ClassVar[str] = "threshold"

    thresholds: Annotated[tuple[Annotated[float, Meta(gt=0, lt=1)], ...], Meta(min_length=1)]
    switch_costs: Annotated[tuple[Annotated[float, Meta(ge=0, le=1000)], ...], Meta(min_length=1)]
    split_at_boundaries: bool = field(name="cut_at_seams", default=True)
    look_ahead_seconds: Seconds | None = None
    collar_seconds: Seconds | None = None
    delay_seconds: Annotated[float, Meta(ge=0)] = math.inf  # the maximum look-ahead of the whole model


class ResolvedThresholdSearchConfig(ThresholdSearchConfig, frozen=True, kw_only=True):
    look_ahead_seconds: Seconds
    collar_seconds: Seconds
