"""The interface of a pretrained encoder."""

import pkgutil
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from aedtf.config.encoder_section import EncoderBranchConfig
from aedtf.config.encoders import find_architecture
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from aedtf.model.networks.base import get_training_dtype
from aedtf.model.types import Tensor

MIN_RELATIVE_DEVIATION = 0.1  # of the mean deviation; limits the gain of a value that was nearly constant

ReadTensor = Callable[[str], np.ndarray]  # gives a published checkpoint's float32 array, by its key


class Encoder(keras.layers.Layer):
    """Maps `compute_inputs`' result to standardized encodings `[batch, frames, output_size]`.

    A subclass takes `(config, front_end, max_look_ahead_frames)`, and implements `compute_inputs`, `encode`
    and `load_pretrained`. Its class name and the attributes that hold its layers are stored.

    Attributes
    ----------
    stride_frames
        1, 2, 4 or 8. Shifting the input by a multiple of this shifts the output equally.
    context_frames
        The frames before and after that any frame's encoding depends on, beyond the front end's context.
    """

    def __init__(
        self, output_size: int, stride_frames: int, context_frames: tuple[int, int], **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.output_size = output_size
        self.stride_frames = stride_frames
        self.context_frames = context_frames
        # Weights are stored by position.
        self.mean = self.add_weight((output_size,), "zeros", trainable=False, name="mean")
        self.scale = self.add_weight((output_size,), "ones", trainable=False, name="scale")
        self.built = True

    def compute_inputs(self, waveform: Tensor, features: Tensor) -> Tensor:
        """Return `[batch, frames, bands, channels]`, from the front end's input and output."""
        raise NotImplementedError

    def encode(self, inputs: Tensor, is_silent: Tensor) -> Tensor:
        """Return `[batch, frames, output_size]`. The frames are a multiple of `stride_frames`."""
        raise NotImplementedError

    def load_pretrained(self, read_tensor: ReadTensor) -> None:
        """Set the weights from a published checkpoint."""
        raise NotImplementedError

    def call(self, inputs: Tensor, is_silent: Tensor, training: bool = False) -> Tensor:
        """`is_silent` is `[batch, frames, 1]`. A silent frame's encoding is zero, whatever surrounds it."""
        frame_count = inputs.shape[1]
        padding = [(0, 0), (0, -frame_count % self.stride_frames), (0, 0)]
        dtype = get_training_dtype() if training else "float32"
        signal_mask = 1 - ops.cast(is_silent, dtype)
        padded_inputs = ops.pad(ops.cast(inputs, dtype) * signal_mask[..., None], [*padding, (0, 0)])
        encodings = self.encode(padded_inputs, ops.pad(signal_mask, padding) == 0)[:, :frame_count]
        return (encodings - ops.cast(self.mean, dtype)) * (ops.cast(self.scale, dtype) * signal_mask)

    def adapt(self, encodings: np.ndarray) -> None:
        """Standardize the output, given `[frames, output_size]` of it from before any adaptation."""
        deviations = encodings.std(axis=0)
        self.mean.assign(encodings.mean(axis=0))
        self.scale.assign(1 / np.maximum(deviations, MIN_RELATIVE_DEVIATION * deviations.mean() + 1e-6))


def build_encoder(
    config: EncoderBranchConfig, front_end: MelSpectrogramFrontEnd, max_look_ahead_frames: int
) -> Encoder:
    """Build the layer of `config`, with no pretrained weights."""
    entry = find_architecture(config.architecture)
    assert entry  # `config` validates it
    encoder = pkgutil.resolve_name(entry.layer)(config, front_end, max_look_ahead_frames)
    encoder.trainable = config.fine_tune
    return encoder


def resample_time(values: Tensor, step_count: int) -> Tensor:
    """Average or repeat `[batch, steps, size]` to `step_count` steps. One count must divide the other."""
    source_count, size = values.shape[1:]
    if source_count > step_count:
        return ops.mean(ops.reshape(values, (-1, step_count, source_count // step_count, size)), 2)
    if source_count == step_count:
        return values
    return ops.take(values, np.arange(step_count) // (step_count // source_count), 1)
