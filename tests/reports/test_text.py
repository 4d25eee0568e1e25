import pandas as pd

from aedtf.evaluation.classification import compute_clip_metrics
from aedtf.reports import text
from aedtf.reports.text import format_comparison, format_metrics, format_table

CLIP_METRICS = compute_clip_metrics(["01", "01", "01", "NA"], ["01", "01", "NA", "NA"])


def make_event_metrics(value, reference_count, detected_count):
    counts = {"reference_events": reference_count, "detected_events": detected_count}
    return dict.fromkeys(["frame_error", *text.EVENT_METRIC_COLUMNS], value) | counts


def test_event_table_is_aligned_and_keeps_labels_as_text():
    metrics = make_event_metrics(0.5, 1200, 7) | {"psds1": 0.25, "psds2": 0.75, "collar_seconds": 0.2}
    metrics |= {"macro": make_event_metrics(0.25, 0, 0), "calibration_error": 0.04}
    metrics["per_class"] = {"01": make_event_metrics(1.0, 1200, 7), "NA": make_event_metrics(None, 0, 0)}
    assert format_metrics(metrics).splitlines() == [
        "Class        Events  Detected  Frame P  Frame R  Frame F1  Event P  Event R  Event F1  Overlap P"
        "  Segment F1  AED-ACC  AED-ER",
        "01             1200         7    100.0    100.0     100.0    100.0    100.0     100.0      100.0"
        "       100.0    100.0   100.0",
        "NA                0         0        -        -         -        -        -         -          -"
        "           -        -       -",
        "All, pooled    1200         7     50.0     50.0      50.0     50.0     50.0      50.0       50.0"
        "        50.0     50.0    50.0",
        "All, macro                        25.0     25.0      25.0     25.0     25.0      25.0       25.0"
        "        25.0     25.0    25.0",
        "Frame error, background included: 50.0",
        "PSDS 1: 25.0   PSDS 2: 75.0",
        "Calibration error of the scores: 4.0",
        "Metrics are percentages; P is precision and R is recall. Events match within a collar of 0.2 s.",
    ]


def test_clip_table_includes_confusion_matrix():
    assert format_metrics(CLIP_METRICS).splitlines()[:-1] == [
        "    Class  Clips  Precision  Recall    F1  | 1 2",
        "1   01         3      100.0    66.7  80.0  | 2 1",
        "2   NA         1       50.0   100.0  66.7  | . 1",
        "Accuracy: 75.0   Macro F1: 73.3",
    ]


def test_clip_table_lists_errors_if_matrix_is_too_wide(monkeypatch):
    monkeypatch.setattr(text, "MAX_MATRIX_CLASS_COUNT", 1)
    lines = format_metrics(CLIP_METRICS).splitlines()[:3]
    assert [line.partition("|")[2] for line in lines] == [" Misclassified as", " NA 1", ""]


def test_long_label_is_not_truncated():
    label = "x" * 200
    assert label in format_metrics(compute_clip_metrics([label], [label]))


def test_comparison_shows_intervals_and_signed_differences():
    baseline = {"system": "01", "scores": {"accuracy": {"value": 0.5, "low": None, "high": None}}}
    system = {
        "system": "NA",
        "scores": {"accuracy": {"value": 0.6, "low": 0.45, "high": 0.7}},
        "differences": {"accuracy": {"value": 0.1, "low": -0.05, "high": 0.2}},
    }
    assert format_comparison([baseline, system]).splitlines()[:-2] == [
        "System               Accuracy",
        "01                       50.0",
        "NA          60.0 [45.0, 70.0]",
        "",
        "Minus 01",
        "NA        +10.0 [-5.0, +20.0]",
    ]


def test_only_float_columns_become_percentages():
    table = pd.DataFrame({"value": pd.Series([0.01, 20], dtype=object), "frame_error": [0.3914, 0.5]})
    assert format_table(table).split() == ["value", "frame_error", "0.01", "39.1", "20", "50.0"]
