import numpy as np
import pytest
import scipy.signal

from aedtf.audio import excerpts
from aedtf.audio.event_bands import add_event_bands, measure_event_bands
from aedtf.audio.io import write_wav

SAMPLE_RATE_HZ = 32000
TOLERANCE_HZ = 100  # about three bins


def generate_sweep(low_hz, high_hz, seconds):
    times = np.arange(round(seconds * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    return (
        0.1
        * scipy.signal.chirp(times, low_hz, seconds, high_hz)
        * scipy.signal.windows.tukey(len(times), 0.1)
    )


@pytest.fixture
def write_scene(tmp_path):
    """A function that writes 10 s of noise with the sounds that it maps from their onsets."""

    def write_sounds(sounds_by_onset, noise_amplitude=0.01):
        samples = np.random.default_rng(0).normal(0, noise_amplitude, 10 * SAMPLE_RATE_HZ)
        for onset, sound in sounds_by_onset.items():
            samples[round(onset * SAMPLE_RATE_HZ) :][: len(sound)] += sound
        write_wav(tmp_path / "scene.wav", samples, SAMPLE_RATE_HZ)
        return tmp_path / "scene.wav"

    return write_sounds


@pytest.mark.parametrize("noise_amplitude", [0, 0.01, 0.1])
@pytest.mark.parametrize("band_hz", [(3000, 3000), (1000, 2500), (12000, 13000)])
def test_bounds_are_those_of_a_sweep(write_scene, band_hz, noise_amplitude):
    path = write_scene({4: generate_sweep(*band_hz, 0.5)}, noise_amplitude)
    np.testing.assert_allclose(measure_event_bands(path, np.array([[4, 4.5]])), [band_hz], atol=TOLERANCE_HZ)


def test_louder_stationary_tone_is_background(write_scene):
    path = write_scene({0: 5 * generate_sweep(200, 200, 10), 4: generate_sweep(5000, 6000, 0.5)})
    np.testing.assert_allclose(
        measure_event_bands(path, np.array([[4, 4.5]])), [[5000, 6000]], atol=TOLERANCE_HZ
    )


def test_neighboring_events_are_not_background(write_scene):
    onsets = np.arange(0, 9.5, 0.5)[::-1]
    path = write_scene(dict.fromkeys(onsets, generate_sweep(3000, 3000, 0.4)))
    bands_hz = measure_event_bands(path, np.column_stack([onsets, onsets + 0.4]))
    np.testing.assert_allclose(bands_hz, 3000, atol=TOLERANCE_HZ)


def test_noise_rarely_has_bounds(write_scene):
    onsets = np.arange(0, 9.5, 0.25)
    bands_hz = measure_event_bands(write_scene({}), np.column_stack([onsets, onsets + 0.1]))
    assert np.isnan(bands_hz).mean() >= 0.9


@pytest.mark.parametrize("times_seconds", [(1, 2), (3, 3), (11, 12), (20, 21)])
def test_silent_empty_and_late_events_have_no_bounds(write_scene, times_seconds):
    event = ("scene.wav", *times_seconds, "owl")
    assert add_event_bands([event], write_scene({}, noise_amplitude=0)) == [(*event, None, None)]


def test_recording_without_events_is_not_opened(tmp_path):
    assert add_event_bands([], tmp_path / "absent.wav") == []


def test_recording_is_decoded_once(write_scene, monkeypatch):
    calls = []
    decode_file = excerpts.decode_file
    monkeypatch.setattr(
        excerpts, "decode_file", lambda *arguments: calls.append(0) or decode_file(*arguments)
    )
    measure_event_bands(write_scene({}), np.array([[8, 9], [1, 2], [1.5, 5]]))
    assert len(calls) == 1
