"""Selecting the decoder's parameters on validation data."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit, logit

from aedtf.config.metadata import ModelSpec
from aedtf.config.sections import HmmSearchConfig, ResolvedThresholdSearchConfig, ThresholdSearchConfig
from aedtf.data.boundaries import split_at_boundaries
from aedtf.data.dataset import TrainingDataset
from aedtf.data.segments import AudioSegment
from aedtf.evaluation.counts import AlignedEvents, EventArrays, MatchCounts
from aedtf.evaluation.event_based import match_by_collar
from aedtf.evaluation.segment_based import compute_frame_overlap
from aedtf.events import find_active_runs
from aedtf.inference.chains import to_output_activity
from aedtf.model.viterbi import Viterbi, compute_switch_cost

SHRINKAGE_EVENT_COUNT = 30  # a class with this many events moves halfway from the shared optimum to its own
BOUNDARY_THRESHOLD = 0.4
GRID_SMOOTHING_STEPS = 0.7  # the deviation of a Gaussian filter
LOG_ODDS_TOLERANCE = 0.01  # far above the decoder's float32 rounding error
MIN_STATE_SECONDS = 0.01  # keeps every state's prior positive

DecoderParameters = dict[str, float | list[float]]  # its keys are stored in the training record


class ValidationDecoder:
    """Decodes the validation segments with the current weights of `decoder`.

    Parameters
    ----------
    log_posteriors
        `[chains, frames, states]` for each segment.
    frame_ids
        `[chains, kept frames]` for each segment: the only frames to decode. By default, all.
    """

    def __init__(
        self,
        decoder: Viterbi,
        spec: ModelSpec,
        segments: list[AudioSegment],
        log_posteriors: list[np.ndarray],
        frame_ids: list[np.ndarray] | None = None,
    ) -> None:
        self._decoder = decoder
        self._spec = spec
        self._class_count = spec.chain_count * (spec.state_count - 1) - len(spec.boundary_class_ids)
        self._frame_ids = frame_ids or [np.indices(values.shape[:2])[1] for values in log_posteriors]
        self._log_posteriors = [
            np.take_along_axis(values, ids[..., None], 1)
            for values, ids in zip(log_posteriors, self._frame_ids, strict=True)
        ]
        self._durations_seconds = np.array([segment.duration_seconds for segment in segments])
        references = []
        for segment_id, segment in enumerate(segments):
            for class_id_offset in range(0, self._class_count, len(spec.labels)):
                segment_ids = np.full_like(segment.class_ids, segment_id)
                references.append(
                    EventArrays(segment_ids, segment.class_ids + class_id_offset, *segment.times_seconds.T)
                )
        self._reference = EventArrays.concatenate(references)

    def decode_events(self) -> AlignedEvents:
        """Return the decoded events, aligned with the reference events.

        If each chain scores every class, each chain's classes have their own IDs.
        """
        paths = self._decoder.decode_sequences(self._log_posteriors)
        detected = EventArrays.concatenate(
            [self._extract_events(segment_id, path) for segment_id, path in enumerate(paths)]
        )
        return AlignedEvents(self._reference, detected, self._class_count, self._durations_seconds)

    def _extract_events(self, segment_id: int, path: np.ndarray) -> EventArrays:
        spec = self._spec
        output_ids, starts, ends = find_active_runs(to_output_activity(path, spec.state_count))
        chain_ids = output_ids // (spec.state_count - 1)
        start_frames = self._frame_ids[segment_id][chain_ids, starts]
        end_frames = self._frame_ids[segment_id][chain_ids, ends - 1] + 1
        run_ids, start_frames, end_frames = split_at_boundaries(
            output_ids, start_frames, end_frames, self._class_count, spec.boundary_class_ids
        )
        class_ids = output_ids[run_ids]
        return EventArrays(
            np.full_like(class_ids, segment_id),
            class_ids,
            start_frames * spec.hop_seconds,
            end_frames * spec.hop_seconds,
        )


def tune_decoder(
    decoder: Viterbi, spec: ModelSpec, dataset: TrainingDataset[Any], log_posteriors: list[np.ndarray]
) -> DecoderParameters:
    """Set the weights of `decoder` from each validation segment's `[chains, frames, states]`.

    Return the selected parameters.
    """
    config = dataset.pipeline.decoder
    return _TUNERS[config.kind](decoder, spec, dataset, log_posteriors, config)


def compute_state_priors(segments: list[AudioSegment], class_count: int) -> np.ndarray:
    """Return the fraction of time that background and each class occupy, `[1 + class_count]`."""
    class_seconds = sum(
        np.bincount(segment.class_ids, np.diff(segment.times_seconds)[:, 0], class_count)
        for segment in segments
    )
    background_seconds = sum(segment.duration_seconds for segment in segments) - np.sum(class_seconds)
    state_seconds = np.maximum(np.append(background_seconds, class_seconds), MIN_STATE_SECONDS)
    return state_seconds / state_seconds.sum()


def select_candidate_frames(log_posteriors: np.ndarray, config: ThresholdSearchConfig) -> np.ndarray:
    """Return `[chains, kept frames]`, without the frames that cannot affect any path in the grid.

    Most classes are absent most of the time. `max_margins` bounds the score of a path that is on, minus that
    of a path that is off and pays the switch cost. Where it is negative, the frame is off on every best path,
    and later decisions are independent of earlier frames.
    """
    min_log_odds = logit(min(*config.thresholds, BOUNDARY_THRESHOLD))
    gains = np.diff(log_posteriors)[..., 0].astype(float) - min_log_odds
    cumulative_gains = np.pad(max(config.switch_costs) + gains.cumsum(axis=1), [(0, 0), (1, 0)])
    max_margins = cumulative_gains[:, 1:] - np.minimum.accumulate(cumulative_gains, axis=1)[:, :-1]
    is_off = max_margins < -LOG_ODDS_TOLERANCE
    is_redundant = is_off & np.pad(is_off, [(0, 0), (1, 0)])[:, :-1]
    kept_count = (~is_redundant).sum(axis=1).max()
    return np.sort(np.argsort(is_redundant, kind="stable")[:, :kept_count])


def select_class_chains(events: AlignedEvents, class_count: int) -> tuple[np.ndarray, AlignedEvents]:
    """Give each class the chain with its lowest frame error, as in section 3 of Espi et al.

    A tie goes to the chain with the best overall F1. Return each class's chain, and those chains' events.
    """
    counts = compute_frame_overlap(events).counts
    ranking = np.argsort(-_compute_chain_f1(counts, class_count), kind="stable")
    class_chains = ranking[counts.matched_reference.reshape(-1, class_count)[ranking].argmax(axis=0)]

    def keep_selected_chains(arrays: EventArrays) -> EventArrays:
        kept = arrays.select_rows(
            class_chains[arrays.class_ids % class_count] == arrays.class_ids // class_count
        )
        return replace(kept, class_ids=kept.class_ids % class_count)

    reference = keep_selected_chains(events.reference)
    detected = keep_selected_chains(events.detected)
    return class_chains, AlignedEvents(reference, detected, class_count, events.durations_seconds)


def _tune_hmm(
    decoder: Viterbi,
    spec: ModelSpec,
    dataset: TrainingDataset[Any],
    log_posteriors: list[np.ndarray],
    config: HmmSearchConfig,
) -> DecoderParameters:
    """Select each chain's leave probability and prior weight, for the best frame F1."""
    validation = ValidationDecoder(decoder, spec, dataset.validation, log_posteriors)
    log_priors = np.log(compute_state_priors(dataset.training, len(dataset.labels)))

    def set_parameters(points: np.ndarray) -> None:
        decoder.switch_cost.assign(
            [compute_switch_cost(probability, spec.state_count) for probability in points[:, 0]]
        )
        decoder.bias.assign(-points[:, 1:] * log_priors)

    grid = np.array(list(itertools.product(config.leave_probabilities, config.prior_weights)))
    chain_f1s = []
    for point in grid:
        set_parameters(np.tile(point, (spec.chain_count, 1)))
        counts = compute_frame_overlap(validation.decode_events()).counts
        chain_f1s.append(_compute_chain_f1(counts, spec.state_count - 1))
    best_points = grid[np.argmax(chain_f1s, axis=0)]
    set_parameters(best_points)
    return {"leave_probability": best_points[:, 0].tolist(), "prior_weight": best_points[:, 1].tolist()}


