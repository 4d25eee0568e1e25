"""The `[encoder]` section of a pipeline file. Its keys are stored in models."""

from typing import Annotated, Literal

from msgspec import Meta, field

from aedtf.config.encoders import NO_ENCODER, find_architecture
from aedtf.config.sections import Config, LearningRate

EncoderDepth = Annotated[int, Meta(ge=1, le=32)]


class EncoderBranchConfig(Config, frozen=True, kw_only=True):
    """One pretrained encoder. `source` is a name or a directory, and is read only to start training."""

    source: str
    architecture: str
    sizes: dict[str, Annotated[int, Meta(gt=0, le=8192)]] = field(default_factory=dict)
    depth: EncoderDepth
    fine_tune: bool

    def __post_init__(self) -> None:
        if find_architecture(self.architecture) is None:
            raise ValueError(f"unknown encoder architecture {self.architecture!r}; upgrade aedtf")


class EncoderConfig(Config, frozen=True, kw_only=True):
    """The pretrained encoders beside the network's convolutions. The resolver fills `branches` from the rest.

    Attributes
    ----------
    name
        "auto", "none", a directory, or names joined by "+".
    candidates
        The two that "auto" chooses between: one for sounds on the scale of speech, and one for all others.
    depth, fine_tune
        The blocks or stages to use, and whether to train them. "auto" takes each encoder's default.
    dropout
        The probability that a value of an encoding is dropped in training.
    learning_rate_factor
        A fine-tuned encoder's learning rate, relative to the network's.
    reuse_count
        The training steps for each batch that frozen encoders encode. 1 encodes every window afresh.
    """

    name: str = NO_ENCODER
    candidates: tuple[str, str] = ("whisper-tiny", "mobilenetv3")
    depth: EncoderDepth | Literal["auto"] = "auto"
    fine_tune: bool | Literal["auto"] = "auto"
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    learning_rate_factor: LearningRate = 0.1
    reuse_count: Annotated[int, Meta(ge=1, le=64)] = 2
    branches: Annotated[tuple[EncoderBranchConfig, ...], Meta(max_length=4)] = ()

    @property
    def is_cached(self) -> bool:
        """Whether training reuses encoded windows."""
        is_frozen = bool(self.branches) and not any(branch.fine_tune for branch in self.branches)
        return is_frozen and self.reuse_count > 1
