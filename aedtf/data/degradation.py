"""Simulating another acoustic environment with distractors, a room and a microphone. Event times are kept."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aedtf.audio.acoustics import apply_impulse_response, generate_microphone_response, generate_room_response
from aedtf.audio.distractors import (
    generate_chirps,
    generate_distractor,
    generate_speech_like,
    generate_swelling_noise,
)
from aedtf.audio.levels import scale_to_relative_db
from aedtf.audio.noise import generate_modulated_noise
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data.segments import AudioSegment

DISTRACTOR_WEIGHTS = {
    generate_distractor: 0.35,
    generate_swelling_noise: 0.25,
    generate_speech_like: 0.2,
    generate_chirps: 0.2,
}
DISTRACTOR_RANGE_DB = (-15.0, 3.0)
NOISE_UNDER_DISTRACTOR_RANGE_DB = (-35.0, 0.0)
DISTRACTOR_SECONDS = 6.0  # in a long recording, each one is followed by another
MAX_DEGRADED_SECONDS = 900.0


def sample_bernoulli(probability: float, rng: np.random.Generator) -> bool:
    """A probability of 0 draws no number, so a disabled augmentation does not change the others."""
    return bool(probability) and rng.random() < probability


def sample_distractor(sample_count: int, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return `[sample_count]`: a synthetic sound of a random kind, over colored noise."""
    index = rng.choice(len(DISTRACTOR_WEIGHTS), p=list(DISTRACTOR_WEIGHTS.values()))
    distractor = list(DISTRACTOR_WEIGHTS)[index](sample_count, sample_rate_hz, rng)
    noise = generate_modulated_noise(sample_count, sample_rate_hz, rng)
    return distractor + scale_to_relative_db(noise, distractor, rng.uniform(*NOISE_UNDER_DISTRACTOR_RANGE_DB))


def add_distractors(samples: np.ndarray, sample_rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return `samples` plus consecutive distractors, each at a random level relative to them."""
    part_count = max(1, round(len(samples) / sample_rate_hz / DISTRACTOR_SECONDS))
    parts = []
    for part in np.array_split(samples, part_count):
        distractor = sample_distractor(len(part), sample_rate_hz, rng)
        parts.append(part + scale_to_relative_db(distractor, part, rng.uniform(*DISTRACTOR_RANGE_DB)))
    return np.concatenate(parts)


def apply_random_responses(
    samples: np.ndarray, sample_rate_hz: int, config: ResolvedAugmentationConfig, rng: np.random.Generator
) -> np.ndarray:
    """Filter `samples` by a room and by a microphone, each with its probability in `config`."""
    responses = []
    if sample_bernoulli(config.reverberation_probability, rng):
        responses.append(generate_room_response(sample_rate_hz, config.max_reverberation_seconds, rng))
    if sample_bernoulli(config.microphone_probability, rng):
        responses.append(generate_microphone_response(sample_rate_hz, rng))
    if not (responses and samples.any()):
        return samples
    # Padding must stay digital silence, which the front end masks.
    is_nonzero = samples != 0
    signal_range = slice(is_nonzero.argmax(), len(samples) - is_nonzero[::-1].argmax())
    filtered = samples.copy()
    for response in responses:
        filtered[signal_range] = apply_impulse_response(filtered[signal_range], response)
    return filtered


def degrade_samples(
    samples: np.ndarray, sample_rate_hz: int, config: ResolvedAugmentationConfig, rng: np.random.Generator
) -> np.ndarray:
    """Add distractors, and then apply a room and a microphone, with the probabilities in `config`."""
    if rng.random() >= config.degraded_fraction:
        return samples
    if rng.random() < config.distractor_probability:
        samples = add_distractors(samples, sample_rate_hz, rng)
    return apply_random_responses(samples, sample_rate_hz, config, rng)


def select_degradation_subset(segments: Sequence[AudioSegment]) -> list[AudioSegment]:
    """Return the start of evenly spaced `segments`, of about `MAX_DEGRADED_SECONDS` in all at most."""
    starts = [segment.crop(0, round(MAX_DEGRADED_SECONDS * segment.sample_rate_hz)) for segment in segments]
    total_seconds = sum(segment.duration_seconds for segment in starts)
    return starts[:: max(1, math.ceil(total_seconds / MAX_DEGRADED_SECONDS))]


def degrade_segments(
    segments: Sequence[AudioSegment], config: ResolvedAugmentationConfig
) -> list[AudioSegment]:
    """Copy each segment. About `degraded_fraction` of them get every degradation that `config` enables."""
    config = config.make_degradations_certain()
    rng = np.random.default_rng(0)
    return [
        replace(segment, samples=degrade_samples(segment.samples, segment.sample_rate_hz, config, rng))
        for segment in segments
    ]
