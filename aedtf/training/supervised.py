"""End-to-end training on waveform windows."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import tensorflow as tf

from aedtf.config.metadata import Task
from aedtf.config.pipeline import ResolvedCustomPipeline, WindowPipeline
from aedtf.data.dataset import TrainingDataset
from aedtf.data.sampler import TrainingBatch, WindowSampler, WindowSpec
from aedtf.data.targets import add_boundary_events, select_boundary_classes
from aedtf.errors import InputError, format_parameter
from aedtf.model.detector_model import DetectorModel
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from aedtf.model.networks.custom import serialize_custom_layers
from aedtf.training.callbacks import InterruptCallback, ValidationCallback
from aedtf.training.checkpoints import CheckpointCallback
from aedtf.training.distributed import SINGLE_DEVICE, DistributionContext
from aedtf.training.encoders import EncodedBatch, apply_dropout, encode_batch, initialize_encoders
from aedtf.training.encoding_cache import generate_cached_batches
from aedtf.training.input_pipeline import build_window_dataset
from aedtf.training.loop import TrainingResult, fit
from aedtf.training.losses import compute_cross_entropy
from aedtf.training.run_config import RunConfig
from aedtf.training.schedule import Schedule
from aedtf.training.state import TrainingCallback
from aedtf.training.step import TrainStep, build_train_step
from aedtf.training.transfer import transfer_weights
from aedtf.training.validation import Validator
from aedtf.utils.progress import log

MAX_ADAPTATION_CHUNK_COUNT = 100
ENCODER_ADAPTATION_FRAMES = 5000
DELAY_TOLERANCE_SECONDS = 1e-6


def train_on_windows[PipelineType: WindowPipeline](
    dataset: TrainingDataset[PipelineType],
    run_config: RunConfig,
    make_setup_callbacks: Callable[[DetectorModel], Sequence[TrainingCallback]] = lambda model: (),
) -> TrainingResult:
    """The default trainer. `make_setup_callbacks` gives any that initialize the new model's weights."""
    pipeline = dataset.pipeline
    model = _build_initial_model(dataset, run_config)
    log.info(f"The model has {model.count_params():,} weights.")
    validates_once = run_config.validates_once or not dataset.has_validation_split
    setup_callbacks = list(make_setup_callbacks(model))
    if run_config.checkpoint_directory:
        setup_callbacks.insert(0, CheckpointCallback(run_config.checkpoint_directory))
    if run_config.save_on_interrupt:
        setup_callbacks.append(InterruptCallback())
    result = fit(
        build_window_train_step(model, pipeline, run_config.distribution),
        functools.partial(build_training_batches, model, dataset, run_config.seed),
        Schedule(pipeline.training, run_config.steps, run_config.deadline, validates_once),
        setup_callbacks=setup_callbacks,
        callbacks=[ValidationCallback(Validator(model, dataset.validation).validate)],
    )
    return TrainingResult(model, result)


def train_custom_network(
    dataset: TrainingDataset[ResolvedCustomPipeline], run_config: RunConfig
) -> TrainingResult:
    """The trainer of `custom`: serialize the user's layers into the pipeline, and train."""
    pipeline = dataset.pipeline
    if run_config.build_network:
        front_end = MelSpectrogramFrontEnd(pipeline.front_end)
        layers_json = serialize_custom_layers(
            run_config.build_network, pipeline.network, front_end.band_count, front_end.channel_count
        )
        network = msgspec.structs.replace(pipeline.network, layers_json=layers_json)
        pipeline = msgspec.structs.replace(pipeline, network=network)
    return train_on_windows(replace(dataset, pipeline=pipeline), run_config)


def build_training_batches[PipelineType: WindowPipeline](
    model: DetectorModel, dataset: TrainingDataset[PipelineType], seed: int, start_step: int = 0
) -> Iterable[Any]:
    """Return the endless `TrainingBatch`es from `start_step` on, or `EncodedBatch`es if those are cached."""
    pipeline = dataset.pipeline
    sampler = _build_sampler(model, dataset, seed)
    make_batches = functools.partial(build_window_dataset, sampler, pipeline.training.batch_windows)
    if not pipeline.get_encoder().is_cached:
        return make_batches(start_step)
    encode = tf.function(lambda batch: encode_batch(model, pipeline.augmentation, batch), autograph=False)
    return generate_cached_batches(
        lambda start: map(encode, make_batches(start)), pipeline.get_encoder().reuse_count, seed, start_step
    )


