"""Pretrained encoders in training: their initial weights, and their augmented outputs."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from aedtf.config.encoder_section import EncoderConfig
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data.encoder_files import WEIGHTS_NAME, fetch_encoder_file
from aedtf.data.sampler import TrainingBatch
from aedtf.model.detector_model import DetectorModel
from aedtf.model.encoders.checkpoint import load_checkpoint
from aedtf.model.frontends.mel import find_silent_frames
from aedtf.model.types import Tensor
from aedtf.training.feature_augmentation import apply_spec_augment, warp_frequency_axis


class EncodedBatch(NamedTuple):
    """A `TrainingBatch` whose waveforms are replaced by the network's augmented inputs."""

    features: Tensor
    encodings: tuple[Tensor, ...]  # [batch, frames, size] for each encoder
    targets: Tensor
    mask: Tensor
    layer_drop_uniform: Tensor
    dropout_seed_uniform: Tensor


def initialize_encoders(model: DetectorModel, config: EncoderConfig, waveforms: np.ndarray) -> None:
    """Load each encoder's published weights, and standardize its output on training `waveforms`."""
    features = model.front_end(waveforms)
    is_silent = find_silent_frames(features)
    for branch, encoder in zip(config.branches, model.encoders, strict=True):
        load_checkpoint(encoder, fetch_encoder_file(branch.source, WEIGHTS_NAME))
        encodings = encoder(encoder.compute_inputs(waveforms, features), is_silent).numpy()
        encoder.adapt(encodings[~is_silent.numpy()[..., 0]])


def encode_batch(
    model: DetectorModel, config: ResolvedAugmentationConfig, batch: TrainingBatch[tf.Tensor]
) -> EncodedBatch:
    """Run the front end and the encoders, with the same feature augmentation for each."""

    def augment(features: tf.Tensor) -> tf.Tensor:
        if config.max_warp_fraction:
            features = warp_frequency_axis(features, batch.warp_uniform, config.max_warp_fraction)
        if config.spec_augment:
            features = apply_spec_augment(features, batch.spec_augment_uniform)
        return features

    features = model.front_end(batch.waveforms)
    encodings = tuple(
        encoder(
            augment(encoder.compute_inputs(batch.waveforms, features)),
            find_silent_frames(features),
            training=True,
        )
        for encoder in model.encoders
    )
    return EncodedBatch(
        augment(features),
        encodings,
        batch.targets,
        batch.mask,
        batch.layer_drop_uniform,
        batch.dropout_seed_uniform,
    )


def apply_dropout(values: tf.Tensor, seed_uniform: tf.Tensor, probability: float) -> tf.Tensor:
    """Apply dropout to `[batch, frames, size]`. A window's mask depends only on its row of `[batch, 2]`."""
    if not probability:
        return values
    uniform = tf.map_fn(
        lambda seed: tf.random.stateless_uniform(values.shape[1:], seed),
        tf.bitcast(seed_uniform, tf.int32),
        fn_output_signature=tf.float32,
    )
    return values * (tf.cast(uniform >= probability, values.dtype) / (1 - probability))
