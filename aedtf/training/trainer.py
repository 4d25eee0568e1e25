"""One training run: from a dataset to a model with a tuned decoder and a complete record."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from aedtf.config.systems import SYSTEMS
from aedtf.data.dataset import TrainingDataset
from aedtf.training.finalization import estimate_finalization_seconds, finalize_model, update_record
from aedtf.training.loop import TrainingResult
from aedtf.training.run_config import RunConfig
from aedtf.utils.progress import log


def train_model(dataset: TrainingDataset[Any], run_config: RunConfig) -> TrainingResult:
    """Run the trainer of the dataset's system, and finalize its model."""
    keras.utils.set_random_seed(run_config.seed)
    if tf.config.list_logical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    if run_config.deadline is not None:
        run_config = replace(
            run_config, deadline=run_config.deadline - estimate_finalization_seconds(dataset)
        )
    result: TrainingResult = SYSTEMS[dataset.pipeline.system].import_component("trainer")(dataset, run_config)
    fit = result.fit
    log.info(f"Kept step {fit.best_step} of {fit.completed_steps} (seed {run_config.seed}).")
    training_audio_ids = set(dataset.training_audio_ids)
    if run_config.initial_model:
        training_audio_ids.update(run_config.initial_model.record.training_audio_ids or ())
    update_record(
        result.model,
        task=dataset.task,
        training_audio_ids=tuple(sorted(training_audio_ids)),
        validation_audio_ids=tuple(sorted(dataset.validation_audio_ids - training_audio_ids)),
        test_corpus=run_config.record.test_corpus,
        reading=run_config.record.reading,
        seed=run_config.seed,
        planned_steps=fit.planned_steps,
        completed_steps=fit.completed_steps,
        best_step=fit.best_step,
        was_interrupted=fit.was_interrupted,
        curves=fit.curves,
    )
    finalize_model(result.model, dataset, fit.best_validation)
    return result
