"""Writes the reference implementations' activations for the checkpoints of `tests.encoder_checkpoints`.

    pip install torch timm transformers
    python -m tests.model.encoders.write_references

Each reference has the one change that gives it a finite context, as the layer under test does.
"""

import json

import numpy as np
import timm
import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from transformers import WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from aedtf.model.encoders.whisper import POSITION_INDEX
from tests.encoder_checkpoints import CONFIGS, REFERENCE_DIRECTORY, generate_array

WHISPER_TOKEN_COUNT = 170
UNUSED_PREFIXES = ("blocks.5", "blocks.6", "layer4")


def load_random_weights(name, network, prefix=""):
    state = {
        key: value
        for key, value in network.state_dict().items()
        if value.is_floating_point() and not key.startswith(UNUSED_PREFIXES)
    }
    shapes = {prefix + key: list(value.shape) for key, value in state.items()}
    (REFERENCE_DIRECTORY / f"{name}.json").write_text(json.dumps(shapes, separators=(",", ":")) + "\n")
    for key, value in state.items():
        value.copy_(torch.from_numpy(generate_array(prefix + key, value.shape)))


def compute_whisper_activations(network, columns):
    """Return each block's output, with one position embedding for all tokens."""
    positions = network.embed_positions.weight
    positions.copy_(positions[POSITION_INDEX].clone().expand_as(positions))
    outputs = []
    for block in network.layers:
        block.register_forward_hook(lambda module, inputs, output: outputs.append(output.numpy()))
    network(torch.from_numpy(columns).transpose(1, 2))
    return outputs


def compute_image_activations(network, image):
    """Return the stages at strides 4, 8 and 16, with squeeze-and-excitation over single columns."""

    def excite_columns(self, maps):
        return maps * self.gate(self.conv_expand(self.act1(self.conv_reduce(maps.mean(2, keepdim=True)))))

    SqueezeExcite.forward = excite_columns
    stages = network(torch.from_numpy(image).permute(0, 3, 2, 1))
    return [maps.permute(0, 3, 2, 1).numpy() for maps in stages]


@torch.inference_mode()
def write_references():
    rng = np.random.default_rng(0)
    for name, config in CONFIGS.items():
        if name == "whisper":
            sizes = {key: value for key, value in config.items() if key != "model_type"}
            network = WhisperEncoder(WhisperConfig(**sizes, max_source_positions=WHISPER_TOKEN_COUNT)).eval()
            load_random_weights(name, network, "model.encoder.")
            inputs = rng.uniform(-1, 1, (1, 2 * WHISPER_TOKEN_COUNT, 80)).astype(np.float16)
            outputs = compute_whisper_activations(network, inputs.astype(np.float32))
        else:
            network = timm.create_model(
                config["architecture"], features_only=True, out_indices=(1, 2, 3)
            ).eval()
            load_random_weights(name, network)
            inputs = rng.standard_normal((1, 48, 32, 3)).astype(np.float16)
            outputs = compute_image_activations(network, inputs.astype(np.float32))
        np.savez_compressed(REFERENCE_DIRECTORY / f"{name}.npz", inputs, *outputs)


if __name__ == "__main__":
    write_references()
