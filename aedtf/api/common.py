"""What `train`, `tune` and `crossval` share: the user's network, and the start of the training record."""

import inspect
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aedtf.config.encoders import NO_ENCODER
from aedtf.config.loading import DEFAULT_PIPELINE_NAMES, read_pipeline, use_custom_network, use_encoder
from aedtf.config.metadata import StoredReading, Task, TrainingRecord
from aedtf.config.options import Reading, TrainingOptions
from aedtf.config.pipeline import Pipeline
from aedtf.data.dataframe_corpus import CorpusSource
from aedtf.data.encoder_files import validate_encoder_source
from aedtf.data.encoder_selection import split_encoder_sources
from aedtf.data.split_directories import find_splits
from aedtf.errors import InputError, ParameterError
from aedtf.startup import start_tensorflow
from aedtf.utils.files import PathLike, hash_file, to_paths

NetworkSource = Callable[..., Any] | PathLike


class NetworkFunction(NamedTuple):
    """The function that builds a user's layers, if any, and a text that changes when it does."""

    build: Callable[..., Any] | None = None
    fingerprint: str | None = None


def make_training_options(
    minutes: float | None,
    steps: int | None,
    seed: int,
    train_noise: Sequence[PathLike],
    network: NetworkSource | None,
    labels: Sequence[str] | None,
    encoder: PathLike | None,
) -> TrainingOptions:
    """Validate the keywords of a public function, whose paths may be strings."""
    encoder_name = None if encoder is None else str(encoder)
    for source in split_encoder_sources(encoder_name or NO_ENCODER):
        validate_encoder_source(source)
    return TrainingOptions(
        minutes=minutes,
        steps=steps,
        seed=seed,
        train_noise=to_paths(train_noise),
        network=network if network is None or callable(network) else Path(network),
        labels=labels,
        encoder=encoder_name,
    )


def load_network_function(network: Callable[..., Any] | Path | None) -> NetworkFunction:
    """Return `network` itself if it is a function, or the function `network` that its Python file defines."""
    if network is None:
        return NetworkFunction()
    if callable(network):
        try:
            return NetworkFunction(network, inspect.getsource(network))
        except OSError, TypeError:  # defined interactively, or not a plain function
            return NetworkFunction(network, getattr(network, "__qualname__", type(network).__qualname__))
    if not network.is_file() or network.suffix != ".py":
        raise ParameterError("network", f"must be a Python file, got {network}")
    start_tensorflow()  # before the file imports Keras
    build = runpy.run_path(str(network)).get("network")
    if not callable(build):
        raise InputError(f"{network}: defines no function named network")
    return NetworkFunction(build, hash_file(network))


def select_pipeline(
    requested: Pipeline | None, task: Task, network: NetworkFunction, encoder: str | None
) -> Pipeline:
    """Return `requested` or the task's default pipeline, with any network or encoder that is given."""
    pipeline = requested or read_pipeline(DEFAULT_PIPELINE_NAMES[task])
    return use_encoder(use_custom_network(pipeline) if network.build else pipeline, encoder)


def build_corpus_record(source: CorpusSource, reading: Reading) -> TrainingRecord:
    """Return a record that has only what `evaluate` needs to read the corpus again."""
    test_corpus = (
        str(source.resolve()) if isinstance(source, Path) and "test" in find_splits(source) else None
    )
    return TrainingRecord(test_corpus=test_corpus, reading=StoredReading.from_reading(reading))
