"""The Keras model that a `.keras` file holds."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from aedtf.config.archive import CORRUPTION_ERRORS, FORMAT_VERSION, migrate_pipeline, validate_format_version
from aedtf.config.archive_limits import MEGABYTE, StoredWeights, measure_stored_weights
from aedtf.config.loading import parse_config, parse_resolved_pipeline, serialize_config
from aedtf.config.metadata import ModelSpec, TrainingRecord
from aedtf.config.pipeline import Pipeline
from aedtf.config.sections import ZERO_RUN_SAMPLES
from aedtf.config.systems import SYSTEMS
from aedtf.errors import InputError
from aedtf.model.builders import ModelParts
from aedtf.model.frontends.dc_offset import extract_zero_mean_frames
from aedtf.model.frontends.mel import SILENT_POWER, find_silent_frames
from aedtf.model.limits import limit_variables, validate_block_size, validate_pipeline_sizes
from aedtf.model.types import Tensor

# `keras.saving.load_model` builds a model before it opens the weights, so their size is unknown.
MAX_UNVERIFIED_WEIGHTS = StoredWeights(array_count=5000, size_bytes=1000 * MEGABYTE)
SUMMARY_FRAME_COUNT = 100


@keras.saving.register_keras_serializable("aedtf")  # saved models store the name `aedtf>DetectorModel`
class DetectorModel(keras.Model):
    """Maps waveforms `[batch, samples]` to log posteriors `[batch, chains, frames, states]`.

    The input has `frames * spec.hop_samples` samples, plus `spec.context_samples` before and after. In
    training, the context is `training_context_samples`.

    Parameters
    ----------
    pipeline
        It must leave no value to infer from data.
    labels
        The classes.
    boundary_class_ids
        The classes that get an event boundary output.
    """

    def __init__(
        self, pipeline: Pipeline, labels: Sequence[str], boundary_class_ids: Sequence[int] = (), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.pipeline = parse_resolved_pipeline(serialize_config(pipeline), "the pipeline is not resolved")
        validate_pipeline_sizes(self.pipeline)
        self.record = TrainingRecord()
        system = SYSTEMS[pipeline.system]
        parts: ModelParts = system.import_component("builder")(
            self.pipeline, len(labels) + len(boundary_class_ids)
        )
        # `front_end`, `decoder` and `encoders` are part of the stored weight paths. The network is stored
        # under its class name, provided that its attribute name sorts after `layers`.
        self.front_end = parts.front_end
        self.network = parts.network
        self.decoder = parts.decoder
        self.encoders = list(parts.encoders)
        stride_frames = max((encoder.stride_frames for encoder in parts.encoders), default=1)
        self._encoder_context_frames = _count_encoder_context_frames(parts, stride_frames)
        before_frames = self._encoder_context_frames[0] + self.network.context_frames[0]
        after_frames = self._encoder_context_frames[1] + self.network.context_frames[1]
        self.spec = ModelSpec(
            labels=tuple(labels),
            boundary_class_ids=tuple(boundary_class_ids),
            sample_rate_hz=self.front_end.sample_rate_hz,
            hop_samples=self.front_end.hop_samples,
            band_hz=(self.front_end.band_hz[0], self.front_end.band_hz[1]),
            context_samples=self.front_end.count_context_samples((before_frames, after_frames)),
            gap_frames=_count_gap_frames(parts),
            stride_frames=stride_frames,
            has_encoder=bool(parts.encoders),
            chain_count=self.decoder.chain_count,
            state_count=self.decoder.state_count,
            look_ahead_frames=self.decoder.look_ahead_frames,
            supports_detection=system.supports_detection,
            embedding_size=self.network.embedding_size,
        )
        validate_block_size(self.spec, self.pipeline)
        # If every chain scores every class, this selects the chain that each class is read from.
        self.class_chains = self.add_weight(
            (len(labels),), "zeros", "int32", trainable=False, name="class_chains"
        )
        self.built = True

    @property
    def training_context_samples(self) -> tuple[int, int]:
        """The samples before and after a training window's frames. Padded edges need only the STFT margin."""
        if not self.network.pads_edges:
            return self.spec.context_samples
        before_samples, after_samples = self.front_end.margin_samples
        return before_samples, after_samples

    def call(self, waveform: Tensor, precomputed: Any = None, training: bool = False) -> Tensor:
        features = self.front_end(waveform)
        encodings = []
        for encoder in self.encoders:
            inputs = encoder.compute_inputs(waveform, features)
            is_silent = find_silent_frames(features)
            if training:
                encodings.append(encoder(inputs, is_silent, training=True))
                continue
            margins = self.front_end.context_frames
            encoding = encoder(_crop_frames(inputs, margins), _crop_frames(is_silent, margins))
            encodings.append(_crop_frames(encoding, self._encoder_context_frames))
        return self.score_features(features, precomputed, training, encodings=encodings)

    def score_features(
        self,
        features: Tensor,
        precomputed: Any = None,
        training: bool = False,
        layer_drop_uniform: Tensor = None,
        encodings: Sequence[Tensor] = (),
    ) -> Tensor:
        """Map the front end's output to log posteriors.

        Parameters
        ----------
        precomputed
            The result of `network.precompute()`.
        layer_drop_uniform
            Shape `[batch, layers]`, in `[0, 1)`: the random numbers of stochastic depth.
        encodings
            Each encoder's output, for the frames that the network reads.
        """
        options = {}
        if precomputed is not None:
            options["precomputed"] = precomputed
        if self.network.uses_stochastic_depth:
            options["layer_drop_uniform"] = layer_drop_uniform
        if encodings:
            options["encodings"] = encodings
        if self.network.pads_edges and not training:
            features = _crop_frames(features, self.front_end.context_frames)
            features = _crop_frames(features, self._encoder_context_frames)
        logits = self.network(features, training=training, **options)
        if self.network.pads_edges and not training:
            logits = self.front_end.suppress_silent_frames(logits, features)
            logits = _crop_frames(logits, self.network.context_frames)
        logits = ops.reshape(logits, (*logits.shape[:2], self.spec.chain_count, self.spec.state_count))
        if not self.network.pads_edges and not training:
            frame_features = features[:, self.network.context_frames[0] :][:, : logits.shape[1]]
            logits = self.front_end.suppress_silent_frames(logits, frame_features)
        return ops.transpose(ops.log_softmax(logits), (0, 2, 1, 3))

    def compute_class_output_ids(self) -> Tensor:
        """Return `[classes]`: the index of each class among the outputs of all chains."""
        return self.class_chains * self.spec.output_count + ops.arange(len(self.spec.labels))

    def compute_pooling_weights(self, waveform: Tensor) -> Tensor:
        """Return each frame's weight in a clip's label, `[batch, frames]`. Digital silence has weight 0."""
        before_samples, after_samples = self.spec.context_samples
        end_sample = waveform.shape[1] - after_samples
        hop_samples = self.spec.hop_samples
        if self.pipeline.front_end.remove_dc_offset:
            samples = waveform[:, before_samples - ZERO_RUN_SAMPLES : end_sample + ZERO_RUN_SAMPLES]
            frames = extract_zero_mean_frames(samples, hop_samples, hop_samples)
        else:
            frames = ops.reshape(waveform[:, before_samples:end_sample], (waveform.shape[0], -1, hop_samples))
        power = ops.mean(ops.square(frames), -1)
        return ops.where(power > SILENT_POWER, ops.power(power, self.pipeline.pooling.energy_power), 0)

    def compute_weighted_scores(self, log_posteriors: Tensor, waveform: Tensor) -> Tensor:
        """Return `[batch, classifiers, frames, classes]`, whose sum over a clip's frames classifies it."""
        scores = ops.exp(log_posteriors[..., 1:])
        if not self.network.has_classifier_chains:
            batch_size, _, frame_count, _ = scores.shape
            output_scores = ops.reshape(ops.transpose(scores, (0, 2, 1, 3)), (batch_size, 1, frame_count, -1))
            scores = ops.take(output_scores, self.compute_class_output_ids(), -1)
            # Many uncertain frames must not outweigh a confident one.
            scores *= ops.max(scores, -1, keepdims=True)
        return scores * self.compute_pooling_weights(waveform)[:, None, :, None]

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Print each stage's weight count, and its output shape for `SUMMARY_FRAME_COUNT` frames."""
        if not self.front_end._inbound_nodes:
            self._connect_stages()
        super().summary(*args, **kwargs)

    def _connect_stages(self) -> None:
        """Keras knows a layer's output shape only from a call on symbolic tensors."""
        sample_count = SUMMARY_FRAME_COUNT * self.spec.hop_samples + sum(self.training_context_samples)
        waveform = np.zeros((1, sample_count), np.float32)
        features = self.front_end(waveform)
        symbolic_features = self.front_end(keras.KerasTensor(waveform.shape))
        encodings = [
            encoder(
                keras.KerasTensor(encoder.compute_inputs(waveform, features).shape),
                keras.KerasTensor((1, SUMMARY_FRAME_COUNT, 1), "bool"),
            )
            for encoder in self.encoders
        ]
        self.network(symbolic_features, **({"encodings": encodings} if encodings else {}))
        self.decoder(
            keras.KerasTensor((1, self.spec.chain_count, SUMMARY_FRAME_COUNT, self.spec.state_count))
        )

    def get_config(self) -> dict[str, Any]:
        return {  # the keys are stored
            "format_version": FORMAT_VERSION,
            "labels": list(self.spec.labels),
            "seamed": list(self.spec.boundary_class_ids),
            "pipeline": serialize_config(self.pipeline),
            "record": self.record.to_dict(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> DetectorModel:
        limit_megabytes = MAX_UNVERIFIED_WEIGHTS.size_bytes // MEGABYTE
        with limit_variables(MAX_UNVERIFIED_WEIGHTS, f"{limit_megabytes:,} MB; open it with aedtf.load"):
            return _build_stored_model(cls, config)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Ignore a stored optimizer and loss. aedtf saves none, and they could name any Keras object."""


def load_model(path: Path, config: dict[str, Any]) -> DetectorModel:
    """Build the model of `config`, from `read_model_config(path)`, and load its weights.

    No code in the file can run, and no variable is allocated unless the file holds as many values.
    """
    try:
        with limit_variables(measure_stored_weights(path), "the file holds"):
            model = _build_stored_model(DetectorModel, config)
        model.load_weights(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (*CORRUPTION_ERRORS, tf.errors.OpError) as error:
        raise InputError(f"{path}: the model's configuration or weights are corrupted") from error
    return model


def _build_stored_model(model_class: type[DetectorModel], config: dict[str, Any]) -> DetectorModel:
    validate_format_version(config["format_version"], "model")
    pipeline = parse_resolved_pipeline(migrate_pipeline(config["pipeline"]), "pipeline")
    labels = parse_config(config["labels"], list[str], "labels")
    boundary_class_ids = parse_config(config["seamed"], list[int], "seamed")
    if not set(boundary_class_ids).issubset(range(len(labels))):
        raise InputError(f"seamed: must have indices of the {len(labels)} labels")
    model = model_class(pipeline, labels, boundary_class_ids)
    model.record = parse_config(config["record"], TrainingRecord, "record")
    return model


def _crop_frames(values: Tensor, margin_frames: tuple[int, int]) -> Tensor:
    return values[:, margin_frames[0] : values.shape[1] - margin_frames[1]]


def _count_encoder_context_frames(parts: ModelParts, stride_frames: int) -> tuple[int, int]:
    """The encoders' input starts a whole number of strides before a block."""
    before_frames = max((encoder.context_frames[0] for encoder in parts.encoders), default=0)
    after_frames = max((encoder.context_frames[1] for encoder in parts.encoders), default=0)
    return before_frames + -(before_frames + parts.network.context_frames[0]) % stride_frames, after_frames


def _count_gap_frames(parts: ModelParts) -> int:
    """The stages' contexts are not summed, because a silent frame's features do not depend on others."""
    margin_frames = math.ceil(max(parts.front_end.margin_samples) / parts.front_end.hop_samples)
    encoder_frames = [max(encoder.context_frames) for encoder in parts.encoders]
    context_frames = max(*parts.front_end.context_frames, *encoder_frames, *parts.network.context_frames)
    return context_frames + 2 * margin_frames
