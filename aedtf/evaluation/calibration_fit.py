"""Fitting each class's score calibration to detections whose correctness is known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from aedtf.config.metadata import ClassCalibration
from aedtf.config.options import DEFAULT_DETECTION_OPTIONS
from aedtf.data.segments import AudioSegment, ClassIntervals
from aedtf.events import build_event_table
from aedtf.inference.backend import InferenceBackend
from aedtf.inference.calibration import calibrate_score, compute_log_odds
from aedtf.inference.decoding import EventDecoder
from aedtf.inference.detection import EventFormatter

# The standard deviations of Gaussian priors, in log odds. Their mode is the identity mapping.
SHARED_INTERCEPT_DEVIATION = 2.0
CLASS_INTERCEPT_DEVIATION = 0.75
SHARED_LOG_SLOPE_DEVIATION = 0.75
CLASS_LOG_SLOPE_DEVIATION = 0.25
REVIEW_OFFSET_DEVIATION = 1.0
MAX_STANDARD_SCORE = 8.0  # bounds the line search, in which a slope could overflow
BIN_COUNT = 100

OUTCOME_COLUMNS = {"event_label": "str", "score": "float64", "is_correct": "bool", "is_reviewed": "bool"}


def collect_outcomes(
    backend: InferenceBackend, segments: Sequence[AudioSegment], log_posteriors: Sequence[np.ndarray]
) -> pd.DataFrame:
    """Decode each segment's `[chains, frames, states]`, and return a table of `OUTCOME_COLUMNS`.

    A detection is correct if it overlaps an event of its class. In a segment with partial labels, a detection
    that overlaps no review decision on its class is omitted.
    """
    formatter = EventFormatter(backend, DEFAULT_DETECTION_OPTIONS)
    paths = backend.decode_sequences(log_posteriors)
    rows = []
    for segment, values, path in zip(segments, log_posteriors, paths, strict=True):
        events = EventDecoder(backend).decode_block(values, is_last=True, path=path)
        reference = ClassIntervals(segment.times_seconds, segment.class_ids)
        decisions = segment.target_intervals
        for _, onset, offset, label, score in formatter.build_rows("", events, segment.duration_seconds):
            event = (onset, offset, backend.spec.labels.index(label))
            if decisions is None or _has_overlap(decisions, *event):
                rows.append((label, score, _has_overlap(reference, *event), decisions is not None))
    return build_event_table(rows, OUTCOME_COLUMNS)


def fit_calibration(
    outcomes: pd.DataFrame, labels: Sequence[str], degraded_outcomes: pd.DataFrame | None = None
) -> dict[str, ClassCalibration]:
    """Fit a hierarchical logistic regression of correctness on the log odds of the uncalibrated score.

    Each class's slope is positive, and with few detections its curve stays near the one that all classes
    share. The network has trained on reviewed detections, so they get an offset that absorbs their optimism,
    and they are not counted in the stored histogram. Nor are `degraded_outcomes`, which shape the curves but
    repeat the events of `outcomes`.
    """
    held_out = outcomes[~outcomes["is_reviewed"]]
    outcomes = pd.concat([outcomes, degraded_outcomes])
    class_count = len(labels)
    class_ids = pd.Index(labels).get_indexer(outcomes["event_label"])
    log_odds = np.array([compute_log_odds(score) for score in outcomes["score"]])
    is_correct = outcomes["is_correct"].to_numpy(float)
    is_reviewed = outcomes["is_reviewed"].to_numpy(float)
    deviations = np.concatenate(
        [
            [REVIEW_OFFSET_DEVIATION, SHARED_INTERCEPT_DEVIATION, SHARED_LOG_SLOPE_DEVIATION],
            np.repeat([CLASS_INTERCEPT_DEVIATION, CLASS_LOG_SLOPE_DEVIATION], class_count),
        ]
    )

    def unpack_parameters(standard_scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        parameters = standard_scores * deviations
        intercepts, log_slopes = parameters[1:3, None] + parameters[3:].reshape(2, class_count)
        return parameters[0], intercepts, np.exp(log_slopes)

    def compute_loss_and_gradient(standard_scores: np.ndarray) -> tuple[float, np.ndarray]:
        review_offset, intercepts, slopes = unpack_parameters(standard_scores)
        scaled_log_odds = slopes[class_ids] * log_odds
        logits = scaled_log_odds + intercepts[class_ids] + review_offset * is_reviewed
        loss = np.sum(np.logaddexp(0, logits) - is_correct * logits) + np.sum(standard_scores**2) / 2
        residuals = expit(logits) - is_correct
        class_gradients = np.array(
            [np.bincount(class_ids, terms, class_count) for terms in (residuals, residuals * scaled_log_odds)]
        )
        gradient = np.hstack([residuals @ is_reviewed, class_gradients.sum(axis=1), class_gradients.ravel()])
        return loss, gradient * deviations + standard_scores

    bounds = [(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)] * len(deviations)
    optimum = minimize(compute_loss_and_gradient, np.zeros(len(deviations)), jac=True, bounds=bounds)
    _, intercepts, slopes = unpack_parameters(optimum.x)
    return {
        label: _build_class_calibration(
            slopes[class_id], intercepts[class_id], held_out[held_out["event_label"] == label]
        )
        for class_id, label in enumerate(labels)
    }


def _has_overlap(intervals: ClassIntervals, onset: float, offset: float, class_id: int) -> bool:
    onsets, offsets = intervals.times_seconds.T
    return bool(np.any((intervals.class_ids == class_id) & (onsets < offset) & (offsets > onset)))


def _build_class_calibration(slope: float, intercept: float, outcomes: pd.DataFrame) -> ClassCalibration:
    curve = ClassCalibration(slope=round(float(slope), 6), intercept=round(float(intercept), 6))
    scores = np.array([calibrate_score(score, curve) for score in outcomes["score"]])
    bin_ids, indices = np.unique(np.floor(np.round(scores * BIN_COUNT, 6)), return_inverse=True)
    return ClassCalibration(
        slope=curve.slope,
        intercept=curve.intercept,
        bin_scores=tuple((bin_ids / BIN_COUNT).tolist()),
        detection_counts=tuple(np.bincount(indices).tolist()),
        correct_counts=tuple(np.bincount(indices, outcomes["is_correct"]).astype(int).tolist()),
    )
