"""Decoding files and pipes with FFmpeg, through PyAV."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import av

from aedtf.audio.chunking import ChunkAssembler, Interval, SampleRateCallback
from aedtf.audio.container import AudioTrack, open_track
from aedtf.audio.file_range import FileRange
from aedtf.audio.mpeg import UntimedLossError, is_mp3, split_joined_mp3
from aedtf.audio.ogg import PAGE_SIGNATURE, split_ogg_links
from aedtf.audio.transforms import CHUNK_SAMPLES, Chunk, validate_channel_exists, validate_sample_rate
from aedtf.audio.wav import RIFF_HEADER_BYTES, WavLayout, has_placeholder_size, read_wav_layout
from aedtf.errors import InputError
from aedtf.utils.progress import log

# Small packets and minimal probing keep the latency of a live stream low.
LIVE_OPTIONS = {"max_size": "1024", "probesize": "2048", "analyzeduration": "1"}


class _Part(NamedTuple):
    """One of the containers that are concatenated in a file. `layout` is set if a WAV's header is wrong."""

    file: FileRange
    layout: WavLayout | None = None


def read_sample_rate_hz(path: Path) -> int:
    """Return the sample rate of the first decoded chunk."""
    _, sample_rate_hz = next(decode_file(path))
    return round(sample_rate_hz)


def measure_duration_seconds(path: Path, lost_intervals: list[Interval] | None = None) -> float:
    """Return the duration of the decoded audio, which is correct even if the header is missing or wrong.

    The duration includes lost intervals, and they are appended to `lost_intervals`.
    """
    chunks = decode_file(path, lost_intervals=lost_intervals)
    return sum(len(samples) / sample_rate_hz for samples, sample_rate_hz in chunks)


def read_header_duration_seconds(path: Path, channel: int | None = None) -> float:
    """Validate the header's sample rate and `channel`. Return its duration, which may be 0 or an estimate."""
    durations_seconds = []
    with _open_parts(path) as parts:
        for part in parts:
            with _open_part(path, part) as track:
                codec = track.stream.codec_context
                if codec.sample_rate:  # some formats give it only during decoding
                    validate_sample_rate(path, codec.sample_rate)
                    validate_channel_exists(path, channel, codec.channels)
                if layout := part.layout:
                    durations_seconds.append(
                        (layout.audio_end - layout.audio_start) / layout.bytes_per_second
                    )
                else:
                    durations_seconds.append(track.read_declared_duration(part.file))
    return sum(durations_seconds) if all(durations_seconds) else 0.0


def decode_file(
    path: Path,
    channel: int | None = None,
    on_sample_rate: SampleRateCallback | None = None,
    lost_intervals: list[Interval] | None = None,
    fill_gaps: bool = True,
) -> Iterator[Chunk]:
    """Yield mono chunks at the file's sample rate. A damaged file gives its intact audio and one warning.

    Parameters
    ----------
    channel
        Counted from 1; None averages the channels.
    lost_intervals
        An empty list, which receives each interval that has no decodable audio before its chunks are yielded.
    fill_gaps
        Yield zeros for lost intervals, so that later audio keeps its time. If False, they are omitted.
    """
    lost_intervals = [] if lost_intervals is None else lost_intervals
    assembler = ChunkAssembler(path, channel, on_sample_rate, CHUNK_SAMPLES, lost_intervals)
    clauses: list[str] = []
    with _open_parts(path) as parts:
        for part in parts:
            start_seconds = assembler.position_seconds
            with _open_part(path, part) as track:
                try:
                    yield from assembler.assemble_chunks(track.decode_file(part.file), fill_gaps)
                except UntimedLossError:
                    raise InputError(
                        f"{path}: is corrupted after {assembler.position_seconds:.0f} s, and its format has "
                        "no timestamps, so later times are unknown; convert it to WAV to read it regardless"
                    ) from None
                clauses += _describe_part(part, track, start_seconds, assembler, is_last=part is parts[-1])
    if not assembler.decoded_seconds:
        raise InputError(f"{path}: the file has no samples")
    if clauses := assembler.describe_discontinuities() + clauses:
        log.warning(f"{path}: {'. It '.join(clauses)}")


