import subprocess
import sys
from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import aedtf
from aedtf.analysis import detections as detections_module
from aedtf.audio.timestamps import parse_start_time


def list_rows(table, *columns):
    return table.astype({"day": str} if "day" in table else {})[list(columns)].to_numpy().tolist()


def test_recorded_days_have_rows_and_others_have_none(detections, survey):
    table = aedtf.summarize(detections, survey, labels=["owl"])
    assert list_rows(table, "site", "day", "count", "duration_seconds") == [
        ["north", "2024-05-01", 2, 5],
        ["north", "2024-05-02", 1, 1],
        ["north", "2024-05-04", 0, 0],
        ["south", "2024-05-01", 0, 0],
    ]
    np.testing.assert_allclose(3600 * table["recorded_hours"], [60, 120, 36, 72])


def test_counts_equal_a_loop_over_clock_times(detections, survey):
    rng = np.random.default_rng(0)
    onsets = rng.uniform(0, 179, 500)
    events = detections.iloc[[0] * 500].assign(
        onset=onsets, offset=onsets + 1, event_label=rng.choice(["a", "b"], 500)
    )
    times = [parse_start_time(events["filename"].iloc[0]) + timedelta(seconds=onset) for onset in onsets]
    expected = Counter((time.hour, label) for time, label in zip(times, events["event_label"], strict=True))
    table = aedtf.summarize(events, survey, ["hour", "class"])
    assert Counter(table.set_index(["hour", "class"])["count"].to_dict()) == expected


def test_day_start_hour_keeps_a_night_together(detections, survey):
    table = aedtf.summarize(detections, survey, "day", day_start_hour=12)
    assert list_rows(table, "day", "count") == [["2024-04-30", 1], ["2024-05-01", 3], ["2024-05-03", 0]]


def test_class_below_min_score_keeps_its_row(detections, survey):
    table = aedtf.summarize(detections, survey, "class", min_score={"fox": 0.9, "owl": 0.7})
    assert list_rows(table, "class", "count") == [["fox", 0], ["owl", 2]]


def test_no_detections_give_zeros(detections, survey):
    assert aedtf.summarize(detections[:0], survey, labels=["owl"])["count"].tolist() == [0] * 4


@pytest.mark.parametrize(
    "options",
    [
        {"site_pattern": "/(.)_"},
        {"sites": pd.DataFrame({"Directory": ["north", "south/"], "Site": ["A", "B"]})},
        {
            "sites": pd.DataFrame(
                {"filename": ["north", "south", "B_20240501_060000"], "site": ["A", "C", "B"]}
            )
        },
    ],
)
def test_sites_come_from_a_pattern_or_table(detections, survey, options):
    table = aedtf.summarize(detections, survey, "site", **options)
    assert list_rows(table, "site", "count") == [["A", 3], ["B", 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("directory;site\nnorth;A\n", "has no row for south/"),
        ("directory,site\nnorth,A\nnorth,B\n", "line 3: an earlier row"),
        ("directory,site\nnorth,\n", "line 2: expected a path and a site"),
        ("a,b\n", "expected the columns site"),
    ],
)
def test_invalid_sites_table_is_rejected(detections, survey, tmp_path, text, message):
    (tmp_path / "sites.csv").write_text(text)
    with pytest.raises(aedtf.InputError, match=message):
        aedtf.summarize(detections, survey, sites=tmp_path / "sites.csv")


def test_only_time_keys_require_timestamps(detections, survey):
    (survey / "north/A_20240504_060000.wav").rename(survey / "north/a.wav")
    assert len(aedtf.summarize(detections, survey, "recording")) == 3
    with pytest.raises(aedtf.InputError, match="has no date and time"):
        aedtf.summarize(detections, survey)


def test_empty_file_is_not_effort(detections, survey, logged_warnings):
    (survey / "north/A_20240509_060000.wav").touch()
    assert len(aedtf.summarize(detections, survey, "day")) == 3
    assert "count as not recorded" in logged_warnings[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"filename": "absent.wav"}, "line 2: absent.wav is not an audio file"),
        ({"onset": 500.0, "offset": 501.0}, "past the end"),
        ({"offset": 1.0}, "line 3: the offset 1 is before"),
    ],
)
def test_invalid_detections_are_rejected(detections, survey, tmp_path, columns, message):
    detections.assign(**columns).to_csv(tmp_path / "events.csv", index=False)
    with pytest.raises(aedtf.InputError, match=message):
        aedtf.summarize(tmp_path / "events.csv", survey)


@pytest.mark.parametrize("label", ["owl", "OWL", "NA", "'=owl", " owl ", "owl, fox", "007"])
def test_both_table_readers_agree(detections, survey, tmp_path, monkeypatch, label):
    detections.assign(event_label=[label, "owl", "owl", "fox"]).to_csv(tmp_path / "events.csv", index=False)
    table = aedtf.summarize(tmp_path / "events.csv", survey)
    monkeypatch.setattr(detections_module, "_read_detector_output", lambda *_: None)
    pd.testing.assert_frame_equal(table, aedtf.summarize(tmp_path / "events.csv", survey))


def test_command_writes_a_history(detections, survey, tmp_path, run_cli):
    detections.to_csv(tmp_path / "events.csv", index=False)
    result = run_cli(
        "summarize", "events.csv", "--audio", survey, "--labels", "owl", "--history", "history.csv"
    )
    assert result.stdout.splitlines()[1] == "north\t2024-05-01\towl\t2\t5.0\t0.016666667\t120.0"
    assert (tmp_path / "history.csv").read_text("utf-8-sig").splitlines() == [
        "class,site,2024-05-01,2024-05-02,2024-05-03,2024-05-04",
        "owl,north,1,1,NA,0",
        "owl,south,0,NA,NA,NA",
    ]


def test_occasions_merge_days(detections, survey):
    history = aedtf.build_history(aedtf.summarize(detections, survey, labels=["owl"]), occasion_days=2)
    assert history.iloc[0].to_dict() == {"class": "owl", "site": "north", "2024-05-01": 1, "2024-05-03": 0}


def test_output_never_replaces_an_input(detections, survey, tmp_path):
    detections.to_csv(tmp_path / "events.csv", index=False)
    with pytest.raises(aedtf.InputError, match="already reads"):
        aedtf.summarize(tmp_path / "events.csv", survey, out=tmp_path / "events.csv", force=True)


def test_figure_masks_unrecorded_hours(detections, survey):
    figure = aedtf.plot_activity(aedtf.summarize(detections, survey, ["site", "day", "hour", "class"]))
    grid = figure.axes[0].images[0].get_array()
    assert (grid.count(), grid[23, 0], grid[0, 1], grid[6, 3]) == pytest.approx((3, 120, 30, 0))


@pytest.mark.slow
def test_commands_do_not_import_tensorflow(detections, survey, tmp_path):
    detections.to_csv(tmp_path / "events.csv", index=False)
    script = (
        "import sys; from aedtf.cli import main;"
        "main('summarize events.csv --audio survey --figure activity.png'.split());"
        "main('extract events.csv --audio survey --out clips'.split());"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "activity.png").read_bytes().startswith(b"\x89PNG")