def _tune_thresholds(
    decoder: Viterbi,
    spec: ModelSpec,
    dataset: TrainingDataset[Any],
    log_posteriors: list[np.ndarray],
    config: ResolvedThresholdSearchConfig,
) -> DecoderParameters:
    """Select each class's threshold and switch cost, for the sum of frame F1 and event F1."""
    class_count = len(dataset.labels)
    frame_ids = [select_candidate_frames(values, config) for values in log_posteriors]
    validation = ValidationDecoder(decoder, spec, dataset.validation, log_posteriors, frame_ids)

    def set_parameters(log_odds: np.ndarray, switch_costs: np.ndarray) -> None:
        bias = np.zeros((spec.chain_count, 2))
        bias[:class_count, 1] = -log_odds
        bias[class_count:, 1] = -logit(BOUNDARY_THRESHOLD)
        chain_costs = np.zeros(spec.chain_count)
        chain_costs[:class_count] = switch_costs
        decoder.bias.assign(bias)
        decoder.switch_cost.assign(chain_costs)

    axes = logit(sorted(config.thresholds)), np.array(sorted(config.switch_costs))
    grid = np.array(list(itertools.product(*axes)))
    frame_counts = []
    event_counts = []
    for point in grid:
        set_parameters(*point)
        events = validation.decode_events()
        frame_counts.append(compute_frame_overlap(events).counts)
        event_counts.append(match_by_collar(events, config.collar_seconds))

    def smooth_over_grid(values: np.ndarray) -> np.ndarray:
        """Average over neighboring points, so that one event does not decide."""
        grid_values = values.reshape(*map(len, axes), -1)
        smoothed = gaussian_filter(grid_values, GRID_SMOOTHING_STEPS, mode="nearest", axes=(0, 1))
        return smoothed.reshape(values.shape)

    frame_f1s = np.array([_compute_pooled_f1(counts) for counts in frame_counts])
    event_f1s = np.array([_compute_pooled_f1(counts) for counts in event_counts])
    shared_index = int(smooth_over_grid(frame_f1s + event_f1s).argmax())
    shared_point = grid[shared_index]
    class_gains = smooth_over_grid(
        _estimate_class_gains(frame_counts, shared_index) + _estimate_class_gains(event_counts, shared_index)
    )
    class_gains[shared_index] += 1e-9  # a class with nothing to gain keeps the shared point
    reference_counts = event_counts[shared_index].reference
    weights = reference_counts / (reference_counts + SHRINKAGE_EVENT_COUNT)
    class_points = shared_point + weights[:, None] * (grid[class_gains.argmax(axis=0)] - shared_point)
    set_parameters(*class_points.T)
    return {"shared_threshold": float(expit(shared_point[0])), "shared_switch_cost": float(shared_point[1])}


def _estimate_class_gains(grid_counts: list[MatchCounts], base_index: int) -> np.ndarray:
    """Return each class's contribution to pooled F1, linearized at `base_index`: `[points, classes]`."""
    base = grid_counts[base_index]
    base_f1 = _compute_pooled_f1(base)
    gains = [2 * counts.matched_reference - base_f1 * counts.detected for counts in grid_counts]
    return np.array(gains) / max(1, (base.reference + base.detected).sum())


def _compute_chain_f1(counts: MatchCounts, class_count: int) -> np.ndarray:
    chain_counts = MatchCounts(
        *(values.reshape(-1, class_count).sum(axis=1) for values in vars(counts).values())
    )
    return np.nan_to_num(chain_counts.f1, nan=1.0)


def _compute_pooled_f1(counts: MatchCounts) -> float:
    return float(np.nan_to_num(counts.pool_classes().f1[0], nan=1.0))


_TUNERS: dict[str, Callable[..., DecoderParameters]] = {
    HmmSearchConfig.kind: _tune_hmm,
    ThresholdSearchConfig.kind: _tune_thresholds,
}
