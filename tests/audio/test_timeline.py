"""Times of audio with gaps, late starts, wrong timestamps and corrupted bytes."""

import av
import numpy as np
import pytest

from aedtf import InputError
from aedtf.audio.ffmpeg import measure_duration_seconds, read_header_duration_seconds
from aedtf.audio.io import read_audio, stream_audio, stream_pipe
from aedtf.audio.leading_loss import TS_PACKET_BYTES
from tests.audio.media import (
    DURATION_SECONDS,
    FORMATS,
    SAMPLE_RATE_HZ,
    TONE_ONSET_SECONDS,
    add_audio_stream,
    encode_packets,
    find_tone_onset,
    write_scene,
)

MATROSKA_CLUSTER_ID = bytes.fromhex("1f43b675")


def read_with_lost_intervals(path):
    lost_intervals = []
    chunks = stream_audio(path, SAMPLE_RATE_HZ, lost_intervals=lost_intervals)
    return np.concatenate(list(chunks)), lost_intervals


def count_decoded_seconds(path):
    with av.open(path) as container:
        return sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))


def assert_is_not_padded(path):
    assert measure_duration_seconds(path) == pytest.approx(count_decoded_seconds(path), abs=1e-6)


def drop_second_2(time_seconds):
    return None if 2 <= time_seconds < 3 else time_seconds


@pytest.mark.parametrize("filename", FORMATS)
def test_clean_file_is_not_padded(tmp_path, logged_warnings, filename):
    assert_is_not_padded(write_scene(tmp_path / filename))
    assert logged_warnings == []


@pytest.mark.parametrize("filename", ["aac.mts", "opus.ogg", "opus.webm"])
def test_clock_may_start_far_from_zero(tmp_path, logged_warnings, filename):
    path = write_scene(tmp_path / filename, lambda seconds: seconds + 300)
    assert_is_not_padded(path)
    assert read_header_duration_seconds(path) < DURATION_SECONDS + 0.1
    assert logged_warnings == []


def test_captured_ogg_stream_starts_at_zero(tmp_path, logged_warnings):
    path = write_scene(tmp_path / "vorbis.ogg")
    pages = path.read_bytes().split(b"OggS")
    path.write_bytes(b"OggS".join(pages[:3] + pages[6:]))
    assert_is_not_padded(path)
    assert read_header_duration_seconds(path) == pytest.approx(measure_duration_seconds(path), abs=0.05)
    assert logged_warnings == []


def test_jitter_and_drift_are_not_gaps(tmp_path, logged_warnings):
    rng = np.random.default_rng(0)
    path = write_scene(tmp_path / "aac.mka", lambda seconds: 1.002 * seconds + rng.uniform(0, 0.05))
    assert_is_not_padded(path)
    assert logged_warnings == []


@pytest.mark.parametrize("filename", ["aac.m4a", "opus.webm", "flac.flac"])
def test_lost_packets_are_zeros_with_one_warning(tmp_path, logged_warnings, filename):
    samples, lost_intervals = read_with_lost_intervals(write_scene(tmp_path / filename, drop_second_2))
    assert find_tone_onset(samples) == pytest.approx(TONE_ONSET_SECONDS, abs=0.005)
    np.testing.assert_allclose(lost_intervals, [[2, 3]], atol=0.1)
    assert not samples[int(2.1 * SAMPLE_RATE_HZ) : int(2.9 * SAMPLE_RATE_HZ)].any()
    (warning,) = logged_warnings
    assert "from {:.2f} to {:.2f} s".format(*lost_intervals[0]) in warning


def test_one_lost_packet_is_a_gap(tmp_path):
    path = write_scene(tmp_path / "opus.webm", lambda seconds: None if 2 <= seconds < 2.02 else seconds)
    _, lost_intervals = read_with_lost_intervals(path)
    np.testing.assert_allclose(np.diff(lost_intervals), [[0.02]], atol=0.002)


def test_lost_packets_of_a_pipe_are_zeros(tmp_path, open_pipe, logged_warnings):
    with open_pipe(write_scene(tmp_path / "opus.webm", drop_second_2).read_bytes()) as pipe:
        samples = np.concatenate(list(stream_pipe(pipe, "standard input", SAMPLE_RATE_HZ)))
    assert find_tone_onset(samples) == pytest.approx(TONE_ONSET_SECONDS, abs=0.005)
    assert len(logged_warnings) == 1


