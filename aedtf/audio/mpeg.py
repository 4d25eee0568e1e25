"""MP3 and ADTS files: sequences of frames with no timestamps, in which only byte positions reveal a loss."""

import re
from collections.abc import Iterable, Iterator

import av

from aedtf.audio.file_range import FileRange
from aedtf.audio.timeline import Discontinuity

ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x7f]{4}")
ID3V2_HEADER_BYTES = 10
ID3V2_FOOTER_FLAG = 0x10
ID3V1_TAG = re.compile(rb"TAG[^\x01-\x08\x0e-\x1f]{94}.{31}", re.DOTALL)
ID3V1_BYTES = 128
APE_SIGNATURE = b"APETAGEX"
APE_HEADER_BYTES = 32
APE_IS_HEADER_FLAG = 1 << 29
MP3_SYNC = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
OTHER_FORMAT_SIGNATURE = re.compile(
    rb"\xff[\xf0\xf1\xf8\xf9]|fLaC|RIFF|OggS|MAC |TTA1|wvpk|....ftyp", re.DOTALL
)
LENGTH_TAG = re.compile(rb"Xing|Info|VBRI")
LENGTH_TAG_SEARCH_BYTES = 64
MAX_FRAME_BYTES = 2881
MP3_PADDING_FLAG = 2
ADTS_HEADER_BYTES = 7
MPEG1_BIT_RATES_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)  # of layer III
MPEG2_BIT_RATES_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
MAX_GRID_ERROR_BYTES = 2  # a constant bit rate pads some frames by a byte
MAX_TRAILING_PACKET_COUNT = 4


class UntimedLossError(Exception):
    """Frames are lost, and nothing gives their duration."""


def is_mp3(file: FileRange) -> bool:
    """Return True if `file` starts with an MPEG audio frame, or with a tag that no other format follows."""
    audio_start = skip_tags(file, 0)
    header = file.read_at(audio_start, 8)
    return not OTHER_FORMAT_SIGNATURE.match(header) if audio_start else bool(MP3_SYNC.match(header))


def skip_tags(file: FileRange, offset: int) -> int:
    """Return the end of the ID3 and APE tags at `offset`, or `offset` if there are none."""
    while True:
        header = file.read_at(offset, ID3V1_BYTES)
        if ID3V2_HEADER.match(header):
            body_bytes = sum(byte << shift for byte, shift in zip(header[6:10], (21, 14, 7, 0), strict=True))
            offset += body_bytes + ID3V2_HEADER_BYTES * (2 if header[5] & ID3V2_FOOTER_FLAG else 1)
        elif ID3V1_TAG.match(header):
            offset += ID3V1_BYTES
        elif header.startswith(APE_SIGNATURE):
            is_header = int.from_bytes(header[20:24], "little") & APE_IS_HEADER_FLAG
            offset += APE_HEADER_BYTES + (int.from_bytes(header[12:16], "little") if is_header else 0)
        else:
            return offset


def split_joined_mp3(file: FileRange) -> list[FileRange]:
    """Return the files that were concatenated into `file`, as the tags between them show.

    Trailing tags are omitted, because FFmpeg would parse a picture in one as frames.
    """
    audio_start = skip_tags(file, 0)
    declared_end = audio_start + _read_declared_length(file, audio_start)[1]
    if skip_tags(file, declared_end) >= file.size_bytes:
        return [file.crop(0, min(declared_end, file.size_bytes))]
    offsets = [*file.find_all(b"ID3", audio_start), *file.find_all(b"TAG", audio_start)]
    parts: list[FileRange] = []
    start = 0
    for offset in sorted(offsets):
        if offset < audio_start:
            continue
        tags_start = offset - 3 if file.read_at(max(0, offset - 3), 8) == APE_SIGNATURE else offset
        tags_end = skip_tags(file, tags_start)
        if tags_end == file.size_bytes:
            return [*parts, file.crop(start, tags_start)]
        if tags_end > tags_start and MP3_SYNC.match(file.read_at(tags_end, MAX_FRAME_BYTES).lstrip(b"\0")):
            parts.append(file.crop(start, tags_start))
            start = audio_start = tags_end
    return [*parts, file.crop(start, file.size_bytes)]


def has_mp3_length_tag(file: FileRange, first_packet_offset: int) -> bool:
    """Return True if the frame before the audio gives the frame count."""
    start = max(0, first_packet_offset - MAX_FRAME_BYTES)
    return bool(LENGTH_TAG.search(file.read_at(start, first_packet_offset - start)))


def has_missing_mp3_frames(file: FileRange, frame_count: int) -> bool:
    """Return True if the audio has fewer frames and fewer bytes than its Xing header declares."""
    # Either alone proves nothing: some encoders count the header's own frame, and some the ID3 tags.
    audio_start = skip_tags(file, 0)
    declared_frame_count, declared_bytes = _read_declared_length(file, audio_start)
    return frame_count < declared_frame_count and audio_start + declared_bytes > file.size_bytes


