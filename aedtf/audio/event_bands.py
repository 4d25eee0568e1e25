"""Measuring each event's frequency bounds against the background around it."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aedtf.audio.excerpts import Excerpt, stream_excerpts

BACKGROUND_SECONDS = 2.0  # on each side of an event
MAX_EVENT_SECONDS = 30.0  # a longer event is measured on its start, which bounds the memory
MAX_STFT_WINDOW_SECONDS = 0.032
MIN_STFT_WINDOW_SAMPLES = 32
MAX_EVENT_FRAME_COUNT = 256
MAX_BACKGROUND_FRAME_COUNT = 96
MIN_BACKGROUND_FRAME_COUNT = 8
MIN_SNR = 2.0  # the ratio of an event's power to the background's, in a bin that counts
MIN_Z_SCORE = 4.0
POWER_FLOOR_FRACTION = 1e-4  # of the event's strongest bin, so that leakage into silence does not count
TAIL_FRACTION = 0.02  # of the event's signal-to-noise spectrum, beyond each bound


def add_event_bands(
    events: Sequence[Sequence[Any]], path: Path, channel: int | None = None
) -> list[tuple[Any, ...]]:
    """Append `low_hz` and `high_hz` to each row, as the event writers take them: None if unknown.

    `events` are the rows of the recording `path`, and start with its name, the onset and the offset.
    """
    times_seconds = np.array([event[1:3] for event in events], float).reshape(-1, 2)
    bands_hz = measure_event_bands(path, times_seconds, channel).tolist()
    return [
        (*event, *((None, None) if math.isnan(band_hz[0]) else band_hz))
        for event, band_hz in zip(events, bands_hz, strict=True)
    ]


def measure_event_bands(path: Path, times_seconds: np.ndarray, channel: int | None = None) -> np.ndarray:
    """Return the lowest and highest frequency of each event in whole hertz, with shape `[events, 2]`.

    The bounds enclose the frequencies at which the event is louder than the audio around it. They are NaN
    if there are none. Sounds that overlap in time share their bounds.

    Parameters
    ----------
    times_seconds
        The onset and offset of each of the recording's events, `[events, 2]`. The background excludes them.
    channel
        Counted from 1; None averages the channels.
    """
    onsets, offsets = times_seconds.T
    measured_offsets = np.minimum(offsets, onsets + MAX_EVENT_SECONDS)
    intervals = np.column_stack([onsets - BACKGROUND_SECONDS, measured_offsets + BACKGROUND_SECONDS])
    sorted_times = np.sort(times_seconds, axis=0)
    bands_hz = np.full(times_seconds.shape, np.nan)
    for excerpt in stream_excerpts(path, intervals, channel):
        index = excerpt.interval_index
        bands_hz[index] = _measure_band(excerpt, onsets[index], measured_offsets[index], sorted_times)
    return bands_hz.round()


def _measure_band(
    excerpt: Excerpt, onset: float, offset: float, sorted_times: np.ndarray
) -> tuple[float, float]:
    """`sorted_times` holds all the onsets and all the offsets, each column in ascending order."""
    sample_rate_hz = excerpt.sample_rate_hz
    window_seconds = min(MAX_STFT_WINDOW_SECONDS, (offset - onset) / 4)
    window_samples = 1 << int(math.log2(max(MIN_STFT_WINDOW_SAMPLES, window_seconds * sample_rate_hz)))
    if len(excerpt.samples) < window_samples:
        return math.nan, math.nan
    hop_samples = window_samples // 2
    frames = sliding_window_view(excerpt.samples, window_samples)[::hop_samples]
    hop_seconds = hop_samples / sample_rate_hz
    centers_seconds = excerpt.start_seconds + hop_seconds * np.arange(1, len(frames) + 1)
    event_indices = np.flatnonzero((centers_seconds >= onset) & (centers_seconds <= offset))
    if not len(event_indices):
        return math.nan, math.nan
    started_counts = np.searchsorted(sorted_times[:, 0], centers_seconds + hop_seconds)
    ended_counts = np.searchsorted(sorted_times[:, 1], centers_seconds - hop_seconds, "right")
    background_indices = np.flatnonzero(started_counts == ended_counts)
    if len(background_indices) < MIN_BACKGROUND_FRAME_COUNT:
        background_indices = np.arange(len(frames))  # a median ignores events in under half of these

    event_spectra = _compute_power_spectra(frames, event_indices, MAX_EVENT_FRAME_COUNT)
    background_spectra = _compute_power_spectra(frames, background_indices, MAX_BACKGROUND_FRAME_COUNT)
    event_power = event_spectra.mean(axis=0)
    # Noise power is exponentially distributed, so its mean is its median over ln 2.
    background_power = np.median(background_spectra, axis=0) / math.log(2)
    # A lossy codec's cutoff varies, so the bins around it are empty in only some frames.
    background_power = np.maximum(background_power, np.median(background_power))
    snr = event_power / (background_power + POWER_FLOOR_FRACTION * event_power.max() + 1e-30)
    standard_error = math.sqrt(1 / len(event_spectra) + 2 / len(background_spectra))  # of log(snr) in noise
    min_snr = max(MIN_SNR, math.exp(MIN_Z_SCORE * standard_error))
    weights = np.where(snr > min_snr, np.sqrt(snr), 0)
    weights[[0, -1]] = 0  # these bins are real-valued, so they vary more
    if not weights.any():
        return math.nan, math.nan
    fractions = np.cumsum(weights) / weights.sum()
    low_bin, high_bin = np.searchsorted(fractions, [TAIL_FRACTION, 1 - TAIL_FRACTION]).tolist()
    bin_hz = sample_rate_hz / window_samples
    return (low_bin - 0.5) * bin_hz, (high_bin + 0.5) * bin_hz


def _compute_power_spectra(frames: np.ndarray, indices: np.ndarray, max_count: int) -> np.ndarray:
    """Return `[frames, bins]`, for at most `max_count` evenly spaced `indices`."""
    selected = frames[indices[:: math.ceil(len(indices) / max_count)]]
    stft_window = _get_stft_window(frames.shape[1])
    dc_offsets = selected @ stft_window / stft_window.sum()
    spectra = np.fft.rfft((selected - dc_offsets[:, None]) * stft_window)
    return np.square(np.abs(spectra), dtype=float)


@functools.cache
def _get_stft_window(window_samples: int) -> np.ndarray:
    return np.hanning(window_samples + 1)[:-1].astype(np.float32)
