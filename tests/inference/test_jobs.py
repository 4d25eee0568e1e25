import codecs
import io
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from aedtf import InputError
from aedtf.audio.event_bands import measure_event_bands
from aedtf.audio.io import read_audio, write_wav
from aedtf.data.annotations.reader import read_annotations
from aedtf.data.annotations.writers import FrameScoreWriter

# Recordings of different durations, so that sharding must balance them.
DURATIONS_SECONDS = {"20240501_235958.wav": 5.0, "20240502_060000.wav": 2.5, "20240503_060000.wav": 2.0}
TABLE_FORMATS = [
    ("out.tsv", None, lambda path: pd.read_csv(path, sep="\t")),
    ("out.csv", None, pd.read_csv),
    ("out.jsonl", None, lambda path: pd.read_json(path, lines=True)),
    ("out.txt", "csv", pd.read_csv),
]


@pytest.fixture(scope="module")
def audio_directory(released_models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("audio")
    scene = read_audio(released_models["detector"].with_name("scene.flac"), 16000)
    for filename, duration_seconds in DURATIONS_SECONDS.items():
        write_wav(directory / filename, scene[: round(16000 * duration_seconds)], 16000)
    return directory


@pytest.fixture(scope="module")
def expected_events(released_detector, audio_directory):
    events = released_detector.detect(audio_directory)
    assert set(events["filename"]) == set(DURATIONS_SECONDS)
    return events


def read_tsv(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize(("filename", "format", "read_table"), TABLE_FORMATS)
def test_written_table_equals_detect(
    released_detector, audio_directory, expected_events, tmp_path, filename, format, read_table
):
    released_detector.write_detections(audio_directory, tmp_path / filename, format)
    pd.testing.assert_frame_equal(read_table(tmp_path / filename), expected_events)
    assert [path.name for path in tmp_path.iterdir()] == [filename]


def test_default_output_is_tsv_on_stdout(released_detector, audio_directory, expected_events, capsys):
    released_detector.write_detections(audio_directory)
    pd.testing.assert_frame_equal(read_tsv(io.StringIO(capsys.readouterr().out)), expected_events)


def test_detection_options_are_applied(released_detector, audio_directory, tmp_path):
    released_detector.write_detections(audio_directory, tmp_path / "out.tsv", labels=["rattle"])
    assert set(read_tsv(tmp_path / "out.tsv")["event_label"]) == {"rattle"}


def test_audacity_format_writes_one_track_per_recording(
    released_detector, audio_directory, expected_events, tmp_path
):
    released_detector.write_detections(audio_directory, tmp_path / "tracks", format="audacity")
    for filename, events in expected_events.groupby("filename"):
        track = pd.read_csv((tmp_path / "tracks" / filename).with_suffix(".txt"), sep="\t", header=None)
        is_band = track[0] == "\\"
        bands_hz = measure_event_bands(audio_directory / filename, events[["onset", "offset"]].to_numpy())
        assert track.loc[is_band, [1, 2]].astype(float).to_numpy().tolist() == bands_hz.tolist()
        rows = track[~is_band].astype({0: float}).to_numpy().tolist()
        assert rows == events[["onset", "offset", "event_label"]].to_numpy().tolist()


def test_raven_times_accumulate_across_recordings(
    released_detector, audio_directory, expected_events, tmp_path
):
    released_detector.write_detections(audio_directory, tmp_path / "out.selections.txt")
    table = read_tsv(tmp_path / "out.selections.txt")
    start_seconds = expected_events["filename"].map(dict(zip(DURATIONS_SECONDS, [0, 5, 7.5], strict=True)))
    np.testing.assert_allclose(table["Begin Time (s)"], start_seconds + expected_events["onset"])
    np.testing.assert_allclose(table["File Offset (s)"], expected_events["onset"])
    assert table["Annotation"].tolist() == expected_events["event_label"].tolist()


@pytest.mark.parametrize(("shard_count", "expected_file_counts"), [(2, [1, 2]), (4, [1, 1, 1, 0])])
def test_shards_together_equal_one_run(
    released_detector, audio_directory, expected_events, tmp_path, shard_count, expected_file_counts
):
    tables = []
    for shard_number in range(1, shard_count + 1):
        output_path = tmp_path / f"{shard_number}.tsv"
        released_detector.write_detections(
            audio_directory, output_path, shard=f"{shard_number}/{shard_count}"
        )
        tables.append(read_tsv(output_path))
    assert [table["filename"].nunique() for table in tables] == expected_file_counts
    combined = pd.concat([table for table in tables if len(table)], ignore_index=True)
    pd.testing.assert_frame_equal(combined, expected_events, rtol=0, atol=2e-4)


def test_frame_score_file_equals_frame_scores(released_detector, audio_directory, expected_events, tmp_path):
    released_detector.write_detections(audio_directory, tmp_path / "out.tsv", frame_scores=tmp_path / "s.tsv")
    pd.testing.assert_frame_equal(read_tsv(tmp_path / "out.tsv"), expected_events)
    table = read_tsv(tmp_path / "s.tsv")
    for filename, duration_seconds in DURATIONS_SECONDS.items():
        rows = table[table["filename"] == filename]
        expected = released_detector.frame_scores(audio_directory / filename)
        np.testing.assert_allclose(rows[released_detector.labels], expected, atol=1e-4)
        assert [*rows["onset"], duration_seconds] == [0, *rows["offset"]]


def test_frame_score_file_keeps_seven_digits_and_escapes_names():
    name = 'a\t"b", c.wav'
    random_scores = 10 ** np.random.default_rng(0).uniform(-30, 0, 98)
    scores = np.append(random_scores, [0, 1]).astype(np.float32).reshape(50, 2)
    stream = io.StringIO()
    FrameScoreWriter(stream, ["dog", "=cat"]).write(name, np.arange(51) * 0.04, scores)
    table = read_tsv(io.StringIO(stream.getvalue()))
    assert list(table) == ["filename", "onset", "offset", "dog", "'=cat"]
    assert set(table["filename"]) == {name}
    np.testing.assert_allclose(table.iloc[:, 3:], scores, rtol=6e-7)
    np.testing.assert_allclose(table["offset"], np.arange(1, 51) * 0.04)


def test_clock_times_are_relative_to_the_filename_timestamp(released_detector, audio_directory, tmp_path):
    released_detector.write_detections(audio_directory, tmp_path / "out.tsv", clock_times=True)
    table = read_tsv(tmp_path / "out.tsv")
    start_times = table["filename"].map(lambda name: datetime.strptime(name, "%Y%m%d_%H%M%S.wav"))
    for column in ("onset", "offset"):
        elapsed_seconds = (pd.to_datetime(table[f"clock_{column}"]) - start_times).dt.total_seconds()
        np.testing.assert_allclose(elapsed_seconds, table[column], atol=5e-4)


def test_clock_times_require_a_timestamp(released_detector, tmp_path):
    with pytest.raises(InputError, match=r"a\.wav: `clock_times` requires a date and time"):
        released_detector.write_detections(tmp_path / "a.wav", clock_times=True)


@pytest.mark.parametrize(("filename", "format", "read_table"), TABLE_FORMATS)
def test_written_table_equals_classify(
    released_detector, audio_directory, tmp_path, filename, format, read_table
):
    released_detector.write_classifications(audio_directory, tmp_path / filename, format, top=2)
    table = read_table(tmp_path / filename)
    assert len(table) == 2 * len(DURATIONS_SECONDS)
    pd.testing.assert_frame_equal(table, released_detector.classify(audio_directory, top=2))


@pytest.fixture(params=["write_detections", "write_classifications"])
def write_results(request, released_detector):
    return getattr(released_detector, request.param)


def test_existing_output_requires_force(write_results, audio_directory, tmp_path):
    output_path = tmp_path / "out.tsv"
    output_path.write_text("old")
    with pytest.raises(InputError, match="already exists; give `force` to replace it"):
        write_results(audio_directory, output_path)
    assert output_path.read_text() == "old"
    write_results(audio_directory, output_path, force=True)
    assert set(read_tsv(output_path)["filename"]) == set(DURATIONS_SECONDS)


def test_output_cannot_replace_an_input(write_results, tmp_path):
    (tmp_path / "a.wav").touch()
    with pytest.raises(InputError, match="already reads or writes"):
        write_results(tmp_path, tmp_path / "a.wav", force=True)


def test_other_results_are_written_if_one_recording_fails(write_results, audio_directory, tmp_path):
    directory = shutil.copytree(audio_directory, tmp_path / "audio")
    (directory / "empty.wav").touch()
    with pytest.raises(InputError, match=r"empty\.wav: .*\n1 of 4 recordings failed"):
        write_results(directory, tmp_path / "out.tsv")
    assert set(read_tsv(tmp_path / "out.tsv")["filename"]) == set(DURATIONS_SECONDS)


def test_nothing_is_written_if_all_recordings_fail(write_results, tmp_path):
    (tmp_path / "empty.wav").touch()
    with pytest.raises(InputError, match=r"empty\.wav"):
        write_results(tmp_path, tmp_path / "out.tsv")
    assert [path.name for path in tmp_path.iterdir()] == ["empty.wav"]


@pytest.mark.parametrize("shard", [None, "2/2"])
def test_detection_csv_has_byte_order_mark_and_reads_back(
    released_detector, audio_directory, tmp_path, shard
):
    released_detector.write_detections(audio_directory, tmp_path / "out.csv", shard=shard)
    assert (tmp_path / "out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"filename,")
    assert len(read_annotations(tmp_path / "out.csv").events) == len(pd.read_csv(tmp_path / "out.csv"))


def test_classification_csv_has_byte_order_mark(released_detector, audio_directory, tmp_path, run_cli):
    run_cli("classify", released_detector.path, audio_directory, "--out", "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"filename,")


def test_unreadable_subdirectory_is_listed_failure(released_detector, audio_directory, tmp_path):
    directory = shutil.copytree(audio_directory, tmp_path / "audio")
    (directory / "south").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match=r"south: cannot be listed .*\n1 of the directories failed"):
        released_detector.write_detections(directory, tmp_path / "out.tsv")
    assert set(read_tsv(tmp_path / "out.tsv")["filename"]) == set(DURATIONS_SECONDS)


def test_list_of_arrays_is_written_as_it_is_detected(released_detector, corpus, tmp_path):
    samples = read_audio(corpus / "test/test_00.wav", 16000)
    arrays = [np.column_stack([0 * samples, samples])] * 2
    released_detector.write_detections(arrays, tmp_path / "out.tsv", sample_rate_hz=16000, channel=2)
    expected = released_detector.detect(arrays, 16000, channel=2)
    assert len(expected)
    written = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    pd.testing.assert_frame_equal(written, expected.assign(filename=expected["filename"] + ".wav"))
