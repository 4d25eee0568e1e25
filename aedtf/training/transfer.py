"""Warm start: initializing a model from another model's weights."""

import numpy as np

from aedtf.config.metadata import ModelSpec
from aedtf.model.detector_model import DetectorModel


def transfer_weights(source: DetectorModel, target: DetectorModel) -> None:
    """Copy the front end, encoders and network. An output that `source` lacks keeps its initial weights."""
    target.front_end.set_weights(source.front_end.get_weights())
    for source_encoder, encoder in zip(source.encoders, target.encoders, strict=True):
        encoder.set_weights(source_encoder.get_weights())
    output_variable_ids = {
        id(variable) for layer in target.network.get_output_layers() for variable in layer.weights
    }
    source_outputs = _list_output_keys(source.spec)
    for source_variable, variable in zip(source.network.weights, target.network.weights, strict=True):
        if id(variable) not in output_variable_ids:
            variable.assign(source_variable)
            continue
        values = np.array(variable)
        source_values = np.array(source_variable)
        # The last columns are the outputs. A softmax has a background column before them.
        output_offset = values.shape[-1] - target.spec.output_count
        values[..., :output_offset] = source_values[..., :output_offset]
        for column, key in enumerate(_list_output_keys(target.spec), output_offset):
            if key in source_outputs:
                values[..., column] = source_values[..., output_offset + source_outputs.index(key)]
        variable.assign(values)


def _list_output_keys(spec: ModelSpec) -> list[tuple[str, str]]:
    class_keys = [("class", label) for label in spec.labels]
    boundary_keys = [("boundary", spec.labels[class_id]) for class_id in spec.boundary_class_ids]
    return class_keys + boundary_keys
