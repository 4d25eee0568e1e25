"""Spectral statistics of the training events."""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import get_window

from aedtf.config.sections import MEL_KNEE_HZ
from aedtf.data.segments import AudioSegment, group_events_by_class, release_pages

PASSBAND_FRACTION = 0.45  # of the sample rate: resamplers and codecs differ above this
MIN_FREQUENCY_HZ = 40.0
MAX_ANALYZED_EVENT_COUNT = 40  # in each class
MAX_STFT_WINDOW_SECONDS = 0.016
EVENT_FRAME_COUNT = 32
BACKGROUND_FRAME_COUNT = 160
MIN_BAND_SNR_DB = 3.0
# These three are fractions of the mel axis.
TONAL_BANDWIDTH_FRACTION = 0.1  # that of whistles, whose class depends on their pitch
SPEED_SPREAD_FRACTION = 0.04  # the variation that speed perturbation already covers
MAX_WARP_FRACTION = 0.1


def compute_event_snr_db(segments: list[AudioSegment], median_event_seconds: float) -> list[np.ndarray]:
    """Return the SNR spectra of a sample of each class's events, against their segments' median spectra.

    Each array has shape `[events, bins]`, with bins from 0 Hz to the Nyquist frequency.
    """
    window_seconds = min(MAX_STFT_WINDOW_SECONDS, median_event_seconds / 2)
    window_samples = 1 << max(6, round(math.log2(window_seconds * segments[0].sample_rate_hz)))
    stft_window = get_window("blackmanharris", window_samples)  # its leakage is too low to count as signal
    background_power_cache: dict[int, np.ndarray] = {}

    def compute_snr_db(segment: AudioSegment, times_seconds: np.ndarray) -> np.ndarray:
        if id(segment) not in background_power_cache:
            background_power_cache[id(segment)] = _estimate_background_power(segment, stft_window)
        background_power = background_power_cache[id(segment)]
        onset_seconds, offset_seconds = times_seconds
        spectra = _compute_power_spectra(
            segment, onset_seconds, offset_seconds, EVENT_FRAME_COUNT, stft_window
        )
        release_pages()
        event_power = spectra.mean(axis=0)
        power_floor = 1e-6 * event_power.max() + 1e-20
        return 10 * np.log10((event_power + power_floor) / (background_power + power_floor))

    snr_db_by_class = []
    for events in group_events_by_class(segments).values():
        stride = math.ceil(len(events) / MAX_ANALYZED_EVENT_COUNT)
        snr_db_by_class.append(np.array([compute_snr_db(*event) for event in events[::stride]]))
    return snr_db_by_class


def estimate_pitch_spread(snr_db_by_class: list[np.ndarray]) -> float:
    """Return the relative standard deviation of the events' spectral centroids, in the median class."""
    deviations = [np.std(_compute_log_centroids(snr_db)) for snr_db in snr_db_by_class]
    return float(np.expm1(np.median(deviations)))


def compute_centroids_hz(snr_db_by_class: list[np.ndarray], sample_rate_hz: int) -> np.ndarray:
    """Return the spectral centroid of each analyzed event, `[events]`."""
    snr_db = np.concatenate(snr_db_by_class)
    return np.exp(_compute_log_centroids(snr_db)) * sample_rate_hz / 2 / (snr_db.shape[1] - 1)


