"""The function that an export holds: one block of waveform to scores and decoded frames."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from keras import ops

from aedtf.model.detector_model import DetectorModel

EXPORT_VERSION = 1
DEFAULT_BLOCK_FRAMES = 256
SUBSTITUTE_LOOK_AHEAD_FRAMES = 200  # for a decoder whose look-ahead is unlimited

ExportRunner = Callable[..., Mapping[str, Any]]  # takes and returns arrays by their names in the signature


class ExportSignature:
    """Version 1 of the exported function.

    docs/deployment.md defines its inputs, its outputs and the sidecar's keys. All their names are public.

    Attributes
    ----------
    block_frames
        The frames that one call decodes.
    context_samples
        The input before and after the block, including the decoder's look-ahead.
    """

    def __init__(self, model: DetectorModel, block_frames: int) -> None:
        spec = model.spec
        self.model = model
        self.block_frames = block_frames
        look_ahead_frames = (
            SUBSTITUTE_LOOK_AHEAD_FRAMES if spec.look_ahead_frames is None else spec.look_ahead_frames
        )
        self._look_ahead_frames = look_ahead_frames if spec.supports_detection else 0
        before_samples, after_samples = spec.context_samples
        self.context_samples = (before_samples, after_samples + self._look_ahead_frames * spec.hop_samples)
        self.input_samples = block_frames * spec.hop_samples + sum(self.context_samples)
        self.state_shape = (spec.chain_count, spec.state_count)
        class_output_ids = ops.convert_to_numpy(model.compute_class_output_ids()).tolist()
        self._output_ids = [*class_output_ids, *range(len(spec.labels), spec.output_count)]

    def get_input_specs(self) -> list[tf.TensorSpec]:
        """Return the input signature of `compute_outputs`."""
        return [
            tf.TensorSpec([self.input_samples], name="waveform"),
            tf.TensorSpec(self.state_shape, name="carry"),
            tf.TensorSpec([1], tf.int32, name="frames_left"),
        ]

    def compute_outputs(
        self, waveform: tf.Tensor, carry: tf.Tensor, frames_left: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Return `scores`, `votes` and `carry`, and `decoded` if the model supports detection."""
        model = self.model
        log_posteriors = model(waveform[None])
        outputs = {
            "scores": self._gather_outputs(tf.exp(log_posteriors[0, ..., 1:])),
            "votes": model.compute_weighted_scores(log_posteriors, waveform[None])[0, 0, : self.block_frames],
        }
        if not model.spec.supports_detection:
            return outputs | {"carry": carry + 0}  # a tensor distinct from the input
        frame_count = tf.clip_by_value(frames_left[0], 1, self.block_frames + self._look_ahead_frames)
        states, path_scores = model.decoder.decode_fixed_shape(log_posteriors[0], carry, frame_count)
        is_active = tf.cast(tf.equal(states[..., None], tf.range(1, model.spec.state_count)), tf.int32)
        return outputs | {
            "decoded": self._gather_outputs(is_active),
            "carry": path_scores[self.block_frames - 1],
        }

    def get_metadata(self) -> dict[str, Any]:
        """Return the contents of the JSON sidecar."""
        spec = self.model.spec
        metadata: dict[str, Any] = {
            "export_version": EXPORT_VERSION,
            "labels": list(spec.labels),
            "seamed": list(spec.boundary_class_ids),
            "sample_rate_hz": spec.sample_rate_hz,
            "hop_samples": spec.hop_samples,
            "block_frames": self.block_frames,
            "input_samples": self.input_samples,
            "samples_before": self.context_samples[0],
            "carry_shape": list(self.state_shape),
        }
        if calibration := self.model.record.calibration:
            metadata["calibration"] = {
                label: {"slope": curve.slope, "intercept": curve.intercept}
                for label, curve in calibration.items()
            }
        return metadata

    def _gather_outputs(self, values: tf.Tensor) -> tf.Tensor:
        """Map `[chains, frames, states - 1]` to `[block_frames, outputs]`."""
        frame_major = tf.transpose(values[:, : self.block_frames], (1, 0, 2))
        return tf.gather(tf.reshape(frame_major, (self.block_frames, -1)), self._output_ids, axis=1)
