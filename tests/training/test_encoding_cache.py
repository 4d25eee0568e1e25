import itertools

import numpy as np

from aedtf.training.encoders import EncodedBatch, apply_dropout
from aedtf.training.encoding_cache import FRESH_STEP_COUNT, POOL_BATCH_COUNT, generate_cached_batches


def take_batches(start_step, count, encoded_indices):
    """Every array of a window holds that window's number."""

    def generate_encoded_batches(start_index):
        for index in itertools.count(start_index):
            encoded_indices.append(index)
            numbers = np.arange(4 * index, 4 * index + 4, dtype=np.float32)[:, None]
            yield EncodedBatch(numbers, (numbers,), numbers, numbers, numbers, numbers)

    return list(itertools.islice(generate_cached_batches(generate_encoded_batches, 3, 0, start_step), count))


def test_one_batch_is_encoded_for_each_reuse_count_of_steps():
    encoded_indices = []
    take_batches(0, 1 + FRESH_STEP_COUNT + 30, encoded_indices)
    assert encoded_indices == list(range(1 + FRESH_STEP_COUNT + 10))


def test_windows_keep_their_own_targets():
    for batch in take_batches(20, 5, []):
        np.testing.assert_array_equal(batch.encodings[0], batch.targets)
        assert len(np.unique(batch.features)) == 4


def test_resumed_run_gets_the_same_batches_from_one_pool():
    encoded_indices = []
    (resumed,) = take_batches(300, 1, encoded_indices)
    np.testing.assert_equal(resumed, take_batches(0, 301, [])[-1])
    assert len(encoded_indices) == POOL_BATCH_COUNT


def test_dropout_mask_of_a_window_is_independent_of_its_batch():
    seeds = np.random.default_rng(0).random((3, 2), np.float32)
    values = np.ones((3, 50, 40), np.float32)
    dropped = apply_dropout(values, seeds, 0.2).numpy()
    np.testing.assert_array_equal(apply_dropout(values[2:], seeds[2:], 0.2), dropped[2:])
    assert abs(np.mean(dropped == 0) - 0.2) < 0.02
    assert abs(dropped.mean() - 1) < 0.03
