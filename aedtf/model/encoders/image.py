"""What the ImageNet encoders share: the front end's features as an image, and convolutions over it.

An image is `[batch, columns, rows, channels]`, with time along the columns.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from aedtf.model.encoders.base import Encoder, ReadTensor, resample_time
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from aedtf.model.linear import normalize_rms
from aedtf.model.types import Tensor

COLUMNS_PER_FRAME = 2
IMAGE_CHANNEL_COUNT = 3
POOLED_ROW_COUNT = 4
BATCH_NORM_EPSILON = 1e-5

Padding = tuple[int, int]  # columns before and after


class ReceptiveField:
    """Plans the padding of a sequence of convolutions, and tracks their stride and context in columns.

    A convolution is centered while the look-ahead stays within `max_look_ahead_frames`, and then causal.
    """

    def __init__(self, max_look_ahead_frames: int) -> None:
        self._max_after_columns = COLUMNS_PER_FRAME * max_look_ahead_frames
        self.stride_columns = 1
        self.before_columns = 0
        self.after_columns = 0

    def add_convolution(self, kernel_size: int, stride: int = 1) -> Padding:
        """Append a convolution, and return its padding."""
        spare_count = (self._max_after_columns - self.after_columns) // self.stride_columns
        after_count = min(kernel_size // 2, spare_count)
        before_count = kernel_size - 1 - after_count
        self.before_columns += before_count * self.stride_columns
        self.after_columns += after_count * self.stride_columns
        self.stride_columns *= stride
        return before_count, after_count


class Convolution(keras.layers.Layer):  # the class name is stored
    """A square convolution with its batch normalization, whose statistics stay as published.

    Parameters
    ----------
    output_count
        None for a depthwise convolution.
    """

    def __init__(
        self,
        input_count: int,
        output_count: int | None,
        kernel_size: int = 1,
        stride: int = 1,
        padding: Padding = (0, 0),
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        # Muon takes a kernel that is a matrix, and leaves a depthwise one to AdamW.
        shape = (
            (kernel_size**2 * input_count, output_count)
            if output_count
            else (kernel_size,) * 2 + (input_count,)
        )
        # Weights are stored by position.
        self.kernel = self.add_weight(shape, "zeros", name="kernel")
        self.gain = self.add_weight(shape[-1:], "ones", trainable=False, name="gain")
        self.bias = self.add_weight(shape[-1:], "zeros", name="bias")
        self.built = True

    def call(self, image: Tensor) -> Tensor:
        kernel = ops.cast(self.kernel * self.gain, image.dtype)
        bias = ops.cast(self.bias, image.dtype)
        size = self.kernel_size
        padding = "same"
        if size > 1 and (self.stride > 1 or self.padding[0] != self.padding[1]):
            image = ops.pad(image, [(0, 0), self.padding, (size // 2, size // 2), (0, 0)])
            padding = "valid"
        if len(kernel.shape) == 3:
            return ops.depthwise_conv(image, kernel[..., None], self.stride, padding) + bias
        return (
            ops.conv(image, ops.reshape(kernel, (size, size, -1, bias.shape[0])), self.stride, padding) + bias
        )

    def load_pretrained(
        self, read_tensor: ReadTensor, name: str, normalization_name: str | None = None
    ) -> None:
        """Load the convolution `name`, which has either a batch normalization or a bias."""
        self.kernel.assign(read_tensor(f"{name}.weight").T.reshape(self.kernel.shape))
        if normalization_name is None:
            self.bias.assign(read_tensor(f"{name}.bias"))
            return
        scale, offset, mean, variance = (
            read_tensor(f"{normalization_name}.{key}")
            for key in ("weight", "bias", "running_mean", "running_var")
        )
        gain = scale / np.sqrt(variance + BATCH_NORM_EPSILON)
        self.gain.assign(gain)
        self.bias.assign(offset - mean * gain)


class ImageEncoder(Encoder):
    """Concatenates the outputs of an image network's stages, each averaged to `POOLED_ROW_COUNT` rows.

    The image's channels are the longest STFT window, the shortest, and the background's spectral shape.

    Parameters
    ----------
    stage_channel_counts
        The channels of each result of `compute_stages`.
    """

    def __init__(
        self, front_end: MelSpectrogramFrontEnd, field: ReceptiveField, stage_channel_counts: Sequence[int]
    ) -> None:
        context_frames = (
            math.ceil((field.before_columns + field.stride_columns) / COLUMNS_PER_FRAME),
            math.ceil(field.after_columns / COLUMNS_PER_FRAME),
        )
        output_size = POOLED_ROW_COUNT * sum(stage_channel_counts)
        super().__init__(output_size, field.stride_columns // COLUMNS_PER_FRAME, context_frames)
        short_count, long_count = front_end.spectrum_counts[0], front_end.spectrum_counts[-1]
        mixing = np.zeros((front_end.channel_count, COLUMNS_PER_FRAME, IMAGE_CHANNEL_COUNT), np.float32)
        mixing[-1 - long_count : -1, :, 0] = _build_pooling_matrix(long_count, COLUMNS_PER_FRAME)
        mixing[:short_count, :, 1] = _build_pooling_matrix(short_count, COLUMNS_PER_FRAME)
        mixing[-1, :, 2] = 1
        self._channel_mixing = mixing.reshape(front_end.channel_count, -1)

    def compute_stages(self, image: Tensor) -> list[Tensor]:
        """Return the feature maps at strides 4, 8 and 16, as far as the encoder's depth."""
        raise NotImplementedError

    def compute_inputs(self, waveform: Tensor, features: Tensor) -> Tensor:
        """Return `[batch, frames, bands, COLUMNS_PER_FRAME * IMAGE_CHANNEL_COUNT]`."""
        mixed = ops.matmul(ops.reshape(features, (-1, features.shape[-1])), self._channel_mixing)
        return ops.reshape(mixed, (-1, *features.shape[1:3], mixed.shape[-1]))

    def encode(self, inputs: Tensor, is_silent: Tensor) -> Tensor:
        frame_count, band_count = inputs.shape[1:3]
        columns = ops.reshape(inputs, (-1, band_count, COLUMNS_PER_FRAME, IMAGE_CHANNEL_COUNT))
        image_shape = (-1, frame_count * COLUMNS_PER_FRAME, band_count, IMAGE_CHANNEL_COUNT)
        outputs = []
        for maps in self.compute_stages(ops.reshape(ops.transpose(columns, (0, 2, 1, 3)), image_shape)):
            column_count, row_count, channel_count = maps.shape[1:]
            pooling = ops.cast(_build_pooling_matrix(row_count, POOLED_ROW_COUNT), maps.dtype)
            rows = ops.reshape(ops.transpose(maps, (0, 1, 3, 2)), (-1, row_count))
            pooled = ops.reshape(
                ops.matmul(rows, pooling), (-1, column_count, channel_count * POOLED_ROW_COUNT)
            )
            outputs.append(resample_time(normalize_rms(pooled), frame_count))
        return ops.concatenate(outputs, -1)


def run_stages(
    image: Tensor, blocks: Sequence[Callable[[Tensor], Tensor]], stage_ends: Sequence[int]
) -> list[Tensor]:
    """Apply `blocks` in turn, and return the output after each count of blocks in `stage_ends`."""
    outputs = []
    for block_count, block in enumerate(blocks, 1):
        image = block(image)
        if block_count in stage_ends:
            outputs.append(image)
    return outputs


def _build_pooling_matrix(input_count: int, output_count: int) -> np.ndarray:
    """Return `[input_count, output_count]`, which averages or repeats values over equal intervals."""
    overlaps = np.eye(input_count).repeat(output_count, 1).reshape(input_count, output_count, input_count)
    return overlaps.mean(axis=2, dtype=np.float32)
