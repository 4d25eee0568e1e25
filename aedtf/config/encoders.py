"""The table of pretrained encoders."""

from dataclasses import dataclass, replace

AUTOMATIC_ENCODER = "auto"
NO_ENCODER = "none"
ENCODER_SEPARATOR = "+"  # between the names of encoders that run side by side


@dataclass(frozen=True, kw_only=True)
class PretrainedEncoder:
    """Where an encoder is published, and which layer computes it.

    Attributes
    ----------
    repository, revision
        Its location on the Hugging Face Hub. The commit is pinned, so that a run can be repeated.
    architecture
        The `model_type` or `architecture` in its `config.json`. It identifies a directory, and is stored.
    layer
        The `Encoder` subclass, as `module:name`.
    size_keys
        The integers in `config.json` that the layer needs.
    depth
        The default number of blocks or stages.
    max_depth
        The greatest depth, or the key in `config.json` that gives it.
    fine_tune
        Whether it is fine-tuned by default.
    """

    repository: str
    revision: str
    architecture: str
    layer: str
    size_keys: tuple[str, ...] = ()
    depth: int = 3
    max_depth: int | str = 3
    fine_tune: bool = True


_WHISPER = PretrainedEncoder(
    repository="openai/whisper-tiny",
    revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    architecture="whisper",
    layer="aedtf.model.encoders.whisper:WhisperEncoder",
    size_keys=("num_mel_bins", "d_model", "encoder_attention_heads", "encoder_ffn_dim"),
    depth=2,
    max_depth="encoder_layers",
    fine_tune=False,
)
ENCODERS = {
    "whisper-tiny": _WHISPER,
    "whisper-base": replace(
        _WHISPER, repository="openai/whisper-base", revision="e37978b90ca9030d5170a5c07aadb050351a65bb"
    ),
    "whisper-small": replace(
        _WHISPER, repository="openai/whisper-small", revision="973afd24965f72e36ca33b3055d56a652f456b4d"
    ),
    "mobilenetv3": PretrainedEncoder(
        repository="timm/mobilenetv3_large_100.ra_in1k",
        revision="96f46a1c52932f27492dff66c72378eb99b443a7",
        architecture="mobilenetv3_large_100",
        layer="aedtf.model.encoders.inverted_residual:MobileNetEncoder",
    ),
    "efficientnet": PretrainedEncoder(
        repository="timm/efficientnet_b0.ra_in1k",
        revision="1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        architecture="efficientnet_b0",
        layer="aedtf.model.encoders.inverted_residual:EfficientNetEncoder",
    ),
    "resnet18": PretrainedEncoder(
        repository="timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        architecture="resnet18",
        layer="aedtf.model.encoders.resnet:ResNetEncoder",
    ),
}


def find_architecture(architecture: object) -> PretrainedEncoder | None:
    """Return the first encoder of `architecture`, or None if aedtf has no layer for it."""
    return next((encoder for encoder in ENCODERS.values() if encoder.architecture == architecture), None)
