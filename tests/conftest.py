"""Shared fixtures. Nothing here imports TensorFlow until a test asks for a model."""

import itertools
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import aedtf
from aedtf.audio.io import write_wav
from aedtf.cli import main
from aedtf.data.synthetic import SAMPLE_RATE_HZ, SOUND_GENERATORS, write_corpus
from aedtf.startup import start_tensorflow
from aedtf.utils.progress import log
from tests.encoder_checkpoints import CONFIGS as ENCODER_CONFIGS
from tests.encoder_checkpoints import write_checkpoint

TEST_DIRECTORY = Path(__file__).parent
SHARED_DIRECTORY = TEST_DIRECTORY.parents[1] / "shared"

# Tests and their subprocesses see neither the network nor the user's cache of pretrained encoders.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = str(TEST_DIRECTORY / "absent_cache")


class CliResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="Fail a skipped test unless it is marked may_skip."
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(name.startswith("trained_") for name in item.fixturenames):
            item.add_marker(pytest.mark.slow)


def fail_unexpected_skip(report, node):
    if report.skipped and node.config.getoption("--fail-on-skip") and not node.get_closest_marker("may_skip"):
        report.outcome = "failed"
        report.longrepr = f"Unexpected skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_unexpected_skip((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_unexpected_skip((yield), collector)


@pytest.fixture(autouse=True)
def configure_tensorflow():
    """Apply the product's TensorFlow options in tests that import it directly."""
    if "tensorflow" in sys.modules:
        start_tensorflow()


@pytest.fixture(autouse=True)
def isolate_log_handlers(monkeypatch):
    """The CLI binds a handler to the current test's standard error."""
    monkeypatch.setattr(log, "handlers", [])


@pytest.fixture
def logged_warnings(monkeypatch):
    """The list of warnings that the test causes."""
    messages = []
    monkeypatch.setattr(log, "warning", messages.append)
    return messages


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """A function that runs the command in this process, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_arguments(*arguments):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as error:
            return CliResult(error.code, *capsys.readouterr())
        return CliResult(0, *capsys.readouterr())

    return run_arguments


@pytest.fixture(scope="session")
def shared_directory():
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("needs the corpora and samples in ../shared")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def tiny_pipelines():
    """The path of a small pipeline file, by system."""
    return {path.stem.removeprefix("tiny_"): path for path in TEST_DIRECTORY.glob("pipelines/tiny_*.toml")}


@pytest.fixture(scope="session")
def encoder_directories(tmp_path_factory):
    """The directory of a checkpoint with random weights, by encoder. Tests must not change them."""
    root = tmp_path_factory.mktemp("encoders")
    return {name: write_checkpoint(name, root / name) for name in ENCODER_CONFIGS}


@pytest.fixture(scope="session")
def released_models():
    """The path of a small format 1 model, by system. Use these where a test needs any model."""
    return {path.stem: path for path in TEST_DIRECTORY.glob("format_1/*.keras")}


@pytest.fixture(scope="session")
def released_detector(released_models):
    """The format 1 `detector`. It detects the classes of `corpus`."""
    return aedtf.load(released_models["detector"])


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A synthetic detection corpus of 10 s recordings. Tests must not change it."""
    root = tmp_path_factory.mktemp("synthetic")
    write_corpus(root, {"train": 20, "validation": 4, "test": 3}, 10)
    return root


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Synthetic clips of 0.3 to 1.5 s, in class directories. Tests must not change them."""
    root = tmp_path_factory.mktemp("clips")
    rng = np.random.default_rng(0)
    for (split, count), (label, generate_sound) in itertools.product(
        {"train": 10, "test": 4}.items(), SOUND_GENERATORS.items()
    ):
        (root / split / label).mkdir(parents=True)
        for index in range(count):
            sound = generate_sound(np.arange(rng.integers(4800, 14000)) / SAMPLE_RATE_HZ, rng)
            samples = np.pad(0.1 * sound / sound.std(), rng.integers(0, 5000, 2))
            samples += rng.normal(0, 0.002, len(samples))
            write_wav(root / split / label / f"{index}.wav", samples, SAMPLE_RATE_HZ)
    return root


@pytest.fixture(scope="session")
def train_tiny_model(tiny_pipelines, tmp_path_factory):
    def train_system(system, data, steps):
        path = tmp_path_factory.mktemp("model") / f"{system}.keras"
        return aedtf.train(data, tiny_pipelines[system], out=path, steps=steps)

    return train_system


# A test that uses a fixture named `trained_*` is marked slow.
@pytest.fixture(scope="session")
def trained_detector(train_tiny_model, corpus):
    return train_tiny_model("detector", corpus, steps=400)


@pytest.fixture(scope="session")
def trained_cnn(train_tiny_model, corpus):
    return train_tiny_model("cnn", corpus, steps=400)


@pytest.fixture(scope="session")
def trained_multires(train_tiny_model, corpus):
    return train_tiny_model("multires", corpus, steps=400)


@pytest.fixture(scope="session")
def trained_classifier(train_tiny_model, clips):
    return train_tiny_model("classifier", clips, steps=300)


@pytest.fixture(scope="session")
def trained_bottleneck(train_tiny_model, clips):
    return train_tiny_model("bottleneck", clips, steps=150)


@pytest.fixture(params=["cnn", "multires", "detector"])
def trained_event_model(request):
    """Each detection system in turn."""
    return request.getfixturevalue(f"trained_{request.param}")


@pytest.fixture(params=["classifier", "bottleneck"])
def trained_clip_model(request):
    """Each clip system in turn."""
    return request.getfixturevalue(f"trained_{request.param}")
