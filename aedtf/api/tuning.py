"""`aedtf.tune`."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from aedtf.api.common import NetworkSource, build_corpus_record, load_network_function, make_training_options
from aedtf.config.archive import MODEL_DIRECTORY
from aedtf.config.metadata import Task
from aedtf.config.options import DEFAULT_READING, DEFAULT_SEARCH, Reading, TrainingOptions
from aedtf.config.search import read_search
from aedtf.data.annotations.dataframes import TableSource, to_table_source
from aedtf.data.dataset import TrainingCorpus
from aedtf.data.encoder_selection import drop_unavailable_encoder
from aedtf.data.grouping import Grouping
from aedtf.data.recording import fingerprint_recordings
from aedtf.detector import Detector, load
from aedtf.errors import InputError
from aedtf.experiments.trial_store import TrialStore
from aedtf.startup import start_tensorflow
from aedtf.utils.files import PathLike
from aedtf.utils.run_directory import RunDirectory

GROUPING_KEY = "grouping by directory"  # in a manifest; absent in format 1


@dataclass(frozen=True)
class SearchResult:
    """The result of `tune`.

    Attributes
    ----------
    folder
        The search's directory.
    trials
        A row for each trial, with its validation metrics.
    tables
        The report's tables, by title. A worker has none, because its chief writes them.
    """

    folder: Path
    trials: pd.DataFrame
    tables: dict[str, pd.DataFrame]

    def best(self) -> Detector:
        """Load the model with the best validation objective."""
        return load(self.folder / "best.keras")


def tune(
    data: TableSource,
    search: PathLike | Mapping[str, Any] = DEFAULT_SEARCH,
    *,
    out: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = TrainingOptions.seed,
    train_noise: Sequence[PathLike] = (),
    labels: Sequence[str] | None = None,
    reading: Reading = DEFAULT_READING,
    network: NetworkSource | None = None,
    encoder: PathLike | None = None,
) -> SearchResult:
    """Search a pipeline's hyperparameters. The same call resumes an interrupted search.

    The parameters that are not listed are those of `train`. A `network`'s keyword arguments are varied as
    `network.options.NAME`.

    Parameters
    ----------
    search
        A built-in name, a TOML file, or its tables.
    out
        The search's directory. By default, one in `saved_models/` that is named for the data and the search.
    minutes
        The wall-clock budget of the whole search, which becomes a number of steps for each trial.
    steps
        The steps of each trial. By default, those of the search file.
    """
    start_time = time.monotonic()
    options = make_training_options(minutes, steps, seed, train_noise, network, labels, encoder)
    source = to_table_source(data)
    corpus = TrainingCorpus.read(source, options.train_noise, options.labels, reading)
    root = corpus.root
    network_function = load_network_function(options.network)
    parsed_search = read_search(search, corpus.task, network is not None, options.encoder)
    if corpus.task is Task.CLASSIFICATION and not corpus.validation_recordings:
        raise InputError(f"{root}: has too few clips for a validation split, which a search requires")
    corpus.validate_pipeline(parsed_search.pipeline)

    path = MODEL_DIRECTORY / f"{root.resolve().name}-{parsed_search.name}" if out is None else Path(out)
    parsed_search = parsed_search.restore_implicit_values(path)
    parsed_search = replace(parsed_search, pipeline=drop_unavailable_encoder(parsed_search.pipeline))
    groups_by_directory = _read_directory_grouping(path)
    if not groups_by_directory:  # all trials must have the same validation split
        grouping = Grouping("file, as in the stored search")
        corpus = TrainingCorpus.read(
            source, options.train_noise, options.labels, reading, select_grouping=lambda _: grouping
        )
    trial_steps = options.steps or parsed_search.config.steps
    other_recordings = [*corpus.validation_recordings, *corpus.reviewed_recordings]
    run_description = parsed_search.describe_run() | {  # these keys are stored
        "network": network_function.fingerprint,
        "training noise": fingerprint_recordings(corpus.noise_recordings)
        if corpus.noise_recordings
        else None,
        "data": fingerprint_recordings(corpus.recordings, other_recordings),
        "seed": options.seed,
        GROUPING_KEY: groups_by_directory or None,
        "budget": {"minutes": options.minutes} if options.minutes else {"steps": trial_steps},
    }
    directory = RunDirectory(path, "search", run_description, parsed_search.migrate_manifest)
    directory.read_manifest()  # rejects another run's directory before TensorFlow starts

    start_tensorflow()
    from aedtf.experiments.trials import TrialRunner
    from aedtf.experiments.tuning import run_search
    from aedtf.training.run_config import RunConfig

    store = TrialStore(path, parsed_search.objective)
    run_config = RunConfig(
        seed=options.seed, build_network=network_function.build, record=build_corpus_record(source, reading)
    )
    deadline = start_time + 60 * options.minutes if options.minutes else None
    tables = run_search(
        TrialRunner(parsed_search, corpus, run_config, store), directory, trial_steps, deadline
    )
    return SearchResult(path, store.build_table(), tables)


def _read_directory_grouping(search_directory: Path) -> bool:
    """Return False if the directory holds a search whose validation split ignores directories."""
    try:
        return bool(json.loads((search_directory / "search.json").read_bytes()).get(GROUPING_KEY))
    except OSError, AttributeError, ValueError:  # a new search, or a manifest that `RunDirectory` rejects
        return True
