"""Opening paths, arrays and live streams as sources at a model's sample rate."""

import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from aedtf.audio.chunking import Interval
from aedtf.audio.discovery import find_recordings
from aedtf.audio.io import stream_array, stream_arrays, stream_audio, stream_pipe
from aedtf.config.metadata import ModelSpec
from aedtf.errors import InputError, ParameterError
from aedtf.inference.packing import Source
from aedtf.utils.files import PathLike, to_paths
from aedtf.utils.progress import log

MIN_BAND_FRACTION = 0.9  # of the model's highest frequency; audio with less bandwidth gets a warning
ARRAY_NAME = "array"
STREAM_NAME = "the stream"

Audio = PathLike | Sequence[PathLike] | np.ndarray | Sequence[np.ndarray]
LiveAudio = Iterable[np.ndarray] | io.BufferedReader


def open_sources(
    spec: ModelSpec, audio: Audio, sample_rate_hz: float | None, channel: int | None, trim: bool = False
) -> list[Source]:
    """Open files, directories, an array, or a list of arrays, which are named `array_0` and so on.

    Parameters
    ----------
    sample_rate_hz
        The rate of an array, for which it is required.
    channel
        The channel to read, counted from 1; None for the average.
    trim
        Drop the digital silence at both ends.
    """
    paths, arrays = _separate_audio(audio)
    if not arrays:
        return open_files(spec, find_recordings(paths), channel, trim)
    source_rate_hz = _require_sample_rate(sample_rate_hz)
    sources = [
        Source(name, stream_array(array, source_rate_hz, spec.sample_rate_hz, trim, channel))
        for name, array in arrays.items()
    ]
    _make_sample_rate_checker(spec)(ARRAY_NAME, source_rate_hz)
    return sources


@contextmanager
def open_as_paths(
    spec: ModelSpec, audio: Audio, sample_rate_hz: float | None, channel: int | None
) -> Iterator[list[Path]]:
    """Yield the paths in `audio`, or a temporary WAV file at the model's rate for each of its arrays.

    A file repeats the selected `channel` up to that index, so that the same option selects it again.
    """
    paths, arrays = _separate_audio(audio)
    if not arrays:
        yield paths
        return
    from scipy.io import wavfile

    with tempfile.TemporaryDirectory() as directory:
        for source in open_sources(spec, audio, sample_rate_hz, channel):
            paths.append(Path(directory, f"{source.name}.wav"))
            samples = np.concatenate(list(source.chunks), dtype=np.float32)
            wavfile.write(paths[-1], spec.sample_rate_hz, samples[:, None].repeat(channel or 1, axis=1))
        yield paths


def open_single_source(
    spec: ModelSpec, audio: PathLike | np.ndarray, sample_rate_hz: float | None, channel: int | None
) -> Source:
    """Open exactly one recording. The parameters are those of `open_sources`."""
    sources = open_sources(spec, audio, sample_rate_hz, channel)
    if len(sources) != 1:
        raise InputError(f"{audio}: expected one recording, got {len(sources)}")
    return sources[0]


def open_files(
    spec: ModelSpec, paths: Mapping[str, Path], channel: int | None, trim: bool = False
) -> list[Source]:
    """Open files under the given names. Each is decoded only when its chunks are read."""
    check_sample_rate = _make_sample_rate_checker(spec)
    sources = []
    for name, path in paths.items():
        lost_intervals: list[Interval] = []
        chunks = stream_audio(path, spec.sample_rate_hz, trim, channel, check_sample_rate, lost_intervals)
        sources.append(Source(name, chunks, () if trim else lost_intervals))  # trimming shifts their times
    return sources


def open_stream(
    spec: ModelSpec, audio: LiveAudio, sample_rate_hz: float | None, channel: int | None
) -> Iterator[np.ndarray]:
    """Open a pipe of encoded audio, or arrays of `[samples]` or `[samples, channels]` at `sample_rate_hz`."""
    check_sample_rate = _make_sample_rate_checker(spec)
    if isinstance(audio, io.BufferedReader):
        return stream_pipe(audio, STREAM_NAME, spec.sample_rate_hz, channel, check_sample_rate)
    source_rate_hz = _require_sample_rate(sample_rate_hz)
    arrays = [audio] if isinstance(audio, np.ndarray) else audio
    multichannel_arrays = (array if array.ndim > 1 else array[:, None] for array in arrays)
    chunks = stream_arrays(multichannel_arrays, STREAM_NAME, source_rate_hz, spec.sample_rate_hz, channel)
    check_sample_rate(STREAM_NAME, source_rate_hz)
    return chunks


def _separate_audio(audio: Audio) -> tuple[list[Path], dict[str, np.ndarray]]:
    """Return the paths and the named arrays in `audio`, which must not have both."""
    if isinstance(audio, np.ndarray):
        return [], {ARRAY_NAME: audio}
    items = [audio] if isinstance(audio, str | os.PathLike) else list(audio)
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    arrays = {
        f"{ARRAY_NAME}_{index}": item for index, item in enumerate(items) if isinstance(item, np.ndarray)
    }
    if len(items) not in (len(paths), len(arrays)):
        type_names = ", ".join(sorted({type(item).__name__ for item in items}))
        raise ParameterError("audio", f"must hold only paths or only NumPy arrays, got {type_names}")
    return to_paths(paths), arrays


def _require_sample_rate(sample_rate_hz: float | None) -> float:
    if sample_rate_hz is None:
        raise ParameterError("sample_rate_hz", "is required for an array; give the rate of its samples in Hz")
    return sample_rate_hz


def _make_sample_rate_checker(spec: ModelSpec) -> Callable[[object, float], None]:
    """Return a function that warns, once for each rate, of audio that lacks part of the model's band."""
    max_frequency_hz = spec.band_hz[1]
    reported_rates_hz = set()

    def check_sample_rate(source: object, sample_rate_hz: float) -> None:
        is_too_low = sample_rate_hz / 2 < MIN_BAND_FRACTION * max_frequency_hz
        if is_too_low and sample_rate_hz not in reported_rates_hz:
            reported_rates_hz.add(sample_rate_hz)
            log.warning(
                f"{source}: its sample rate of {sample_rate_hz:g} Hz is too low for the model, whose band "
                f"extends to {max_frequency_hz:g} Hz. Events may be missed in all audio at this rate."
            )

    return check_sample_rate
