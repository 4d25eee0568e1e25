"""Sampling augmented waveform windows with masked frame targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr

from aedtf.audio.levels import scale_to_relative_db
from aedtf.audio.noise import (
    generate_babble_noise,
    generate_colored_noise,
    generate_modulated_noise,
    sample_noise_segment,
)
from aedtf.config.metadata import Task
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data.degradation import (
    apply_random_responses,
    degrade_samples,
    sample_bernoulli,
    sample_distractor,
)
from aedtf.data.segments import AudioSegment, SegmentInterval, group_events_by_class, release_pages
from aedtf.data.targets import build_targets

STEPS_PER_PAGE_RELEASE = 16
MIX_RANGE_DB = (-12.0, 0.0)
NOISE_RANGE_DB = (-25.0, 3.0)
CLIP_OVERHANG_FRACTION = 0.15  # the part of a window that may extend past a clip's edge
BACKGROUND_PROBABILITY = 0.5
BACKGROUND_RANGE_DB = (-15.0, 3.0)
REVIEW_PROBABILITY_RANGE = (0.1, 0.4)  # limits on the decisions' fraction of all labels
BABBLE_COUNT = 60
BABBLE_LENGTH_WINDOWS = 4
NOISE_UNDER_BABBLE_RANGE_DB = (-15.0, 5.0)
RESAMPLER_MARGIN_SAMPLES = 4
DISTRACTOR_WINDOW_GAIN = 0.05
# The uniform random numbers that each window carries, for each use.
UNIFORM_COUNTS = {"layer_drop_uniform": 26, "spec_augment_uniform": 4, "warp_uniform": 2}
SEED_SIZE = 2


class TrainingWindow(NamedTuple):
    """One row of a `TrainingBatch`, without its random numbers."""

    samples: np.ndarray
    targets: np.ndarray
    mask: np.ndarray


class TrainingBatch[Array](NamedTuple):
    """A batch of float32 arrays or tensors.

    The random numbers, in `[0, 1)`, are part of the batch so that a window gets the same ones on any device.
    """

    waveforms: Array  # [batch, samples], with context on both sides
    targets: Array  # [batch, frames, outputs]
    mask: Array  # [batch, frames, outputs]: 0 where a target is unknown
    layer_drop_uniform: Array  # [batch, 26]: a column for each layer under stochastic depth
    spec_augment_uniform: Array  # [batch, 4]
    warp_uniform: Array  # [batch, 2]
    dropout_seed_uniform: Array  # [batch, 2]


@dataclass(frozen=True, kw_only=True)
class WindowSpec:
    """The shape of a training window. `context_samples` is before and after its frames."""

    frame_count: int
    output_count: int
    hop_samples: int
    context_samples: tuple[int, int]

    @property
    def sample_count(self) -> int:
        return self.frame_count * self.hop_samples + sum(self.context_samples)

    @property
    def target_shape(self) -> tuple[int, int]:
        return self.frame_count, self.output_count


def extract_samples(segment: AudioSegment, start_sample: int, speed: float, spec: WindowSpec) -> np.ndarray:
    """Return the `[spec.sample_count]` samples of the window whose first frame is at `start_sample`.

    The audio is played `speed` times as fast. Beyond the segment's edges it is silent, as in inference.
    """
    first_sample = start_sample - round(spec.context_samples[0] * speed)
    source = np.zeros(int(spec.sample_count * speed) + RESAMPLER_MARGIN_SAMPLES, np.float32)
    available = segment.samples[max(0, first_sample) : max(0, first_sample + len(source))]
    source[max(0, -first_sample) :][: len(available)] = available
    samples = source if speed == 1 else soxr.resample(source, speed, 1, "QQ")
    return samples[: spec.sample_count]


def extract_window(
    segment: AudioSegment, start_sample: int, speed: float, spec: WindowSpec
) -> TrainingWindow:
    """Return the samples of `extract_samples`, with their targets and mask."""
    hop_seconds = spec.hop_samples * speed / segment.sample_rate_hz
    targets, mask = build_targets(
        segment, start_sample / segment.sample_rate_hz, spec.target_shape, hop_seconds
    )
    return TrainingWindow(extract_samples(segment, start_sample, speed, spec), targets, mask)


class _Anchor(NamedTuple):
    """A sample that a window must contain."""

    segment: AudioSegment
    sample_index: int


class _SegmentPool:
    def __init__(self, segments: Sequence[AudioSegment]) -> None:
        self._segments = segments
        self._start_samples = np.cumsum([0, *(len(segment.samples) for segment in segments)])

    def sample_anchor(self, rng: np.random.Generator) -> _Anchor:
        """Draw uniformly from the samples of all segments."""
        position = rng.integers(self._start_samples[-1])
        index = int(np.searchsorted(self._start_samples, position, "right")) - 1
        return _Anchor(self._segments[index], int(position - self._start_samples[index]))


def _sample_interval_anchor(intervals: list[SegmentInterval], rng: np.random.Generator) -> _Anchor:
    segment, times_seconds = intervals[rng.integers(len(intervals))]
    return _Anchor(segment, int(rng.uniform(*times_seconds) * segment.sample_rate_hz))


class WindowSampler:
    """Draws training batches. A batch depends only on the seed and its step, so a run can resume anywhere.

    Parameters
    ----------
    segments
        The fully annotated training audio.
    backgrounds
        Audio with none of the classes, to add to some windows.
    task
        For classification, windows are kept inside their clips where possible.
    reviewed
        Audio with partial labels, from which some windows are drawn.
    """

    def __init__(
        self,
        segments: list[AudioSegment],
        spec: WindowSpec,
        augmentation: ResolvedAugmentationConfig,
        *,
        seed: int,
        backgrounds: Sequence[AudioSegment] = (),
        task: Task = Task.DETECTION,
        reviewed: Sequence[AudioSegment] = (),
    ) -> None:
        self.spec = spec
        self._augmentation = augmentation
        self._seed = seed
        self._task = task
        self._sample_rate_hz = segments[0].sample_rate_hz
        self._segments = _SegmentPool(segments)
        self._backgrounds = _SegmentPool(backgrounds) if backgrounds else None
        self._events_by_class = list(group_events_by_class(segments).values())
        self._decisions: list[SegmentInterval] = []
        for segment in reviewed:
            if segment.target_intervals is not None:
                self._decisions += [(segment, times) for times in segment.target_intervals.times_seconds]
        label_count = len(self._decisions) + sum(map(len, self._events_by_class))
        self._review_probability = np.clip(
            len(self._decisions) / max(1, label_count), *REVIEW_PROBABILITY_RANGE
        )
        self._babble_noises = []
        if augmentation.babble_probability:
            waveforms = [segment.samples for segment in segments]
            sample_count = BABBLE_LENGTH_WINDOWS * spec.sample_count
            rng = np.random.default_rng(seed)
            self._babble_noises = [
                generate_babble_noise(waveforms, sample_count, rng) for _ in range(BABBLE_COUNT)
            ]

    def get_row_shapes(self) -> TrainingBatch[tuple[int, ...]]:
        """Return the shape of each field of a batch, without the batch axis."""
        uniform_shapes = {name: (count,) for name, count in UNIFORM_COUNTS.items()}
        return TrainingBatch(
            (self.spec.sample_count,),
            self.spec.target_shape,
            self.spec.target_shape,
            **uniform_shapes,
            dropout_seed_uniform=(SEED_SIZE,),
        )

    def sample_batch(self, step: int, window_count: int) -> TrainingBatch[np.ndarray]:
        """Return the batch of `window_count` windows for training step `step`."""
        if step % STEPS_PER_PAGE_RELEASE == 0:
            release_pages()
        rng = np.random.default_rng([self._seed, step])
        windows = [self._sample_augmented_window(rng) for _ in range(window_count)]
        column_ends = np.cumsum(list(UNIFORM_COUNTS.values()))
        uniform = rng.random((window_count, column_ends[-1]), np.float32)
        return TrainingBatch(
            waveforms=np.stack([window.samples for window in windows]),
            targets=np.stack([window.targets for window in windows]),
            mask=np.stack([window.mask for window in windows]),
            **dict(zip(UNIFORM_COUNTS, np.split(uniform, column_ends[:-1], axis=1), strict=True)),
            dropout_seed_uniform=rng.random((window_count, SEED_SIZE), np.float32),
        )

    def _sample_augmented_window(self, rng: np.random.Generator) -> TrainingWindow:
        augmentation = self._augmentation
        if rng.random() < augmentation.noise_window_probability:
            noise = generate_colored_noise(self.spec.sample_count, self._sample_rate_hz, rng)
            return self._make_background_window(noise)
        if sample_bernoulli(augmentation.distractor_window_probability, rng):
            distractor = DISTRACTOR_WINDOW_GAIN * sample_distractor(
                self.spec.sample_count, self._sample_rate_hz, rng
            )
            return self._make_background_window(
                apply_random_responses(distractor, self._sample_rate_hz, augmentation, rng)
            )
        is_reviewed = bool(self._decisions) and rng.random() < self._review_probability
        anchor = _sample_interval_anchor(self._decisions, rng) if is_reviewed else self._sample_anchor(rng)
        samples, targets, mask = self._sample_window(anchor, rng)
        # Reviewed audio may hold any class, which would invalidate the targets of a window mixed with it.
        if not is_reviewed and rng.random() < augmentation.mix_probability:
            other = self._sample_window(self._sample_anchor(rng), rng)
            samples += scale_to_relative_db(other.samples, samples, rng.uniform(*MIX_RANGE_DB))
            targets = np.maximum(targets, other.targets)
            mask = np.maximum(mask, other.mask)
        if augmentation.degrades_audio:
            samples = degrade_samples(samples, self._sample_rate_hz, augmentation, rng)
        if sample_bernoulli(augmentation.added_noise_probability, rng):
            noise = self._sample_noise(rng)
            samples += scale_to_relative_db(noise, samples, rng.uniform(*NOISE_RANGE_DB))
            if not is_reviewed:
                mask = np.ones_like(mask)  # the frames beyond the segment's edges are now noise
        if self._backgrounds and rng.random() < BACKGROUND_PROBABILITY:
            background = self._sample_window(self._backgrounds.sample_anchor(rng), rng)
            samples += scale_to_relative_db(background.samples, samples, rng.uniform(*BACKGROUND_RANGE_DB))
        if augmentation.gain_range_db:
            samples *= 10 ** (rng.uniform(-1, 1) * augmentation.gain_range_db / 20)
        return TrainingWindow(samples, targets, mask)

    def _make_background_window(self, samples: np.ndarray) -> TrainingWindow:
        targets = np.zeros(self.spec.target_shape, np.float32)
        return TrainingWindow(samples, targets, np.ones_like(targets))

    def _sample_noise(self, rng: np.random.Generator) -> np.ndarray:
        noise = generate_modulated_noise(self.spec.sample_count, self._sample_rate_hz, rng)
        if self._babble_noises and rng.random() < self._augmentation.babble_probability:
            babble = sample_noise_segment(
                self._babble_noises[rng.integers(BABBLE_COUNT)], self.spec.sample_count, rng
            )
            return babble + scale_to_relative_db(noise, babble, rng.uniform(*NOISE_UNDER_BABBLE_RANGE_DB))
        return noise

    def _sample_anchor(self, rng: np.random.Generator) -> _Anchor:
        """Draw uniformly from all audio, or else from an event of a uniformly drawn class."""
        if rng.random() >= self._augmentation.event_window_probability:
            return self._segments.sample_anchor(rng)
        return _sample_interval_anchor(self._events_by_class[rng.integers(len(self._events_by_class))], rng)

    def _sample_window(self, anchor: _Anchor, rng: np.random.Generator) -> TrainingWindow:
        speed = (1 + self._augmentation.speed_range) ** rng.uniform(-1, 1)
        span_samples = self.spec.frame_count * self.spec.hop_samples * speed
        earliest_start = anchor.sample_index - span_samples
        latest_start = float(anchor.sample_index)
        if self._task is Task.CLASSIFICATION:
            clip_start = -CLIP_OVERHANG_FRACTION * span_samples
            clip_end = len(anchor.segment.samples) - (1 - CLIP_OVERHANG_FRACTION) * span_samples
            lower_bound, upper_bound = sorted([clip_start, clip_end])
            earliest_start = min(max(earliest_start, lower_bound), upper_bound)
            latest_start = min(max(latest_start, lower_bound), upper_bound)
        start_sample = int(latest_start) - int(rng.random() * (latest_start - earliest_start))
        return extract_window(anchor.segment, start_sample, speed, self.spec)
