"""The first stages of ResNet-18 (He et al., 2016), as timm stores them."""

from typing import Any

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

STAGE_CHANNEL_COUNTS = (64, 128, 256)
BLOCKS_PER_STAGE = 2


class ResidualBlock(keras.layers.Layer):  # the class and attribute names are stored
    """Two 3 by 3 convolutions and a shortcut. A block that adds channels also halves both axes."""

    def __init__(self, input_count: int, output_count: int, field: ReceptiveField, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        stride = 1 if input_count == output_count else 2
        self.first = Convolution(input_count, output_count, 3, stride, field.add_convolution(3, stride))
        self.second = Convolution(output_count, output_count, 3, 1, field.add_convolution(3))
        self.shortcut = Convolution(input_count, output_count, 1, stride) if stride > 1 else None
        self.built = True

    def call(self, image: Tensor) -> Tensor:
        residual = self.second(ops.relu(self.first(image)))
        return ops.relu(residual + (self.shortcut(image) if self.shortcut else image))

    def load_pretrained(self, read_tensor: ReadTensor, key: str) -> None:
        self.first.load_pretrained(read_tensor, f"{key}.conv1", f"{key}.bn1")
        self.second.load_pretrained(read_tensor, f"{key}.conv2", f"{key}.bn2")
        if self.shortcut:
            self.shortcut.load_pretrained(read_tensor, f"{key}.downsample.0", f"{key}.downsample.1")


class ResNetEncoder(ImageEncoder):
    """ResNet-18."""

    def __init__(
        self, config: EncoderBranchConfig, front_end: MelSpectrogramFrontEnd, max_look_ahead_frames: int
    ) -> None:
        field = ReceptiveField(max_look_ahead_frames)
        channel_count = STAGE_CHANNEL_COUNTS[0]
        stem = Convolution(IMAGE_CHANNEL_COUNT, channel_count, 7, 2, field.add_convolution(7, 2))
        pool_padding = field.add_convolution(3, 2)
        blocks = []
        for output_count in STAGE_CHANNEL_COUNTS[: config.depth]:
            for _ in range(BLOCKS_PER_STAGE):
                blocks.append(ResidualBlock(channel_count, output_count, field))
                channel_count = output_count
        super().__init__(front_end, field, STAGE_CHANNEL_COUNTS[: config.depth])
        self.stem = stem
        self.blocks = blocks
        self._pool_padding = pool_padding

    def compute_stages(self, image: Tensor) -> list[Tensor]:
        # Activations are non-negative, so padding with zeros does not change a maximum.
        padded = ops.pad(ops.relu(self.stem(image)), [(0, 0), self._pool_padding, (1, 1), (0, 0)])
        stage_ends = range(BLOCKS_PER_STAGE, len(self.blocks) + 1, BLOCKS_PER_STAGE)
        return run_stages(ops.max_pool(padded, 3, 2), self.blocks, stage_ends)

    def load_pretrained(self, read_tensor: ReadTensor) -> None:
        self.stem.load_pretrained(read_tensor, "conv1", "bn1")
        for index, block in enumerate(self.blocks):
            stage_index, block_index = divmod(index, BLOCKS_PER_STAGE)
            block.load_pretrained(read_tensor, f"layer{stage_index + 1}.{block_index}")
