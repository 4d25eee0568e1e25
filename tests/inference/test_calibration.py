"""Calibrated scores and thresholds, on a backend whose results have a closed form."""

from dataclasses import replace

import pytest
from scipy.stats import binomtest

from aedtf.config.loading import parse_config
from aedtf.config.metadata import ClassCalibration, TrainingRecord
from aedtf.config.options import DetectionOptions
from aedtf.errors import InputError
from aedtf.inference.calibration import Threshold, select_threshold
from tests.inference.test_backend import PREDICTOR, SAMPLE_RATE_HZ, generate_pulses

SQUARED_ODDS = ClassCalibration(
    slope=2,
    intercept=0,
    bin_scores=(0.3, 0.85, 0.99),
    detection_counts=(100, 100, 200),
    correct_counts=(30, 80, 200),
)
RECORD = TrainingRecord(
    calibration={"positive": SQUARED_ODDS, "negative": ClassCalibration(slope=1, intercept=0)}
)
CALIBRATED = replace(PREDICTOR, record=RECORD)
EXPECTED_SCORES = [round(81 / 82, 4), round(49 / 58, 4), 0.8, 0.6]


def detect_scores(predictor, **options):
    return predictor.detect(generate_pulses(), SAMPLE_RATE_HZ, DetectionOptions(**options))["score"].tolist()


def test_detection_and_stream_give_calibrated_scores():
    stream = CALIBRATED.detect_stream([generate_pulses()], SAMPLE_RATE_HZ, DetectionOptions())
    assert [event["score"] for event in stream if "score" in event] == EXPECTED_SCORES
    assert detect_scores(CALIBRATED) == EXPECTED_SCORES


@pytest.mark.parametrize(
    ("min_score", "indices"),
    [(0.8, [0, 1, 2]), ({"Positive": 0.9}, [0, 2, 3]), ({"*": 0.9, "negative": 0.7}, [0, 2])],
)
def test_min_score_applies_to_calibrated_scores(min_score, indices):
    assert detect_scores(CALIBRATED, min_score=min_score) == [EXPECTED_SCORES[index] for index in indices]


@pytest.mark.parametrize(
    ("precision", "expected"),
    [
        (0.7, Threshold(0.3, 400, 310, True)),
        (0.9, Threshold(0.85, 300, 280, True)),
        (0.95, Threshold(0.95, 200, 200, True)),
        (0.99, Threshold(0.99, 200, 200, False)),
    ],
)
def test_threshold_is_the_lowest_that_reaches_the_precision(precision, expected):
    assert select_threshold(SQUARED_ODDS, precision) == expected


@pytest.mark.parametrize("correct_count", range(34, 41))
def test_support_follows_the_wilson_limit(correct_count):
    calibration = ClassCalibration(
        slope=1, intercept=0, bin_scores=(0.95,), detection_counts=(40,), correct_counts=(correct_count,)
    )
    limit = binomtest(correct_count, 40, alternative="greater").proportion_ci(method="wilson").low
    assert select_threshold(calibration, 0.8).is_supported == (limit >= 0.8)


def test_precision_warns_of_a_class_with_too_few_events(logged_warnings):
    assert detect_scores(CALIBRATED, precision=0.7) == EXPECTED_SCORES[:3]
    (warning,) = logged_warnings
    assert "for negative (0 of 0 correct)" in warning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0.9}, "`precision` requires calibrated scores"),
        ({"precision": 90}, "`precision` must be between"),
        ({"min_score": {"dog": 0.5}}, "`min_score` is invalid.*no class 'dog'"),
        ({"min_score": float("nan")}, "`min_score` must be in"),
        ({"min_score": 0.5, "precision": 0.9}, "mutually exclusive"),
    ],
)
def test_invalid_threshold_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        detect_scores(PREDICTOR, **options)


def test_record_keeps_its_calibration():
    assert parse_config(RECORD.to_dict(), TrainingRecord, "record") == RECORD


@pytest.mark.parametrize("fields", [{"slope": -1}, {"intercept": float("nan")}, {"scores": [0.5]}])
def test_corrupted_calibration_is_rejected(fields):
    with pytest.raises(InputError):
        parse_config({"calibration": {"a": {"slope": 1, "intercept": 0} | fields}}, TrainingRecord, "record")


def test_list_of_arrays_gives_a_recording_for_each():
    events = CALIBRATED.detect([generate_pulses(), generate_pulses()[:1600]], SAMPLE_RATE_HZ)
    assert events["filename"].tolist() == ["array_0"] * 4 + ["array_1"]


def test_list_of_arrays_and_paths_is_rejected():
    with pytest.raises(InputError, match="only paths or only NumPy arrays"):
        CALIBRATED.detect([generate_pulses(), "a.wav"], SAMPLE_RATE_HZ)
