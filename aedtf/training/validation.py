"""Scoring a model on validation data during training."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aedtf.config.metadata import ModelSpec
from aedtf.data.segments import AudioSegment
from aedtf.data.targets import add_boundary_events, build_targets
from aedtf.evaluation.precision_recall import compute_average_precision
from aedtf.inference.chains import to_output_probabilities
from aedtf.inference.engine import BlockEngine
from aedtf.inference.packing import Source
from aedtf.model.detector_model import DetectorModel
from aedtf.model.keras_backend import KerasBackend
from aedtf.training.losses import compute_cross_entropy

LOSS_BLOCK_VALUES = 1 << 19  # in one block, hours of many classes would take gigabytes


@dataclass(frozen=True)
class ValidationResult:
    """Frame-level results. `log_posteriors` has `[chains, frames, states]` for each segment."""

    log_posteriors: list[np.ndarray]
    loss: float
    average_precision: float


class Validator:
    """Scores the current weights of `model` on fully annotated `segments`."""

    def __init__(self, model: DetectorModel, segments: list[AudioSegment]) -> None:
        self._backend = KerasBackend(model)
        self._segments = segments
        self._targets = np.concatenate([build_segment_targets(segment, model.spec) for segment in segments])

    def validate(self) -> ValidationResult:
        """Score every segment, and pool the frames of all of them."""
        log_posteriors = score_segments(self._backend, self._segments)
        self._backend.clear_precomputed()  # training is about to change the weights
        all_log_posteriors = np.concatenate(log_posteriors, axis=1)
        loss = compute_mean_loss(all_log_posteriors, self._targets)
        scores = to_output_probabilities(all_log_posteriors)
        targets = np.tile(self._targets > 0, scores.shape[1] // self._targets.shape[1])
        return ValidationResult(log_posteriors, loss, compute_average_precision(scores, targets))


def score_segments(backend: KerasBackend, segments: Iterable[AudioSegment]) -> list[np.ndarray]:
    """Return the log posteriors `[chains, frames, states]` of each segment."""
    engine = BlockEngine(backend.spec, backend.score_block)
    return list(engine.score_recordings(Source("", segment.iter_chunks()) for segment in segments))


def compute_mean_loss(log_posteriors: np.ndarray, targets: np.ndarray) -> float:
    """Return the unmasked cross-entropy of `[chains, frames, states]` against `[frames, outputs]`."""
    block_frames = max(1, LOSS_BLOCK_VALUES // targets.shape[1])
    total_loss = 0.0
    total_term_count = 0.0
    for start in range(0, len(targets), block_frames):
        frames = slice(start, start + block_frames)
        block_targets = targets[None, frames]
        loss, term_count = compute_cross_entropy(
            log_posteriors[None, :, frames], block_targets, np.ones_like(block_targets)
        )
        total_loss += float(loss)
        total_term_count += float(term_count)
    return total_loss / total_term_count


def build_segment_targets(segment: AudioSegment, spec: ModelSpec) -> np.ndarray:
    """Return the targets of a whole segment, `[frames, outputs]`."""
    shape = (math.ceil(len(segment.samples) / spec.hop_samples), spec.output_count)
    targets, _ = build_targets(add_boundary_events(segment, spec), 0.0, shape, spec.hop_seconds)
    return targets
