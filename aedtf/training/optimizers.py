"""Optimizers, and the compiled function that applies gradients."""

import functools
from collections.abc import Callable, Mapping, Sequence

import keras
import tensorflow as tf

from aedtf.config.sections import TrainingConfig


class Muon(keras.optimizers.Muon):
    """Compiles the Newton-Schulz iteration once for each matrix shape, for all folds and trials."""

    def zeropower_via_newtonschulz5(self, x: tf.Tensor, steps: int) -> tf.Tensor:
        return _compile_newton_schulz()(x, steps)


def build_optimizer(config: TrainingConfig) -> keras.optimizers.Optimizer:
    """Return Adam or Muon. Muon leaves a variable to AdamW if its path contains `output` or `embedding`."""
    weight_decay = config.weight_decay or None
    if config.optimizer == "muon":
        return Muon(weight_decay=weight_decay, adam_weight_decay=None, exclude_layers=["output"])
    return keras.optimizers.Adam(weight_decay=weight_decay)


def build_update_function(
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
    learning_rate_factors: Mapping[int, float] | None = None,
) -> Callable[..., None]:
    """Return a function of gradients, a learning rate and a scale. It zeroes non-finite gradients.

    `learning_rate_factors` scales the updates of some variables, by their `id`.
    """
    optimizer.build(variables)
    factors = learning_rate_factors or {}
    scaled_variables = [variable for variable in variables if id(variable) in factors]

    # Only the update runs under XLA, which fuses Adam into one pass but has slow CPU convolutions.
    @tf.function(jit_compile=not isinstance(optimizer, Muon), autograph=False)
    def apply_update(gradients: list[tf.Tensor], learning_rate: tf.Tensor, scale: tf.Tensor = 1.0) -> None:
        optimizer.learning_rate = learning_rate
        finite_gradients = [
            tf.where(tf.math.is_finite(gradient), gradient * scale, 0.0) for gradient in gradients
        ]
        previous_values = [tf.identity(variable.value) for variable in scaled_variables]
        optimizer.apply(finite_gradients, variables)
        # A Keras optimizer has one learning rate, and an update is proportional to it.
        for variable, previous in zip(scaled_variables, previous_values, strict=True):
            variable.assign(previous + factors[id(variable)] * (variable - previous))

    return apply_update


@functools.cache
def _compile_newton_schulz() -> Callable[[tf.Tensor, int], tf.Tensor]:
    return tf.function(keras.optimizers.Muon().zeropower_via_newtonschulz5, jit_compile=True, autograph=False)
