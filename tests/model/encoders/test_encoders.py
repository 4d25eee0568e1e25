"""Each encoder against its reference implementation, and the properties that inference relies on."""

import librosa
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

from aedtf.config.encoder_section import EncoderConfig
from aedtf.config.sections import ResolvedMelFrontEndConfig
from aedtf.data.encoder_files import WEIGHTS_NAME, describe_encoder
from aedtf.errors import InputError
from aedtf.model.encoders import base
from aedtf.model.encoders.checkpoint import load_checkpoint
from aedtf.model.encoders.whisper import FLOOR_DECADES, compute_local_attention
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from tests.encoder_checkpoints import CONFIGS, REFERENCE_DIRECTORY, write_checkpoint

pytestmark = pytest.mark.slow

IMAGE_NAMES = [name for name in CONFIGS if name != "whisper"]


def build_front_end(hop_seconds=0.04, sample_rate_hz=16000):
    config = ResolvedMelFrontEndConfig(
        sample_rate_hz=sample_rate_hz,
        hop_seconds=hop_seconds,
        band_count=32,
        band_hz=(40, 0.45 * sample_rate_hz),
        windows_seconds=(0.4 * hop_seconds, 1.6 * hop_seconds),
        background_seconds=(60 * hop_seconds, 6 * hop_seconds),
    )
    return MelSpectrogramFrontEnd(config)


def load_encoder(directory, front_end=None, max_look_ahead_frames=1000, **settings):
    branch = describe_encoder(str(directory), EncoderConfig(**settings))
    encoder = base.build_encoder(branch, front_end or build_front_end(), max_look_ahead_frames)
    load_checkpoint(encoder, directory / WEIGHTS_NAME)
    return encoder


def read_reference(name):
    inputs, *outputs = np.load(REFERENCE_DIRECTORY / f"{name}.npz").values()
    return inputs.astype(np.float32), outputs


def generate_inputs(name, frame_count, column_count=4):
    shape = (80, column_count) if name == "whisper" else (16, 6)
    inputs = np.random.default_rng(0).random((1, frame_count, *shape), np.float32)
    return inputs, np.zeros((1, frame_count, 1), bool)


@pytest.mark.parametrize(("fine_tune", "tolerance"), [(True, 1e-4), (False, 1e-2)])  # frozen is float16
def test_whisper_blocks_equal_transformers(encoder_directories, fine_tune, tolerance):
    encoder = load_encoder(encoder_directories["whisper"], depth=3, fine_tune=fine_tune)
    columns, expected_outputs = read_reference("whisper")
    hidden = encoder.apply_stem(columns)
    token_count = hidden.shape[1]
    for block, expected in zip(encoder.blocks, expected_outputs, strict=True):
        block.window_tokens = (token_count, token_count)
        hidden = block(hidden, np.zeros((1, token_count, 1), bool))
        np.testing.assert_allclose(hidden, expected, atol=tolerance)


