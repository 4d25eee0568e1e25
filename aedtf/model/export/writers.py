"""Writers of the export formats. Each loads what it wrote, so that the caller can verify it."""

import contextlib
import io
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from aedtf.errors import InputError, format_parameter
from aedtf.model.detector_model import DetectorModel
from aedtf.model.export.signature import ExportRunner, ExportSignature
from aedtf.model.export.staging import is_tensorflow_path, open_staging_directory
from aedtf.utils.process import suppress_native_stderr

NETWORK_WEIGHT_BITS = 8
FRONT_END_WEIGHT_BITS = 16  # with fewer, the spectra would lose their low-energy bands


def write_saved_model(signature: ExportSignature, directory: Path) -> ExportRunner:
    """Write a SavedModel to `directory`, and return a function that runs it."""
    if is_tensorflow_path(directory):
        saved_model = _save_and_load(signature, directory)
    else:
        with open_staging_directory() as staging_directory:
            saved_model = _save_and_load(signature, staging_directory)
            for entry in staging_directory.iterdir():
                copy_entry = shutil.copytree if entry.is_dir() else shutil.copyfile
                copy_entry(entry, directory / entry.name)

    def run_saved_model(**inputs: np.ndarray) -> dict[str, Any]:
        tensors = {name: tf.constant(values) for name, values in inputs.items()}
        # A signature holds weak references to its variables, so this closure must keep `saved_model` alive.
        return saved_model.signatures["serving_default"](**tensors)

    return run_saved_model


def write_litert(signature: ExportSignature, path: Path, quantize: bool) -> ExportRunner:
    """Write a LiteRT file of built-in ops to `path`, and return a function that runs it."""
    from ai_edge_litert.interpreter import Interpreter  # an optional dependency

    with (
        open_staging_directory() as directory,
        suppress_native_stderr(),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        _save_signature(signature, directory)
        flatbuffer = _convert_to_litert(str(directory))
        if quantize:
            flatbuffer = _quantize_weights(flatbuffer, signature.model)
        path.write_bytes(flatbuffer)
        interpreter = Interpreter(model_content=path.read_bytes())
        interpreter.allocate_tensors()  # it logs a line, so it runs while output is suppressed
    return interpreter.get_signature_runner()


def _save_and_load(signature: ExportSignature, directory: Path) -> Any:
    _save_signature(signature, directory)
    return tf.saved_model.load(str(directory))


def _save_signature(signature: ExportSignature, directory: Path) -> None:
    module = tf.Module()
    module.weights = [variable.value for variable in signature.model.variables]
    function = tf.function(signature.compute_outputs, signature.get_input_specs(), autograph=False)
    tf.saved_model.save(module, str(directory), signatures=function.get_concrete_function())


def _convert_to_litert(saved_model_directory: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model_directory)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        return converter.convert()
    except Exception as error:  # the converter's exception class is not public
        op_names = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        unsupported = ", ".join(op_names) or "some of the model's layers"
        raise InputError(
            f"LiteRT has no built-in op for {unsupported}; try {format_parameter('format')} savedmodel"
        ) from error


def _quantize_weights(flatbuffer: bytes, model: DetectorModel) -> bytes:
    """Quantize the weights only. Activations stay in float32."""
    from ai_edge_quantizer import Quantizer, qtyping  # an optional dependency

    quantizer = Quantizer(bytearray(flatbuffer))
    operations = qtyping.TFLOperationName
    for name in (model.network.name, *(encoder.name for encoder in model.encoders)):
        for operation in (operations.FULLY_CONNECTED, operations.CONV_2D):
            quantizer.add_weight_only_config(f".*{re.escape(name)}.*", operation, NETWORK_WEIGHT_BITS)
    front_end_pattern = f".*{re.escape(model.front_end.name)}.*"
    quantizer.add_weight_only_config(
        front_end_pattern, operations.FULLY_CONNECTED, FRONT_END_WEIGHT_BITS, algorithm_key="float_casting"
    )
    return bytes(quantizer.quantize().quantized_model)
