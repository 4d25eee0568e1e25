import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import aedtf
from aedtf.audio.io import read_audio, write_wav


def run_python(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=True
    )


@pytest.fixture(scope="module")
def training_process(corpus, tiny_pipelines, tmp_path_factory):
    """The working directory and the result of `aedtf train`, run as a user would run it."""
    directory = tmp_path_factory.mktemp("work")
    arguments = ["train", corpus, "--pipeline", tiny_pipelines["cnn"], "--steps", 60]
    return directory, run_python("-m", "aedtf", *arguments, cwd=directory)


@pytest.mark.slow
def test_train_prints_only_the_model_path(training_process):
    directory, process = training_process
    (model_path,) = process.stdout.splitlines()
    assert model_path.startswith("saved_models")
    assert (directory / model_path).is_file()


@pytest.mark.slow
def test_train_hides_the_startup_messages_of_tensorflow(training_process):
    _, process = training_process
    assert [word for word in ("oneDNN", "cuda", "XLA", "WARNING", "absl") if word in process.stderr] == []


@pytest.mark.slow
def test_evaluate_module_takes_the_newest_model_and_its_corpus(training_process, corpus):
    directory, process = training_process
    metrics = json.loads(run_python("-m", "aedtf.evaluate", "--json", cwd=directory).stdout)
    assert metrics == aedtf.load(directory / process.stdout.strip()).evaluate(corpus)


def test_evaluating_a_model_equals_evaluating_its_detections(run_cli, released_detector, corpus):
    expected = released_detector.evaluate(corpus)
    detection = run_cli("detect", released_detector.path, corpus / "test", "--out", "new/detections.csv")
    assert (detection.exit_status, detection.stdout) == (0, "")
    tables = ["--reference", corpus / "test/events.tsv", "--detections", "new/detections.csv"]
    metrics = json.loads(run_cli("evaluate", *tables, "--audio", corpus / "test", "--json").stdout)
    assert metrics == expected | {"psds1": None, "psds2": None}


def test_evaluate_prints_percentages(run_cli, released_detector, corpus):
    expected = f"{100 * released_detector.evaluate(corpus)['frame_f1']:.1f}"
    assert expected in run_cli("evaluate", released_detector.path, corpus).stdout


def list_imported_modules(*arguments):
    profile = run_python("-X", "importtime", "-m", "aedtf", *arguments).stderr
    return {line.rpartition("|")[2].strip() for line in profile.splitlines()}


def test_help_imports_no_numerical_library():
    modules = list_imported_modules("--help")
    assert "aedtf.cli" in modules
    assert modules.isdisjoint({"tensorflow", "keras", "numpy", "pandas"})


def test_evaluating_tables_does_not_import_tensorflow(corpus):
    table = corpus / "test/events.tsv"
    arguments = ["evaluate", "--reference", table, "--detections", table, "--audio", table.parent]
    modules = list_imported_modules(*arguments)
    assert "aedtf.evaluation.metrics" in modules
    assert modules.isdisjoint({"tensorflow", "keras"})


def test_detect_finishes_a_directory_and_lists_its_failures(run_cli, released_detector, corpus, tmp_path):
    (tmp_path / "a.wav").write_text("not audio")
    shutil.copy(corpus / "test/test_00.wav", tmp_path / "b.wav")
    result = run_cli("detect", released_detector.path, tmp_path, "missing.wav", "--format", "jsonl")
    assert result.exit_status == 1
    assert {json.loads(line)["filename"] for line in result.stdout.splitlines()} == {"b.wav"}
    assert "a.wav: cannot be decoded" in result.stderr
    assert "missing.wav: No such file" in result.stderr


def test_detect_writes_frame_scores(run_cli, released_detector, corpus, tmp_path):
    path = corpus / "test/test_00.wav"
    assert run_cli("detect", released_detector.path, path, "--frame-scores", "frames.tsv").exit_status == 0
    frames = pd.read_csv(tmp_path / "frames.tsv", sep="\t")
    np.testing.assert_allclose(
        frames[released_detector.labels], released_detector.frame_scores(path), rtol=1e-6
    )
    assert (frames["onset"].iloc[0], frames["offset"].iloc[-1]) == (0, 10)


def test_detect_flags_equal_the_python_options(run_cli, released_detector, corpus):
    flags = ["--sensitivity", 0.7, "--min-duration", 0.6, "--merge-gap", 0.9, "--labels", "buzzer", "rattle"]
    result = run_cli("detect", released_detector.path, corpus / "test", *flags)
    expected = released_detector.detect(
        corpus / "test",
        sensitivity=0.7,
        min_duration_seconds=0.6,
        merge_gap_seconds=0.9,
        labels=["buzzer", "rattle"],
    )
    assert set(expected["event_label"]) == {"buzzer", "rattle"}
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout), sep="\t"), expected)


def test_detect_rejects_a_label_that_the_model_lacks(run_cli, released_detector, corpus):
    assert (
        "no class 'dog'"
        in run_cli("detect", released_detector.path, corpus / "test", "--labels", "dog").stderr
    )


@pytest.mark.parametrize(
    ("command", "filename"), [("train", "m.keras"), ("detect", "e.tsv"), ("classify", "c.tsv")]
)
def test_output_is_not_replaced_without_force(run_cli, released_models, corpus, tmp_path, command, filename):
    (tmp_path / filename).write_text("original")
    inputs = [corpus] if command == "train" else [released_models["detector"], corpus / "test"]
    result = run_cli(command, *inputs, "--out", filename)
    assert result == (1, "", f"aedtf: {filename}: already exists; give --force to replace it\n")
    assert (tmp_path / filename).read_text() == "original"


