from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aedtf
from aedtf.data.annotations.reader import read_annotations
from aedtf.data.annotations.rows import AnnotationKind
from aedtf.events import LABEL_COLUMNS


def read_events(source, **options):
    rows = read_annotations(source, aedtf.Reading(**options)).rows
    return rows[list(LABEL_COLUMNS)].to_numpy().tolist()


def make_labels(**columns):
    return pd.DataFrame({"filename": ["a.wav"], "onset": 1.5, "offset": 2.5, "event_label": "owl"} | columns)


@pytest.mark.parametrize(
    "headings",
    [
        ["filename", "onset", "offset", "event_label", "score"],
        ["File", "Start (s)", "End (s)", "Common name", "Confidence"],
    ],
)
def test_dataframe_equals_its_csv_file(tmp_path, headings):
    rng = np.random.default_rng(0)
    onsets = rng.uniform(0, 500, 50)
    columns = [
        rng.choice(["a.wav", "b/c.wav"], 50),
        onsets,
        onsets + 1,
        rng.choice(["é", "b"], 50),
        rng.random(50),
    ]
    dataframe = pd.DataFrame(dict(zip(headings, columns, strict=True)))
    dataframe.to_csv(tmp_path / "events.csv", index=False)
    expected = read_annotations(tmp_path / "events.csv").rows.drop(columns="line")
    pd.testing.assert_frame_equal(
        read_annotations(dataframe).rows.drop(columns="line"), expected, check_exact=True
    )


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"onset": 100, "offset": 100.125}, ["a.wav", 100, 100.125, "owl"]),
        ({"onset": np.float32([0.1])}, ["a.wav", 0.1, 2.5, "owl"]),
        ({"onset": pd.to_timedelta([60], "s"), "offset": 61}, ["a.wav", 60, 61, "owl"]),
        ({"filename": [Path("b/a.wav")]}, ["b/a.wav", 1.5, 2.5, "owl"]),
        ({"event_label": pd.Categorical(["NA"])}, ["a.wav", 1.5, 2.5, "NA"]),
        ({"event_label": "'=owl"}, ["a.wav", 1.5, 2.5, "'=owl"]),
        ({"event_label": 7.0}, ["a.wav", 1.5, 2.5, "7"]),
        ({"event_label": [["owl"]]}, ["a.wav", 1.5, 2.5, "owl"]),
    ],
)
def test_values_keep_their_meaning(columns, expected):
    assert read_events(make_labels(**columns)) == [expected]


@pytest.mark.parametrize(
    "dataframe",
    [make_labels().set_index(["filename", "onset"]), make_labels().set_axis(range(4), axis="columns")],
)
def test_named_index_and_absent_header_are_read(dataframe):
    assert read_events(dataframe) == [["a.wav", 1.5, 2.5, "owl"]]


def test_row_of_missing_values_is_a_recording_without_events():
    annotations = read_annotations(pd.concat([make_labels(), pd.DataFrame({"filename": ["b.wav"]})]))
    assert (list(annotations.recordings), len(annotations.rows)) == (["a.wav", "b.wav"], 1)


def test_dataframe_without_times_has_tags():
    assert read_annotations(make_labels()[["filename", "event_label"]]).kind is AnnotationKind.TAGS


@pytest.mark.parametrize("dataframe", [pd.DataFrame(), make_labels()[:0]])
def test_empty_dataframe_has_no_events(dataframe):
    assert read_events(dataframe) == []


def test_error_counts_rows_from_one():
    with pytest.raises(aedtf.InputError, match="<DataFrame>, line 2: the offset 1 is before the onset"):
        read_annotations(pd.concat([make_labels(), make_labels(offset=1)]))


def test_reading_options_apply():
    dataframe = make_labels(caller="male")
    assert read_events(dataframe, label_column="caller", map={"male": "m"})[0][3] == "m"


def test_convert_writes_a_dataframe(tmp_path):
    aedtf.convert(make_labels(), tmp_path / "a.txt", "audacity")
    assert (tmp_path / "a.txt").read_text() == "1.500000\t2.500000\towl\n"
