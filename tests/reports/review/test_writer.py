"""Which audio a report scores, and how it reads it."""

import json
import re
import shutil
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from aedtf.config.metadata import StoredReading
from aedtf.config.options import DEFAULT_READING
from aedtf.config.output_options import ReportOptions
from aedtf.evaluation.evaluation_set import HELD_OUT_REMEDY
from aedtf.evaluation.evaluator import evaluate_predictor
from aedtf.reports.review.writer import write_report
from aedtf.utils.files import identify_file

pytestmark = pytest.mark.slow

REVIEW_HEADER = "filename\tonset\toffset\tevent_label\tverdict\n"


@pytest.fixture
def make_predictor(released_detector):
    def replace_record(**fields):
        predictor = released_detector.predictor
        return replace(predictor, record=msgspec.structs.replace(predictor.record, **fields))

    return replace_record


@pytest.fixture
def write_page(tmp_path):
    def write_file(predictor, audio):
        options = ReportOptions(out=tmp_path / "report.html", force=True)
        write_report(predictor, [audio], options, DEFAULT_READING)
        return options.out

    return write_file


def read_page_data(path):
    return json.loads(re.search('id="page-data">(.*?)</script>', path.read_text("utf-8"))[1])


def identify_files(directory, pattern):
    return tuple(map(identify_file, directory.glob(pattern)))


@pytest.mark.browser
def test_metrics_are_those_of_held_out_recordings(
    make_predictor, write_page, open_page, corpus, logged_warnings
):
    predictor = make_predictor(
        training_audio_ids=identify_files(corpus, "test/test_00.wav"),
        validation_audio_ids=identify_files(corpus, "test/test_02.wav"),
    )
    page = open_page(write_page(predictor, corpus))
    assert "1 recording that the model was trained on, such as test_00.wav" in logged_warnings[0]
    assert page.inner_text("#metrics-warnings") == " ".join(logged_warnings)
    expect(page.locator("#event-list")).to_contain_text("test_00.wav")
    metrics = evaluate_predictor(predictor, [], corpus, None, DEFAULT_READING, ReportOptions.collar_seconds)
    headings, *rows = (row.split("\t") for row in page.locator("#metrics-table tr").all_inner_texts())
    assert "Frame error" not in headings
    for row, expected in zip(rows, [*metrics["per_class"].values(), metrics], strict=True):
        cells = dict(zip(headings, row, strict=True))
        assert cells["Events"] == str(expected["reference_events"])
        for key in ("precision", "recall"):
            fraction = expected[f"frame_{key}"]
            assert cells[f"Frame {key}"] == ("-" if fraction is None else f"{100 * fraction:.1f}")
    expect(page.locator("#metrics-summary")).to_contain_text(f"{100 * metrics['frame_error']:.1f}")


@pytest.mark.browser
def test_training_audio_alone_has_events_and_no_metrics(make_predictor, write_page, open_page, corpus):
    predictor = make_predictor(training_audio_ids=identify_files(corpus, "test/*.wav"))
    page = open_page(write_page(predictor, corpus))
    assert HELD_OUT_REMEDY in page.inner_text("#metrics")
    expect(page.locator("#metrics-content")).to_be_hidden()
    expect(page.locator("#kind-filter")).to_contain_text("right")


def test_metrics_of_validation_audio_are_called_optimistic(make_predictor, write_page, corpus):
    predictor = make_predictor(validation_audio_ids=identify_files(corpus, "test/*.wav"))
    page_data = read_page_data(write_page(predictor, corpus))
    assert page_data["metrics"]
    assert "optimistic" in page_data["metrics_warnings"][0]


@pytest.mark.browser
def test_clip_metrics_count_none_and_omit_training_clips(
    make_predictor, write_page, open_page, clips, tmp_path
):
    directory = tmp_path / "clips"
    (directory / "whistle").mkdir(parents=True)
    shutil.copy(clips / "test/whistle/0.wav", directory / "whistle")
    soundfile.write(directory / "whistle/silence.wav", np.zeros(8000), 16000)
    predictor = make_predictor(training_audio_ids=identify_files(directory, "whistle/0.wav"))
    page = open_page(write_page(predictor, directory))
    expect(page.locator("#metrics-summary")).to_contain_text('"none" for 1 of 1 clips')
    assert page.inner_text("#confusion-table").split() == ["whistle", "(none)", "whistle", "1"]
    expect(page.locator("#event-list li", has_text="silence.wav")).to_contain_text("missed")


def test_stored_channel_applies_to_events_and_previews(make_predictor, write_page, corpus, tmp_path):
    samples, sample_rate_hz = soundfile.read(corpus / "test/test_00.wav")
    other_samples, _ = soundfile.read(corpus / "test/test_01.wav")

    def read_events_and_media(predictor, channels):
        soundfile.write(tmp_path / "a.wav", np.column_stack(channels), sample_rate_hz)
        path = write_page(predictor, tmp_path / "a.wav")
        return read_page_data(path)["events"], re.findall(r'id="media-\d+">.*', path.read_text("utf-8"))

    expected = read_events_and_media(make_predictor(), [samples])
    stereo_predictor = make_predictor(reading=StoredReading(channel=2))
    assert read_events_and_media(stereo_predictor, [other_samples, samples]) == expected


def test_reviewed_detections_are_not_annotations(released_detector, write_page, corpus, tmp_path):
    directory = tmp_path / "night"
    directory.mkdir()
    shutil.copy(corpus / "test/test_00.wav", directory)
    released_detector.detect(directory).to_csv(directory / "detections.csv", index=False)
    (directory / "review.tsv").write_text(f"{REVIEW_HEADER}test_00.wav\t1\t2\twhistle\taccepted\n")
    assert read_page_data(write_page(released_detector.predictor, directory))["metrics"] is None


def test_review_of_site_directories_is_not_an_error(build_report, write_recording, audio_directory):
    write_recording("east/b.wav", seed=1)
    (audio_directory / "CONFIG.TXT").write_text("Device ID : 24F3190361DA5A2C\nGain : Medium\n")
    (audio_directory / "review.tsv").write_text(f"{REVIEW_HEADER}east/b.wav\t1\t2\traven\taccepted\n")
    (table,) = read_page_data(build_report())["saved_decisions"]["tables"]
    assert table["rows"] == [["east/b.wav", 1, 2, "raven", True, None]]
