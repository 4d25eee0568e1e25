"""A text summary of a model."""

import math

import msgspec

from aedtf.config.loading import serialize_config
from aedtf.config.metadata import ModelSpec
from aedtf.config.pipeline import Pipeline
from aedtf.evaluation.metrics import format_headline_metrics
from aedtf.inference.predictor import Predictor


def describe_delay(spec: ModelSpec) -> str:
    """Return how long a frame's decoded state waits for later audio."""
    if math.isfinite(spec.delay_seconds):
        return f"{spec.delay_seconds:.3g} s"
    look_ahead_seconds = spec.context_samples[1] / spec.sample_rate_hz
    return f"{look_ahead_seconds:.3g} s, and then until the decoder's paths converge"


def describe_model(predictor: Predictor, pipeline: Pipeline, weight_count: int) -> str:
    """Return the model's main properties, followed by its pipeline in TOML syntax."""
    properties = _list_properties(predictor, pipeline, weight_count)
    lines = [f"{name + ':':<12}{value}" for name, value in properties.items()]
    tables = serialize_config(pipeline)
    del tables["system"]
    tables["network"].pop("layers_json", None)
    tables.get("encoder", {}).pop("branches", None)
    for section, table in tables.items():
        lines += ["", f"[{section}]"]
        lines += [f"{key} = {msgspec.json.encode(value).decode()}" for key, value in table.items()]
    return "\n".join(lines)


def _list_properties(predictor: Predictor, pipeline: Pipeline, weight_count: int) -> dict[str, str]:
    spec = predictor.spec
    record = predictor.record
    before_seconds, after_seconds = (samples / spec.sample_rate_hz for samples in spec.context_samples)
    properties = {
        "System": f"{pipeline.system}, {weight_count:,} weights",
        "Classes": ", ".join(spec.labels),
        "Audio": f"{spec.sample_rate_hz} Hz, a frame every {1000 * spec.hop_seconds:.3g} ms",
        "Context": f"{before_seconds:.3g} s before a frame, and {after_seconds:.3g} s after",
    }
    if branches := pipeline.get_encoder().branches:
        properties["Encoder"] = "; ".join(
            f"{branch.source}, depth {branch.depth}, {'fine-tuned' if branch.fine_tune else 'frozen'}"
            for branch in branches
        )
    if spec.supports_detection:
        properties["Delay"] = describe_delay(spec)
    properties["Training"] = f"step {record.best_step} of {record.planned_steps}, seed {record.seed}"
    properties["Validation"] = format_headline_metrics(record.validation_metrics) or "none"
    resolutions = pipeline.front_end.resolutions
    if len(resolutions) > 1:
        class_chain_ids = (predictor.backend.class_output_ids // spec.output_count).tolist()
        for chain_id, resolution in enumerate(resolutions):
            labels = [
                label
                for label, class_chain_id in zip(spec.labels, class_chain_ids, strict=True)
                if class_chain_id == chain_id
            ]
            properties[f"{1000 * resolution.window_seconds:g} ms"] = ", ".join(labels) or "no class"
    if record.descriptor_ranking:
        properties["Ranking"] = ", ".join(record.descriptor_ranking)
    return properties
