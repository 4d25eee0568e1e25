import dataclasses

import msgspec
import numpy as np
import pytest
from scipy.signal.windows import tukey

from aedtf import InputError
from aedtf.config.loading import list_built_in_files, override_config, read_pipeline, use_custom_network
from aedtf.data.auto_config import describe_inferred_config, resolve_config
from aedtf.data.segments import AudioSegment
from aedtf.startup import start_tensorflow

# The sample rate, pitch and duration of some tones, and the sample rate to infer from them.
TONE_CASES = [
    (384000, 110000, 0.004, 384000),
    (192000, 45000, 0.008, 192000),
    (44100, 9000, 0.02, 44100),
    (48000, 300, 5, 4000),
]
LOW_CHORD_HZ = (400, 3000)
HIGH_CHORD_HZ = (1000, 6000)


def make_tone_segment(pitch_hz, event_seconds=0.1, sample_rate_hz=16000):
    """Return eight tones of one class in white noise."""
    event_samples = round(event_seconds * sample_rate_hz)
    phases = 2 * np.pi * pitch_hz / sample_rate_hz * np.arange(event_samples)
    tone = 0.1 * np.sin(phases) * tukey(event_samples)
    samples = np.random.default_rng(0).normal(0, 0.01, 50 * event_samples).astype(np.float32)
    start_samples = np.arange(2, 50, 6) * event_samples
    for start_sample in start_samples:
        samples[start_sample : start_sample + event_samples] += tone
    return AudioSegment(
        samples=samples,
        sample_rate_hz=sample_rate_hz,
        times_seconds=np.column_stack([start_samples, start_samples + event_samples]) / sample_rate_hz,
        class_ids=np.zeros(len(start_samples), int),
    )


def make_chord_segment(pitches_hz):
    segments = [make_tone_segment(pitch_hz) for pitch_hz in pitches_hz]
    return dataclasses.replace(segments[0], samples=sum(segment.samples for segment in segments))


def resolve_detector(segments, overrides=None):
    return resolve_config(override_config(read_pipeline("detector"), overrides or {}), segments)


def list_unset_keys(value, key="pipeline"):
    """Return the dotted key of each None in `value`, at any depth."""
    match value:
        case None:
            return [key]
        case msgspec.Struct():
            items = msgspec.structs.asdict(value).items()
        case dict():
            items = value.items()
        case tuple() | list():
            items = enumerate(value)
        case _:
            return []
    unset_keys = []
    for name, item in items:
        unset_keys += list_unset_keys(item, f"{key}.{name}")
    return unset_keys


def test_unresolved_detector_has_unset_values():
    assert "pipeline.front_end.band_hz" in list_unset_keys(read_pipeline("detector"))


@pytest.mark.parametrize("name", list_built_in_files("pipelines"))
def test_resolved_built_in_pipeline_has_no_unset_value(name):
    assert list_unset_keys(resolve_config(read_pipeline(name), [make_tone_segment(3000)])) == []


def test_resolved_custom_pipeline_has_no_unset_value():
    pipeline = use_custom_network(read_pipeline("detector"))
    assert list_unset_keys(resolve_config(pipeline, [make_tone_segment(3000)])) == []


@pytest.mark.parametrize(("sample_rate_hz", "pitch_hz", "event_seconds", "expected_rate_hz"), TONE_CASES)
def test_front_end_is_inferred_from_events(sample_rate_hz, pitch_hz, event_seconds, expected_rate_hz):
    front_end = resolve_detector([make_tone_segment(pitch_hz, event_seconds, sample_rate_hz)]).front_end
    assert front_end.sample_rate_hz == expected_rate_hz
    assert front_end.band_hz[0] < pitch_hz < front_end.band_hz[1] < 3 * pitch_hz
    assert min(event_seconds / 13, 0.04) <= front_end.hop_seconds <= event_seconds / 5


@pytest.mark.slow
@pytest.mark.parametrize(("sample_rate_hz", "pitch_hz", "event_seconds"), [case[:3] for case in TONE_CASES])
def test_inferred_model_has_delay_within_two_seconds(sample_rate_hz, pitch_hz, event_seconds):
    start_tensorflow()
    from aedtf.model.detector_model import DetectorModel  # only this test needs TensorFlow

    pipeline = resolve_detector([make_tone_segment(pitch_hz, event_seconds, sample_rate_hz)])
    assert DetectorModel(pipeline, ["tone"]).spec.delay_seconds <= 2


def test_dc_offset_does_not_change_the_inferred_values():
    segments = [make_tone_segment(pitch_hz) for pitch_hz in (100, 250)]
    offset_segments = [dataclasses.replace(segment, samples=segment.samples + 0.3) for segment in segments]
    assert resolve_detector(offset_segments) == resolve_detector(segments)


def test_explicit_values_are_kept():
    overrides = {"front_end.band_hz": [100, 900], "front_end.hop_seconds": 0.02}
    front_end = resolve_detector([make_tone_segment(5000, event_seconds=0.05)], overrides).front_end
    assert front_end.band_hz == (100, 900)
    assert front_end.hop_seconds == 0.02
    assert front_end.windows_seconds == (0.008, 0.032)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"front_end.band_hz": [100, 9000]}, "band_hz must be increasing and at most 8000"),
        ({"decoder.delay_seconds": 0.01}, "delay_seconds must be at least"),
    ],
)
def test_unsatisfiable_value_is_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        resolve_detector([make_tone_segment(3000)], overrides)


def test_description_lists_only_inferred_values():
    resolved = resolve_detector([make_tone_segment(3000)])
    lines = describe_inferred_config(read_pipeline("detector"), resolved)
    assert {"hop_seconds = 0.01", "windows_seconds = 0.004 0.016"} <= set(lines)
    assert "bands = 64" not in lines


@pytest.mark.parametrize(
    ("pitches_hz", "expected"),
    [((3000, 3000), 0.05), ((2000, 4000), pytest.approx((2**0.5 - 1) / 2, abs=0.02))],
)
def test_speed_range_follows_pitch_spread(pitches_hz, expected):
    segments = [make_tone_segment(pitch_hz) for pitch_hz in pitches_hz]
    assert resolve_detector(segments).augmentation.speed_range == expected


def test_warp_is_enabled_for_broadband_events_that_vary():
    segments = [make_chord_segment(LOW_CHORD_HZ), make_chord_segment(HIGH_CHORD_HZ)]
    assert 0.05 <= resolve_detector(segments).augmentation.max_warp_fraction <= 0.1


@pytest.mark.parametrize(
    ("chords_hz", "overrides"),
    [
        pytest.param([[1000], [4000]], {}, id="narrowband"),
        pytest.param([LOW_CHORD_HZ, LOW_CHORD_HZ], {}, id="identical"),
        pytest.param([LOW_CHORD_HZ, HIGH_CHORD_HZ], {"augmentation.speed_range": 0}, id="fixed_speed"),
    ],
)
def test_warp_is_disabled(chords_hz, overrides):
    segments = [make_chord_segment(pitches_hz) for pitches_hz in chords_hz]
    assert resolve_detector(segments, overrides).augmentation.max_warp_fraction == 0
