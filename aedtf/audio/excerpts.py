"""Reading many intervals of a recording at its own sample rate, in one pass."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aedtf.audio.ffmpeg import decode_file
from aedtf.audio.io import slice_chunks
from aedtf.audio.transforms import resample_chunks


class Excerpt(NamedTuple):
    """The mono samples of the interval `interval_index`, which start at `start_seconds`."""

    interval_index: int
    start_seconds: float
    samples: np.ndarray
    sample_rate_hz: int


def stream_excerpts(
    path: Path, intervals_seconds: np.ndarray, channel: int | None = None
) -> Iterator[Excerpt]:
    """Yield each of the `[intervals, 2]` as soon as it is decoded. They may overlap, and be in any order.

    An interval is limited to the recording, and omitted if that leaves no sample. `channel` is counted
    from 1; None averages the channels.
    """
    if not len(intervals_seconds):
        return
    chunks = decode_file(path, channel)
    first_chunk = next(chunks)
    sample_rate_hz = round(first_chunk[1])
    intervals_samples = np.round(np.maximum(intervals_seconds, 0) * sample_rate_hz).astype(int).tolist()
    remaining_counts = [end - start for start, end in intervals_samples]
    slices_by_index: dict[int, list[np.ndarray]] = defaultdict(list)

    def pop_excerpt(index: int) -> Excerpt:
        samples = np.concatenate(slices_by_index.pop(index))
        return Excerpt(index, intervals_samples[index][0] / sample_rate_hz, samples, sample_rate_hz)

    sample_chunks = resample_chunks(itertools.chain([first_chunk], chunks), sample_rate_hz)
    for index, samples in slice_chunks(sample_chunks, intervals_samples):
        if len(samples):
            slices_by_index[index].append(samples)
            remaining_counts[index] -= len(samples)
            if not remaining_counts[index]:
                yield pop_excerpt(index)
    yield from map(pop_excerpt, list(slices_by_index))
