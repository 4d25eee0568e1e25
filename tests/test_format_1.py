"""Files of format 1, and the results that they gave when saved. Never replace the fixtures: migrate them."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import msgspec
import numpy as np
import pytest

import aedtf
import aedtf.model
from aedtf.config.archive import FORMAT_VERSION
from aedtf.config.loading import list_built_in_files
from aedtf.data.corpus import read_split
from aedtf.data.recording import fingerprint_recordings, make_unlabeled_recordings

FIXTURES = Path(__file__).with_name("format_1")
SCENE = FIXTURES / "scene.flac"
RESULTS = json.loads((FIXTURES / "results.json").read_bytes())
SYSTEMS = [*list_built_in_files("pipelines"), "custom"]
COMMON_RECORD_KEYS = {
    "test_data", "reading", "seed", "steps", "steps_done", "best_step", "interrupted", "curves", "validation",
    "confusion",
}  # fmt: skip


def read_stored_config(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))


def read_stored_weights(path):
    weights = {}

    def add_dataset(name, item):
        if isinstance(item, h5py.Dataset):
            weights[name] = item[()]

    with zipfile.ZipFile(path) as archive, h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file:
        file.visititems(add_dataset)
    return weights


def copy_with_config(source, destination, edit_config):
    stored = read_stored_config(source)
    edit_config(stored["config"])
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(destination, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, json.dumps(stored) if name == "config.json" else original.read(name))
    return destination


@pytest.mark.parametrize("system", SYSTEMS)
def test_released_model_gives_recorded_results(system):
    detector = aedtf.load(FIXTURES / f"{system}.keras")
    expected = RESULTS[system]
    assert detector.labels == expected["labels"]
    assert system in detector.describe()
    np.testing.assert_allclose(detector.frame_scores(SCENE)[::25], expected["frame_scores"], atol=1e-3)
    tables = {"classify": detector.classify(SCENE, top=3)}
    if "detect" in expected:
        tables["detect"] = detector.detect(SCENE)
    for name, table in tables.items():
        assert table.values.tolist() == [pytest.approx(row, abs=1e-3) for row in expected[name]]


@pytest.mark.parametrize("system", SYSTEMS)
def test_keras_loads_the_same_model_as_aedtf(system):
    path = FIXTURES / f"{system}.keras"
    model = keras.saving.load_model(path, safe_mode=True)
    expected = aedtf.load(path).model
    assert model.get_config() == expected.get_config()
    assert all(map(np.array_equal, model.get_weights(), expected.get_weights(), strict=True))


@pytest.mark.parametrize("system", SYSTEMS)
def test_saved_model_has_the_released_names(system, tmp_path):
    fixture_path = FIXTURES / f"{system}.keras"
    saved_path = tmp_path / "saved.keras"
    aedtf.load(fixture_path).model.save(saved_path)

    np.testing.assert_equal(read_stored_weights(saved_path), read_stored_weights(fixture_path))
    saved = read_stored_config(saved_path)
    expected = read_stored_config(fixture_path)
    assert saved["registered_name"] == "aedtf>DetectorModel"
    saved_pipeline = saved["config"].pop("pipeline")
    expected_pipeline = expected["config"].pop("pipeline")
    assert saved["config"] == expected["config"] | {"format_version": FORMAT_VERSION}
    assert saved_pipeline.pop("system") == expected_pipeline.pop("system")
    assert saved_pipeline.keys() - {"encoder"} == expected_pipeline.keys()
    for section, table in expected_pipeline.items():
        assert saved_pipeline[section].items() >= table.items()


@pytest.mark.parametrize(("system", "position", "name"), [("cnn", 0, "mean"), ("bottleneck", 1, "deviation")])
def test_weights_of_equal_shape_keep_their_positions(system, position, name):
    path = FIXTURES / f"{system}.keras"
    variable = getattr(aedtf.load(path).model.front_end, name)
    np.testing.assert_array_equal(variable.numpy(), read_stored_weights(path)[f"front_end/vars/{position}"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_record_is_the_stored_dictionary(system):
    path = FIXTURES / f"{system}.keras"
    assert aedtf.load(path).record == read_stored_config(path)["config"]["record"]


@pytest.mark.slow
@pytest.mark.parametrize(("system", "extra_key"), [("cnn", "decoder"), ("bottleneck", "descriptors")])
def test_new_record_has_the_released_keys(system, extra_key, clips, tmp_path):
    stored = read_stored_config(FIXTURES / f"{system}.keras")["config"]
    (tmp_path / "pipeline.toml").write_bytes(msgspec.toml.encode(stored["pipeline"]))
    record = aedtf.train(clips, tmp_path / "pipeline.toml", steps=1, out=tmp_path / "model.keras").record
    assert record.keys() == COMMON_RECORD_KEYS | {
        extra_key,
        "task",
        "training_audio_ids",
        "validation_audio_ids",
    }
    for key in ("reading", "confusion", extra_key):
        assert record[key].keys() == stored["record"][key].keys()


@pytest.mark.slow
def test_export_sidecar_has_the_released_keys(tmp_path):
    aedtf.load(FIXTURES / "detector.keras").export(tmp_path / "served", "savedmodel")
    sidecar = json.loads((tmp_path / "served.json").read_bytes())
    assert sidecar.keys() == {
        "export_version", "labels", "seamed", "sample_rate_hz", "hop_samples", "block_frames",
        "input_samples", "samples_before", "carry_shape",
    }  # fmt: skip
    assert sidecar["export_version"] == 1
    assert sidecar["seamed"] == [1]


def test_evaluate_applies_the_stored_reading(corpus, tmp_path):
    def set_reading(config):
        config["record"]["reading"] |= {"map": {"buzzer": "rattle"}, "ignore": ["whistle"]}

    path = copy_with_config(FIXTURES / "detector.keras", tmp_path / "model.keras", set_reading)
    assert aedtf.load(path).evaluate(corpus)["per_class"]["rattle"]["reference_events"] > 0
    assert "whistle" not in aedtf.load(path).evaluate(corpus)["per_class"]


def test_inspect_draws_the_stored_curves_and_confusion(tmp_path):
    directory = aedtf.load(FIXTURES / "detector.keras").inspect(out=tmp_path / "figures")
    assert {"curves.png", "confusion.png"} <= {path.name for path in directory.iterdir()}


@pytest.mark.slow
def test_released_search_directory_resumes(tmp_path):
    search = shutil.copytree(FIXTURES / "search", tmp_path / "search")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for path in (SCENE, search / "events.tsv", search / "review.tsv"):
        shutil.copy(path, corpus)
    stored_trial = json.loads((search / "unfinished/trials/0.json").read_bytes())

    result = aedtf.tune(corpus, search / "search.toml", out=search / "unfinished")

    assert list(result.trials["status"]) == ["completed", "completed"]
    assert result.trials["seconds"][0] == stored_trial["seconds"]
    assert result.trials["frame_error"][0] == stored_trial["scores"]["frame_error"]
    assert json.loads((result.folder / "trials/1.json").read_bytes()).keys() == stored_trial.keys()


def test_fingerprint_of_clips_and_noise_is_the_released_one(tmp_path):
    (tmp_path / "dog").mkdir()
    shutil.copy(SCENE, tmp_path / "dog")
    expected = "b9b976f778400c2c4755d84d259e864445f49d690e01fd9a403a17f76a8d1714"
    assert (
        fingerprint_recordings(read_split(tmp_path, "train"), make_unlabeled_recordings([SCENE])) == expected
    )


@pytest.mark.parametrize("load", [aedtf.load, keras.saving.load_model], ids=["aedtf", "keras"])
@pytest.mark.parametrize(
    ("version", "remedy"), [(0, "train it again"), (FORMAT_VERSION + 1, "upgrade aedtf")]
)
def test_other_format_version_is_rejected(tmp_path, load, version, remedy):
    path = copy_with_config(
        FIXTURES / "cnn.keras", tmp_path / "model.keras", lambda config: config.update(format_version=version)
    )
    # Keras wraps an error of `from_config` in a TypeError.
    with pytest.raises((aedtf.InputError, TypeError), match=remedy):
        load(path)
