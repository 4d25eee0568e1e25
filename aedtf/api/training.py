"""`aedtf.train`."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from aedtf.api.common import (
    NetworkSource,
    build_corpus_record,
    load_network_function,
    make_training_options,
    select_pipeline,
)
from aedtf.config.archive import make_model_path, read_model_pipeline
from aedtf.config.loading import read_pipeline, serialize_config
from aedtf.config.options import DEFAULT_READING, Reading, TrainingOptions
from aedtf.config.pipeline import Pipeline
from aedtf.config.systems import SYSTEMS
from aedtf.data.annotations.dataframes import TableSource, to_table_source
from aedtf.data.dataset import TrainingCorpus, log_dataset
from aedtf.data.recording import fingerprint_recordings
from aedtf.detector import Detector, load
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.startup import start_tensorflow
from aedtf.utils.atomic import check_path_conflicts, validate_output_file
from aedtf.utils.file_kinds import FileKind
from aedtf.utils.files import PathLike, hash_file, to_paths
from aedtf.utils.progress import log


def train(
    data: TableSource,
    pipeline: PathLike | None = None,
    *,
    out: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = TrainingOptions.seed,
    init: PathLike | None = None,
    train_noise: Sequence[PathLike] = (),
    reviewed: Sequence[PathLike] = (),
    labels: Sequence[str] | None = None,
    reading: Reading = DEFAULT_READING,
    network: NetworkSource | None = None,
    encoder: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Train a model, save it, and return it.

    After the process is terminated, the same call resumes. Ctrl-C ends training early, and saves the best
    model so far; if `out` exists, under another name, which is the result's `path`.

    Parameters
    ----------
    data
        A directory of annotated recordings or clips, or a DataFrame of labels as `check` takes it.
    pipeline
        A built-in name or a TOML file. By default, `detector` for events and `classifier` for clips.
    out
        The `.keras` file to write. By default, a new one in `saved_models/`.
    minutes
        The wall-clock budget of the whole call; 10 by default.
    steps
        A number of training steps instead, which makes the run repeatable.
    seed
        The seed of the initial weights and the batches.
    init
        A model to continue from. Its classes may differ.
    train_noise
        Files or directories of background audio, with none of the classes in it, to mix into training.
    reviewed
        Review tables that a report's page saved, each in the directory of its audio.
    labels
        Train only on these classes.
    reading
        Options for ambiguous files.
    network
        A function that builds Keras layers from features `[batch, frames, bands, channels]` to
        `[batch, frames, units]`, or a Python file that defines one named `network`.
    encoder
        The pretrained encoder: "auto", "none", a name such as "whisper-tiny", two names joined by "+", or a
        directory. By default, the pipeline's, which is "auto" for `detector` and `classifier`.
    force
        Replace `out` if it exists, unless training is interrupted.
    """
    start_time = time.monotonic()
    options = make_training_options(minutes, steps, seed, train_noise, network, labels, encoder)
    source = to_table_source(data)
    if init and (network or encoder):
        other_name = format_parameter("network" if network else "encoder")
        raise ParameterError("init", f"and {other_name} are mutually exclusive: a model keeps its layers")
    network_function = load_network_function(options.network)
    requested_pipeline = None if pipeline is None else read_pipeline(pipeline)
    if init:
        requested_pipeline = _get_warm_start_pipeline(Path(init), requested_pipeline)
    if out is not None and Path(out).suffix != ".keras":
        raise ParameterError("out", f"must end in .keras, got {out}")
    validate_output_file(make_model_path(Path(), "") if out is None else Path(out), force, FileKind.MODEL)

    corpus = TrainingCorpus.read(source, options.train_noise, options.labels, reading, to_paths(reviewed))
    selected_pipeline = select_pipeline(requested_pipeline, corpus.task, network_function, options.encoder)
    path = (
        make_model_path(corpus.root, Path(pipeline or selected_pipeline.system).stem)
        if out is None
        else Path(out)
    )
    if path.exists():
        check_path_conflicts([path], _list_input_paths(corpus, pipeline, network, *to_paths(reviewed)))
    dataset = corpus.build_dataset(selected_pipeline)
    log_dataset(dataset, selected_pipeline)
    run_description = {
        "output": None if out is None else path.name,
        "pipeline": serialize_config(selected_pipeline),
        "encoder": serialize_config(dataset.pipeline.get_encoder()),  # "auto" gives none while offline
        "network": network_function.fingerprint,
        "init": init and hash_file(Path(init)),
        "data": fingerprint_recordings(
            corpus.recordings,
            corpus.validation_recordings,
            corpus.noise_recordings,
            corpus.reviewed_recordings,
        ),
        "budget": [options.budget_minutes, options.steps],
        "seed": options.seed,
    }

    start_tensorflow()
    from aedtf.model.keras_backend import KerasBackend
    from aedtf.training.distributed import get_cluster_context
    from aedtf.training.run_config import RunConfig
    from aedtf.training.saving import train_and_save

    distribution = get_cluster_context()  # must precede any other use of TensorFlow, such as loading `init`
    log.info(f"Training on {distribution.describe_devices()}.")
    run_config = RunConfig(
        steps=options.steps,
        deadline=options.budget_minutes and start_time + 60 * options.budget_minutes,
        seed=options.seed,
        initial_model=load(init).model if init else None,
        build_network=network_function.build,
        save_on_interrupt=True,
        distribution=distribution,
        record=build_corpus_record(source, reading),
    )
    model, saved_path = train_and_save(dataset, run_config, path, force, run_description)
    return Detector(KerasBackend(model), saved_path)


def _list_input_paths(corpus: TrainingCorpus, *arguments: object) -> list[Path]:
    """Return the corpus's audio and annotation files, and those of `arguments` that are paths."""
    recordings = [
        *corpus.recordings,
        *corpus.validation_recordings,
        *corpus.noise_recordings,
        *corpus.reviewed_recordings,
    ]
    corpus_paths = [path for recording in recordings for path in (recording.path, recording.annotation_path)]
    return [Path(path) for path in (*corpus_paths, *arguments) if isinstance(path, str | os.PathLike)]


def _get_warm_start_pipeline(model_path: Path, requested: Pipeline | None) -> Pipeline:
    """Keep the model's front end, network and encoder, and take the other sections from any `requested`."""
    stored = read_model_pipeline(model_path)
    if not SYSTEMS[stored.system].supports_warm_start:
        raise ParameterError("init", f"cannot continue a {stored.system} model, which is trained in stages")
    if requested is None:
        return stored
    if requested.system != stored.system:
        raise InputError(
            f"{model_path}: is a {stored.system} model, which a {requested.system} pipeline cannot continue"
        )
    kept_sections = {
        name: getattr(stored, name) for name in ("front_end", "network", "encoder") if hasattr(stored, name)
    }
    return msgspec.structs.replace(requested, **kept_sections)
