"""Synthetic impulse responses of rooms and microphones, for augmentation.

Each is float32, has unit energy and starts with its direct sound, so it moves no event's onset.
"""

import numpy as np
from scipy import fft, signal

MIN_RT60_FRACTION = 0.125  # of the maximum
DIRECT_TO_REVERBERANT_RANGE_DB = (-6.0, 12.0)
PRE_DELAY_RANGE_SECONDS = (0.001, 0.015)
HIGH_BAND_RT60_FRACTION_RANGE = (0.4, 1.0)
CROSSOVER_RANGE = (0.1, 0.5)  # as fractions of the Nyquist frequency
MICROPHONE_RESPONSE_SECONDS = 0.032
MIN_MICROPHONE_RESPONSE_SAMPLES = 128
MAX_EQUALIZER_STD_DB = 6.0
EQUALIZER_KNOT_COUNT_RANGE = (4, 12)  # excludes its upper limit
BAND_LIMIT_PROBABILITY = 0.5  # for each of the two filters
# Cutoff frequencies, as fractions of the Nyquist frequency.
HIGH_PASS_RANGE = (0.006, 0.06)
LOW_PASS_RANGE = (0.35, 0.95)
MIN_STOPBAND_GAIN_DB = -60.0


def generate_room_response(
    sample_rate_hz: int, max_rt60_seconds: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a direct impulse followed by exponentially decaying noise, whose high band decays faster."""
    rt60_samples = max(8, round(rng.uniform(MIN_RT60_FRACTION, 1) * max_rt60_seconds * sample_rate_hz))
    noise = rng.standard_normal(rt60_samples)
    low_band = signal.lfilter(*signal.butter(1, rng.uniform(*CROSSOVER_RANGE)), noise)
    decay = np.logspace(0, -3, rt60_samples)
    tail = low_band * decay + (noise - low_band) * decay ** (1 / rng.uniform(*HIGH_BAND_RT60_FRACTION_RANGE))
    tail *= 10 ** (-rng.uniform(*DIRECT_TO_REVERBERANT_RANGE_DB) / 20) / np.linalg.norm(tail)
    pre_delay = np.zeros(round(rng.uniform(*PRE_DELAY_RANGE_SECONDS) * sample_rate_hz))
    return _normalize_energy(np.concatenate([[1], pre_delay, tail]))


def generate_microphone_response(sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return a minimum-phase filter with a smooth random gain and, at random, high- and low-pass slopes."""
    sample_count = max(MIN_MICROPHONE_RESPONSE_SAMPLES, round(MICROPHONE_RESPONSE_SECONDS * sample_rate_hz))
    fft_samples = 4 << (sample_count - 1).bit_length()
    frequencies = np.linspace(1e-4, 1, fft_samples // 2 + 1)
    knot_count = rng.integers(*EQUALIZER_KNOT_COUNT_RANGE)
    knots_db = rng.normal(0, rng.uniform(0, MAX_EQUALIZER_STD_DB), knot_count)
    gains_db = np.interp(np.log(frequencies), np.linspace(np.log(0.01), 0, knot_count), knots_db)
    attenuation = np.ones_like(frequencies)  # a power ratio, with Butterworth slopes
    if rng.random() < BAND_LIMIT_PROBABILITY:
        cutoff = np.exp(rng.uniform(*np.log(HIGH_PASS_RANGE)))
        attenuation *= 1 + (cutoff / frequencies) ** (2 * rng.integers(1, 5))
    if rng.random() < BAND_LIMIT_PROBABILITY:
        attenuation *= 1 + (frequencies / rng.uniform(*LOW_PASS_RANGE)) ** (2 * rng.integers(2, 13))
    gains_db += np.maximum(-10 * np.log10(attenuation), MIN_STOPBAND_GAIN_DB)
    # Folding the cepstrum onto positive times gives the minimum phase.
    cepstrum = fft.irfft(gains_db * (np.log(10) / 20))
    cepstrum[1 : fft_samples // 2] *= 2
    cepstrum[fft_samples // 2 + 1 :] = 0
    return _normalize_energy(fft.irfft(np.exp(fft.rfft(cepstrum)))[:sample_count])


def apply_impulse_response(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Convolve `samples` with `response`, and truncate the result to the length of `samples`."""
    return signal.oaconvolve(samples, response)[: len(samples)]


def _normalize_energy(response: np.ndarray) -> np.ndarray:
    return (response / np.linalg.norm(response)).astype(np.float32)
