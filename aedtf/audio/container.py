"""Demuxing and decoding the audio track of one container, through PyAV."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from aedtf.audio.file_range import FileRange
from aedtf.audio.leading_loss import has_leading_matroska_loss, has_leading_ts_loss
from aedtf.audio.mpeg import (
    count_skipped_bytes,
    has_missing_mp3_frames,
    skip_tags,
    time_mp3_losses,
    validate_adts_positions,
)
from aedtf.audio.ogg import (
    has_skipped_ogg_pages,
    read_last_granule_position,
    read_ogg_end_pts,
    retime_ogg_pages,
)
from aedtf.audio.timeline import DecodedItem, Discontinuity, insert_discontinuities
from aedtf.audio.truncation import is_truncated
from aedtf.errors import InputError

FFMPEG_OPTIONS = {
    # With a file object and no protocols, FFmpeg never parses a filename as a URL or follows a playlist.
    "protocol_whitelist": "none",
    # FFmpeg probes a WAV's first packets for other codecs, which takes longer than decoding a short file.
    "max_probe_packets": "1",
    "max_size": "16384",
}
READ_BYTES = 1 << 17  # each read is a call into Python
# For other formats, FFmpeg derives timestamps by counting packets.
TIMESTAMPED_FORMATS = frozenset({"asf", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "ogg", "wv"})
LOOK_AHEAD_SECONDS = 10.0  # longer than a Matroska cluster, whose packets share one base timestamp
LIVE_LOOK_AHEAD_SECONDS = 0.5
MIN_LATE_START_SECONDS = 0.1  # muxers start audio and video up to a few frames apart
ZERO_BASED_FORMATS = frozenset({"matroska", "mov"})  # their timelines start at 0, except in an excerpt
MAX_LATE_START_SECONDS = 60.0  # without video, a later first timestamp is the clock of an excerpt
MAX_CONSECUTIVE_DEMUX_ERROR_COUNT = 1000
FLAC_LAST_BLOCK_FLAG = 0x80


@contextmanager
def open_track(source: Path | str, reader: Any, options: Mapping[str, str]) -> Iterator[AudioTrack]:
    """Open the default audio track of the file object `reader`. `source` identifies it in messages."""
    with av.open(reader, "r", options=FFMPEG_OPTIONS | dict(options), buffer_size=READ_BYTES) as container:
        streams = container.streams.audio
        if not streams:
            raise InputError(f"{source}: the file has no audio stream")
        stream = next((stream for stream in streams if Disposition.default in stream.disposition), streams[0])
        if stream.codec_context is None:
            raise InputError(f"{source}: cannot be decoded as audio (unsupported codec)")
        yield AudioTrack(container, stream)


class AudioTrack:
    """An audio stream that can be read once.

    Attributes
    ----------
    format_name
        FFmpeg's first name for the container.
    skipped_bytes
        The bytes before the first frame of an MP3 file, if they could have held audio. Set by `decode_file`.
    has_leading_loss
        True if packets of unknown duration are lost before the first one. Set by `decode_file`.
    """

    def __init__(self, container: av.container.InputContainer, stream: av.AudioStream) -> None:
        self.stream = stream
        self.skipped_bytes = 0
        self.has_leading_loss = False
        self._container = container
        self.format_name = container.format.name.partition(",")[0]
        self._tick_seconds = float(stream.time_base or 0)
        self._first_packet_offset = 0
        self._origin_seconds = 0.0  # the timestamp that is time 0 of the decoded audio
        self._has_corrupt_end = False
        self._packet_count = 0

    def read_declared_duration(self, file: FileRange) -> float:
        """Return the header's duration in seconds, with any late start. It may be 0 or an estimate."""
        if not self.stream.duration:
            return 0.0
        if self._container.streams.video or self.stream.start_time or self.format_name == "ogg":
            self._find_origin(file, next(self._demux_packets(file), None))
        return max(0.0, self._get_declared_duration(file))

    def decode_file(self, file: FileRange) -> Iterator[DecodedItem]:
        """Yield the frames, and a `Discontinuity` for lost audio. `file` has the container's bytes."""
        codec = self.stream.codec_context
        if codec.name == "flac":  # a corrupted frame would decode as loud noise
            codec.options = {"err_detect": "crccheck+explode"}
        packets: Iterator[Any] = self._demux_packets(file)
        first_packet = next(packets, None)
        if first_packet is None:
            return iter(())
        packets = itertools.chain([first_packet], packets)
        self._first_packet_offset = first_packet.pos or 0
        starts_late = self._find_origin(file, first_packet)
        if self.format_name in ("mp3", "aac"):
            self.skipped_bytes = count_skipped_bytes(file, first_packet, codec.sample_rate)
            is_mp3 = self.format_name == "mp3"
            packets = time_mp3_losses(packets) if is_mp3 else validate_adts_positions(packets, file)
            return self._decode_packets(packets)
        self.has_leading_loss = not starts_late and self._detect_leading_loss(file)
        items = self._time_first_frame(self._decode_packets(packets), starts_late)
        return self._follow_timestamps(items, LOOK_AHEAD_SECONDS)

    def decode_live(self) -> Iterator[DecodedItem]:
        """Yield each frame as it arrives, and a `Discontinuity` for lost audio. A corrupt packet raises."""
        return self._follow_timestamps(self._container.decode(self.stream), LIVE_LOOK_AHEAD_SECONDS)

    def is_truncated(self, file: FileRange, decoded_seconds: float) -> bool:
        """Return True if the end or an MP3 frame is missing. `decoded_seconds` includes the gaps."""
        if self.format_name == "mp3" and has_missing_mp3_frames(file, self._packet_count):
            return True
        declared_seconds = self._get_declared_duration(file)
        has_one_stream = len(self._container.streams) == 1
        if self.format_name == "matroska":  # only the container has a duration, and a live one has none
            is_known = has_one_stream and self._container.duration_estimation_method != "bitrate"
            end_seconds = (self._container.duration or 0) / av.time_base if is_known else 0.0
            declared_seconds = end_seconds - self._origin_seconds
        elif self.format_name == "ogg" and has_one_stream:  # FFmpeg's duration omits a corrupted last page
            declared_seconds = read_last_granule_position(file) * self._tick_seconds - self._origin_seconds
        missing_seconds = declared_seconds - decoded_seconds
        sample_rate_hz = self.stream.codec_context.sample_rate
        return self._has_corrupt_end or is_truncated(
            file, self.format_name, missing_seconds, self._first_packet_offset, sample_rate_hz
        )

    def _get_declared_duration(self, file: FileRange) -> float:
        duration_seconds = (self.stream.duration or 0) * self._tick_seconds
        if self.format_name == "ogg":
            return (read_ogg_end_pts(file, self.stream) or 0) * self._tick_seconds - self._origin_seconds
        if self.format_name == "flac":  # its sample count includes lost frames
            return duration_seconds
        return duration_seconds + (self.stream.start_time or 0) * self._tick_seconds - self._origin_seconds

    def _follow_timestamps(
        self, items: Iterator[DecodedItem], look_ahead_seconds: float
    ) -> Iterator[DecodedItem]:
        if self.format_name in TIMESTAMPED_FORMATS:
            return insert_discontinuities(items, look_ahead_seconds)
        return items

    def _find_origin(self, file: FileRange, first_packet: av.Packet | None) -> bool:
        """Set the origin. Return True if the audio starts after it: after the video, or after lost audio."""
        if first_packet is None or first_packet.pts is None:
            return False
        start_seconds = max(first_packet.pts, self.stream.start_time or 0) * self._tick_seconds
        self._origin_seconds = start_seconds
        video_starts_seconds = [
            video.start_time * float(video.time_base)
            for video in self._container.streams.video
            if video.start_time is not None and Disposition.attached_pic not in video.disposition
        ]
        if video_starts_seconds:
            if start_seconds - min(video_starts_seconds) > MIN_LATE_START_SECONDS:
                self._origin_seconds = min(video_starts_seconds)
        elif start_seconds > 0:
            # An excerpt or a capture also starts at a later timestamp, but directly after the headers.
            offset = first_packet.pos or 0
            has_lost_pages = self.format_name == "ogg" and has_skipped_ogg_pages(file, offset)
            has_lost_frames = self.format_name == "flac" and offset > _find_flac_audio_start(file)
            is_late = self.format_name in ZERO_BASED_FORMATS and (
                MIN_LATE_START_SECONDS < first_packet.pts * self._tick_seconds <= MAX_LATE_START_SECONDS
            )
            if has_lost_pages or has_lost_frames or is_late:
                self._origin_seconds = 0.0
        return self._origin_seconds < start_seconds

    def _detect_leading_loss(self, file: FileRange) -> bool:
        if self.format_name == "mpegts":
            return has_leading_ts_loss(file, self._first_packet_offset)
        is_offset = self.format_name == "matroska" and self._origin_seconds > MIN_LATE_START_SECONDS
        return is_offset and has_leading_matroska_loss(file, self._first_packet_offset)

    def _time_first_frame(self, items: Iterator[DecodedItem], starts_late: bool) -> Iterator[DecodedItem]:
        """Precede `items` with the gap from the origin, if they start late or with undecodable packets."""
        first_item = next(items, None)
        if first_item is None:
            return items
        frame = next(items) if isinstance(first_item, Discontinuity) else first_item
        assert isinstance(frame, av.AudioFrame)
        head: list[DecodedItem] = [frame] if frame is first_item else [first_item, frame]
        if (starts_late or frame is not first_item) and frame.time is not None:
            head = [Discontinuity(max(0.0, frame.time - self._origin_seconds)), frame]
        return itertools.chain(head, items)

    def _demux_packets(self, file: FileRange) -> Iterator[av.Packet]:
        packets = self._demux_past_errors()
        if self.format_name == "ogg":
            return retime_ogg_pages(packets, self._tick_seconds, read_ogg_end_pts(file, self.stream))
        return packets

    def _demux_past_errors(self) -> Iterator[av.Packet]:
        error_count = 0
        while error_count < MAX_CONSECUTIVE_DEMUX_ERROR_COUNT:
            try:
                for packet in self._container.demux(self.stream):
                    if error_count and packet.size:
                        error_count = 0
                    yield packet
                break
            except av.FFmpegError:  # the demuxer searches for the next packet when it is called again
                error_count += 1
        self._has_corrupt_end |= error_count > 0

    def _decode_packets(self, packets: Iterable[av.Packet | Discontinuity]) -> Iterator[DecodedItem]:
        lost_seconds = 0.0
        for packet in packets:
            if isinstance(packet, Discontinuity):
                lost_seconds += packet.seconds
                continue
            self._packet_count += packet.size > 0
            try:
                frames = packet.decode()
            except av.FFmpegError:
                lost_seconds += max(packet.duration or 0, 1) * self._tick_seconds
                continue
            if lost_seconds and frames:
                yield Discontinuity(lost_seconds)
                lost_seconds = 0.0
            yield from frames
        self._has_corrupt_end |= lost_seconds > 0


def _find_flac_audio_start(file: FileRange) -> int:
    """Return the offset of the end of the metadata blocks."""
    offset = skip_tags(file, 0) + len(b"fLaC")
    while header := file.read_at(offset, 4):
        offset += len(header) + int.from_bytes(header[1:])
        if header[0] & FLAC_LAST_BLOCK_FLAG:
            break
    return offset
