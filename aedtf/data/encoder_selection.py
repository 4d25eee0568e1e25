"""Choosing a pretrained encoder for a corpus."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aedtf.config.encoder_section import EncoderConfig
from aedtf.config.encoders import AUTOMATIC_ENCODER, ENCODER_SEPARATOR, NO_ENCODER
from aedtf.config.loading import use_encoder
from aedtf.config.pipeline import Pipeline
from aedtf.data.encoder_files import (
    CONFIG_NAME,
    EncoderUnavailableError,
    describe_encoder,
    fetch_encoder_file,
)
from aedtf.utils.progress import log

MIN_WHISPER_EVENT_SECONDS = 0.24  # six of its tokens
WHISPER_BAND_HZ = (100.0, 8000.0)
MAX_OUT_OF_BAND_FRACTION = 0.3


class EventStatistics(NamedTuple):
    """What the choice of an encoder depends on.

    Attributes
    ----------
    median_seconds
        The median duration of the training events.
    centroids_hz
        The spectral centroids of a sample of them.
    """

    median_seconds: float
    centroids_hz: np.ndarray


def split_encoder_sources(name: str) -> list[str]:
    """Return the names and directories in the value of `encoder.name`; none for "auto" and "none"."""
    if name in (AUTOMATIC_ENCODER, NO_ENCODER):
        return []
    return [name] if Path(name).is_dir() else name.split(ENCODER_SEPARATOR)


def select_encoder(statistics: EventStatistics, candidates: tuple[str, str]) -> tuple[str, str]:
    """Return the one of `EncoderConfig.candidates` that suits the events, and the reason."""
    whisper_name, image_name = candidates
    low_hz, high_hz = WHISPER_BAND_HZ
    outside_fraction = np.mean((statistics.centroids_hz < low_hz) | (statistics.centroids_hz > high_hz))
    if outside_fraction > MAX_OUT_OF_BAND_FRACTION:
        return image_name, f"{outside_fraction:.0%} of the events lie outside {low_hz:g} to {high_hz:g} Hz"
    duration = f"the median event lasts {statistics.median_seconds:.2g} s"
    if statistics.median_seconds < MIN_WHISPER_EVENT_SECONDS:
        return image_name, f"{duration}, which is too short for Whisper"
    return whisper_name, f"{duration}, and the events lie in Whisper's band"


def resolve_encoder(config: EncoderConfig, statistics: EventStatistics) -> EncoderConfig:
    """Return `config` with its branches. An automatic choice that is unavailable gives no encoder."""
    if config.branches:
        return config
    if config.name != AUTOMATIC_ENCODER:
        sources = split_encoder_sources(config.name)
        return replace(config, branches=tuple(describe_encoder(source, config) for source in sources))
    name, reason = select_encoder(statistics, config.candidates)
    try:
        branch = describe_encoder(name, config)
    except EncoderUnavailableError as error:
        _warn_unavailable(error)
        return replace(config, name=NO_ENCODER)
    log.info(f"Encoder: {name}, because {reason}.")
    return replace(config, name=name, branches=(branch,))


def drop_unavailable_encoder(pipeline: Pipeline) -> Pipeline:
    """Replace "auto" by "none" if no candidate is available.

    A search or cross-validation stores the result, so it cannot mix models with and without an encoder.
    """
    config = pipeline.get_encoder()
    if config.name != AUTOMATIC_ENCODER:
        return pipeline
    errors = []
    for name in config.candidates:
        try:
            fetch_encoder_file(name, CONFIG_NAME)
        except EncoderUnavailableError as error:
            errors.append(error)
        else:
            return pipeline
    _warn_unavailable(errors[0])
    return use_encoder(pipeline, NO_ENCODER)


def _warn_unavailable(error: EncoderUnavailableError) -> None:
    log.warning(f"Training without a pretrained encoder: {error}.")
