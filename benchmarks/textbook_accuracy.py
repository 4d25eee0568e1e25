"""Train the textbook CNN or DNN, tune its decoder as aedtf does, and evaluate it on the `test` split.

    python -m benchmarks.textbook_accuracy DATA --pipeline cnn --minutes 15

Only the time inside `model.fit` counts against its budget.
"""

from pathlib import Path
from typing import Literal

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from cyclopts import App

from aedtf.audio.ffmpeg import measure_duration_seconds
from aedtf.audio.io import read_audio
from aedtf.cli.runner import run_app
from aedtf.config.loading import read_pipeline
from aedtf.config.metadata import ModelSpec
from aedtf.data.corpus import read_split
from aedtf.data.dataset import TrainingCorpus
from aedtf.data.recording import Recording, concatenate_events
from aedtf.evaluation.counts import align_events
from aedtf.evaluation.metrics import compute_event_metrics
from aedtf.events import build_event_table, find_active_runs
from aedtf.inference.chains import to_output_activity
from aedtf.model.viterbi import Viterbi
from aedtf.reports.text import format_event_metrics
from aedtf.training.decoder_tuning import tune_decoder
from aedtf.utils.progress import log
from benchmarks.textbook import build_patch_dataset, build_untrained_model, fit_network
from tests.reference_networks import HOP_SAMPLES, HOP_SECONDS, SAMPLE_RATE_HZ, ReferenceModel

CHECKPOINT_COUNT = 15
VALIDATION_STRIDE_FRAMES = 7
COLLAR_SECONDS = 0.2
POSTERIOR_FLOOR = 1e-30


def main(
    data: Path,
    *,
    pipeline: Literal["cnn", "dnn"] = "cnn",
    minutes: float = 15,
    learning_rate: float = 2e-4,
    seed: int = 0,
) -> None:
    """Print the test metrics of a textbook network.

    Parameters
    ----------
    data
        A corpus with train, validation and test splits.
    """
    keras.utils.set_random_seed(seed)
    dataset = TrainingCorpus.read(data).build_dataset(read_pipeline(pipeline))
    training_recordings = read_split(data, "train")
    validation_recordings = read_split(data, "validation")
    test_recordings = read_split(data, "test")
    spec = build_decoder_spec(dataset.labels)

    model = build_untrained_model(dataset.pipeline, training_recordings, spec.state_count)
    optimizer = keras.optimizers.Adam(learning_rate)
    model.network.compile(optimizer, "categorical_crossentropy", metrics=["accuracy"])
    fit_with_checkpoints(
        model.network,
        build_patch_dataset(model, training_recordings, dataset.labels),
        build_patch_dataset(model, validation_recordings, dataset.labels, VALIDATION_STRIDE_FRAMES),
        duration_seconds=60 * minutes,
    )

    decoder = Viterbi(spec.chain_count, spec.state_count)
    log_posteriors = [compute_log_posteriors(model, recording) for recording in validation_recordings]
    log.info(tune_decoder(decoder, spec, dataset, log_posteriors))

    detected = detect_events(model, decoder, spec, test_recordings)
    durations_seconds = {
        recording.name: measure_duration_seconds(recording.path) for recording in test_recordings
    }
    events, labels = align_events(concatenate_events(test_recordings), detected, durations_seconds)
    print(format_event_metrics(compute_event_metrics(events, labels, COLLAR_SECONDS)))


def build_decoder_spec(labels: list[str]) -> ModelSpec:
    """Describe one chain over background and `labels`. Recordings are scored whole, so it has no context."""
    return ModelSpec(
        labels=tuple(labels),
        boundary_class_ids=(),
        sample_rate_hz=SAMPLE_RATE_HZ,
        hop_samples=HOP_SAMPLES,
        band_hz=(0, SAMPLE_RATE_HZ / 2),
        context_samples=(0, 0),
        gap_frames=0,
        chain_count=1,
        state_count=len(labels) + 1,
        look_ahead_frames=None,
        supports_detection=True,
        embedding_size=None,
    )


def fit_with_checkpoints(
    network: keras.Model,
    training_patches: tf.data.Dataset,
    validation_patches: tf.data.Dataset,
    duration_seconds: float,
) -> None:
    """Train `network`, and restore the checkpoint with the highest validation accuracy."""
    best_accuracy = -1.0
    best_weights = []
    for _ in range(CHECKPOINT_COUNT):
        frame_count = fit_network(network, training_patches, duration_seconds / CHECKPOINT_COUNT)
        loss, accuracy = network.evaluate(validation_patches, verbose=0)
        log.info(f"{frame_count:,} more frames: validation loss {loss:.3f}, accuracy {accuracy:.3f}")
        if accuracy > best_accuracy:
            best_accuracy = accuracy
            best_weights = network.get_weights()
    network.set_weights(best_weights)


def compute_log_posteriors(model: ReferenceModel, recording: Recording) -> np.ndarray:
    """Return `[1, frames, states]`."""
    posteriors = model.compute_posteriors(read_audio(recording.path, SAMPLE_RATE_HZ))
    return np.log(posteriors + POSTERIOR_FLOOR)[None]


def detect_events(
    model: ReferenceModel, decoder: Viterbi, spec: ModelSpec, recordings: list[Recording]
) -> pd.DataFrame:
    """Return the event table of all `recordings`."""
    rows = []
    for recording in recordings:
        (path,) = decoder.decode_sequences([compute_log_posteriors(model, recording)])
        runs = find_active_runs(to_output_activity(path, spec.state_count))
        for class_id, start_frame, end_frame in zip(*runs, strict=True):
            label = spec.labels[class_id]
            rows.append((recording.name, start_frame * HOP_SECONDS, end_frame * HOP_SECONDS, label))
    return build_event_table(rows)


if __name__ == "__main__":
    run_app(App(default_command=main, result_action="return_value"))