def estimate_warp_fraction(
    snr_db_by_class: list[np.ndarray], sample_rate_hz: int, band_hz: tuple[float, float]
) -> float:
    """Return a label-preserving frequency shift, as a fraction of the mel axis over `band_hz`.

    It is less than half the median class's bandwidth, and less than the spread of its events' centroids.
    """
    frequencies_hz = np.linspace(0, sample_rate_hz / 2, snr_db_by_class[0].shape[1])
    low_mel, high_mel = np.log(np.add(band_hz, MEL_KNEE_HZ))
    mel_positions = np.clip((np.log(frequencies_hz + MEL_KNEE_HZ) - low_mel) / (high_mel - low_mel), 0, 1)
    bandwidths = []
    centroid_spreads = []
    for snr_db in snr_db_by_class:
        weights = _compute_bin_weights(snr_db) * np.gradient(mel_positions)
        weights /= weights.sum(axis=1, keepdims=True)
        centroids = weights @ mel_positions
        variances = np.sum(weights * (mel_positions - centroids[:, None]) ** 2, axis=1)
        bandwidths.append(np.median(variances) ** 0.5)
        centroid_spreads.append(centroids.std())
    bandwidth_limit = (np.median(bandwidths) - TONAL_BANDWIDTH_FRACTION) / 2
    spread_limit = np.median(centroid_spreads) - SPEED_SPREAD_FRACTION
    return round(float(np.clip(min(bandwidth_limit, spread_limit), 0, MAX_WARP_FRACTION)), 2)


def estimate_event_band_hz(snr_db_by_class: list[np.ndarray], sample_rate_hz: int) -> tuple[float, float]:
    """Return the frequency range in which any class has an SNR of `MIN_BAND_SNR_DB`, with a margin."""
    max_frequency_hz = PASSBAND_FRACTION * sample_rate_hz
    frequencies_hz = np.linspace(0, sample_rate_hz / 2, snr_db_by_class[0].shape[1])
    is_in_band = np.zeros(len(frequencies_hz), bool)
    for snr_db in snr_db_by_class:
        class_snr_db = uniform_filter1d(np.quantile(snr_db, 0.75, axis=0), 7)
        if class_snr_db.max() < MIN_BAND_SNR_DB:  # a continuous or very quiet class could be in any band
            return MIN_FREQUENCY_HZ, max_frequency_hz
        is_in_band |= class_snr_db >= MIN_BAND_SNR_DB
    low_hz, high_hz = frequencies_hz[is_in_band][[0, -1]].tolist()
    padded_low_hz = round(min(low_hz, max_frequency_hz) / 2, -1)
    padded_high_hz = round(1.25 * high_hz + 50, -1)
    return max(MIN_FREQUENCY_HZ, padded_low_hz), min(max_frequency_hz, padded_high_hz)


def _compute_power_spectra(
    segment: AudioSegment, start_seconds: float, end_seconds: float, frame_count: int, stft_window: np.ndarray
) -> np.ndarray:
    """Return `[frame_count, bins]`, for frames that are evenly spaced between the two times."""
    centers_seconds = np.linspace(start_seconds, end_seconds, frame_count + 2)[1:-1]
    center_samples = (centers_seconds * segment.sample_rate_hz).astype(int)
    sample_indices = center_samples[:, None] + np.arange(len(stft_window)) - len(stft_window) // 2
    frames = segment.samples[np.clip(sample_indices, 0, len(segment.samples) - 1)]
    # A DC offset would leak into the lowest bins. The window-weighted mean holds no leakage from other bins.
    dc_offsets = frames @ stft_window / stft_window.sum()
    return np.abs(np.fft.rfft((frames - dc_offsets[:, None]) * stft_window)) ** 2


def _estimate_background_power(segment: AudioSegment, stft_window: np.ndarray) -> np.ndarray:
    spectra = _compute_power_spectra(
        segment, 0, segment.duration_seconds, BACKGROUND_FRAME_COUNT, stft_window
    )
    # Noise power is exponentially distributed, so its mean is its median over ln 2.
    return np.median(spectra, axis=0) / math.log(2)


def _compute_log_centroids(snr_db: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the logarithm of the bin index, for each event."""
    weights = _compute_bin_weights(snr_db)[:, 1:]
    return weights @ np.log(np.arange(1, snr_db.shape[1])) / weights.sum(axis=1)


def _compute_bin_weights(snr_db: np.ndarray) -> np.ndarray:
    return np.maximum(uniform_filter1d(snr_db, 3), 0.1) ** 3
