"""Multi-resolution log-mel spectrograms, normalized by an estimate of the background."""

import math
from typing import Any

import numpy as np
from keras import ops

from aedtf.config.sections import MEL_KNEE_HZ, ZERO_RUN_SAMPLES, ResolvedMelFrontEndConfig
from aedtf.events import count_whole_frames
from aedtf.model.frontends.background import SMOOTHING_FRAMES, estimate_log_background
from aedtf.model.frontends.base import FrontEnd, compute_power_stft
from aedtf.model.frontends.dc_offset import apply_pre_emphasis, compute_pre_emphasis_gains
from aedtf.model.types import Tensor

SILENT_POWER = 1e-18  # far below 24-bit quantization noise
MIN_RELATIVE_POWER = 1e-7  # relative to a frame's mean; any detail below it is a codec artifact
NOISE_LOG_RATIO = 1.5  # the log of stationary noise's typical power over its minimum
LOG_RATIO_MEAN = 0.7  # centers the features of stationary noise
MAX_SILENT_LOG_ODDS = -3.0  # a score of 0.05: no event starts, but a switch cost can bridge a short pause
MAX_STEP_FRACTION = 0.7  # of the STFT window
MAX_LOG_RATIO = 50  # of a frame's power floor to its background; keeps the power ratios within float32


def compute_mel_edges_hz(band_count: int, band_hz: tuple[float, float]) -> np.ndarray:
    """Return `[band_count + 2]`: the lower limit, each center and the upper limit, evenly spaced in mel."""
    return np.geomspace(band_hz[0] + MEL_KNEE_HZ, band_hz[1] + MEL_KNEE_HZ, band_count + 2) - MEL_KNEE_HZ


def build_mel_filters(
    sample_rate_hz: int, fft_samples: int, band_count: int, band_hz: tuple[float, float]
) -> np.ndarray:
    """Return triangular filters `[bins, bands]` that each sum to 1.

    Each slope is at least one bin wide, so no filter is empty.
    """
    edges_hz = compute_mel_edges_hz(band_count, band_hz)
    offsets_hz = np.fft.rfftfreq(fft_samples, 1 / sample_rate_hz)[:, None] - edges_hz[1:-1]
    widths_hz = np.maximum(np.diff(edges_hz), sample_rate_hz / fft_samples)
    filters = np.maximum(0, 1 - np.maximum(-offsets_hz / widths_hz[:-1], offsets_hz / widths_hz[1:]))
    return (filters / filters.sum(axis=0)).astype(np.float32)


def find_silent_frames(features: Tensor) -> Tensor:
    """Return `[batch, frames, 1]`: whether `MelSpectrogramFrontEnd` masked each frame of `features`."""
    return ops.max(ops.abs(features[:, :, :1]), -1) == 0


def _compute_log_ratios(power: Tensor, power_floor: Tensor, log_background: Tensor) -> Tensor:
    """Return `log(1 + (power + power_floor) / noise_power) - LOG_RATIO_MEAN`, with the shape of `power`.

    Adding 1 compresses the noise's uninformative minima. `power` is `[batch, frames, spectra, bands]`. The
    other terms lack the spectra axis, so combining them first saves passes over it.
    """
    log_noise_power = ops.maximum(log_background, ops.log(power_floor) - MAX_LOG_RATIO) + NOISE_LOG_RATIO
    scale = ops.exp(-LOG_RATIO_MEAN - log_noise_power)
    offset = power_floor * scale + math.exp(-LOG_RATIO_MEAN)
    return ops.log(power * scale[:, :, None] + offset[:, :, None])