@pytest.mark.parametrize("name", IMAGE_NAMES)
def test_image_stages_equal_timm(encoder_directories, name):
    image, expected_stages = read_reference(name)
    stages = load_encoder(encoder_directories[name]).compute_stages(image)
    for stage, expected in zip(stages, expected_stages, strict=True):
        np.testing.assert_allclose(stage, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("sample_rate_hz", [16000, 48000])
def test_whisper_input_equals_librosa(encoder_directories, sample_rate_hz):
    front_end = build_front_end(sample_rate_hz=sample_rate_hz)
    encoder = load_encoder(encoder_directories["whisper"], front_end)
    sample_count = 50 * front_end.hop_samples + sum(front_end.margin_samples)
    waveform = np.random.default_rng(0).standard_normal(sample_count, np.float32)
    waveform += 3 * np.sin(2 * np.pi * 1000 / sample_rate_hz * np.arange(sample_count), dtype=np.float32)
    inputs = np.array(encoder.compute_inputs(waveform[None], front_end(waveform[None])))[0]
    decades = 4 * inputs.transpose(0, 2, 1).reshape(-1, 80) - FLOOR_DECADES

    step_samples = sample_rate_hz // 100
    power = librosa.feature.melspectrogram(
        y=waveform[front_end.margin_samples[0] + step_samples // 2 :],
        sr=sample_rate_hz,
        n_fft=2 * len(encoder.mel_filters.numpy()) - 2,
        win_length=sample_rate_hz // 40,
        hop_length=step_samples,
        n_mels=80,
        fmax=8000,
    ).T[: len(decades)]
    expected = np.log10(power / power.reshape(50, -1).mean(axis=1).max())
    # Pre-emphasis is canceled only on average over a bin, and least well in the lowest bands.
    assert np.median(np.abs(decades - expected)) < 0.02
    np.testing.assert_allclose(decades.mean(axis=0)[3:], expected.mean(axis=0)[3:], atol=0.06)


@pytest.mark.parametrize("token_count", [1, 16, 37])
def test_local_attention_equals_masked_full_attention(token_count):
    rng = np.random.default_rng(0)
    projections = rng.standard_normal((2, token_count, 3, 2, 4), np.float32)
    is_masked = rng.random((2, token_count, 1)) < 0.3
    queries, keys, values = projections.transpose(2, 0, 3, 1, 4)
    distances = np.arange(token_count) - np.arange(token_count)[:, None]
    is_allowed = (distances >= -20) & (distances <= 3) & (~is_masked.mT | (distances == 0))
    weights = softmax(np.where(is_allowed[:, None], queries @ keys.mT, -np.inf), -1)
    expected = (weights @ values).transpose(0, 2, 1, 3).reshape(2, token_count, 8)
    actual = compute_local_attention(projections.reshape(2, token_count, 24), is_masked, 2, (20, 3))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("max_look_ahead_frames", [0, 30])
@pytest.mark.parametrize("name", CONFIGS)
def test_context_covers_every_dependency(encoder_directories, name, max_look_ahead_frames):
    encoder = load_encoder(encoder_directories[name], build_front_end(0.01), max_look_ahead_frames)
    inputs, is_silent = generate_inputs(name, 400, column_count=1)
    changed_frames = 160 + np.arange(encoder.stride_frames)
    changed = inputs.repeat(len(changed_frames) + 1, 0)
    changed[np.arange(len(changed_frames)), changed_frames] = 1e3
    *encodings, unchanged = np.array(encoder(changed, is_silent.repeat(len(changed), 0)))
    for changed_frame, encoding in zip(changed_frames, encodings, strict=True):
        affected_frames = np.flatnonzero(np.abs(encoding - unchanged).max(axis=1) > 1e-4)
        assert affected_frames.max() - changed_frame <= encoder.context_frames[0]
        assert changed_frame - affected_frames.min() <= encoder.context_frames[1]


@pytest.mark.parametrize("name", CONFIGS)
def test_look_ahead_stays_within_its_limit(encoder_directories, name):
    encoder = load_encoder(encoder_directories[name], max_look_ahead_frames=6)
    assert 0 < encoder.context_frames[1] <= 6


@pytest.mark.parametrize("name", CONFIGS)
def test_bfloat16_training_is_near_float32(encoder_directories, name, monkeypatch):
    encoder = load_encoder(encoder_directories[name])
    inputs, is_silent = generate_inputs(name, 24)
    expected = np.array(encoder(inputs, is_silent))
    monkeypatch.setattr(base, "get_training_dtype", lambda: "bfloat16")
    actual = encoder(inputs, is_silent, training=True).numpy().astype(np.float32)
    assert 0 < np.abs(actual - expected).mean() < 0.03 * np.abs(expected).mean()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda arrays: arrays.pop("model.encoder.conv2.bias"),
        lambda arrays: arrays.update({"model.encoder.layers.0.fc1.weight": np.zeros((3, 3), np.float32)}),
        lambda arrays: arrays["model.encoder.conv1.bias"].fill(np.nan),
    ],
)
def test_checkpoint_with_wrong_arrays_is_refused(tmp_path, corrupt):
    directory = write_checkpoint("whisper", tmp_path / "encoder")
    arrays = {key: array.copy() for key, array in load_file(directory / WEIGHTS_NAME).items()}
    corrupt(arrays)
    save_file(arrays, directory / WEIGHTS_NAME)
    with pytest.raises(InputError, match=WEIGHTS_NAME):
        load_encoder(directory)


def test_truncated_checkpoint_is_refused(tmp_path):
    directory = write_checkpoint("whisper", tmp_path / "encoder")
    path = directory / WEIGHTS_NAME
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=WEIGHTS_NAME):
        load_encoder(directory)
