"""Models of formats 2 and 3, and their results when saved. Never replace the fixtures: migrate them."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest

import aedtf
import aedtf.model
from aedtf.config.archive import read_model_config

SCENE = Path(__file__).with_name("format_1") / "scene.flac"
RESULTS = {
    directory / f"{name}.keras": results
    for directory in map(Path(__file__).with_name, ("format_2", "format_3"))
    for name, results in json.loads((directory / "results.json").read_bytes()).items()
}

pytestmark = pytest.mark.parametrize("path", RESULTS, ids=lambda path: f"{path.parent.name}-{path.stem}")


def test_released_model_gives_recorded_results(path):
    detector = aedtf.load(path)
    expected = RESULTS[path]
    np.testing.assert_allclose(detector.frame_scores(SCENE)[::25], expected["frame_scores"], atol=1e-3)
    tables = {"classify": detector.classify(SCENE, top=3)}
    if "detect" in expected:
        tables["detect"] = detector.detect(SCENE)
    for name, table in tables.items():
        assert table.values.tolist() == [pytest.approx(row, abs=1e-3) for row in expected[name]]


def test_keras_keeps_the_stored_record(path):
    assert keras.saving.load_model(path).get_config()["record"] == read_model_config(path)["record"]