class MelSpectrogramFrontEnd(FrontEnd):
    """Maps waveforms to `[batch, frames, band_count, channel_count]`.

    Each STFT window length gives one, two or four spectra per frame, and each spectrum is a channel. These
    are log ratios to the background, which is each band's minimum over `background_frames`. The last channel
    is the background's spectral shape. So the features are gain-invariant, and a microphone's frequency
    response affects only the last channel.

    Digital silence, such as the padding around a recording, maps to zeros and is excluded from the minimum.
    With `mask_near_silence`, so is a near-silent gap in louder audio.
    """

    def __init__(self, config: ResolvedMelFrontEndConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sample_rate_hz = config.sample_rate_hz
        self.hop_samples = config.hop_samples
        self.band_count = config.band_count
        self._band_hz = config.band_hz
        self.stft_windows_samples = tuple(
            2 * round(seconds * self.sample_rate_hz / 2) for seconds in sorted(config.windows_seconds)
        )
        self.spectrum_counts = tuple(
            self.hop_samples // self._select_step_samples(window_samples)
            for window_samples in self.stft_windows_samples
        )
        self.channel_count = 1 + sum(self.spectrum_counts)
        self.remove_dc_offset = config.remove_dc_offset
        self.mask_near_silence = config.mask_near_silence
        self._stft_margin_samples = max(0, (self.stft_windows_samples[-1] - self.hop_samples // 4 + 1) // 2)
        margin_samples = self._stft_margin_samples + (ZERO_RUN_SAMPLES if self.remove_dc_offset else 0)
        self.margin_samples = (margin_samples, margin_samples)
        before_frames, after_frames = (
            count_whole_frames(seconds, config.hop_seconds) for seconds in config.background_seconds
        )
        self.background_frames = (before_frames, after_frames)
        self.context_frames = (before_frames + SMOOTHING_FRAMES[0], after_frames + SMOOTHING_FRAMES[1])
        self.built = True

    @property
    def band_hz(self) -> tuple[float, float]:
        return self._band_hz

    def select_plot_features(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        center_frequencies_hz = compute_mel_edges_hz(self.band_count, self.band_hz)[1:-1]
        return features[..., -2], center_frequencies_hz  # a channel of the longest window

    def compute_mel_power(self, waveform: Tensor, window_samples: int) -> Tensor:
        """Return `[batch, frames, spectra, bands]`, scaled so that white noise's power is its variance.

        With `remove_dc_offset`, `waveform` is the result of `apply_pre_emphasis`, whose gain this cancels.
        """
        step_samples = self._select_step_samples(window_samples)
        frame_count = (waveform.shape[1] - 2 * self._stft_margin_samples) // self.hop_samples
        start_sample = self._stft_margin_samples - (window_samples - step_samples) // 2
        end_sample = start_sample + frame_count * self.hop_samples + window_samples - step_samples
        stft_window = np.hanning(window_samples + 1)[:-1]
        stft_window /= np.linalg.norm(stft_window)
        power = compute_power_stft(waveform[:, start_sample:end_sample], stft_window, step_samples)
        bin_count = power.shape[-1]
        filters = build_mel_filters(self.sample_rate_hz, 2 * bin_count - 2, self.band_count, self.band_hz)
        if self.remove_dc_offset:
            filters /= compute_pre_emphasis_gains(stft_window, bin_count)[:, None]
        mel_power = ops.matmul(ops.reshape(power, (-1, bin_count)), filters)
        return ops.reshape(mel_power, (-1, frame_count, self.hop_samples // step_samples, self.band_count))

    def call(self, waveform: Tensor) -> Tensor:
        if self.remove_dc_offset:
            waveform = apply_pre_emphasis(waveform)
        powers = [
            self.compute_mel_power(waveform, window_samples) for window_samples in self.stft_windows_samples
        ]
        long_window_power = ops.mean(powers[-1], 2)
        frame_power = ops.mean(long_window_power, -1, keepdims=True)
        power_floor = MIN_RELATIVE_POWER * frame_power + SILENT_POWER / 100
        silence_mask = ops.cast(frame_power < SILENT_POWER, "float32")
        log_background, silence_mask = estimate_log_background(
            long_window_power + power_floor, silence_mask, self.background_frames, self.mask_near_silence
        )

        log_ratios = _compute_log_ratios(ops.concatenate(powers, 2), power_floor, log_background)
        background_shape = log_background - ops.mean(log_background, -1, keepdims=True)
        # The divisors bring each channel near unit variance.
        divisors = np.array([[1.5]] * (self.channel_count - 1) + [[4]], np.float32)
        features = ops.concatenate([log_ratios, background_shape[:, :, None]], 2)
        return ops.transpose(features * ((1 - silence_mask)[..., None] / divisors), (0, 1, 3, 2))

    def suppress_silent_frames(self, logits: Tensor, features: Tensor) -> Tensor:
        if not self.mask_near_silence:
            return logits
        # Training masks the targets of padding, so a network's scores in a gap are arbitrary.
        is_silent = find_silent_frames(features)[..., None]
        off_logits, on_logits = ops.split(logits, 2, -1)
        limited_logits = ops.minimum(on_logits, off_logits + MAX_SILENT_LOG_ODDS)
        return ops.concatenate([off_logits, ops.where(is_silent, limited_logits, on_logits)], -1)

    def _select_step_samples(self, window_samples: int) -> int:
        """Divide the hop by 1, 2 or 4, so that consecutive STFT windows overlap."""
        for step_count in (1, 2):
            if self.hop_samples / step_count <= MAX_STEP_FRACTION * window_samples:
                return self.hop_samples // step_count
        return self.hop_samples // 4
