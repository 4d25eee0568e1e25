"""The first stages of MobileNetV3 and EfficientNet, as timm stores them.

Squeeze-and-excitation pools each column instead of the whole image, which keeps the context finite.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import keras
from keras import ops

from aedtf.config.encoder_section import EncoderBranchConfig
from aedtf.model.encoders.base import ReadTensor
from aedtf.model.encoders.image import (
    IMAGE_CHANNEL_COUNT,
    Convolution,
    ImageEncoder,
    ReceptiveField,
    run_stages,
)
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from aedtf.model.types import Tensor

Activation = Callable[[Tensor], Tensor]


class BlockSpec(NamedTuple):
    """One inverted residual block. `key` is its name in a checkpoint; 0 `squeezed_count` means no gate."""

    key: str
    kernel_size: int
    stride: int
    expanded_count: int
    squeezed_count: int
    output_count: int
    activation: Activation


class InvertedResidualBlock(keras.layers.Layer):  # the class and attribute names are stored
    """An expansion, a depthwise convolution, an optional gate and a linear projection."""

    def __init__(
        self, spec: BlockSpec, input_count: int, field: ReceptiveField, gate: Activation, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self._key = f"blocks.{spec.key}"
        self._activation = spec.activation
        self._gate = gate
        self._is_residual = spec.stride == 1 and input_count == spec.output_count
        count = spec.expanded_count
        self.expansion = Convolution(input_count, count) if count != input_count else None
        padding = field.add_convolution(spec.kernel_size, spec.stride)
        self.depthwise = Convolution(count, None, spec.kernel_size, spec.stride, padding)
        self.squeeze = Convolution(count, spec.squeezed_count) if spec.squeezed_count else None
        self.excitation = Convolution(spec.squeezed_count, count) if spec.squeezed_count else None
        self.projection = Convolution(count, spec.output_count)
        self.built = True

    def call(self, image: Tensor) -> Tensor:
        hidden = self._activation(self.expansion(image)) if self.expansion else image
        hidden = self._activation(self.depthwise(hidden))
        if self.squeeze and self.excitation:
            squeeze_activation = ops.silu if self._gate is ops.sigmoid else ops.relu
            squeezed = squeeze_activation(self.squeeze(ops.mean(hidden, 2, keepdims=True)))
            hidden *= self._gate(self.excitation(squeezed))
        hidden = self.projection(hidden)
        return image + hidden if self._is_residual else hidden

    def load_pretrained(self, read_tensor: ReadTensor) -> None:
        layers = {"conv_dw": self.depthwise, "conv_pw": self.projection}
        if self.expansion:
            layers = {"conv_pw": self.expansion, "conv_dw": self.depthwise, "conv_pwl": self.projection}
        for number, (name, layer) in enumerate(layers.items(), 1):
            layer.load_pretrained(read_tensor, f"{self._key}.{name}", f"{self._key}.bn{number}")
        if self.squeeze and self.excitation:
            self.squeeze.load_pretrained(read_tensor, f"{self._key}.se.conv_reduce")
            self.excitation.load_pretrained(read_tensor, f"{self._key}.se.conv_expand")


class InvertedResidualEncoder(ImageEncoder):
    """A stem and the blocks of `stages`. A subclass gives the architecture."""

    stem_channel_count: ClassVar[int]
    stem_activation: ClassVar[Activation]
    gate: ClassVar[Activation]
    stages: ClassVar[tuple[tuple[BlockSpec, ...], ...]]

    def __init__(
        self, config: EncoderBranchConfig, front_end: MelSpectrogramFrontEnd, max_look_ahead_frames: int
    ) -> None:
        field = ReceptiveField(max_look_ahead_frames)
        channel_count = self.stem_channel_count
        stem = Convolution(IMAGE_CHANNEL_COUNT, channel_count, 3, 2, field.add_convolution(3, 2))
        blocks = []
        stage_ends = []
        for stage in self.stages[: config.depth]:
            for spec in stage:
                blocks.append(InvertedResidualBlock(spec, channel_count, field, type(self).gate))
                channel_count = spec.output_count
            stage_ends.append(len(blocks))
        super().__init__(front_end, field, [stage[-1].output_count for stage in self.stages[: config.depth]])
        self.stem = stem
        self.blocks = blocks
        self._stage_ends = tuple(stage_ends)

    def compute_stages(self, image: Tensor) -> list[Tensor]:
        return run_stages(type(self).stem_activation(self.stem(image)), self.blocks, self._stage_ends)

    def load_pretrained(self, read_tensor: ReadTensor) -> None:
        self.stem.load_pretrained(read_tensor, "conv_stem", "bn1")
        for block in self.blocks:
            block.load_pretrained(read_tensor)


class MobileNetEncoder(InvertedResidualEncoder):
    """MobileNetV3-Large."""

    stem_channel_count = 16
    stem_activation = ops.hard_silu
    gate = ops.hard_sigmoid
    stages = (
        (
            BlockSpec("0.0", 3, 1, 16, 0, 16, ops.relu),
            BlockSpec("1.0", 3, 2, 64, 0, 24, ops.relu),
            BlockSpec("1.1", 3, 1, 72, 0, 24, ops.relu),
        ),
        (
            BlockSpec("2.0", 5, 2, 72, 24, 40, ops.relu),
            BlockSpec("2.1", 5, 1, 120, 32, 40, ops.relu),
            BlockSpec("2.2", 5, 1, 120, 32, 40, ops.relu),
        ),
        (
            BlockSpec("3.0", 3, 2, 240, 0, 80, ops.hard_silu),
            BlockSpec("3.1", 3, 1, 200, 0, 80, ops.hard_silu),
            BlockSpec("3.2", 3, 1, 184, 0, 80, ops.hard_silu),
            BlockSpec("3.3", 3, 1, 184, 0, 80, ops.hard_silu),
            BlockSpec("4.0", 3, 1, 480, 120, 112, ops.hard_silu),
            BlockSpec("4.1", 3, 1, 672, 168, 112, ops.hard_silu),
        ),
    )


class EfficientNetEncoder(InvertedResidualEncoder):
    """EfficientNet-B0."""

    stem_channel_count = 32
    stem_activation = ops.silu
    gate = ops.sigmoid
    stages = (
        (
            BlockSpec("0.0", 3, 1, 32, 8, 16, ops.silu),
            BlockSpec("1.0", 3, 2, 96, 4, 24, ops.silu),
            BlockSpec("1.1", 3, 1, 144, 6, 24, ops.silu),
        ),
        (
            BlockSpec("2.0", 5, 2, 144, 6, 40, ops.silu),
            BlockSpec("2.1", 5, 1, 240, 10, 40, ops.silu),
        ),
        (
            BlockSpec("3.0", 3, 2, 240, 10, 80, ops.silu),
            BlockSpec("3.1", 3, 1, 480, 20, 80, ops.silu),
            BlockSpec("3.2", 3, 1, 480, 20, 80, ops.silu),
            BlockSpec("4.0", 5, 1, 480, 20, 112, ops.silu),
            BlockSpec("4.1", 5, 1, 672, 28, 112, ops.silu),
            BlockSpec("4.2", 5, 1, 672, 28, 112, ops.silu),
        ),
    )
