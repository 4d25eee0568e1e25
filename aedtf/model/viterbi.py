"""Viterbi decoding for chains in which a state either persists, or switches to any other at one cost.

In such a chain a switch always leaves the previous frame's best state, so a frame takes O(states) work and
needs no back-pointers: a path stayed in its state if that state was within the switch cost of the best one.
At a *convergence point* no other state is that close, so all survivor paths pass through the best state.

The private functions are frame-major. `path_scores` is `[frames, batch, chains, states]`: the score of each
state's survivor path, relative to the best one. `switch_cost` is `[chains, 1]`, and frames from
`frame_count` on are padding.
"""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

# XLA compiles once for each shape, so a sequence is padded to the next of these lengths.
PADDED_FRAME_COUNTS = [256, 1024, 4096, *np.outer(2 ** np.arange(17), [8192, 12288]).ravel().tolist()]
MAX_BATCH_FRAMES = 8192


class DecoderState(NamedTuple):
    """The path scores that one block passes to the next, relative to the best path's."""

    last_scores: tf.Tensor  # [batch, chains, states]
    undecided_scores: tf.Tensor  # [frames, batch, chains, states]: frames whose state may still change


def compute_switch_cost(leave_probability: float, state_count: int) -> float:
    """Return the log-odds of staying in a state against switching to one particular other state."""
    return math.log((1 - leave_probability) * (state_count - 1) / leave_probability)


