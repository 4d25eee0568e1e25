"""Distractors, rooms and microphones."""

import numpy as np
import pytest
from scipy.signal import correlate

from aedtf.audio.acoustics import MIN_RT60_FRACTION, generate_microphone_response, generate_room_response
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data import degradation
from aedtf.data.degradation import apply_random_responses, degrade_segments, select_degradation_subset
from aedtf.data.sampler import WindowSampler, WindowSpec
from aedtf.data.segments import AudioSegment

RESPONSES = ResolvedAugmentationConfig(reverberation_probability=1, microphone_probability=1)


def make_segment(seconds=2.0, sample_rate_hz=4000):
    samples = np.random.default_rng(0).standard_normal(round(seconds * sample_rate_hz), np.float32)
    return AudioSegment(samples, sample_rate_hz, np.array([[0.5, 1.0]]), np.array([0]))


@pytest.mark.parametrize("generate", degradation.DISTRACTOR_WEIGHTS)
@pytest.mark.parametrize(("sample_count", "sample_rate_hz"), [(3, 16000), (8000, 1000), (20000, 384000)])
def test_distractors_are_finite_at_any_length_and_rate(generate, sample_count, sample_rate_hz):
    for seed in range(8):
        samples = generate(sample_count, sample_rate_hz, np.random.default_rng(seed))
        assert (samples.shape, samples.dtype) == ((sample_count,), np.float32)
        assert np.isfinite(samples).all()


def test_room_decays_by_60_db_within_the_limit():
    for seed in range(10):
        tail = generate_room_response(16000, 0.5, np.random.default_rng(seed))[1:]
        schroeder_db = 10 * np.log10(np.cumsum(tail[::-1] ** 2)[::-1] / np.sum(tail**2))
        rt60_seconds = 3 * np.sum((schroeder_db < -5) & (schroeder_db > -25)) / 16000
        assert 0.4 * MIN_RT60_FRACTION * 0.5 < rt60_seconds < 0.55


def test_microphone_delays_no_sound_by_a_millisecond():
    noise = make_segment().samples
    for seed in range(10):
        filtered = np.convolve(noise, generate_microphone_response(16000, np.random.default_rng(seed)))
        assert np.abs(correlate(filtered, noise, "valid")).argmax() < 16


def test_responses_keep_padding_silent():
    samples = np.pad(make_segment().samples, 500)
    filtered = apply_random_responses(samples, 4000, RESPONSES, np.random.default_rng(0))
    assert not filtered[:500].any()
    assert not filtered[-500:].any()
    assert not np.allclose(filtered, samples, atol=0.1)


def test_degraded_copy_keeps_events_and_applies_every_enabled_degradation():
    segments = [make_segment()] * 6
    for copy in degrade_segments(segments, ResolvedAugmentationConfig(distractor_probability=0.01)):
        np.testing.assert_array_equal(copy.times_seconds, [[0.5, 1.0]])
        added_db = 10 * np.log10(np.mean((copy.samples - segments[0].samples) ** 2))
        assert degradation.DISTRACTOR_RANGE_DB[0] - 0.5 < added_db < degradation.DISTRACTOR_RANGE_DB[1] + 0.5


@pytest.mark.parametrize("durations_seconds", [[40.0], [2.0] * 30])
def test_long_validation_audio_is_degraded_in_part(monkeypatch, durations_seconds):
    monkeypatch.setattr(degradation, "MAX_DEGRADED_SECONDS", 10)
    subset = select_degradation_subset([make_segment(seconds) for seconds in durations_seconds])
    assert sum(segment.duration_seconds for segment in subset) == 10


def test_distractor_window_is_known_background():
    spec = WindowSpec(frame_count=20, output_count=1, hop_samples=100, context_samples=(0, 0))
    config = ResolvedAugmentationConfig(distractor_window_probability=1, event_window_probability=1)
    batch = WindowSampler([make_segment()], spec, config, seed=0).sample_batch(1, 4)
    assert batch.waveforms.any(axis=1).all()
    assert batch.mask.all()
    assert not batch.targets.any()


def test_degraded_fraction_leaves_the_other_segments_unchanged():
    segments = [make_segment(0.2)] * 200
    copies = degrade_segments(
        segments, ResolvedAugmentationConfig(microphone_probability=1, degraded_fraction=0.2)
    )
    changed_count = sum(not np.array_equal(copy.samples, segments[0].samples) for copy in copies)
    assert 25 < changed_count < 55
