"""The score calibration that training stores."""

from dataclasses import replace

import pytest

import aedtf
from aedtf.data.corpus import read_split
from aedtf.data.segments import ClassIntervals, load_segments
from aedtf.training.finalization import calibrate_model
from aedtf.training.validation import Validator


@pytest.mark.slow
def test_saved_calibration_counts_the_validation_detections(released_models, corpus, tmp_path):
    model = aedtf.load(released_models["detector"]).model
    recordings = read_split(corpus, "validation", aedtf.Reading())
    segments = load_segments(recordings, model.spec.labels, model.spec.sample_rate_hz)
    decisions = ClassIntervals(segments[0].times_seconds, segments[0].class_ids)
    reviewed = replace(segments[0], target_intervals=decisions)
    calibrate_model(model, segments, Validator(model, segments).validate().log_posteriors, [reviewed])
    model.save(tmp_path / "model.keras")

    detector = aedtf.load(tmp_path / "model.keras")
    counts = detector.detect(corpus / "validation", precision=0.5)["event_label"].value_counts()
    assert counts.to_dict() == detector.select_thresholds(0.5)["detection_count"].to_dict()
    assert counts.sum() > 0