def decode_pipe(
    pipe: io.BufferedReader, name: str, channel: int | None, on_sample_rate: SampleRateCallback | None
) -> Iterator[Chunk]:
    """Yield a mono chunk as soon as each packet arrives. `name` identifies `pipe` in messages."""
    assembler = ChunkAssembler(name, channel, on_sample_rate, min_samples=1, lost_intervals=[])
    with _translate_errors(name):
        header = pipe.peek(RIFF_HEADER_BYTES)
        if not header:
            raise InputError(f"{name}: the file is empty")
        options = LIVE_OPTIONS | {"ignore_length": str(int(has_placeholder_size(header)))}
        with open_track(name, SimpleNamespace(read=pipe.read1), options) as track:
            for chunk in assembler.assemble_chunks(track.decode_live()):
                for clause in assembler.describe_discontinuities():
                    log.warning(f"{name}: {clause}")
                assembler.lost_intervals.clear()
                assembler.ignored_jumps.clear()
                yield chunk


@contextmanager
def _translate_errors(source: Path | str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{source}: cannot be decoded as audio ({error.strerror})") from error
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error


@contextmanager
def _open_parts(path: Path) -> Iterator[list[_Part]]:
    with _translate_errors(path), path.open("rb") as file:
        file_range = FileRange(file, 0, os.fstat(file.fileno()).st_size)
        if not file_range.size_bytes:
            raise InputError(f"{path}: the file is empty")
        yield _split_parts(file_range)


def _split_parts(file: FileRange) -> list[_Part]:
    parts: list[_Part] = []
    while layout := read_wav_layout(file):
        if layout.audio_end != layout.declared_end:
            return [*parts, _Part(file.crop(0, layout.audio_end), layout)]
        if layout.next_file_start is None:
            return [*parts, _Part(file)]
        parts.append(_Part(file.crop(0, layout.next_file_start)))
        file = file.crop(layout.next_file_start, file.size_bytes)
    if file.read_at(0, len(PAGE_SIGNATURE)) == PAGE_SIGNATURE:
        return list(map(_Part, split_ogg_links(file)))
    return [*parts, *map(_Part, split_joined_mp3(file) if is_mp3(file) else [file])]


def _open_part(path: Path, part: _Part) -> AbstractContextManager[AudioTrack]:
    if part.layout:
        # Given a seekable file, FFmpeg would search the audio after the declared end for more headers.
        return open_track(path, SimpleNamespace(read=part.file.read), {"ignore_length": "1"})
    return open_track(path, part.file, {})


def _describe_part(
    part: _Part, track: AudioTrack, start_seconds: float, assembler: ChunkAssembler, is_last: bool
) -> Iterator[str]:
    """Yield a clause of the warning for each fault of a part that has been decoded."""
    end_seconds = assembler.position_seconds
    if track.skipped_bytes:
        yield (
            f"has {track.skipped_bytes:,} bytes that are not audio at {start_seconds:.2f} s; "
            "if they replace audio, later times are too early"
        )
    if track.has_leading_loss:
        yield "has corrupted or missing packets, which may precede its first sample; times may be too early"
    if (layout := part.layout) and layout.declared_end is not None:
        declared_seconds = (
            start_seconds + (layout.declared_end - layout.audio_start) / layout.bytes_per_second
        )
        yield f"has a header that declares {declared_seconds:.2f} s; all {end_seconds:.2f} s were read"
    jump_seconds = sum(size for position, size in assembler.ignored_jumps if position >= start_seconds)
    if not part.layout and track.is_truncated(part.file, end_seconds - start_seconds + max(0, jump_seconds)):
        if is_last and track.format_name == "mp3":  # no timestamp locates the missing frames
            yield (
                f"is truncated, or frames were removed: it has {end_seconds:.2f} s, less than its header "
                "declares, and times after a removed frame are too early"
            )
        elif is_last:
            yield f"is truncated; its first {end_seconds:.2f} s were read"
        else:
            yield f"has a part that is truncated at {end_seconds:.2f} s; later times may be too early"
