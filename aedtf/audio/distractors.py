"""Synthetic sounds that belong to no class. Training mixes them in, so that unknown sounds are not detected.

Each generator returns float32 samples of shape `[sample_count]`, with a standard deviation of 1.
"""

import numpy as np
from scipy import fft

HARMONIC_PROBABILITY = 0.5
NOISE_PROBABILITY = 0.3  # the remaining distractors are impulse trains
PITCH_RANGE = (0.004, 0.12)  # as fractions of the sample rate
IMPULSE_RATE_RANGE_HZ = (1.5, 60.0)
GAIN_STD_RANGE_DB = (4.0, 12.0)
TILT_RANGE_DB_PER_OCTAVE = (-7.0, 2.0)
MAX_ENVELOPE_STD_DB = 14.0
SWELL_KNOT_RATE_RANGE_HZ = (0.3, 2.0)
SWELL_STD_RANGE_DB = (2.0, 8.0)
STFT_HOP_SECONDS = 0.016
MIN_STFT_HOP_SAMPLES = 16
VOICE_PITCH_RANGE_HZ = (85.0, 260.0)
SYLLABLE_RATE_RANGE_HZ = (3.0, 6.0)
FORMANT_RANGES_HZ = ((280, 850), (850, 2300), (2200, 3100), (3300, 4000), (4300, 5000))
FRICATIVE_RANGE_HZ = (2500.0, 7000.0)
CHIRP_PITCH_RANGE = (0.07, 0.38)  # as fractions of the sample rate
CHIRP_DURATION_RANGE_SECONDS = (0.015, 0.35)
MAX_CHIRP_PITCH = 0.48