@pytest.mark.parametrize("filename", ["aac.m4a", "aac.mts"])
def test_late_audio_follows_the_video(tmp_path, filename):
    path = write_scene(tmp_path / filename, lambda seconds: seconds + 2, has_video=True)
    samples, lost_intervals = read_with_lost_intervals(path)
    assert find_tone_onset(samples) == pytest.approx(TONE_ONSET_SECONDS + 2, abs=0.005)
    np.testing.assert_allclose(lost_intervals, [[0, 2]], atol=0.1)
    assert read_header_duration_seconds(path) == pytest.approx(len(samples) / SAMPLE_RATE_HZ, abs=0.1)


def test_jump_of_hours_is_reported_and_not_filled(tmp_path, logged_warnings):
    assert_is_not_padded(write_scene(tmp_path / "aac.mka", lambda seconds: seconds + 7200 * (seconds > 3)))
    (warning,) = logged_warnings
    assert "jump of +7,200.00 s at 3.01 s" in warning


@pytest.mark.parametrize("filename", ["vorbis.ogg", "opus.ogg"])
def test_each_corrupted_ogg_page_leaves_the_others_in_time(tmp_path, filename):
    path = write_scene(tmp_path / filename)
    expected = read_audio(path, SAMPLE_RATE_HZ)
    pages = path.read_bytes().split(b"OggS")
    for index in (3, 5, len(pages) - 2):  # the first, a middle and the penultimate audio page
        corrupted_page = pages[index][:-1] + bytes([pages[index][-1] ^ 1])
        path.write_bytes(b"OggS".join([*pages[:index], corrupted_page, *pages[index + 1 :]]))
        samples, ((start_seconds, end_seconds),) = read_with_lost_intervals(path)
        times_seconds = np.arange(len(expected)) / SAMPLE_RATE_HZ
        is_intact = (times_seconds < start_seconds - 0.05) | (times_seconds > end_seconds + 0.2)
        assert len(samples) == pytest.approx(len(expected), abs=512)
        assert end_seconds - start_seconds < 1.1
        assert (
            np.abs(samples[: len(expected)] - expected[: len(samples)])[is_intact[: len(samples)]].mean()
            < 0.002
        )


def test_corrupted_last_ogg_page_is_reported(tmp_path, logged_warnings):
    path = write_scene(tmp_path / "vorbis.ogg")
    path.write_bytes(path.read_bytes()[:-10] + bytes(range(10)))
    read_audio(path, SAMPLE_RATE_HZ)
    assert "is truncated" in logged_warnings[0]


def test_corrupted_constant_bit_rate_mp3_keeps_later_times(tmp_path):
    path = write_scene(tmp_path / "cbr.mp3")
    expected_onset = find_tone_onset(read_audio(path, SAMPLE_RATE_HZ))
    content = path.read_bytes()
    path.write_bytes(content[:8000] + bytes(4000) + content[12000:])
    samples, lost_intervals = read_with_lost_intervals(path)
    assert find_tone_onset(samples) == expected_onset
    np.testing.assert_allclose(lost_intervals, [[1.9, 2.9]], atol=0.1)


@pytest.mark.parametrize("filename", ["vbr.mp3", "aac.aac"])
def test_loss_of_unknown_duration_is_rejected(tmp_path, filename):
    path = write_scene(tmp_path / filename)
    content = path.read_bytes()
    path.write_bytes(content[:8000] + bytes(4000) + content[12000:])
    with pytest.raises(InputError, match="no timestamps, so later times are unknown"):
        read_audio(path, SAMPLE_RATE_HZ)


