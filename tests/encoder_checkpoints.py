"""Checkpoints with the published encoders' keys and seeded random values, so that tests need no network."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

REFERENCE_DIRECTORY = Path(__file__).parent / "model" / "encoders" / "references"
CONFIGS = {
    "whisper": {
        "model_type": "whisper",
        "num_mel_bins": 80,
        "d_model": 32,
        "encoder_attention_heads": 4,
        "encoder_ffn_dim": 48,
        "encoder_layers": 3,
    },
    "mobilenetv3": {"architecture": "mobilenetv3_large_100"},
    "efficientnet": {"architecture": "efficientnet_b0"},
    "resnet18": {"architecture": "resnet18"},
}


def generate_array(key, shape):
    """Return values that depend only on `key`, at a scale that keeps activations near 1."""
    values = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape, np.float32)
    if len(shape) > 1:
        return values / np.float32(np.sqrt(np.prod(shape[1:])))
    return np.exp(0.2 * values) if key.endswith(("weight", "running_var")) else 0.2 * values


def write_checkpoint(name, directory):
    """Write the encoder `name` of `CONFIGS` to the new `directory`, and return that."""
    shapes = json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_bytes())
    directory.mkdir(parents=True)
    (directory / "config.json").write_text(json.dumps(CONFIGS[name]))
    save_file(
        {key: generate_array(key, shape) for key, shape in shapes.items()}, directory / "model.safetensors"
    )
    return directory
