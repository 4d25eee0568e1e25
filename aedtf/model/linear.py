"""The dense layer and convolution that the default network and the encoders are made of."""

from typing import Any

import keras
from keras import ops

from aedtf.model.types import Tensor

RMS_EPSILON = 1e-3


class Linear(keras.layers.Layer):  # the class name is part of the stored weight paths
    """A dense layer or a 2D convolution, computed in its input's dtype. Muon requires a matrix as the kernel.

    Parameters
    ----------
    input_size
        The fan-in. For a convolution, the kernel's frames times its bands times the input channels.
    variance_scale
        The kernel's initial variance, times `input_size`. Use 0 if the weights are about to be loaded.
    kernel_dtype
        The dtype in which the kernel is stored.
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        variance_scale: float,
        kernel_dtype: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        initializer = keras.initializers.VarianceScaling(variance_scale) if variance_scale else "zeros"
        # Weights are stored by position.
        self.kernel = self.add_weight((input_size, output_size), initializer, kernel_dtype, name="kernel")
        self.bias = self.add_weight((output_size,), "zeros", name="bias")
        self.built = True

    def call(
        self, inputs: Tensor, kernel_size: tuple[int, int] | None = None, band_stride: int = 1
    ) -> Tensor:
        """Convolve if `kernel_size` is given, as frames by bands. Otherwise transform the last axis."""
        kernel = ops.cast(self.kernel, inputs.dtype)
        bias = ops.cast(self.bias, inputs.dtype)
        output_size = bias.shape[0]
        if kernel_size:
            kernel = ops.reshape(kernel, (*kernel_size, -1, output_size))
            return ops.conv(inputs, kernel, (1, band_stride), "same") + bias
        rows = ops.matmul(ops.reshape(inputs, (-1, inputs.shape[-1])), kernel) + bias
        return ops.reshape(rows, (-1, *inputs.shape[1:-1], output_size))


def normalize_rms(hidden: Tensor) -> Tensor:
    """Scale the last axis to a root mean square of 1."""
    # `ops.rms_normalization` would cast bfloat16 activations to float32 and back at every layer in training.
    return hidden * ops.rsqrt(ops.mean(hidden * hidden, -1, keepdims=True) + RMS_EPSILON)
