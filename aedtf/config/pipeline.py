"""The schemas of pipeline files. `aedtf.config.systems` maps each `system` tag to one."""

from typing import ClassVar, Self

from msgspec.structs import replace

from aedtf.config import sections
from aedtf.config.encoder_section import EncoderConfig
from aedtf.config.sections import FEATURE_SETS, Config


class Pipeline(Config, frozen=True, kw_only=True):
    """The sections that every system has. Subclasses narrow their types."""

    pretrains_network: ClassVar[bool] = False  # whether pretraining adds to the cost of each training step

    system: str
    front_end: sections.FrontEndConfig
    network: Config
    training: sections.TrainingConfig
    pooling: sections.PoolingConfig = sections.PoolingConfig()

    def get_encoder(self) -> EncoderConfig:
        """Return the `[encoder]` section; an empty one if the system has none."""
        return getattr(self, "encoder", EncoderConfig())

    @property
    def classifier_names(self) -> tuple[str, ...]:
        """The name of each row of a clip's scores. The first row gives the clip's label."""
        return (self.system,)

    def configure_for_test_noise(self) -> Self:
        """Return the pipeline to cross-validate when noise is added to the test audio."""
        return self


class WindowPipeline(Pipeline, frozen=True, kw_only=True):
    """A resolved pipeline that is trained end to end on waveform windows."""

    front_end: sections.ResolvedFrontEndConfig
    training: sections.ResolvedWindowTrainingConfig
    augmentation: sections.ResolvedAugmentationConfig = sections.ResolvedAugmentationConfig()
    decoder: sections.HmmSearchConfig | sections.ResolvedThresholdSearchConfig


class MelPipeline(Pipeline, frozen=True, kw_only=True):
    """An unresolved pipeline on the mel front end."""

    front_end: sections.MelFrontEndConfig
    network: sections.MelNetworkConfig
    training: sections.WindowTrainingConfig
    augmentation: sections.AugmentationConfig = sections.AugmentationConfig()
    decoder: sections.ThresholdSearchConfig

    def __post_init__(self) -> None:
        if self.augmentation.gain_range_db:
            raise ValueError(
                "gain_range_db must be 0 with the mel front end, which is gain-invariant, "
                f"got {self.augmentation.gain_range_db}"
            )


class ResolvedMelPipeline(WindowPipeline, frozen=True, kw_only=True):
    front_end: sections.ResolvedMelFrontEndConfig
    network: sections.MelNetworkConfig
    decoder: sections.ResolvedThresholdSearchConfig


class DetectorPipeline(MelPipeline, frozen=True, kw_only=True):
    """The default detector and classifier."""

    network: sections.DilatedCnnConfig
    encoder: EncoderConfig = EncoderConfig()


class ResolvedDetectorPipeline(ResolvedMelPipeline, frozen=True, kw_only=True):
    network: sections.ResolvedDilatedCnnConfig
    encoder: EncoderConfig = EncoderConfig()


class CustomPipeline(MelPipeline, frozen=True, kw_only=True):
    """A user's network on the default front end."""

    network: sections.CustomNetworkConfig


class ResolvedCustomPipeline(ResolvedMelPipeline, frozen=True, kw_only=True):
    network: sections.ResolvedCustomNetworkConfig


class CnnPipeline(WindowPipeline, frozen=True, kw_only=True):
    """The CNN of Espi et al."""

    front_end: sections.SpectrogramFrontEndConfig
    network: sections.PatchCnnConfig
    decoder: sections.HmmSearchConfig

    def __post_init__(self) -> None:
        bin_count = self.front_end.fft_samples // 2 + 1
        if bin_count < self.network.filter_size + self.network.pool[0] - 1:
            raise ValueError(
                f"window_seconds gives {bin_count} frequency bins, too few for filter_size and pool"
            )


class PretrainedPipeline(WindowPipeline, frozen=True, kw_only=True):
    """An RBM-initialized DNN for each resolution of the front end."""

    pretrains_network: ClassVar[bool] = True

    network: sections.PatchDnnConfig
    pretraining: sections.PretrainingConfig
    decoder: sections.HmmSearchConfig


class DnnPipeline(PretrainedPipeline, frozen=True, kw_only=True):
    """The DNN of Espi et al."""

    front_end: sections.SpectrogramFrontEndConfig


class MultiresPipeline(PretrainedPipeline, frozen=True, kw_only=True):
    """The multi-resolution system of Espi et al."""

    front_end: sections.MultiResolutionFrontEndConfig


class BottleneckPipeline(Pipeline, frozen=True, kw_only=True):
    """The system of Mun et al."""

    front_end: sections.DescriptorFrontEndConfig
    network: sections.BottleneckConfig
    noise: sections.TrainingNoiseConfig
    pretraining: sections.PretrainingConfig

    @property
    def classifier_names(self) -> tuple[str, ...]:
        return self.network.feature_sets

    def configure_for_test_noise(self) -> Self:
        """Follow the paper's protocol: train on noisy copies only, and compare all the feature sets."""
        feature_sets = tuple(dict.fromkeys([*self.network.feature_sets, *FEATURE_SETS]))
        return replace(
            self,
            network=replace(self.network, feature_sets=feature_sets),
            noise=replace(self.noise, include_clean=False),
        )


class ResolvedBottleneckPipeline(BottleneckPipeline, frozen=True, kw_only=True):
    front_end: sections.ResolvedDescriptorFrontEndConfig
