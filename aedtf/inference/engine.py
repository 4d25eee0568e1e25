"""Running a block function over any amount of audio, in constant memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from aedtf.config.metadata import ModelSpec
from aedtf.inference.backend import BlockFunction
from aedtf.inference.packing import Block, BlockSlice, Source, pack_sources
from aedtf.utils.prefetch import prefetch_items

BLOCK_FRAMES = 4288  # 64 whole blocks of `PatchDense`
SHORT_BLOCK_FRAMES = 600  # a multiple of every encoder's stride
# Up to this many short blocks take less time than the precomputation for long input.
MAX_SHORT_BLOCK_COUNT = 4

ScoredSlice = tuple[BlockSlice, np.ndarray]  # with its `[rows, frames, columns]`


class BlockEngine:
    """Schedules the blocks of recordings through `function`.

    Parameters
    ----------
    spec
        Gives the hop, and the context and gap that `function` needs.
    function
        Such as a backend's `score_block`.
    block_frames
        The frames in one call on long input.
    """

    def __init__(self, spec: ModelSpec, function: BlockFunction, block_frames: int = BLOCK_FRAMES) -> None:
        self._spec = spec
        self._function = function
        self._block_frames = block_frames + -block_frames % spec.stride_frames

    def score_blocks(self, sources: Iterable[Source]) -> Iterator[list[ScoredSlice]]:
        """Yield the slices of each block, with their values."""
        spec = self._spec
        blocks = pack_sources(
            sources,
            self._block_frames,
            spec.hop_samples,
            spec.context_samples,
            spec.gap_frames,
            spec.stride_frames,
        )
        # Audio decoding, the network and the caller each work on a different block.
        scored_blocks = (self._score_block(block) for block in prefetch_items(blocks) if block.slices)
        return prefetch_items(scored_blocks)

    def score_slices(self, sources: Iterable[Source]) -> Iterator[ScoredSlice]:
        """Yield the slices of all recordings in order, with their values."""
        return itertools.chain.from_iterable(self.score_blocks(sources))

    def score_recordings(
        self, sources: Iterable[Source], transform: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> Iterator[np.ndarray]:
        """Yield `[rows, frames, columns]` for each whole recording, and raise the first read error.

        `transform` is applied to each slice before they are concatenated, which can save memory.
        """
        parts = []
        for block_slice, values in self.score_slices(sources):
            if block_slice.error:
                raise block_slice.error
            parts.append(transform(values))
            if block_slice.is_last:
                yield np.concatenate(parts, axis=1)
                parts = []

    def _score_block(self, block: Block) -> list[ScoredSlice]:
        frame_count = max(1, block.slices[-1].frames.stop)
        if frame_count == self._block_frames or frame_count > MAX_SHORT_BLOCK_COUNT * SHORT_BLOCK_FRAMES:
            values = self._function(block.samples, is_long_input=True)
        else:
            values = self._score_in_short_blocks(block.samples, frame_count)
        return [(block_slice, values[:, block_slice.frames]) for block_slice in block.slices]

    def _score_in_short_blocks(self, samples: np.ndarray, frame_count: int) -> np.ndarray:
        stride_samples = SHORT_BLOCK_FRAMES * self._spec.hop_samples
        input_samples = stride_samples + sum(self._spec.context_samples)
        padded = np.pad(samples, (0, input_samples))
        starts = range(0, frame_count * self._spec.hop_samples, stride_samples)
        return np.concatenate(
            [self._function(padded[start : start + input_samples]) for start in starts], axis=1
        )
