"""Loading an encoder's published weights."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from aedtf.errors import InputError
from aedtf.model.encoders.base import Encoder


def load_checkpoint(encoder: Encoder, path: Path) -> None:
    """Read only the arrays that `encoder` uses from the safetensors file `path`."""
    try:
        with safe_open(path, "numpy") as checkpoint:
            encoder.load_pretrained(lambda key: checkpoint.get_tensor(key).astype(np.float32))
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{path}: does not hold the weights that its config.json describes: {cause}"
        ) from error
    if not all(np.isfinite(values).all() for values in encoder.get_weights()):
        raise InputError(f"{path}: has weights that are not finite")
