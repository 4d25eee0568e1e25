"""Tests of the rendered page in Chromium."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

import aedtf
from aedtf.reports.review import html
from aedtf.reports.review.data import EventKind

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# Has special meaning in a spreadsheet, in HTML and in the page's template.
MARKUP = '=x"<img src=x onerror=alert(1)><!--<script>$script'
FILENAME = f"{MARKUP} 20240501_235955.wav"


@pytest.fixture(scope="module")
def unlabeled_directory(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("unlabeled")
    shutil.copy(corpus / "test" / "test_00.wav", directory / FILENAME)
    return directory


@pytest.fixture(scope="module")
def detected_events(released_detector, unlabeled_directory):
    return released_detector.detect(unlabeled_directory).sort_values("score", ascending=False)


@pytest.fixture(scope="module")
def unlabeled_report(released_detector, unlabeled_directory, detected_events, tmp_path_factory):
    """The report on a directory that also holds a table of earlier detections."""
    detected_events.to_csv(unlabeled_directory / "detections.csv", index=False)
    return released_detector.report(unlabeled_directory, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def unlabeled_page(open_page, unlabeled_report):
    return open_page(unlabeled_report)


@pytest.fixture
def reviewed_page(unlabeled_page):
    """A page on which the first three events are accepted, rejected and relabeled."""
    for key in "araku":  # accept, reject, accept, previous, undo
        unlabeled_page.keyboard.press(key)
    unlabeled_page.keyboard.press("l")
    unlabeled_page.keyboard.type(f"{MARKUP}\n")
    return unlabeled_page


@pytest.fixture
def review_path(reviewed_page, tmp_path):
    """The table that `reviewed_page` saves."""
    with reviewed_page.expect_download() as download:
        reviewed_page.click("#save")
    path = tmp_path / "reviewed" / download.value.suggested_filename
    download.value.save_as(path)
    return path


@pytest.fixture(scope="module")
def labeled_directory(corpus, tmp_path_factory):
    """The test split, with one event relabeled as a class that the model lacks."""
    directory = shutil.copytree(corpus / "test", tmp_path_factory.mktemp("labeled") / "data")
    reference = pd.read_csv(directory / "events.tsv", sep="\t")
    reference.loc[0, "event_label"] = MARKUP
    reference.to_csv(directory / "events.tsv", sep="\t", index=False)
    return directory


@pytest.fixture(scope="module")
def labeled_report(released_detector, labeled_directory):
    return released_detector.report(labeled_directory, labeled_directory.parent / "report.html")


@pytest.fixture
def labeled_page(open_page, labeled_report):
    return open_page(labeled_report)


def test_page_lists_every_detection(unlabeled_page, detected_events):
    expect(unlabeled_page.locator("#event-list li")).to_have_count(len(detected_events))
    expect(unlabeled_page.locator("#event-location")).to_contain_text(FILENAME)


def test_earlier_detections_are_not_treated_as_annotations(unlabeled_page):
    expect(unlabeled_page.locator("#metrics")).to_have_js_property("hidden", True)


def test_activity_is_split_at_midnight(unlabeled_page, detected_events):
    first_day_count = int((detected_events["onset"] < 5).sum())
    second_day_count = len(detected_events) - first_day_count
    day_rows = unlabeled_page.locator("#activity-table tr").all_inner_texts()[2:]
    assert [row.split() for row in day_rows] == [
        ["2024-05-01", str(first_day_count), str(first_day_count)],
        ["2024-05-02", str(second_day_count), str(second_day_count)],
    ]


def test_space_starts_playback(unlabeled_page):
    unlabeled_page.keyboard.press("Space")
    expect(unlabeled_page.locator("#playback-cursor")).to_be_visible()


def test_timeline_click_selects_nearest_event(unlabeled_page, detected_events):
    first_label = detected_events["event_label"].min()
    last_onset = detected_events.loc[detected_events["event_label"] == first_label, "onset"].max()
    canvas = unlabeled_page.locator("#timelines canvas")
    canvas.click(position={"x": canvas.bounding_box()["width"] - 1, "y": 5})
    expect(unlabeled_page.locator("#event-heading")).to_contain_text(first_label)
    expect(unlabeled_page.locator("#event-location")).to_contain_text(f"00:{int(last_onset):02}.")


def test_saved_review_has_row_for_each_decision(review_path, detected_events):
    review = pd.read_csv(review_path, sep="\t")
    assert review_path.name == "review.tsv"
    assert list(review.columns) == ["filename", "onset", "offset", "event_label", "verdict", "score"]
    assert sorted(review["verdict"]) == ["accepted", "accepted", "rejected", "rejected"]
    assert set(review["filename"]) == {f"'{FILENAME}"}
    assert set(review["onset"]) <= set(detected_events["onset"])


@pytest.mark.usefixtures("review_path")  # a page with unsaved decisions opens a dialog when it unloads
def test_decisions_persist_after_reload(reviewed_page):
    reviewed_page.reload()
    expect(reviewed_page.locator("#save")).to_have_text("Save 3 verdicts")


def test_saved_review_adds_class_in_training(
    review_path, unlabeled_directory, released_detector, corpus, tiny_pipelines, tmp_path
):
    shutil.copy(unlabeled_directory / FILENAME, review_path.parent)
    detector = aedtf.train(
        corpus, tiny_pipelines["detector"], reviewed=[review_path], out=tmp_path / "model.keras", steps=2
    )
    assert detector.labels == sorted([MARKUP, *released_detector.labels])


def test_annotations_add_metrics(labeled_page, released_detector, labeled_directory):
    frame_f1 = released_detector.evaluate(labeled_directory)["frame_f1"]
    expect(labeled_page.locator("#metrics-table tr").last).to_contain_text(f"{100 * frame_f1:.1f}")
    expect(labeled_page.locator("#curves svg")).to_have_count(3)
    expect(labeled_page.locator("#confusion-table tr")).to_have_count(6)


def test_false_alarms_are_listed_first(labeled_page):
    expect(labeled_page.locator("#event-heading")).to_contain_text("false alarm")


def test_kind_filter_selects_missed_event(labeled_page):
    labeled_page.select_option("#kind-filter", EventKind.MISSED)
    expect(labeled_page.locator("#event-heading")).to_have_text(f"{MARKUP} · score 0.00 · missed")


def test_class_filter_restricts_list(labeled_page):
    labeled_page.select_option("#kind-filter", EventKind.CORRECT)
    labeled_page.select_option("#class-filter", "whistle")
    assert set(labeled_page.locator("#event-list .event-label").all_text_contents()) == {"whistle"}


def test_score_filter_can_empty_list(labeled_page):
    labeled_page.select_option("#kind-filter", EventKind.CORRECT)
    labeled_page.select_option("#class-filter", "whistle")
    labeled_page.fill("#score-filter", "1")
    expect(labeled_page.locator("#empty-message")).to_be_visible()


def test_page_fits_narrow_viewport(labeled_page):
    labeled_page.set_viewport_size({"width": 360, "height": 700})
    assert labeled_page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("system", ["classifier", "bottleneck"])
def test_clip_page_shows_accuracy_and_preview_limit(
    open_page, released_models, system, clips, tmp_path, monkeypatch
):
    monkeypatch.setattr(html, "MAX_PREVIEW_COUNT", 5)
    classifier = aedtf.load(released_models[system])
    page = open_page(classifier.report(clips, tmp_path / "report.html"))
    expect(page.locator("#event-list li")).to_have_count(5)
    expect(page.locator("#limits")).to_contain_text("only 5 examples")
    expect(page.locator("#metrics-caption")).to_contain_text(f"{classifier.evaluate(clips)['accuracy']:.1%}")
