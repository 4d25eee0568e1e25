"""Resolving a pipeline: inferring its unset values from the training audio and event durations."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from aedtf.config.loading import parse_resolved_pipeline, serialize_config
from aedtf.config.pipeline import DetectorPipeline, MelPipeline, Pipeline
from aedtf.config.sections import (
    FULL_FILTERS,
    MAX_REVERBERATION_SECONDS,
    THIN_FILTERS,
    ZERO_RUN_SAMPLES,
    Config,
)
from aedtf.config.systems import SYSTEMS
from aedtf.data.encoder_selection import EventStatistics, resolve_encoder
from aedtf.data.event_spectra import (
    PASSBAND_FRACTION,
    compute_centroids_hz,
    compute_event_snr_db,
    estimate_event_band_hz,
    estimate_pitch_spread,
    estimate_warp_fraction,
)
from aedtf.data.segments import AudioSegment
from aedtf.errors import InputError

MIN_FRAMES_PER_EVENT = 6  # in the median event
SCORING_HOP_SECONDS = 0.01  # a hop is this times a power of two, so that frames align with the metrics' grid
MAX_HOP_SECONDS = 0.04
MIN_HOP_SAMPLES = 40
STFT_WINDOW_HOPS = (0.4, 1.6)
MIN_SAMPLE_RATE_HZ = 4000
SPEED_RANGE_LIMITS = (0.05, 0.35)
SHORT_EVENT_SECONDS = 0.24
SHORT_EVENT_DEGRADED_FRACTION = 0.2  # a distractor can mask a short event entirely, and its target stays


class _LookAheads(NamedTuple):
    """The later audio that each stage reads, in seconds."""

    background: float
    network: float
    decoder: float


def resolve_config(pipeline: Pipeline, segments: list[AudioSegment]) -> Pipeline:
    """Return `pipeline` with the values that its system infers from the training `segments`."""
    resolver = SYSTEMS[pipeline.system].import_component("resolver")
    return resolver(pipeline, segments) if resolver else pipeline


def resolve_mel_config(pipeline: MelPipeline, segments: list[AudioSegment]) -> Pipeline:
    """Infer the values that `pipeline` leaves unset, given the others, by the rules in docs/detector.md."""
    durations_seconds = np.concatenate([np.diff(segment.times_seconds)[:, 0] for segment in segments])
    median_event_seconds, long_event_seconds = np.quantile(durations_seconds, [0.5, 0.9]).tolist()
    has_short_events = median_event_seconds < SHORT_EVENT_SECONDS
    front_end = pipeline.front_end
    source_rate_hz = segments[0].sample_rate_hz
    event_snr_db = compute_event_snr_db(segments, median_event_seconds)
    band_hz = front_end.band_hz or estimate_event_band_hz(event_snr_db, source_rate_hz)
    sample_rate_hz = front_end.sample_rate_hz or find_lowest_sample_rate_hz(source_rate_hz, band_hz[1])
    if not band_hz[0] < band_hz[1] <= sample_rate_hz / 2:
        raise InputError(
            f"band_hz must be increasing and at most {sample_rate_hz / 2:g}, got {list(band_hz)}"
        )

    hop_seconds = _select_hop_seconds(front_end.hop_seconds, median_event_seconds, sample_rate_hz)
    after_seconds = min(1.28, 128 * hop_seconds)
    before_seconds = min(max(after_seconds, long_event_seconds), 2 * after_seconds)
    background_seconds = min(max(100 * hop_seconds, long_event_seconds), before_seconds)
    windows_seconds = front_end.windows_seconds or tuple(
        round(hops * hop_seconds, 9) for hops in STFT_WINDOW_HOPS
    )
    default_look_aheads = _LookAheads(
        background=round(min(0.25, 25 * hop_seconds), 3),
        network=round(after_seconds, 3),
        decoder=round(min(0.4, 40 * hop_seconds), 3),
    )
    filter_seconds = ZERO_RUN_SAMPLES / sample_rate_hz if front_end.remove_dc_offset else 0
    margin_seconds = max(windows_seconds) / 2 + filter_seconds
    look_aheads = _limit_look_aheads(pipeline, default_look_aheads, hop_seconds, margin_seconds)
    training_window_seconds = min(max(160 * hop_seconds, 1.25 * long_event_seconds), 320 * hop_seconds)
    speed_range = round(float(np.clip(estimate_pitch_spread(event_snr_db) / 2, *SPEED_RANGE_LIMITS)), 2)
    # A longer decay would fill the pauses between short events.
    reverberation_seconds = round(min(MAX_REVERBERATION_SECONDS, 2 * median_event_seconds), 4)
    augmentation = _fill_unset(
        pipeline.augmentation,
        speed_range=speed_range,
        max_reverberation_seconds=reverberation_seconds,
        degraded_fraction=SHORT_EVENT_DEGRADED_FRACTION if has_short_events else 1.0,
    )
    warp_fraction = (
        estimate_warp_fraction(event_snr_db, source_rate_hz, band_hz) if augmentation.speed_range else 0.0
    )
    filled = replace(
        pipeline,
        front_end=_fill_unset(
            replace(front_end, hop_seconds=hop_seconds),
            sample_rate_hz=sample_rate_hz,
            band_hz=band_hz,
            windows_seconds=windows_seconds,
            background_seconds=(round(background_seconds, 3), look_aheads.background),
        ),
        network=_fill_unset(
            pipeline.network, context_seconds=(round(before_seconds, 3), look_aheads.network)
        ),
        training=_fill_unset(pipeline.training, window_frames=round(training_window_seconds / hop_seconds)),
        augmentation=_fill_unset(augmentation, max_warp_fraction=warp_fraction),
        decoder=_fill_unset(
            pipeline.decoder,
            look_ahead_seconds=look_aheads.decoder,
            collar_seconds=round(min(0.2, max(median_event_seconds / 2, 1.5 * hop_seconds)), 4),
        ),
    )
    if isinstance(filled, DetectorPipeline):
        statistics = EventStatistics(median_event_seconds, compute_centroids_hz(event_snr_db, source_rate_hz))
        encoder = resolve_encoder(filled.encoder, statistics)
        # An encoder is too coarse in time to replace the convolutions for short events.
        filters = THIN_FILTERS if encoder.branches and not has_short_events else FULL_FILTERS
        filled = replace(filled, encoder=encoder, network=_fill_unset(filled.network, filters=filters))
    return parse_resolved_pipeline(serialize_config(filled), "pipeline")


def describe_inferred_config(original: Pipeline, resolved: Pipeline) -> list[str]:
    """Return a `key = value` line for each value of `resolved` that differs from `original`."""
    original_tables = serialize_config(original)
    lines = []
    for section, table in serialize_config(resolved).items():
        if section == "encoder" or table == original_tables[section]:  # `resolve_encoder` logs its own
            continue
        for key, value in table.items():
            if value != original_tables[section].get(key):
                lines.append(f"{key} = {_format_value(value)}")
    return lines


def find_lowest_sample_rate_hz(source_rate_hz: int, max_frequency_hz: float) -> int:
    """Divide `source_rate_hz` by the largest integer that keeps `max_frequency_hz` in the passband."""
    rates_hz = (source_rate_hz // divisor for divisor in range(1, 65) if source_rate_hz % divisor == 0)
    sufficient_rates_hz = [
        rate_hz
        for rate_hz in rates_hz
        if rate_hz >= MIN_SAMPLE_RATE_HZ
        and rate_hz % 50 == 0
        and PASSBAND_FRACTION * rate_hz >= max_frequency_hz
    ]
    return min(sufficient_rates_hz, default=source_rate_hz)


def _select_hop_seconds(
    requested_seconds: float | None, median_event_seconds: float, sample_rate_hz: int
) -> float:
    """The hop is a multiple of four samples, because the front end divides it by up to four."""
    exponent = math.floor(math.log2(median_event_seconds / MIN_FRAMES_PER_EVENT / SCORING_HOP_SECONDS))
    hop_seconds = requested_seconds or min(MAX_HOP_SECONDS, SCORING_HOP_SECONDS * 2**exponent)
    return max(MIN_HOP_SAMPLES, 4 * round(hop_seconds * sample_rate_hz / 4)) / sample_rate_hz


def _limit_look_aheads(
    pipeline: MelPipeline, look_aheads: _LookAheads, hop_seconds: float, margin_seconds: float
) -> _LookAheads:
    """Shorten `look_aheads` so that the model's delay is at most `delay_seconds`."""
    delay_seconds = pipeline.decoder.delay_seconds
    fixed_seconds = margin_seconds + hop_seconds  # the last window, and the background's smoothing
    if fixed_seconds + sum(look_aheads) <= delay_seconds:
        return look_aheads
    min_network_frames = pipeline.network.min_look_ahead_frames
    spare_frames = math.floor((delay_seconds - fixed_seconds) / hop_seconds) - min_network_frames
    if spare_frames < 0:
        min_delay_seconds = fixed_seconds + min_network_frames * hop_seconds
        raise InputError(
            f"delay_seconds must be at least {min_delay_seconds + 0.0005:.3f} for this corpus's hop, "
            f"got {delay_seconds:g}"
        )
    decoder_frames = spare_frames // 3
    network_frames = min_network_frames + spare_frames - decoder_frames
    return _LookAheads(
        background=0.0,
        network=min(look_aheads.network, round(network_frames * hop_seconds, 9)),
        decoder=min(look_aheads.decoder, round(decoder_frames * hop_seconds, 9)),
    )


def _format_value(value: bool | float | list[float]) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(f"{number:g}" for number in np.atleast_1d(value))


def _fill_unset[Section: Config](section: Section, **defaults: object) -> Section:
    values = asdict(section)
    return replace(section, **{name: value for name, value in defaults.items() if values[name] is None})
