"""Evidence that an MPEG-TS or Matroska file has lost its first packets, which FFmpeg skips silently."""

from aedtf.audio.file_range import FileRange

TS_SYNC_BYTE = 0x47
TS_PACKET_BYTES = 188
TS_STRIDES_BYTES = (188, 192, 204)  # plain, with a timecode (M2TS), and with error correction
TS_HEADER_BYTES = 4
TS_ERROR_FLAG = 0x80
TS_PID_MASK = 0x1FFF
TS_COUNTER_MASK = 0x0F
PAT_PID = 0
MAX_TS_SCAN_BYTES = 1 << 20

EBML_SEGMENT_ID = 0x18538067
EBML_CLUSTER_ID = 0x1F43B675
MAX_EBML_HEADER_BYTES = 12
MAX_EBML_ELEMENT_COUNT = 256


def has_leading_ts_loss(file: FileRange, first_packet_offset: int) -> bool:
    """Return True if transport packets before the first audio packet are corrupted or missing."""
    for stride_bytes in TS_STRIDES_BYTES:
        sync_offset = first_packet_offset + stride_bytes - TS_PACKET_BYTES
        if set(file.read_at(sync_offset, 3 * stride_bytes)[::stride_bytes]) == {TS_SYNC_BYTE}:
            break
    else:
        return False
    offsets = range(sync_offset % stride_bytes, min(sync_offset, MAX_TS_SCAN_BYTES), stride_bytes)
    headers = [file.read_at(offset, TS_HEADER_BYTES) for offset in offsets]
    if any(header[0] != TS_SYNC_BYTE or header[1] & TS_ERROR_FLAG for header in headers):
        return True
    # A muxer starts every continuity counter at 0. In a capture, the first values are arbitrary.
    pat_counters = [header[3] & TS_COUNTER_MASK for header in headers if _get_pid(header) == PAT_PID]
    audio_counter = file.read_at(sync_offset, TS_HEADER_BYTES)[-1] & TS_COUNTER_MASK
    return pat_counters[:1] == [0] and audio_counter != 0


def has_leading_matroska_loss(file: FileRange, first_packet_offset: int) -> bool:
    """Return True if the first packet is not in the first cluster, or the segment lacks bytes."""
    offset = 0
    for _ in range(MAX_EBML_ELEMENT_COUNT):
        header = file.read_at(offset, MAX_EBML_HEADER_BYTES)
        id_bytes = _measure_vint(header)
        size_field_bytes = _measure_vint(header[id_bytes:])
        if id_bytes > 4 or size_field_bytes > 8 or offset > first_packet_offset:
            return True
        element_id = int.from_bytes(header[:id_bytes])
        unknown_size = (1 << 7 * size_field_bytes) - 1  # as a live stream declares it
        size_bytes = int.from_bytes(header[id_bytes : id_bytes + size_field_bytes]) & unknown_size
        offset += id_bytes + size_field_bytes
        if element_id == EBML_CLUSTER_ID:
            return size_bytes != unknown_size and first_packet_offset >= offset + size_bytes
        if element_id != EBML_SEGMENT_ID:  # the segment contains the clusters
            offset += size_bytes
        elif size_bytes != unknown_size and offset + size_bytes > file.size_bytes:
            return True
    return False


def _get_pid(header: bytes) -> int:
    return int.from_bytes(header[1:3]) & TS_PID_MASK


def _measure_vint(content: bytes) -> int:
    """Return the length in bytes of the variable-length integer that starts `content`; 9 if it is invalid."""
    return 9 - int.from_bytes(content[:1]).bit_length()
