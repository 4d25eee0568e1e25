"""Packing recordings end to end into fixed-size blocks.

Recordings are separated by enough silence to be independent, so a directory of short files runs in the
same large blocks as one long file.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from aedtf.audio.chunking import Interval
from aedtf.errors import InputError


class Source(NamedTuple):
    """A recording's name, and its mono float32 samples at the model's rate, in chunks.

    `lost_intervals` are where zeros replace lost audio. The list is complete once `chunks` is exhausted.
    """

    name: str
    chunks: Iterable[np.ndarray]
    lost_intervals: Sequence[Interval] = ()


@dataclass(frozen=True)
class BlockSlice:
    """The frames of a block that belong to one recording.

    Attributes
    ----------
    total_samples
        The recording's length. Set only in its last slice.
    error
        Why the recording could not be read. Set only in its last slice.
    lost_intervals
        Those of the recording's `Source`. Set only in its last slice.
    """

    name: str
    frames: slice
    total_samples: int | None = None
    error: InputError | None = None
    lost_intervals: tuple[Interval, ...] = ()

    @property
    def is_last(self) -> bool:
        return self.total_samples is not None


@dataclass
class Block:
    """Samples with context on both sides, and the recordings that its frames belong to."""

    samples: np.ndarray
    slices: list[BlockSlice] = field(default_factory=list)


def pack_sources(
    sources: Iterable[Source],
    block_frames: int,
    hop_samples: int,
    context_samples: tuple[int, int],
    gap_frames: int,
    stride_frames: int = 1,
) -> Iterator[Block]:
    """Yield blocks of `block_frames` frames, with at least `gap_frames` of silence after each recording.

    Each recording starts at a multiple of `stride_frames`. Consecutive blocks overlap by their
    `context_samples`. An `InputError` from a source ends that recording, and is stored in its last slice.
    """
    packer = _Packer(block_frames, hop_samples, context_samples)
    for name, chunks, lost_intervals in sources:
        packer.start_recording(name)
        total_samples = 0
        error = None
        try:
            for chunk in chunks:
                total_samples += len(chunk)
                yield from packer.write(chunk)
        except InputError as read_error:
            error = read_error
        packer.end_recording(total_samples, error, tuple(lost_intervals))
        gap_samples = gap_frames * hop_samples
        gap_samples += -(total_samples + gap_samples) % (stride_frames * hop_samples)
        yield from packer.write(np.zeros(gap_samples, np.float32))
    yield from packer.flush()


class _Packer:
    """The block that is being filled. Frame indices count from its start, and may exceed its length."""

    def __init__(self, block_frames: int, hop_samples: int, context_samples: tuple[int, int]) -> None:
        self._block_frames = block_frames
        self._hop_samples = hop_samples
        self._context_samples = context_samples
        self._samples = np.zeros(block_frames * hop_samples + sum(context_samples), np.float32)
        self._filled_samples = context_samples[0]
        self._ended_slices: list[BlockSlice] = []
        self._open_name: str | None = None
        self._open_start_frame = 0

    def start_recording(self, name: str) -> None:
        self._open_name = name
        self._open_start_frame = self._count_filled_frames()

    def end_recording(
        self, total_samples: int, error: InputError | None, lost_intervals: tuple[Interval, ...]
    ) -> None:
        frames = slice(self._open_start_frame, self._count_filled_frames())
        self._ended_slices.append(
            BlockSlice(self._open_name or "", frames, total_samples, error, lost_intervals)
        )
        self._open_name = None

    def write(self, samples: np.ndarray) -> Iterator[Block]:
        while len(samples):
            if self._filled_samples == len(self._samples):
                yield self._close_block()
            count = min(len(samples), len(self._samples) - self._filled_samples)
            self._samples[self._filled_samples : self._filled_samples + count] = samples[:count]
            self._filled_samples += count
            samples = samples[count:]

    def flush(self) -> Iterator[Block]:
        while self._ended_slices:
            yield self._close_block()

    def _count_filled_frames(self) -> int:
        return math.ceil((self._filled_samples - self._context_samples[0]) / self._hop_samples)

    def _close_block(self) -> Block:
        block = Block(self._samples)
        block_frames = self._block_frames
        remaining_slices = []
        for block_slice in self._ended_slices:
            frames = block_slice.frames
            if frames.stop <= block_frames:
                block.slices.append(block_slice)
                continue
            if frames.start < block_frames:
                block.slices.append(BlockSlice(block_slice.name, slice(frames.start, block_frames)))
            remaining_frames = slice(max(0, frames.start - block_frames), frames.stop - block_frames)
            remaining_slices.append(replace(block_slice, frames=remaining_frames))
        if self._open_name is not None and self._open_start_frame < block_frames:
            block.slices.append(BlockSlice(self._open_name, slice(self._open_start_frame, block_frames)))

        stride_samples = block_frames * self._hop_samples
        self._samples = np.zeros_like(block.samples)
        self._samples[: sum(self._context_samples)] = block.samples[stride_samples:]
        self._filled_samples -= stride_samples
        self._ended_slices = remaining_slices
        self._open_start_frame = max(0, self._open_start_frame - block_frames)
        return block
