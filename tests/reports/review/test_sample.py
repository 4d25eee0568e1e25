"""Reviewing a random sample, and the scores in the saved table."""

import numpy as np
import pandas as pd
import pytest

from aedtf.data.annotations.reader import read_annotations
from aedtf.evaluation.review_precision import estimate_review_precision
from aedtf.events import DETECTION_COLUMNS

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SCORES = np.random.default_rng(0).uniform(0.5, 1, 80).round(4).tolist()
EVENTS = [(index / 8, (index + 1) / 8, "auk", score) for index, score in enumerate(SCORES)]


def read_scores(directory):
    return pd.read_csv(directory / "review.tsv", sep="\t", dtype=str, na_filter=False)["score"].tolist()


def test_partly_reviewed_page_is_a_random_sample(open_page, build_report, save_review, tmp_path):
    page = open_page(build_report(EVENTS, sample=20))
    page.keyboard.type("a" * 12)
    assert page.inner_text("#list-caption") == "20 events, in random order; 12 reviewed"
    save_review(page)
    detections = pd.DataFrame([("a.wav", *event) for event in EVENTS], columns=list(DETECTION_COLUMNS))
    metrics = estimate_review_precision(read_annotations(tmp_path / "review.tsv").rows, detections)
    assert (metrics["per_class"]["auk"]["verdicts"], metrics["per_class"]["auk"]["precision"]) == (12, 1)


def test_larger_sample_opens_at_first_undecided_event(open_page, build_report):
    open_page(build_report(EVENTS, sample=3)).keyboard.type("ara")
    page = open_page(build_report(EVENTS, sample=6))
    assert page.locator("#event-list li").nth(3).get_attribute("aria-current") == "true"


def test_only_detected_class_has_score(open_page, build_report, save_review, tmp_path):
    page = open_page(build_report([(1.0, 2.0, "raven", 0.9123)]))
    page.keyboard.type("lgull\n")
    save_review(page)
    assert read_scores(tmp_path) == ["0.9123", ""]


def test_stored_decision_keeps_score_of_unlisted_event(open_page, build_report, save_review, tmp_path):
    open_page(build_report()).keyboard.type("a")
    save_review(open_page(build_report([(4.0, 5.0, "auk", 0.8)])))
    assert read_scores(tmp_path) == ["0.9"]


def test_saved_table_keeps_its_scores_and_gains_missing_ones(
    open_page, build_report, save_review, audio_directory, tmp_path
):
    rows = [("a.wav", 1, 2, "raven", "accepted", None), ("a.wav", 9, 10, "auk", "rejected", 0.25)]
    table = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label", "verdict", "score"])
    table.to_csv(audio_directory / "review.tsv", sep="\t", index=False)
    save_review(open_page(build_report()))
    assert read_scores(tmp_path) == ["0.9", "0.25"]
