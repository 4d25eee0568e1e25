"""The training step that every system uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from aedtf.config.sections import TrainingConfig
from aedtf.training.distributed import SINGLE_DEVICE, DistributionContext
from aedtf.training.optimizers import build_optimizer, build_update_function

# Maps a batch to its summed loss and the number of terms in it, so that the parts of a batch can be added.
LossFunction = Callable[[Any], tuple[tf.Tensor, tf.Tensor]]


@dataclass(frozen=True)
class TrainStep:
    """A layer, and the compiled function that trains it.

    Attributes
    ----------
    run
        Takes a batch, as a named tuple of tensors, and a scalar learning rate. Returns the mean loss.
    """

    layer: keras.Layer
    optimizer: keras.optimizers.Optimizer
    run: Callable[[Any, tf.Tensor], tf.Tensor]
    distribution: DistributionContext


def build_train_step(
    layer: keras.Layer,
    compute_loss: LossFunction,
    config: TrainingConfig,
    distribution: DistributionContext = SINGLE_DEVICE,
    learning_rate_factors: Mapping[int, float] | None = None,
) -> TrainStep:
    """Return the step that updates the trainable variables of `layer`, on the devices of `distribution`.

    `learning_rate_factors` scales the updates of some variables, by their `id`.
    """
    variables = layer.trainable_variables
    optimizer = build_optimizer(config)
    apply_update = build_update_function(optimizer, variables, learning_rate_factors)

    def compute_sums(batch: Any) -> list[tf.Tensor]:
        loss, term_count = compute_loss(batch)
        # Gradients are summed pairwise, because the order of a longer sum depends on thread timing.
        gradients = tf.gradients(
            loss,
            [variable.value for variable in variables],
            aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE,
        )
        return [loss, term_count, *map(tf.convert_to_tensor, gradients)]

    @tf.function(autograph=False)
    def run_step(batch: Any, learning_rate: tf.Tensor) -> tf.Tensor:
        loss, term_count, *gradients = distribution.run_and_all_reduce(compute_sums, batch)
        scale = 1 / tf.maximum(term_count, 1.0)
        apply_update(gradients, learning_rate, scale)
        return loss * scale

    return TrainStep(layer, optimizer, run_step, distribution)