def test_default_track_is_read(tmp_path):
    with av.open(tmp_path / "a.mka", "w") as container:
        streams = [add_audio_stream(container, "pcm_f32le") for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, level in zip(streams, (0.25, 0.5), strict=True):
            container.mux(encode_packets(stream, np.full(1000, level)))
    np.testing.assert_array_equal(read_audio(tmp_path / "a.mka", SAMPLE_RATE_HZ), np.full(1000, 0.5))


@pytest.mark.slow
@pytest.mark.parametrize("filename", ["vorbis.ogg", "opus.ogg", "flac.flac", "cbr.mp3", "vbr.mp3", "aac.m4a"])
def test_any_corrupted_block_keeps_later_times_or_is_reported(tmp_path, logged_warnings, filename):
    path = write_scene(tmp_path / filename)
    content = path.read_bytes()
    expected_onset = find_tone_onset(read_audio(path, SAMPLE_RATE_HZ))
    rng = np.random.default_rng(0)
    kept_count = 0
    for _ in range(60):
        size_bytes = rng.choice([1, 16, 512, 2048])
        offset = rng.integers(int(0.7 * len(content)) - size_bytes)  # before the tone
        block = rng.bytes(size_bytes) if rng.random() < 0.5 else bytes(size_bytes)
        path.write_bytes(content[:offset] + block + content[offset + size_bytes :])
        logged_warnings.clear()
        try:
            onset = find_tone_onset(read_audio(path, SAMPLE_RATE_HZ))
        except InputError:
            continue
        is_kept = abs(onset - expected_onset) < 0.005
        kept_count += is_kept
        assert is_kept or len(logged_warnings) == 1, (offset, size_bytes)
    assert kept_count >= (20 if filename == "vbr.mp3" else 50)


def remove_first_cluster(content):
    first_offset = content.index(MATROSKA_CLUSTER_ID)
    return content[:first_offset] + content[content.index(MATROSKA_CLUSTER_ID, first_offset + 1) :]


def corrupt_first_cluster(content):
    return content.replace(MATROSKA_CLUSTER_ID, bytes(4), 1)


@pytest.mark.parametrize("filename", ["aac.mka", "opus.webm", "aac.m4a"])
def test_late_audio_without_video_keeps_its_times(tmp_path, logged_warnings, filename):
    path = write_scene(tmp_path / filename, lambda seconds: seconds if seconds > 2 else None)
    samples, lost_intervals = read_with_lost_intervals(path)
    assert find_tone_onset(samples) == pytest.approx(TONE_ONSET_SECONDS, abs=0.005)
    np.testing.assert_allclose(lost_intervals, [[0, 2]], atol=0.15)
    assert len(logged_warnings) == 1


@pytest.mark.parametrize("corrupt", [remove_first_cluster, corrupt_first_cluster])
def test_lost_first_cluster_keeps_later_times(tmp_path, corrupt):
    path = write_scene(tmp_path / "opus.webm")
    path.write_bytes(corrupt(path.read_bytes()))
    assert find_tone_onset(read_audio(path, SAMPLE_RATE_HZ)) == pytest.approx(TONE_ONSET_SECONDS, abs=0.005)


@pytest.mark.parametrize("corrupt", [remove_first_cluster, corrupt_first_cluster])
def test_lost_first_cluster_of_an_excerpt_is_reported(tmp_path, logged_warnings, corrupt):
    path = write_scene(tmp_path / "opus.webm", lambda seconds: seconds + 300)
    path.write_bytes(corrupt(path.read_bytes()))
    assert_is_not_padded(path)
    assert "times may be too early" in logged_warnings[0]


@pytest.mark.parametrize("replacement_count", [0, 3])
def test_lost_first_transport_packets_are_reported(tmp_path, logged_warnings, replacement_count):
    path = write_scene(tmp_path / "aac.mts")
    content = path.read_bytes()  # three packets of tables precede the audio
    replacement = bytes(replacement_count * TS_PACKET_BYTES)
    path.write_bytes(content[: 3 * TS_PACKET_BYTES] + replacement + content[6 * TS_PACKET_BYTES :])
    read_audio(path, SAMPLE_RATE_HZ)
    assert "times may be too early" in logged_warnings[0]


def test_captured_transport_stream_gives_no_warning(tmp_path, logged_warnings):
    path = write_scene(tmp_path / "aac.mts")
    path.write_bytes(path.read_bytes()[10 * TS_PACKET_BYTES + 50 :])
    read_audio(path, SAMPLE_RATE_HZ)
    assert logged_warnings == []


@pytest.mark.parametrize("filename", ["cbr.mp3", "vbr.mp3"])
def test_one_removed_mp3_frame_is_reported(tmp_path, logged_warnings, filename):
    path = write_scene(tmp_path / filename)
    with av.open(path) as container:
        offsets = [packet.pos for packet in container.demux()]
    content = path.read_bytes()
    path.write_bytes(content[: offsets[50]] + content[offsets[51] :])
    read_audio(path, SAMPLE_RATE_HZ)
    assert "frames were removed" in logged_warnings[0]