def count_skipped_bytes(file: FileRange, first_packet: av.Packet, sample_rate_hz: int) -> int:
    """Return how many bytes FFmpeg skipped before `first_packet`, if they could have held a frame, or 0."""
    audio_start = skip_tags(file, 0)
    header = file.read_at(audio_start, LENGTH_TAG_SEARCH_BYTES)
    skipped_bytes = (first_packet.pos or 0) - audio_start
    if not (MP3_SYNC.match(header) and LENGTH_TAG.search(header) and sample_rate_hz):
        return skipped_bytes if skipped_bytes >= first_packet.size else 0  # a capture starts inside a frame
    is_mpeg1 = header[1] & 0x08
    bit_rate_kbps = (MPEG1_BIT_RATES_KBPS if is_mpeg1 else MPEG2_BIT_RATES_KBPS)[header[2] >> 4]
    skipped_bytes -= (144_000 if is_mpeg1 else 72_000) * bit_rate_kbps // sample_rate_hz
    return skipped_bytes if skipped_bytes > MAX_GRID_ERROR_BYTES else 0


def time_mp3_losses(packets: Iterable[av.Packet]) -> Iterator[av.Packet | Discontinuity]:
    """Replace corrupted frames with a gap of their duration, or raise `UntimedLossError`.

    The duration is known if the bit rate is constant, and the corrupted bytes are a whole number of frames.
    """
    frame_sizes: set[int] = set()
    frame_count = 0
    total_bytes = 0
    frame_seconds = 0.0
    previous = None  # held back, because a frame with a corrupted header has a wrong size
    unsynchronized: list[av.Packet] = []
    for packet in packets:
        # FFmpeg's parser prepends the bytes that it skips to the next frame.
        size_bytes = packet.size
        is_frame = size_bytes and MP3_SYNC.match(packet)
        if not is_frame or (
            size_bytes not in frame_sizes and _contains_next_frame(packet, previous, frame_sizes)
        ):
            unsynchronized = [*unsynchronized[-MAX_TRAILING_PACKET_COUNT:], packet]
            continue
        if unsynchronized:
            if previous is None or not frame_sizes or max(frame_sizes) - min(frame_sizes) > 1:
                raise UntimedLossError
            lost_bytes = (packet.pos or 0) - (previous.pos or 0)
            lost_count = round(lost_bytes * frame_count / total_bytes)
            max_error_bytes = MAX_GRID_ERROR_BYTES + lost_count / frame_count
            if abs(lost_bytes - lost_count * total_bytes / frame_count) > max_error_bytes:
                raise UntimedLossError
            yield Discontinuity(lost_count * frame_seconds)
            unsynchronized = []
        elif previous is not None:
            if not frame_count:
                frame_seconds = (previous.duration or 0) * float(previous.time_base)
            frame_sizes.add(previous.size)
            frame_count += 1
            total_bytes += previous.size
            yield previous
        previous = packet
    if previous is not None:
        yield previous
    yield from unsynchronized


def validate_adts_positions(packets: Iterable[av.Packet], file: FileRange) -> Iterator[av.Packet]:
    """Yield `packets`, and raise `UntimedLossError` if anything but tags lies between two of them."""
    # The packets' positions do not count the bytes that FFmpeg skips, so their headers are looked up.
    offset = None
    for packet in packets:
        if packet.size:
            header = bytes(packet)[:ADTS_HEADER_BYTES]
            if offset is None:
                offset = next(file.find_all(header, skip_tags(file, 0)), 0)
            if file.read_at(offset, len(header)) != header:
                offset = skip_tags(file, offset)
                if file.read_at(offset, len(header)) != header:
                    raise UntimedLossError
            offset += packet.size
        yield packet


def _contains_next_frame(packet: av.Packet, previous: av.Packet | None, frame_sizes: set[int]) -> bool:
    """Return True if a corrupted bit rate makes `packet` span several frames of a constant bit rate."""
    if previous is None or not frame_sizes or max(frame_sizes) - min(frame_sizes) > 1:
        return False
    header = bytes(previous)[:3]
    headers = [header[:2] + bytes([header[2] ^ padding_flag]) for padding_flag in (0, MP3_PADDING_FLAG)]
    content = bytes(packet)
    return any(content[size : size + 3] in headers for size in range(previous.size - 1, previous.size + 2))


def _read_declared_length(file: FileRange, audio_start: int) -> tuple[int, int]:
    """Return the frame count and the size in bytes of the audio by its Xing header, or zeros."""
    header = file.read_at(audio_start, LENGTH_TAG_SEARCH_BYTES)
    match = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](....)(....)", header, re.DOTALL)
    return (int.from_bytes(match[1]), int.from_bytes(match[2])) if match else (0, 0)
