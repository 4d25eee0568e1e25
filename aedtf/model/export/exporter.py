"""Exporting a model. The export is written only if it reproduces the model's output."""

import json
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from aedtf.config.output_options import ExportOptions
from aedtf.data import synthetic
from aedtf.errors import InputError
from aedtf.inference.chains import to_output_activity, to_output_probabilities
from aedtf.inference.engine import BlockEngine
from aedtf.inference.packing import Source, pack_sources
from aedtf.model.export.signature import DEFAULT_BLOCK_FRAMES, ExportRunner, ExportSignature
from aedtf.model.export.writers import write_litert, write_saved_model
from aedtf.model.keras_backend import KerasBackend
from aedtf.utils.atomic import write_atomically, write_directory_atomically
from aedtf.utils.file_kinds import FileKind
from aedtf.utils.progress import log

VERIFIED_BLOCK_COUNT = 4.5
MIN_VERIFIED_FRAMES = 1000
SCORE_FLOOR = 1e-6


class ExportDeviation(NamedTuple):
    """How far an export is from its model."""

    mean_log_score_difference: float
    differing_frame_fraction: float


FLOAT_TOLERANCE = ExportDeviation(0.005, 0.005)
QUANTIZED_TOLERANCE = ExportDeviation(0.2, 0.03)


def export_model(backend: KerasBackend, options: ExportOptions) -> None:
    """Write the export and its sidecar, after verifying the export on synthetic audio."""
    block_frames = DEFAULT_BLOCK_FRAMES
    if options.block_seconds:
        block_frames = max(1, round(options.block_seconds / backend.spec.hop_seconds))
    block_frames += -block_frames % backend.spec.stride_frames
    signature = ExportSignature(backend.model, block_frames)
    tolerance = QUANTIZED_TOLERANCE if options.quantise else FLOAT_TOLERANCE
    open_output = (
        write_atomically(options.out, options.force, FileKind.LITERT_EXPORT)
        if options.format == "litert"
        else write_directory_atomically(options.out, options.force)
    )
    log.info(f"Writing {options.out}.")
    # The sidecar is replaced last, so that it still describes the old export if that cannot be replaced.
    with write_atomically(options.sidecar_path, options.force) as sidecar_path, open_output as temporary_path:
        if options.format == "litert":
            runner = write_litert(signature, temporary_path, options.quantise)
        else:
            runner = write_saved_model(signature, temporary_path)
        deviation = _measure_deviation(backend, signature, runner)
        summary = (
            f"its log scores differ from the model's by {deviation.mean_log_score_difference:.1g} "
            f"on average, and {deviation.differing_frame_fraction:.2%} of its decoded frames differ"
        )
        if not np.all(np.less_equal(deviation, tolerance)):
            raise InputError(f"{options.out}: was not written, because {summary}")
        sidecar_path.write_bytes(json.dumps(signature.get_metadata(), indent=2).encode() + b"\n")
    log.info(f"On synthetic audio, {summary}.")


def _run_export(
    signature: ExportSignature, runner: ExportRunner, samples: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each of the export's outputs for a whole recording, as `[frames, classes]`."""
    spec = signature.model.spec
    remaining_frames = math.ceil(len(samples) / spec.hop_samples)
    state = np.zeros(signature.state_shape, np.float32)
    output_blocks = defaultdict(list)
    blocks = pack_sources(
        [Source("", [samples])],
        signature.block_frames,
        spec.hop_samples,
        signature.context_samples,
        gap_frames=0,
    )
    for block in blocks:
        frames_left = np.array([remaining_frames], np.int32)
        outputs = dict(runner(waveform=block.samples, carry=state, frames_left=frames_left))
        state = outputs.pop("carry")
        for name, values in outputs.items():
            output_blocks[name].append(np.array(values)[:remaining_frames, : len(spec.labels)])
        remaining_frames -= signature.block_frames
    return {name: np.concatenate(arrays) for name, arrays in output_blocks.items()}


def _measure_deviation(
    backend: KerasBackend, signature: ExportSignature, runner: ExportRunner
) -> ExportDeviation:
    spec = backend.spec
    sample_count = round(
        max(MIN_VERIFIED_FRAMES, VERIFIED_BLOCK_COUNT * signature.block_frames) * spec.hop_samples
    )
    # The scene is not resampled, so that it fills the model's band at any rate.
    scene, _ = synthetic.generate_scene(
        (sample_count + 1) / synthetic.SAMPLE_RATE_HZ, np.random.default_rng(0)
    )
    samples = scene[:sample_count].astype(np.float32)
    exported = _run_export(signature, runner, samples)
    (log_posteriors,) = BlockEngine(spec, backend.score_block).score_recordings([Source("", [samples])])

    # Logarithms are compared, because all scores may be near zero on this audio.
    expected_scores = to_output_probabilities(log_posteriors)[:, backend.class_output_ids]
    log_differences = np.log(exported["scores"] + SCORE_FLOOR) - np.log(expected_scores + SCORE_FLOOR)
    differing_fraction = 0.0
    if spec.supports_detection:
        (path,) = backend.decode_sequences([log_posteriors])
        expected_activity = to_output_activity(path, spec.state_count)[:, backend.class_output_ids]
        differing_fraction = float(np.not_equal(exported["decoded"], expected_activity).mean())
    return ExportDeviation(float(np.abs(log_differences).mean()), differing_fraction)
