import pandas as pd
import pytest

import aedtf
from aedtf.data.dataframe_corpus import list_training_splits


@pytest.fixture
def labels(corpus, monkeypatch):
    monkeypatch.chdir(corpus)
    tables = []
    for split in ("validation", "test"):
        table = pd.read_csv(corpus / split / "events.tsv", sep="\t")
        tables.append(table.assign(filename=f"{split}/" + table["filename"], split=split))
    return pd.concat(tables)


def test_split_column_gives_the_counts_of_the_split_directories(labels, corpus):
    report = aedtf.check(labels)
    assert report.faults == []
    pd.testing.assert_frame_equal(report.hours(), aedtf.check(corpus).hours().loc[["validation", "test"]])


def test_recordings_are_training_data_by_default(labels, corpus):
    report = aedtf.check(labels.drop(columns="split"))
    assert (report.corpus.root, report.hours()["recordings"].to_dict()) == (corpus, {"train": 7})


def test_training_splits_omit_test(labels):
    assert list_training_splits(labels) == ["train", "validation"]
    assert list_training_splits(labels.drop(columns="split")) == ["train"]


def test_missing_file_error_names_the_working_directory(labels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"relative to the working directory {tmp_path}" in aedtf.check(labels).faults[0]


def test_recording_in_two_splits_is_an_error(labels):
    (error,) = aedtf.check(pd.concat([labels, labels[:1].assign(split="test")])).faults
    assert "is in both the validation and the test split" in error


def test_unknown_split_is_rejected(labels):
    with pytest.raises(aedtf.InputError, match="line 1: the split must be one of"):
        aedtf.check(labels.assign(split="holdout"))


def test_dataframe_without_filenames_is_rejected(labels):
    with pytest.raises(aedtf.InputError, match="names no recording"):
        aedtf.check(labels.drop(columns="filename"))
