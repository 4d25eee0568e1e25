"""Reusing a frozen encoder's output for several steps, since it costs more than the rest of a step."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf

from aedtf.training.encoders import EncodedBatch

POOL_BATCH_COUNT = 64
FRESH_STEP_COUNT = 12  # the first steps each add a batch, so that the pool is never very small


def generate_cached_batches(
    make_encoded_batches: Callable[[int], Iterable[EncodedBatch]],
    reuse_count: int,
    seed: int,
    start_step: int,
) -> Iterator[EncodedBatch]:
    """Yield batches of windows from a pool of the latest encoded ones, from `start_step` on.

    One new batch is encoded every `reuse_count` steps. A batch depends only on `seed` and its step.
    """

    def count_encoded_batches(step: int) -> int:
        return 1 + min(step, FRESH_STEP_COUNT) + max(0, step - FRESH_STEP_COUNT) // reuse_count

    encoded_count = max(0, count_encoded_batches(start_step) - POOL_BATCH_COUNT)
    source = iter(make_encoded_batches(encoded_count))
    pool: deque[EncodedBatch] = deque(maxlen=POOL_BATCH_COUNT)
    for step in itertools.count(start_step):
        while encoded_count < count_encoded_batches(step):
            pool.append(tf.nest.map_structure(np.asarray, next(source)))
            encoded_count += 1
        yield _sample_batch(pool, np.random.default_rng([seed, step, 1]))


def _sample_batch(pool: deque[EncodedBatch], rng: np.random.Generator) -> EncodedBatch:
    window_count = len(pool[0].targets)
    window_ids = rng.choice(len(pool) * window_count, window_count, replace=False)
    batch_indices, row_indices = np.divmod(window_ids, window_count)

    def gather_rows(*arrays: np.ndarray) -> np.ndarray:
        return np.stack([array[row] for array, row in zip(arrays, row_indices, strict=True)])

    batch = tf.nest.map_structure(gather_rows, *(pool[index] for index in batch_indices))
    return batch._replace(
        layer_drop_uniform=rng.random(batch.layer_drop_uniform.shape, np.float32),
        dropout_seed_uniform=rng.random(batch.dropout_seed_uniform.shape, np.float32),
    )
