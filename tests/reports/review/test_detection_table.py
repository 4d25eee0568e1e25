import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import aedtf
from aedtf.config.options import DEFAULT_READING
from aedtf.config.output_options import ReportOptions
from aedtf.errors import InputError
from aedtf.events import DETECTION_COLUMNS
from aedtf.reports.review.detection_table import write_table_report

ROWS = [("a.wav", 1.0, 2.0, "raven", 0.9), ("a.wav", 4.0, 5.0, "auk", 0.8)]


@pytest.fixture
def build_page_data(audio_directory, write_recording, tmp_path):
    """A function that reports on `rows` of detections in `audio_directory`, and returns the page's data."""
    write_recording("a.wav", seed=0)

    def write_page(rows=ROWS, **options):
        detections = pd.DataFrame(rows, columns=list(DETECTION_COLUMNS))
        path = aedtf.report(detections, audio_directory, tmp_path / "report.html", **options)
        return json.loads(re.search('id="page-data">(.*?)</script>', path.read_text("utf-8"))[1])

    return write_page


def test_page_has_events_and_recordings_without_detections(build_page_data, write_recording):
    write_recording("b.wav", seed=1)
    page_data = build_page_data()
    assert page_data["recording_names"] == ["a.wav", "b.wav"]
    assert page_data["durations_seconds"] == [10, 10]
    assert sorted(page_data["events"]["onset"]) == [1, 4]


def test_table_without_events_gives_empty_page(build_page_data):
    assert build_page_data([], sample=5)["total_event_count"] == 0


def test_labels_select_events(build_page_data):
    assert build_page_data(labels=["auk"])["events"]["onset"] == [4]


def test_equal_filename_of_another_directory_is_left_out(build_page_data, logged_warnings):
    rows = [("night/a.wav", 1, 2, "auk", 0.9), ("day/a.wav", 4, 5, "auk", 0.9)]
    assert build_page_data(rows)["events"]["onset"] == [1]
    assert "such as day/a.wav" in logged_warnings[0]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (("b.wav", 1, 2, "auk", 0.9), "none of its recordings"),
        (("a.wav", 11, 12, "auk", 0.9), "past the end of a.wav"),
        (("a.wav", 1, 2, "auk", None), "has no score"),
    ],
)
def test_invalid_table_is_rejected(build_page_data, row, expected):
    with pytest.raises(InputError, match=expected):
        build_page_data([row])


def test_unreadable_recording_is_reported_after_page_is_written(build_page_data, audio_directory, tmp_path):
    (audio_directory / "b.wav").write_bytes(b"not audio")
    with pytest.raises(InputError, match="1 recordings failed"):
        build_page_data([*ROWS, ("b.wav", 1, 2, "auk", 0.9)])
    assert (tmp_path / "report.html").is_file()


def test_sensitivity_is_rejected(tmp_path):
    options = ReportOptions(out=tmp_path / "report.html", sensitivity=0.7)
    with pytest.raises(InputError, match="requires a model"):
        write_table_report(tmp_path / "night.tsv", [tmp_path], options, DEFAULT_READING)


def test_page_has_saved_verdicts_of_table_without_score_column(build_page_data, audio_directory):
    text = "filename\tonset\toffset\tevent_label\tverdict\na.wav\t1\t2\traven\trejected\n"
    (audio_directory / "review.tsv").write_text(text)
    (table,) = build_page_data()["saved_decisions"]["tables"]
    assert table["rows"] == [["a.wav", 1, 2, "raven", False, None]]


@pytest.mark.slow
def test_command_does_not_import_tensorflow(write_recording, audio_directory, tmp_path):
    write_recording("a.wav", seed=0)
    pd.DataFrame(ROWS, columns=list(DETECTION_COLUMNS)).to_csv(tmp_path / "night.csv", index=False)
    arguments = ["report", "night.csv", str(audio_directory), "--sample", "5"]
    script = f"import sys, aedtf.cli; aedtf.cli.main({arguments}); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "report.html").is_file()