def generate_distractor(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return a harmonic tone, noise or an impulse train, with a random time-frequency gain and envelope."""
    duration_seconds = sample_count / sample_rate_hz
    kind_uniform = rng.random()
    if kind_uniform < HARMONIC_PROBABILITY:
        knot_count = _sample_log_uniform((0.5, 12), rng) * duration_seconds
        octaves = rng.uniform(0, 0.4) * _generate_smooth_curve(sample_count, knot_count, rng)
        source = _generate_pulse_train(_sample_log_uniform(PITCH_RANGE, rng) * np.exp2(octaves))
        source += _sample_log_uniform((0.003, 0.3), rng) * rng.standard_normal(sample_count, np.float32)
    elif kind_uniform < HARMONIC_PROBABILITY + NOISE_PROBABILITY:
        source = rng.standard_normal(sample_count, np.float32)
    else:
        source = _generate_impulse_train(sample_count, sample_rate_hz, rng)

    spectra = _compute_stft(source, sample_rate_hz)
    frame_count, bin_count = spectra.shape
    octaves = np.log2(np.linspace(0.01, 1, bin_count))
    band_knot_count = int(rng.integers(4, 24))
    frame_knot_count = 2 + int(_sample_log_uniform((0.3, 8), rng) * duration_seconds)
    knots_db = rng.normal(0, rng.uniform(*GAIN_STD_RANGE_DB), (frame_knot_count, band_knot_count))
    band_positions = np.sqrt(np.linspace(0, 1, bin_count))  # denser knots at low frequencies
    band_gains_db = _interpolate_rows(knots_db.T, band_positions).T
    band_gains_db += rng.uniform(*TILT_RANGE_DB_PER_OCTAVE) * octaves
    gains_db = _interpolate_rows(band_gains_db, np.linspace(0, 1, frame_count))
    envelope = _generate_smooth_curve(frame_count, _sample_log_uniform((1, 12), rng) * duration_seconds, rng)
    gains_db += rng.uniform(0, MAX_ENVELOPE_STD_DB) * envelope[:, None]
    return _normalize_std(_invert_stft(spectra * 10 ** (gains_db / 20), sample_count))


def generate_swelling_noise(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return broadband noise whose level and spectral slope vary slowly, as wind, water and traffic do."""
    spectra = _compute_stft(rng.standard_normal(sample_count, np.float32), sample_rate_hz)
    frame_count, bin_count = spectra.shape
    knot_count = _sample_log_uniform(SWELL_KNOT_RATE_RANGE_HZ, rng) * sample_count / sample_rate_hz
    swell = _generate_smooth_curve(frame_count, knot_count, rng)[:, None]
    octaves = np.log2(np.linspace(0.01, 1, bin_count, dtype=np.float32))
    tilts_db = rng.uniform(*TILT_RANGE_DB_PER_OCTAVE) + rng.uniform(0, 1.2) * swell
    gains_db = rng.uniform(*SWELL_STD_RANGE_DB) * swell + tilts_db * (octaves - octaves.mean())
    gains_db += rng.uniform(0, 4) * _generate_smooth_curve(bin_count, 6, rng)
    gains_db += rng.uniform(0, 1.5) * rng.standard_normal((frame_count, 1), np.float32)
    return _normalize_std(_invert_stft(spectra * 10 ** (gains_db / 20), sample_count))


def generate_speech_like(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return syllables with moving formants, fricatives and pauses, from a source-filter model."""
    syllable_count = rng.uniform(*SYLLABLE_RATE_RANGE_HZ) * sample_count / sample_rate_hz
    octaves = rng.uniform(0.08, 0.3) * _generate_smooth_curve(sample_count, syllable_count, rng)
    pitch_hz = _sample_log_uniform(VOICE_PITCH_RANGE_HZ, rng) * np.exp2(octaves)
    voiced = _compute_stft(_generate_pulse_train(pitch_hz / sample_rate_hz), sample_rate_hz)
    noise = _compute_stft(rng.standard_normal(sample_count, np.float32), sample_rate_hz)
    frame_count, bin_count = voiced.shape
    frequencies_hz = np.linspace(0, sample_rate_hz / 2, bin_count, dtype=np.float32)

    def generate_track(value_range: tuple[float, float], knots_per_syllable: float) -> np.ndarray:
        knots = rng.uniform(*value_range, (2 + int(knots_per_syllable * syllable_count), 1))
        return _interpolate_rows(knots, np.linspace(0, 1, frame_count))

    def compute_resonance(center_hz: np.ndarray, half_width_hz: float) -> np.ndarray:
        return 1 / (1 + np.square((frequencies_hz - center_hz) / half_width_hz))

    tract_scale = rng.uniform(0.9, 1.2)
    formant_rolloff = rng.uniform(0.3, 0.65)
    formant_gains = 0.5 * compute_resonance(np.array([200], np.float32), 150)
    for index, range_hz in enumerate(FORMANT_RANGES_HZ):
        resonance = compute_resonance(tract_scale * generate_track(range_hz, 1.5), 70 + 35 * index)
        formant_gains = formant_gains + formant_rolloff**index * resonance
    phases = np.cumsum(generate_track((0.5, 1.5), 1), axis=0) * (syllable_count / frame_count) + rng.random()
    opening = np.square(np.sin(np.pi * phases))
    phrase_gains = np.clip(generate_track((-1.5, 6), 0.5), 0, 1) * generate_track((0.3, 1), 1)
    fricative_gains = np.clip(generate_track((-0.4, 0.4), 1), 0, 1) * np.square(1 - opening)
    vowels = (voiced + _sample_log_uniform((0.03, 0.4), rng) * noise) * (formant_gains * opening)
    fricatives = noise * (fricative_gains * compute_resonance(generate_track(FRICATIVE_RANGE_HZ, 1), 1000))
    return _normalize_std(_invert_stft((vowels + fricatives) * (phrase_gains + 1e-3), sample_count))


def generate_chirps(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return phrases that each repeat one frequency-modulated note, as birds and insects do."""
    samples = np.zeros(sample_count, np.float32)
    base_pitch = _sample_log_uniform(CHIRP_PITCH_RANGE, rng)
    start_sample = int(rng.uniform(0, 0.2) * sample_count)
    while start_sample < sample_count:
        note = _generate_chirp_note(base_pitch * 2 ** rng.normal(0, 0.2), sample_rate_hz, rng)
        period_samples = len(note) * rng.uniform(1.1, 3)
        for _ in range(int(_sample_log_uniform((1, 12), rng))):
            destination = samples[start_sample : start_sample + len(note)]
            destination += rng.uniform(0.5, 1) * note[: len(destination)]
            start_sample += int(period_samples * rng.uniform(0.92, 1.08))
        start_sample += int(_sample_log_uniform((0.02, 1), rng) * sample_rate_hz)
    return _normalize_std(samples)


def _generate_chirp_note(pitch: float, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """`pitch` is a fraction of the sample rate."""
    sample_count = max(8, int(_sample_log_uniform(CHIRP_DURATION_RANGE_SECONDS, rng) * sample_rate_hz))
    octaves = rng.uniform(0, 0.35) * _generate_smooth_curve(sample_count, int(rng.integers(4)), rng)
    vibrato_phases = np.arange(sample_count) * (2 * np.pi * rng.uniform(20, 150) / sample_rate_hz)
    octaves += max(0, rng.uniform(-0.12, 0.12)) * np.sin(vibrato_phases)
    pitches = np.minimum(pitch * np.exp2(octaves), MAX_CHIRP_PITCH)
    phases = _integrate_phase(pitches)
    overtone = _sample_log_uniform((0.01, 0.7), rng) * np.sin(2 * phases) * (2 * pitches < MAX_CHIRP_PITCH)
    return (np.sin(phases) + overtone) * np.hanning(sample_count) ** rng.uniform(0.3, 1)


def _generate_pulse_train(pitches: np.ndarray) -> np.ndarray:
    """Sum equal harmonics up to the Nyquist frequency. `pitches` are fractions of the sample rate."""
    harmonic_count = max(1, int(0.5 / pitches.max()))
    half_phases = _integrate_phase(pitches) / 2
    denominators = np.sin(half_phases)
    # The Dirichlet kernel is the closed form of this sum.
    pulses = np.full_like(half_phases, 2 * harmonic_count + 1)
    np.divide(np.sin(pulses * half_phases), denominators, out=pulses, where=denominators != 0)
    return _normalize_std(pulses - 1)


def _generate_impulse_train(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return exponentially decaying noise bursts at jittered intervals."""
    period_samples = sample_rate_hz / _sample_log_uniform(IMPULSE_RATE_RANGE_HZ, rng)
    impulse_count = 2 + int(sample_count / period_samples)
    intervals = period_samples * rng.lognormal(0, rng.uniform(0, 0.6), impulse_count)
    onsets = np.concatenate([[0], np.cumsum(intervals)]) - rng.random() * min(intervals[0], sample_count)
    sample_indices = np.arange(sample_count)
    impulse_indices = np.searchsorted(onsets, sample_indices, "right") - 1
    decay_samples = _sample_log_uniform((0.0005, 0.03), rng) * sample_rate_hz
    log_gains = rng.normal(0, 0.5, len(onsets))[impulse_indices]
    log_gains -= (sample_indices - onsets[impulse_indices]) / decay_samples
    return np.exp(np.maximum(log_gains, -9).astype(np.float32)) * rng.standard_normal(
        sample_count, np.float32
    )


def _integrate_phase(pitches: np.ndarray) -> np.ndarray:
    """Return float32 phases in `[-pi, pi]`, given frequencies as fractions of the sample rate."""
    cycles = np.cumsum(pitches, dtype=np.float64)
    return (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)


def _generate_smooth_curve(length: int, inner_knot_count: float, rng: np.random.Generator) -> np.ndarray:
    """Return `[length]`, linearly interpolated between standard normal knots."""
    knots = rng.standard_normal(2 + int(inner_knot_count))
    return np.interp(np.arange(length), np.linspace(0, length, len(knots)), knots).astype(np.float32)


def _interpolate_rows(knots: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate the rows of `knots` linearly, at `positions` from 0 (the first row) to 1 (the last)."""
    scaled_positions = positions * (len(knots) - 1)
    indices = np.minimum(scaled_positions.astype(int), len(knots) - 2)
    fractions = (scaled_positions - indices).astype(np.float32)[:, None]
    knots = knots.astype(np.float32)
    return knots[indices] * (1 - fractions) + knots[indices + 1] * fractions


def _compute_stft(samples: np.ndarray, sample_rate_hz: int) -> np.ndarray:
    """Return `[frames, bins]`, with half-overlapping sine windows."""
    hop_samples = fft.next_fast_len(max(MIN_STFT_HOP_SAMPLES, round(STFT_HOP_SECONDS * sample_rate_hz)), True)
    padded = np.pad(samples, (hop_samples, hop_samples + -len(samples) % hop_samples))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop_samples)[::hop_samples]
    return fft.rfft(frames * _build_sine_window(2 * hop_samples))


def _invert_stft(spectra: np.ndarray, sample_count: int) -> np.ndarray:
    frames = fft.irfft(spectra)
    first_halves, second_halves = np.split(frames * _build_sine_window(frames.shape[1]), 2, axis=1)
    return (first_halves[1:] + second_halves[:-1]).ravel()[:sample_count]


def _build_sine_window(sample_count: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(sample_count, dtype=np.float32) + 0.5) / sample_count)


def _sample_log_uniform(value_range: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(value_range))))


def _normalize_std(samples: np.ndarray) -> np.ndarray:
    return (samples / (samples.std() or 1)).astype(np.float32)