def _build_sampler(model: DetectorModel, dataset: TrainingDataset[Any], seed: int) -> WindowSampler:
    pipeline: WindowPipeline = dataset.pipeline
    window_spec = WindowSpec(
        frame_count=pipeline.training.window_frames,
        output_count=model.spec.output_count,
        hop_samples=model.spec.hop_samples,
        context_samples=model.training_context_samples,
    )
    return WindowSampler(
        [add_boundary_events(segment, model.spec) for segment in dataset.training],
        window_spec,
        pipeline.augmentation,
        seed=seed,
        backgrounds=dataset.backgrounds,
        task=dataset.task,
        reviewed=dataset.reviewed,
    )


def build_window_train_step(
    model: DetectorModel, pipeline: WindowPipeline, distribution: DistributionContext = SINGLE_DEVICE
) -> TrainStep:
    """Return the step that trains `model` on a `TrainingBatch`, by masked cross-entropy."""

    encoder_config = pipeline.get_encoder()

    def compute_loss(batch: TrainingBatch[tf.Tensor] | EncodedBatch) -> tuple[tf.Tensor, tf.Tensor]:
        if not isinstance(batch, EncodedBatch):
            batch = encode_batch(model, pipeline.augmentation, batch)
        encodings = [
            apply_dropout(encoding, batch.dropout_seed_uniform, encoder_config.dropout)
            for encoding in batch.encodings
        ]
        log_posteriors = model.score_features(
            batch.features, training=True, layer_drop_uniform=batch.layer_drop_uniform, encodings=encodings
        )
        loss, term_count = compute_cross_entropy(log_posteriors, batch.targets, batch.mask)
        return loss + term_count * sum(model.network.losses), term_count

    fine_tuned_variables = [
        variable for encoder in model.encoders for variable in encoder.trainable_variables
    ]
    factors = {id(variable): encoder_config.learning_rate_factor for variable in fine_tuned_variables}
    return build_train_step(model, compute_loss, pipeline.training, distribution, factors)


def _build_initial_model(dataset: TrainingDataset[Any], run_config: RunConfig) -> DetectorModel:
    pipeline: WindowPipeline = dataset.pipeline
    boundary_class_ids = []
    # A clip's events are activity estimates, whose boundaries mean nothing.
    if pipeline.decoder.split_at_boundaries and dataset.task is Task.DETECTION:
        boundary_class_ids = select_boundary_classes(dataset.training, pipeline.front_end.hop_seconds)
    model = DetectorModel(pipeline, dataset.labels, boundary_class_ids)
    if model.spec.delay_seconds > pipeline.decoder.delay_seconds + DELAY_TOLERANCE_SECONDS:
        raise InputError(
            f"delay_seconds is {pipeline.decoder.delay_seconds:g}, but the contexts and look-ahead that are "
            f"given, or kept from {format_parameter('init')}, add up to {model.spec.delay_seconds:.3g} s"
        )
    model.network.validate_context()
    if run_config.initial_model:
        transfer_weights(run_config.initial_model, model)
    elif model.encoders:
        window_count = math.ceil(ENCODER_ADAPTATION_FRAMES / pipeline.training.window_frames)
        waveforms = _build_sampler(model, dataset, seed=0).sample_batch(0, window_count).waveforms
        initialize_encoders(model, pipeline.get_encoder(), waveforms)
    else:
        chunks = [chunk for segment in dataset.training for chunk in segment.iter_chunks()]
        indices = np.random.default_rng(0).permutation(len(chunks))[:MAX_ADAPTATION_CHUNK_COUNT]
        model.front_end.adapt(chunks[index] for index in sorted(indices))
    return model
