"""The default network: convolutions over time and frequency, then dilated convolutions over time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from aedtf.config.sections import ResolvedDilatedCnnConfig
from aedtf.events import count_whole_frames
from aedtf.model.linear import Linear, normalize_rms
from aedtf.model.networks.base import FrameNetwork, get_training_dtype, to_binary_logits
from aedtf.model.types import Tensor

MAX_UNSTRIDED_BAND_COUNT = 8  # a convolution halves the bands only if there are more


def plan_dilations(before_frames: int, after_frames: int) -> list[tuple[int, int]]:
    """Divide a context among three-tap layers. Return each layer's padding before and after, in frames.

    The dilation doubles at each layer. Layers are centered while context remains on both sides, then causal.
    """
    paddings = []
    max_dilation = 1
    while min(before_frames, after_frames) > 0:
        dilation = min(max_dilation, before_frames, after_frames)
        paddings.append((dilation, dilation))
        before_frames -= dilation
        after_frames -= dilation
        max_dilation *= 2
    while before_frames >= 2:
        dilation = min(max_dilation, before_frames // 2)
        paddings.append((2 * dilation, 0))
        before_frames -= 2 * dilation
        max_dilation *= 2
    return paddings


class DilatedCnnNetwork(FrameNetwork):  # the class name is part of the stored weight paths
    """Maps `[batch, frames, bands, channels]` to off and on logits, `[batch, frames, output_count, 2]`.

    It pads its edges, so every frame of a training window contributes to the loss. With `use_softmax`, the
    outputs share one softmax with background.

    Parameters
    ----------
    encoding_sizes
        The last axis of each pretrained encoder's output, which is added before the dilated layers.
    encoder_look_ahead_frames
        The part of the look-ahead in `context_seconds` that the encoders use.
    """

    pads_edges = True
    uses_stochastic_depth = True

    def __init__(
        self,
        config: ResolvedDilatedCnnConfig,
        band_count: int,
        channel_count: int,
        output_count: int,
        hop_seconds: float,
        use_softmax: bool = False,
        encoding_sizes: Sequence[int] = (),
        encoder_look_ahead_frames: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.layer_drop_probability = config.dropout
        self.use_softmax = use_softmax
        # The six attributes that hold layers are part of the stored weight paths.
        self.convolutions = []
        self.kernel_sizes = ((3, 5), *[(3, 3)] * (len(config.filters) - 1))
        band_strides = []
        for kernel_size, filter_count in zip(self.kernel_sizes, config.filters, strict=True):
            self.convolutions.append(Linear(math.prod(kernel_size) * channel_count, filter_count, 2))
            band_strides.append(2 if band_count > MAX_UNSTRIDED_BAND_COUNT else 1)
            band_count = math.ceil(band_count / band_strides[-1])
            channel_count = filter_count
        self.band_strides = tuple(band_strides)
        width = config.width
        self.projection = Linear(band_count * channel_count, width, 1)

        convolution_frames = len(config.filters)  # each convolution reads one frame on either side
        before_frames, after_frames = (
            max(0, count_whole_frames(seconds, hop_seconds) - convolution_frames)
            for seconds in config.context_seconds
        )
        after_frames = max(0, after_frames - encoder_look_ahead_frames)
        self.paddings = tuple(plan_dilations(before_frames, after_frames))
        self.gatherers = [Linear(3 * width, width, 2) for _ in self.paddings]  # dilated layers; a stored name
        self.mixers = [Linear(width, width, 0.1) for _ in self.paddings]  # pointwise layers; a stored name
        self.output_layer = Linear(width, output_count, 0.1, name="output")
        self.encoding_projections = [Linear(size, width, 1) for size in encoding_sizes]
        self.context_frames = (
            convolution_frames + sum(before for before, _ in self.paddings),
            convolution_frames + sum(after for _, after in self.paddings),
        )
        self.built = True

    def get_filters(self) -> list[np.ndarray]:
        matrix = self.convolutions[0].kernel.numpy()
        kernel = matrix.reshape(*self.kernel_sizes[0], -1, matrix.shape[1])
        return [kernel.sum(axis=2).transpose(2, 0, 1)]

    def compute_feature_maps(self, features: Tensor) -> Tensor:
        return ops.relu(self.convolutions[0](features, kernel_size=self.kernel_sizes[0]))

    def call(
        self,
        features: Tensor,
        training: bool = False,
        layer_drop_uniform: Tensor = None,
        encodings: Sequence[Tensor] = (),
    ) -> Tensor:
        frame_count = features.shape[1]
        feature_maps = ops.cast(features, get_training_dtype()) if training else features
        for convolution, kernel_size, band_stride in zip(
            self.convolutions, self.kernel_sizes, self.band_strides, strict=True
        ):
            activations = ops.relu(
                convolution(feature_maps, kernel_size=kernel_size, band_stride=band_stride)
            )
            is_residual = activations.shape[2:] == feature_maps.shape[2:]
            feature_maps = feature_maps + activations if is_residual else activations
        flattened = ops.reshape(feature_maps, (-1, frame_count, math.prod(feature_maps.shape[2:])))
        hidden = self.projection(normalize_rms(flattened))
        for projection, encoding in zip(self.encoding_projections, encodings, strict=True):
            hidden += projection(ops.cast(encoding, hidden.dtype))
        for layer_index, padding in enumerate(self.paddings):
            padded = ops.pad(normalize_rms(hidden), [(0, 0), padding, (0, 0)])
            start_frames = (0, sum(padding) // 2, sum(padding))
            taps = [padded[:, start_frame : start_frame + frame_count] for start_frame in start_frames]
            activations = ops.relu(self.gatherers[layer_index](ops.concatenate(taps, -1)))
            residual = self.mixers[layer_index](activations)
            hidden += self._apply_stochastic_depth(residual, layer_drop_uniform, layer_index)
        return to_binary_logits(self.output_layer(normalize_rms(hidden)), self.use_softmax)

    def _apply_stochastic_depth(
        self, residual: Tensor, layer_drop_uniform: Tensor, layer_index: int
    ) -> Tensor:
        """Drop the layer for some training windows, so that the network depends on no single time scale."""
        drop_probability = self.layer_drop_probability
        if layer_drop_uniform is None or not drop_probability:
            return residual
        uniform = layer_drop_uniform[:, layer_index % layer_drop_uniform.shape[1], None, None]
        keep_mask = ops.cast(uniform >= drop_probability, "float32")
        return residual * ops.cast(keep_mask / (1 - drop_probability), residual.dtype)
