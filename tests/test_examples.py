import functools
import importlib.metadata
import json
import tempfile
from pathlib import Path

import pytest

import aedtf

NOTEBOOK_PATH = Path(__file__).parents[1] / "examples" / "labels_to_figure.ipynb"


@pytest.mark.slow
def test_notebook_runs(tmp_path, monkeypatch, tiny_pipelines):
    monkeypatch.setattr(aedtf, "train", functools.partial(aedtf.train, pipeline=tiny_pipelines["detector"]))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    variables = {}
    for cell in json.loads(NOTEBOOK_PATH.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(line for line in cell["source"] if not line.startswith("%")), variables)

    assert variables["counts"]["count"].sum() == len(variables["events"]) > 10
    assert [axes.get_title() for axes in variables["figure"].axes[:2]] == ["forest", "meadow"]


def test_version_is_that_of_the_distribution():
    assert aedtf.__version__ == importlib.metadata.version("aedtf")
