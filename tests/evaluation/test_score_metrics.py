"""Thresholds, sweeps, calibration error and macro averages in evaluation."""

import json

import pandas as pd
import pytest

import aedtf
from aedtf.events import DETECTION_COLUMNS, build_event_table

REFERENCE = build_event_table([("a.wav", 0, 1, "dog"), ("a.wav", 2, 3, "dog"), ("a.wav", 4, 5, "cat")])
DETECTIONS = build_event_table(
    [
        ("a.wav", 0, 1, "dog", 0.95),
        ("a.wav", 2, 3, "dog", 0.6),
        ("a.wav", 6, 7, "dog", 0.65),
        ("a.wav", 8, 9, "owl", 0.2),
    ],
    DETECTION_COLUMNS,
)


def test_calibration_error_has_its_closed_form():
    expected = (0.05 + abs(0.6 + 0.65 - 1) + 0.2) / 4
    assert aedtf.score(REFERENCE, DETECTIONS)["calibration_error"] == pytest.approx(expected)


def test_macro_average_is_over_the_reference_classes():
    macro = aedtf.score(REFERENCE, DETECTIONS)["macro"]
    assert (macro["event_f1"], macro["event_precision"]) == pytest.approx((0.8 / 2, 2 / 3))


def test_sweep_equals_evaluation_at_each_threshold():
    for row in aedtf.score(REFERENCE, DETECTIONS, sweep=True)["sweep"][::4]:
        expected = aedtf.score(REFERENCE, DETECTIONS[DETECTIONS["score"] >= row.pop("min_score")])
        del row["per_class"]
        assert row == {key: expected[key] for key in row}


def test_labels_and_class_thresholds_select_events():
    metrics = aedtf.score(REFERENCE, DETECTIONS, labels=["DOG"], min_score={"dog": 0.65})
    assert (metrics["reference_events"], metrics["detected_events"]) == (2, 2)


@pytest.mark.parametrize("options", [{"sweep": True}, {"min_score": 0.5}, {"precision": 0.9}])
def test_table_without_scores_rejects_thresholds(options):
    with pytest.raises(aedtf.InputError, match="requires a"):
        aedtf.score(REFERENCE, REFERENCE, **options)


def test_review_as_reference_gives_precision(run_cli):
    review = DETECTIONS.assign(verdict=["accepted", "accepted", "rejected", "rejected"])
    review.to_csv("review.tsv", sep="\t", index=False)
    DETECTIONS.to_csv("events.tsv", sep="\t", index=False)
    arguments = ["evaluate", "--reference", "review.tsv", "--detections", "events.tsv", "--precision", 0.8]
    metrics = json.loads(run_cli(*arguments, "--json").stdout)
    assert metrics["target_precision"] == 0.8
    assert metrics["per_class"]["dog"]["precision"] == pytest.approx(2 / 3)
    assert "dog" in run_cli(*arguments).stdout


@pytest.mark.slow
def test_sweep_command_writes_a_figure_and_does_not_replace_it(run_cli, tmp_path):
    DETECTIONS.to_csv("events.tsv", sep="\t", index=False)
    arguments = ["evaluate", "--reference", "events.tsv", "--detections", "events.tsv", "--sweep"]
    assert "Min score" in run_cli(*arguments, "--min-score", "0.3", "dog=0.9").stdout
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in run_cli(*arguments).stderr


@pytest.mark.slow
def test_model_evaluation_takes_a_dataframe_and_detection_options(released_detector, corpus, monkeypatch):
    monkeypatch.chdir(corpus / "test")
    labels = pd.read_csv("events.tsv", sep="\t")
    options = {"sensitivity": 0.7, "merge_gap_seconds": 0.5, "min_duration_seconds": 0.3, "min_score": 0.8}
    expected = aedtf.score(labels, released_detector.detect(".", **options))
    metrics = released_detector.evaluate(labels, **options)
    for key in ("detected_events", "frame_f1", "calibration_error"):
        assert metrics[key] == pytest.approx(expected[key])
    assert metrics["frame_f1"] != released_detector.evaluate(labels)["frame_f1"]