def test_force_replaces_the_output(run_cli, released_detector, corpus, tmp_path):
    (tmp_path / "e.tsv").write_text("original")
    assert (
        run_cli("detect", released_detector.path, corpus / "test", "--out", "e.tsv", "--force").exit_status
        == 0
    )
    assert (tmp_path / "e.tsv").read_text().startswith("filename\tonset\toffset\tevent_label\tscore\n")


@pytest.mark.parametrize(
    "command",
    ["train .", "evaluate {model} .", "evaluate --reference events.tsv --detections events.tsv --audio ."],
)
def test_event_past_the_end_of_its_audio_is_rejected(run_cli, released_models, corpus, tmp_path, command):
    shutil.copy(corpus / "test/test_00.wav", tmp_path / "a.wav")
    (tmp_path / "events.tsv").write_text("a.wav\t1\t2\tdog\na.wav\t1500\t1900\tdog\n")
    result = run_cli(*(word.format(model=released_models["detector"]) for word in command.split()))
    assert (result.exit_status, result.stdout) == (1, "")
    assert "events.tsv, line 2: the event starts at 1500 s, past the end of a.wav" in result.stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train missing", "missing: no such directory"),
        ("train . --minutes 0", "--minutes must be positive"),
        ("train . --minutes 1 --steps 1", "--minutes and --steps are mutually exclusive"),
        ("train . --out model.h5", "--out must end in .keras"),
        ("train . --epochs 3", "--epochs"),
        ("detect missing.keras a.wav", "missing.keras: No such file"),
        ("detect missing.keras", "no audio"),
        ("detect m.keras a.wav --sensitivity 1", "--sensitivity must be between 0 and 1"),
        ("detect m.keras a.wav --shard 0/3", "--shard must be K/N"),
        ("detect m.keras a.wav --clock-times", "--clock-times"),
        ("detect m.keras a.wav --out a.wav --force", "a.wav: "),
        ("classify m.keras a.wav --top 0", "--top must be at least 1"),
        ("export m.keras --out served --format savedmodel --quantise", "--quantise requires --format litert"),
        ("report m.keras a.wav --out page.pdf", "--out must end in .html"),
        ("evaluate", "no model in saved_models"),
        ("evaluate --reference a.tsv", "both --reference and --detections"),
        ("evaluate --reference a.tsv --detections b.tsv", "a.tsv: No such file"),
    ],
)
def test_bad_input_gives_a_one_line_error(run_cli, command, cause):
    result = run_cli(*command.split())
    assert result.exit_status != 0
    assert result.stdout == ""
    (message,) = result.stderr.splitlines()
    assert cause in message


def test_evaluate_against_gives_the_metrics_of_each_model(run_cli, released_models, corpus):
    arguments = ["evaluate", released_models["detector"], corpus, "--against", released_models["multires"]]
    metrics = json.loads(run_cli(*arguments, "--json").stdout)
    baseline_f1 = aedtf.load(released_models["multires"]).evaluate(corpus)["frame_f1"]
    own_row, baseline_row = metrics["comparison"]
    assert own_row["scores"]["frame_f1"]["value"] == pytest.approx(metrics["frame_f1"])
    assert baseline_row["scores"]["frame_f1"]["value"] == pytest.approx(baseline_f1)
    assert baseline_row["differences"]["frame_f1"]["value"] == pytest.approx(
        baseline_f1 - metrics["frame_f1"]
    )
    assert f"{100 * baseline_f1:.1f} [" in run_cli(*arguments).stdout


@pytest.mark.slow
def test_inspect_lists_each_class_under_one_resolution(run_cli, released_models):
    result = run_cli("inspect", released_models["multires"], "--out", "figures")
    assert result.exit_status == 0
    lines = [line for line in result.stdout.splitlines() if line.startswith(("10 ms:", "16 ms:"))]
    assert ["".join(lines).count(label) for label in ("buzzer", "rattle", "whistle")] == [1, 1, 1]


@pytest.fixture
def detect_in_dated_files(run_cli, released_detector, corpus, tmp_path):
    """A function of flags that detects in six files. Character 14 of each name is its index."""
    samples = read_audio(corpus / "test" / "test_00.wav", 16000)
    (tmp_path / "night").mkdir()
    for index, seconds in enumerate([10, 2, 3, 5, 4, 6]):
        write_wav(
            tmp_path / "night" / f"20240501_2{index % 4}000{index}.wav", samples[: 16000 * seconds], 16000
        )

    def run_detect(*flags):
        result = run_cli("detect", released_detector.path, "night", *flags)
        assert result.exit_status == 0
        return pd.read_csv(io.StringIO(result.stdout), sep="\t")

    return run_detect


def test_shards_are_balanced_and_together_equal_one_run(detect_in_dated_files):
    shards = [detect_in_dated_files("--shard", f"{number}/3") for number in (1, 2, 3)]
    file_indices = [{filename[14] for filename in shard["filename"]} for shard in shards]
    assert file_indices == [{"0"}, {"1", "2", "5"}, {"3", "4"}]
    merged = pd.concat(shards).sort_values(["filename", "onset"], ignore_index=True)
    pd.testing.assert_frame_equal(merged, detect_in_dated_files(), atol=2e-4)


def test_shard_without_recordings_is_an_empty_table(detect_in_dated_files):
    assert detect_in_dated_files("--shard", "9/9").empty


def test_clock_times_count_from_the_time_in_the_filename(detect_in_dated_files):
    events = detect_in_dated_files("--clock-times")
    start_times = pd.to_datetime(events["filename"], format="%Y%m%d_%H%M%S.wav")
    offsets_seconds = (pd.to_datetime(events["clock_offset"]) - start_times).dt.total_seconds()
    assert len(events) > 5
    assert list(offsets_seconds) == pytest.approx(list(events["offset"]))