# Users' own models store this class name, and the constructor's parameter names as configuration keys.
@keras.saving.register_keras_serializable("aedtf")
class Viterbi(keras.layers.Layer):
    """Finds the best path through log scores `[batch, chains, frames, states]`, with `bias` added.

    Parameters
    ----------
    chains, states
        The number of independent chains, and of states in each.
    look_ahead_frames
        If set, a frame gets its state on the best path that ends this many frames later, which bounds the
        latency. It requires `states=2`.
    """

    def __init__(self, chains: int, states: int, look_ahead_frames: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if look_ahead_frames is not None and states != 2:
            raise ValueError(f"look_ahead_frames={look_ahead_frames} requires states=2, got states={states}")
        self.chain_count = chains
        self.state_count = states
        self.look_ahead_frames = look_ahead_frames
        # Weights are stored by position.
        self.switch_cost = self.add_weight((chains,), "zeros", trainable=False, name="switch_cost")
        self.bias = self.add_weight((chains, states), "zeros", trainable=False, name="bias")
        self.built = True

    def get_initial_state(self, batch_size: int = 1) -> DecoderState:
        """Return the state before the first frame, in which all paths have equal scores."""
        shape = (batch_size, self.chain_count, self.state_count)
        return DecoderState(tf.zeros(shape), tf.zeros((0, *shape)))

    def call(
        self, log_scores: tf.Tensor, state: DecoderState | None = None, is_last: bool = True
    ) -> tuple[tf.Tensor, DecoderState]:
        """Return the path `[batch, chains, decided frames]`, and the `state` for the next block.

        With `is_last=False` for all blocks but the last, the concatenated paths equal that of a single call.
        """
        state = state or self.get_initial_state(tf.shape(log_scores)[0])
        decode_block = _build_decode_function(self.look_ahead_frames)
        return decode_block(log_scores, *state, self.bias.value, self.switch_cost.value, is_last)

    def compute_output_spec(
        self, log_scores: keras.KerasTensor, state: DecoderState | None = None, is_last: bool = True
    ) -> tuple[keras.KerasTensor, DecoderState]:
        batch_size, chain_count, frame_count, state_count = log_scores.shape
        decided_count = frame_count if is_last and state is None else None
        state_shape = (batch_size, chain_count, state_count)
        next_state = DecoderState(keras.KerasTensor(state_shape), keras.KerasTensor((None, *state_shape)))
        return keras.KerasTensor((batch_size, chain_count, decided_count), "int32"), next_state

    def decode_sequences(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Decode each `[chains, frames, states]` independently, to `[chains, frames]`.

        Short sequences are batched, because each call has a high overhead.
        """
        buckets = defaultdict(list)
        for index, scores in enumerate(sequences):
            bucket_index = bisect.bisect_left(PADDED_FRAME_COUNTS, scores.shape[1])
            buckets[PADDED_FRAME_COUNTS[bucket_index]].append(index)
        paths: dict[int, np.ndarray] = {}
        padding = -self.bias.numpy()[:, None]  # a frame that favors no state changes no path
        for padded_frame_count, indices in buckets.items():
            batch_size = max(1, MAX_BATCH_FRAMES // padded_frame_count) if len(indices) > 1 else 1
            for batch_indices in itertools.batched(indices, batch_size, strict=False):
                frame_count = max(sequences[index].shape[1] for index in batch_indices)
                batch = np.tile(padding, (batch_size, 1, frame_count, 1))
                for row, index in zip(batch, batch_indices, strict=False):
                    row[:, : sequences[index].shape[1]] = sequences[index]
                batch_paths, _ = self.call(batch, self.get_initial_state(batch_size))
                paths.update(zip(batch_indices, batch_paths.numpy(), strict=False))
        return [paths[index][:, : scores.shape[1]] for index, scores in enumerate(sequences)]

    def decode_fixed_shape(
        self, log_scores: tf.Tensor, last_scores: tf.Tensor, frame_count: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Decode the first `frame_count` frames of `[chains, frames, states]`, with static shapes for export.

        Return the path `[chains, frames]`, and the path scores `[frames, chains, states]`. A frame's path
        scores are the `last_scores` of a block that starts at the next frame.
        """
        scores = tf.transpose(log_scores, (1, 0, 2))[:, None]
        switch_cost = self.switch_cost.value[:, None]
        path_scores, last_scores = _extend_paths(
            scores, tf.constant(0), frame_count, last_scores[None], self.bias.value, switch_cost
        )
        if self.look_ahead_frames is None:
            path = _trace_best_path(path_scores, frame_count, last_scores, switch_cost)
        else:
            path, _ = _trace_with_look_ahead(path_scores, frame_count, switch_cost, self.look_ahead_frames)
        return tf.transpose(tf.reshape(path, scores.shape[::2])), path_scores[:, 0]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "chains": self.chain_count,
            "states": self.state_count,
            "look_ahead_frames": self.look_ahead_frames,
        }


@functools.cache
def _build_decode_function(look_ahead_frames: int | None) -> Callable[..., tuple[tf.Tensor, DecoderState]]:
    """Return the graph of `Viterbi.call`. It takes the weights as arguments, so that layers can share it."""

    @tf.function(jit_compile=True, autograph=False)
    def decode_padded_block(
        scores: tf.Tensor,
        start_frame: tf.Tensor,
        frame_count: tf.Tensor,
        last_scores: tf.Tensor,
        bias: tf.Tensor,
        switch_cost: tf.Tensor,
    ) -> tuple[tf.Tensor, ...]:
        path_scores, last_scores = _extend_paths(
            scores, start_frame, frame_count, last_scores, bias, switch_cost
        )
        if look_ahead_frames is None:
            path = _trace_best_path(path_scores, frame_count, last_scores, switch_cost)
            decided_count = _count_converged_frames(path_scores, frame_count, switch_cost)
        else:
            path, decided_count = _trace_with_look_ahead(
                path_scores, frame_count, switch_cost, look_ahead_frames
            )
        return path_scores, last_scores, path, decided_count

    def decode_block(
        log_scores: tf.Tensor,
        last_scores: tf.Tensor,
        undecided_scores: tf.Tensor,
        bias: tf.Tensor,
        switch_cost: tf.Tensor,
        is_last: tf.Tensor,
    ) -> tuple[tf.Tensor, DecoderState]:
        undecided_count = tf.shape(undecided_scores)[0]
        frame_count = undecided_count + tf.shape(log_scores)[2]
        padded_count = tf.gather(PADDED_FRAME_COUNTS, tf.searchsorted(PADDED_FRAME_COUNTS, [frame_count]))
        padding = tf.zeros(tf.concat([padded_count - frame_count, tf.shape(last_scores)], 0))
        scores = tf.concat([undecided_scores, tf.transpose(log_scores, (2, 0, 1, 3)), padding], 0)
        path_scores, last_scores, path, decided_count = decode_padded_block(
            scores, undecided_count, frame_count, last_scores, bias, switch_cost[:, None]
        )
        decided_count = tf.where(is_last, frame_count, decided_count)
        next_state = DecoderState(last_scores, path_scores[decided_count:frame_count])
        return tf.transpose(path[:decided_count], (1, 2, 0)), next_state

    float_specs = [tf.TensorSpec([None] * rank) for rank in (4, 3, 4, 2, 1)]
    return tf.function(decode_block, [*float_specs, tf.TensorSpec([], tf.bool)], autograph=False)


def _extend_paths(
    scores: tf.Tensor,
    start_frame: tf.Tensor,
    frame_count: tf.Tensor,
    last_scores: tf.Tensor,
    bias: tf.Tensor,
    switch_cost: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Replace the frame scores in `scores[start_frame:frame_count]` by path scores. Also return the last."""

    def extend_by_frame(
        frame: tf.Tensor, last_scores: tf.Tensor, path_scores: tf.TensorArray
    ) -> tuple[Any, ...]:
        # Reading this frame from `path_scores` instead would make XLA copy the whole array at every step.
        last_scores = tf.maximum(last_scores, -switch_cost) + (_get_frame(scores, frame) + bias)
        last_scores -= tf.reduce_max(last_scores, -1, keepdims=True)  # keeps float32 precise on days of audio
        return frame + 1, last_scores, path_scores.write(frame, last_scores)

    path_scores = tf.TensorArray(tf.float32, tf.shape(scores)[0]).unstack(scores)
    _, last_scores, path_scores = tf.while_loop(
        lambda frame, *_: frame < frame_count, extend_by_frame, (start_frame, last_scores, path_scores)
    )
    return path_scores.stack(), last_scores


def _get_frame(values: tf.Tensor, frame: tf.Tensor) -> tf.Tensor:
    """Index the first axis. With `values[frame]`, XLA would compile again for every frame count."""
    return tf.gather(values, frame)


def _find_best_states(path_scores: tf.Tensor) -> tf.Tensor:
    return tf.argmax(path_scores, -1, tf.int32)


def _is_convergence_point(path_scores: tf.Tensor, switch_cost: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(path_scores >= -switch_cost, tf.int32), -1) == 1


def _trace_best_path(
    path_scores: tf.Tensor, frame_count: tf.Tensor, last_scores: tf.Tensor, switch_cost: tf.Tensor
) -> tf.Tensor:
    """Return the states `[frames, batch, chains]` of the path that is best at the last frame."""

    def trace_frame(frame: tf.Tensor, state: tf.Tensor, path: tf.TensorArray) -> tuple[Any, ...]:
        scores = _get_frame(path_scores, frame)
        has_stayed = tf.gather(scores, state, batch_dims=2) >= -switch_cost[:, 0]
        state = tf.cond(
            tf.reduce_all(has_stayed),
            lambda: state,
            lambda: tf.where(has_stayed, state, _find_best_states(scores)),
        )
        return frame - 1, state, path.write(frame, state)

    last_state = _find_best_states(last_scores)
    path = tf.TensorArray(tf.int32, tf.shape(path_scores)[0]).write(0, last_state)
    *_, path = tf.while_loop(lambda frame, *_: frame >= 0, trace_frame, (frame_count - 1, last_state, path))
    return path.stack()


def _count_converged_frames(
    path_scores: tf.Tensor, frame_count: tf.Tensor, switch_cost: tf.Tensor
) -> tf.Tensor:
    """Count the frames that are, on every chain, at or before a convergence point."""

    def check_frame(frame: tf.Tensor, is_pending: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return frame - 1, is_pending & ~_is_convergence_point(_get_frame(path_scores, frame), switch_cost)

    frame, is_pending = tf.while_loop(
        lambda frame, is_pending: (frame >= 0) & tf.reduce_any(is_pending),
        check_frame,
        (frame_count - 1, tf.ones(tf.shape(path_scores)[1:3], tf.bool)),
    )
    return tf.where(tf.reduce_any(is_pending), 0, frame + 2)


def _trace_with_look_ahead(
    path_scores: tf.Tensor, frame_count: tf.Tensor, switch_cost: tf.Tensor, look_ahead_frames: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the states `[frames, batch, chains]`, and the number of frames that are decided.

    With two states, neither survivor path switches at a frame that is not a convergence point. So a frame
    gets the best state of the next convergence point, or of the last frame within its look-ahead.
    """
    best_states = _find_best_states(path_scores)
    is_converged = _is_convergence_point(path_scores, switch_cost)
    last_frame = frame_count - 1

    def trace_frame(
        frame: tf.Tensor, convergence_frame: tf.Tensor, convergence_state: tf.Tensor, path: tf.TensorArray
    ) -> tuple[Any, ...]:
        converges = _get_frame(is_converged, frame)
        convergence_frame = tf.where(converges, frame, convergence_frame)
        convergence_state = tf.where(converges, _get_frame(best_states, frame), convergence_state)
        horizon_frame = tf.minimum(frame + look_ahead_frames, last_frame)
        horizon_state = _get_frame(best_states, horizon_frame)
        state = tf.where(convergence_frame <= horizon_frame, convergence_state, horizon_state)
        return frame - 1, convergence_frame, convergence_state, path.write(frame, state)

    path = tf.TensorArray(tf.int32, tf.shape(path_scores)[0]).write(0, best_states[0])
    initial_values = (last_frame, tf.fill(tf.shape(best_states)[1:], frame_count), best_states[0], path)
    *_, path = tf.while_loop(lambda frame, *_: frame >= 0, trace_frame, initial_values)
    converged_count = _count_converged_frames(path_scores, frame_count, switch_cost)
    return path.stack(), tf.maximum(frame_count - look_ahead_frames, converged_count)
