"""`aedtf.crossval`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aedtf.api.common import NetworkSource, load_network_function, make_training_options, select_pipeline
from aedtf.audio.discovery import find_recordings
from aedtf.config.archive import MODEL_DIRECTORY, migrate_manifest, restore_implicit_values
from aedtf.config.loading import read_pipeline, serialize_config
from aedtf.config.options import DEFAULT_READING, Reading, ScoringOptions, TrainingOptions
from aedtf.data.annotations.dataframes import TableSource, to_table_source
from aedtf.data.corpus import Corpus
from aedtf.data.dataset import TrainingCorpus
from aedtf.data.encoder_selection import drop_unavailable_encoder
from aedtf.data.grouping import Grouping, select_fold_grouping
from aedtf.data.recording import (
    Recording,
    fingerprint_recordings,
    make_unlabeled_recordings,
    select_classes,
    select_labeled_recordings,
)
from aedtf.data.splits import assign_folds
from aedtf.data.validation import load_corpus
from aedtf.errors import InputError
from aedtf.evaluation.metrics import Metrics
from aedtf.startup import start_tensorflow
from aedtf.utils.atomic import remove_temporary_files
from aedtf.utils.files import PathLike, to_paths
from aedtf.utils.progress import log
from aedtf.utils.run_directory import RunDirectory, fingerprint_run


def crossval(
    data: TableSource,
    pipeline: PathLike | None = None,
    *,
    test_noise: Sequence[PathLike] = (),
    train_noise: Sequence[PathLike] = (),
    network: NetworkSource | None = None,
    encoder: PathLike | None = None,
    labels: Sequence[str] | None = None,
    reading: Reading = DEFAULT_READING,
    out: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = TrainingOptions.seed,
    collar_seconds: float = ScoringOptions.collar_seconds,
) -> Metrics:
    """Cross-validate a pipeline. The same call resumes an interrupted run.

    The parameters that are not listed are those of `train`.

    Parameters
    ----------
    data
        A corpus. Its splits are pooled, and its `fold` column gives the folds; without one there are up to
        five, which keep each directory together where there are enough of them.
    test_noise
        Files or directories of noise. Each file is also added to the test audio at 5, 10, 15 and 20 dB SNR.
    out
        The run's directory. By default, one in `saved_models/`.
    minutes, steps
        The budget of each fold; 10 minutes by default.
    collar_seconds
        The onset tolerance of event F1.

    Returns
    -------
    The pooled metrics on clean audio, with `folds`, `conditions`, and the run's directory as `folder`.
    """
    options = make_training_options(minutes, steps, seed, train_noise, network, labels, encoder)
    scoring = ScoringOptions(collar_seconds=collar_seconds)
    corpus = load_corpus(to_table_source(data), reading)
    root = corpus.root
    recordings = select_classes(_pool_splits(corpus), options.labels, root)
    grouping = select_fold_grouping(recordings)
    folds = _assign_valid_folds(recordings, grouping, root, reading)
    log.info(f"For the {len(set(folds))} folds, recordings are grouped by {grouping.description}.")
    requested_pipeline = None if pipeline is None else read_pipeline(pipeline)
    network_function = load_network_function(options.network)
    selected_pipeline = select_pipeline(requested_pipeline, corpus.task, network_function, options.encoder)
    test_noise_paths = find_recordings(to_paths(test_noise)) if test_noise else {}
    if test_noise_paths:
        selected_pipeline = selected_pipeline.configure_for_test_noise()
    if out is not None:
        selected_pipeline = restore_implicit_values(selected_pipeline, Path(out) / "crossval.json")
    selected_pipeline = drop_unavailable_encoder(selected_pipeline)
    training_corpus = TrainingCorpus(root, recordings, [], options.train_noise)
    training_corpus.validate_pipeline(selected_pipeline)

    run_description = {  # these keys are stored
        "pipeline": serialize_config(selected_pipeline),
        "data": fingerprint_recordings(recordings),
        "noise": fingerprint_recordings(make_unlabeled_recordings(test_noise_paths.values())),
        "training noise": fingerprint_recordings(training_corpus.noise_recordings),
        "network": network_function.fingerprint,
        "seed": options.seed,
        "budget": {"minutes": options.budget_minutes, "steps": options.steps},
    }
    if grouping.directories:  # the fingerprint of the data determines any other folds
        run_description["folds"] = fingerprint_run({"folds": folds})
    pipeline_name = Path(pipeline or selected_pipeline.system).stem
    default_name = f"{root.resolve().name}-{pipeline_name}-crossval-{fingerprint_run(run_description)}"
    path = MODEL_DIRECTORY / default_name if out is None else Path(out)
    directory = RunDirectory(path, "crossval", run_description, migrate_manifest)
    directory.read_manifest()  # rejects another run's directory before it is locked
    with directory.lock():
        remove_temporary_files(path)
        start_tensorflow()
        from aedtf.experiments.cross_validation import run_folds
        from aedtf.experiments.fold_runner import FoldRunner
        from aedtf.training.run_config import RunConfig

        if not directory.read_manifest():
            directory.write_manifest()
        runner = FoldRunner(
            root=root,
            task=corpus.task,
            pipeline=selected_pipeline,
            test_noise_paths=test_noise_paths,
            training_noise_paths=options.train_noise,
            run_config=RunConfig(
                steps=options.steps, seed=options.seed, build_network=network_function.build
            ),
            budget_minutes=options.budget_minutes,
            directory=path,
        )
        return run_folds(runner, recordings, folds, scoring.collar_seconds)


def _pool_splits(corpus: Corpus) -> list[Recording]:
    """Name the recordings from the corpus's root, because two splits may have the same filename."""
    recordings = select_labeled_recordings(corpus.recordings, corpus.root)
    return [
        replace(recording, name=recording.path.relative_to(corpus.root).as_posix())
        for recording in recordings
    ]


def _assign_valid_folds(
    recordings: list[Recording], grouping: Grouping, root: Path, reading: Reading
) -> list[str]:
    unassigned = [recording for recording in recordings if not recording.fold]
    if 0 < len(unassigned) < len(recordings) and not reading.group_by:
        raise InputError(
            f"{unassigned[0].annotation_path}: gives {unassigned[0].name} no fold, but others have one"
        )
    folds = assign_folds(grouping.apply(recordings))
    if len(set(folds)) < 2:
        raise InputError(f"{root}: cross-validation requires at least two folds or recordings")
    return folds
