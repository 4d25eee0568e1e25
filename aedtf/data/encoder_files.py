"""Finding a pretrained encoder's files, in a directory or on the Hugging Face Hub."""

import json
from pathlib import Path

from aedtf.config.encoder_section import EncoderBranchConfig, EncoderConfig
from aedtf.config.encoders import AUTOMATIC_ENCODER, ENCODERS, NO_ENCODER, find_architecture
from aedtf.config.loading import parse_config
from aedtf.errors import InputError, ParameterError

CONFIG_NAME = "config.json"
WEIGHTS_NAME = "model.safetensors"
CONNECTION_TIMEOUT_SECONDS = 15


class EncoderUnavailableError(InputError):
    """An encoder is not in the cache, and cannot be downloaded."""


def validate_encoder_source(source: str) -> None:
    """Reject a `source` that is neither an encoder's name nor a directory that has an encoder's files."""
    if source in ENCODERS:
        return
    if not Path(source).is_dir():
        names = ", ".join([AUTOMATIC_ENCODER, NO_ENCODER, *ENCODERS])
        raise ParameterError("encoder", f"must be a directory or one of {names}, got {source!r}")
    for filename in (CONFIG_NAME, WEIGHTS_NAME):
        if not Path(source, filename).is_file():
            raise InputError(f"{source}: an encoder's directory must have {filename}")


def fetch_encoder_file(source: str, filename: str) -> Path:
    """Return the path of an encoder's file. Only a file that is not in the cache causes a request."""
    validate_encoder_source(source)
    if source not in ENCODERS:
        return Path(source, filename)
    import httpx2
    import huggingface_hub as hub

    encoder = ENCODERS[source]
    cached_path = hub.try_to_load_from_cache(encoder.repository, filename, revision=encoder.revision)
    if isinstance(cached_path, str):
        return Path(cached_path)
    try:
        # With no network, a download retries for over 20 s and logs each attempt. This request fails at once.
        url = hub.hf_hub_url(encoder.repository, filename, revision=encoder.revision)
        hub.get_hf_file_metadata(url, timeout=CONNECTION_TIMEOUT_SECONDS)
        return Path(hub.hf_hub_download(encoder.repository, filename, revision=encoder.revision))
    except (OSError, httpx2.HTTPError) as error:
        raise EncoderUnavailableError(
            f"{encoder.repository} is not in the cache, and could not be downloaded ({type(error).__name__})"
        ) from error


def describe_encoder(source: str, config: EncoderConfig) -> EncoderBranchConfig:
    """Fetch the encoder `source`, and return its architecture with the settings in `config`."""
    config_path = fetch_encoder_file(source, CONFIG_NAME)
    try:
        published = dict(json.loads(config_path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{config_path}: is not a model's configuration: {error}") from error
    architecture = published.get("model_type") or published.get("architecture")
    encoder = ENCODERS.get(source) or find_architecture(architecture)
    if encoder is None:
        supported = ", ".join(dict.fromkeys(encoder.architecture for encoder in ENCODERS.values()))
        raise InputError(f"{config_path}: the architecture must be one of {supported}, got {architecture!r}")
    max_depth = published.get(encoder.max_depth) if isinstance(encoder.max_depth, str) else encoder.max_depth
    max_depth = parse_config(max_depth, int, f"{config_path}: {encoder.max_depth}")
    depth = min(encoder.depth, max_depth) if config.depth == "auto" else config.depth
    if depth > max_depth:
        raise InputError(f"encoder.depth must be at most {max_depth} for {source}, got {depth}")
    tables = {
        "source": source,
        "architecture": encoder.architecture,
        "sizes": {key: published.get(key) for key in encoder.size_keys},
        "depth": depth,
        "fine_tune": encoder.fine_tune if config.fine_tune == "auto" else config.fine_tune,
    }
    branch = parse_config(tables, EncoderBranchConfig, config_path)
    fetch_encoder_file(source, WEIGHTS_NAME)
    return branch
