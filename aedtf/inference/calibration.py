"""Calibrating event scores, and selecting each class's score threshold."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aedtf.config.metadata import ClassCalibration
from aedtf.config.options import OTHER_CLASSES, MinScore
from aedtf.errors import ParameterError
from aedtf.labels import select_labels
from aedtf.utils.progress import log

SCORE_DECIMALS = 4
MIN_PROBABILITY = 10.0**-SCORE_DECIMALS  # keeps the log odds of a rounded score finite
MIN_SUPPORTING_EVENT_COUNT = 10
NORMAL_QUANTILE = 1.645  # of a one-sided 95% confidence limit

Calibration = Mapping[str, ClassCalibration]  # by label


class Threshold(NamedTuple):
    """A class's minimum score, with the counts of the validation detections that reach it.

    If `is_supported` is False, those detections do not establish the requested precision.
    """

    min_score: float
    detection_count: int
    correct_count: int
    is_supported: bool


def compute_log_odds(mean_probability: float) -> float:
    """Return the finite log odds of an event's mean frame probability."""
    probability = min(max(mean_probability, MIN_PROBABILITY), 1 - MIN_PROBABILITY)
    return math.log(probability / (1 - probability))


def calibrate_score(mean_probability: float, calibration: ClassCalibration) -> float:
    """Return the estimated probability that an event with this mean frame probability is correct."""
    log_odds = calibration.slope * compute_log_odds(mean_probability) + calibration.intercept
    return round((1 + math.tanh(log_odds / 2)) / 2, SCORE_DECIMALS)  # the logistic, without overflow


def select_threshold(calibration: ClassCalibration, precision: float) -> Threshold:
    """Return the lowest threshold whose validation detections have `precision`.

    Both their mean calibrated score and the lower confidence limit of their correct fraction must reach it,
    because the lowest threshold that reaches it only on average is selected by chance. The threshold is at
    most `precision`, at which each single event has that probability; so that is also the fallback.
    """
    scores = np.array(calibration.bin_scores)
    detection_counts = np.array(calibration.detection_counts, int)
    correct_counts = np.array(calibration.correct_counts, int)
    for min_score in [*scores[scores < precision].tolist(), precision]:
        is_kept = scores >= min_score
        detection_count = int(detection_counts[is_kept].sum())
        correct_count = int(correct_counts[is_kept].sum())
        expected_count = float(scores[is_kept] @ detection_counts[is_kept])
        target_count = precision * detection_count
        margin = NORMAL_QUANTILE * math.sqrt(target_count * (1 - precision))  # Wilson's score test
        is_precise = min(correct_count - margin, expected_count) >= target_count - 1e-9
        if is_precise and detection_count >= MIN_SUPPORTING_EVENT_COUNT:
            return Threshold(min_score, detection_count, correct_count, is_supported=True)
    return Threshold(precision, detection_count, correct_count, is_supported=False)


def log_thresholds(thresholds: Mapping[str, Threshold], precision: float) -> None:
    """Log each class's threshold, and warn of the classes whose validation detections do not support one."""
    supported_lines = []
    unsupported_classes = []
    for label, threshold in thresholds.items():
        counts = f"{threshold.correct_count:,} of {threshold.detection_count:,} correct"
        if threshold.is_supported:
            supported_lines.append(f"{label}: {threshold.min_score:g} ({counts})")
        else:
            unsupported_classes.append(f"{label} ({counts})")
    if supported_lines:
        heading = f"Thresholds for a precision of {precision:g}, with the validation detections above each:"
        log.info("\n  ".join([heading, *supported_lines]))
    if unsupported_classes:
        log.warning(
            f"Too few correct validation detections support a precision of {precision:g} for "
            f"{', '.join(unsupported_classes)}. Their threshold is {precision:g}; "
            "review a sample of their detections to measure the precision."
        )


def resolve_min_scores(min_score: MinScore | None, labels: Sequence[str], source: object) -> dict[str, float]:
    """Return the threshold of each of `labels`, which are the classes of `source`; -inf for none."""
    if not isinstance(min_score, Mapping):
        return dict.fromkeys(labels, -math.inf if min_score is None else min_score)
    class_scores = dict(min_score)
    default_score = class_scores.pop(OTHER_CLASSES, -math.inf)
    try:
        selected_labels = select_labels(list(class_scores), labels, source)
    except ParameterError as error:
        raise ParameterError("min_score", error.cause) from None
    return dict.fromkeys(labels, default_score) | dict(
        zip(selected_labels, class_scores.values(), strict=True)
    )
