"""Choosing and fetching encoders, without TensorFlow."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

import aedtf
from aedtf.config.archive import migrate_manifest, restore_implicit_values
from aedtf.config.encoder_section import EncoderConfig
from aedtf.config.encoders import ENCODERS
from aedtf.config.loading import read_pipeline, serialize_config
from aedtf.data.encoder_selection import (
    EventStatistics,
    drop_unavailable_encoder,
    resolve_encoder,
    select_encoder,
)
from aedtf.data.event_spectra import compute_centroids_hz
from aedtf.errors import InputError

EVERYDAY_SOUNDS = EventStatistics(0.8, np.array([300.0, 1200.0, 4000.0]))


@pytest.fixture
def cached_whisper(encoder_directories, tmp_path, monkeypatch):
    """Put a checkpoint into an empty Hub cache, as whisper-tiny."""
    entry = ENCODERS["whisper-tiny"]
    snapshot = (
        tmp_path / "cache" / f"models--{entry.repository.replace('/', '--')}" / "snapshots" / entry.revision
    )
    shutil.copytree(encoder_directories["whisper"], snapshot)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("median_seconds", "centroid_hz", "expected_name", "expected_reason"),
    [
        (0.8, 1500, "whisper-tiny", "0.8 s"),
        (0.07, 4000, "mobilenetv3", "0.07 s"),
        (0.8, 40000, "mobilenetv3", "100% of the events lie outside"),
        (5.0, 30, "mobilenetv3", "100% of the events lie outside"),
    ],
)
def test_choice_follows_duration_and_frequency(median_seconds, centroid_hz, expected_name, expected_reason):
    name, reason = select_encoder(
        EventStatistics(median_seconds, np.full(10, centroid_hz)), EncoderConfig().candidates
    )
    assert name == expected_name
    assert expected_reason in reason


def test_centroid_of_a_narrow_band_is_its_frequency():
    snr_db = np.zeros((1, 129))
    snr_db[0, 30:35] = 40
    np.testing.assert_allclose(compute_centroids_hz([snr_db], 16000), [2000], rtol=0.01)


def test_automatic_choice_uses_the_cache_while_offline(cached_whisper, caplog):
    caplog.set_level("INFO", "aedtf")
    (branch,) = resolve_encoder(EncoderConfig(name="auto"), EVERYDAY_SOUNDS).branches
    assert (branch.source, branch.sizes["d_model"], branch.fine_tune) == ("whisper-tiny", 32, False)
    assert "whisper-tiny, because" in caplog.text


def test_automatic_choice_without_network_or_cache_warns_in_one_line(logged_warnings):
    resolved = resolve_encoder(EncoderConfig(name="auto"), EVERYDAY_SOUNDS)
    assert (resolved.name, resolved.branches) == ("none", ())
    (warning,) = logged_warnings
    assert warning.startswith("Training without a pretrained encoder: openai/whisper-tiny")
    assert "\n" not in warning


def test_refused_connection_is_not_retried(logged_warnings, monkeypatch):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_port.getsockname()[1]}/file"
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: url)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("downloaded"))
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("retried"))
        assert resolve_encoder(EncoderConfig(name="auto"), EVERYDAY_SOUNDS).name == "none"
    assert len(logged_warnings) == 1


def test_named_encoder_without_network_or_cache_is_an_error():
    with pytest.raises(InputError, match="could not be downloaded"):
        resolve_encoder(EncoderConfig(name="resnet18"), EVERYDAY_SOUNDS)


def test_two_encoders_keep_their_own_defaults(encoder_directories):
    name = f"{encoder_directories['whisper']}+{encoder_directories['mobilenetv3']}"
    branches = resolve_encoder(EncoderConfig(name=name), EVERYDAY_SOUNDS).branches
    assert [(branch.depth, branch.fine_tune) for branch in branches] == [(2, False), (3, True)]


def test_directory_may_have_a_plus_in_its_name(encoder_directories, tmp_path):
    directory = shutil.copytree(encoder_directories["whisper"], tmp_path / "a+b")
    assert len(resolve_encoder(EncoderConfig(name=str(directory)), EVERYDAY_SOUNDS).branches) == 1


def test_depth_beyond_the_checkpoint_is_refused(encoder_directories):
    with pytest.raises(InputError, match="depth must be at most 3"):
        resolve_encoder(EncoderConfig(name=str(encoder_directories["whisper"]), depth=4), EVERYDAY_SOUNDS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{", "is not a model's configuration"),
        (json.dumps({"model_type": "bert"}), "architecture must be one of"),
        (json.dumps({"model_type": "whisper", "encoder_layers": 2}), "sizes"),
    ],
)
def test_unusable_configuration_is_refused(encoder_directories, tmp_path, text, expected):
    directory = shutil.copytree(encoder_directories["whisper"], tmp_path / "encoder")
    (directory / "config.json").write_text(text)
    with pytest.raises(InputError, match=expected):
        resolve_encoder(EncoderConfig(name=str(directory)), EVERYDAY_SOUNDS)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"encoder": "whisper-huge"}, "must be a directory or one of auto, none, whisper-tiny"),
        ({"encoder": "."}, "must have config.json"),
        ({"encoder": "resnet18", "pipeline": "cnn"}, "applies to the built-in detector and classifier"),
        ({"encoder": "resnet18", "init": "model.keras"}, "mutually exclusive"),
    ],
)
def test_train_refuses_an_unusable_encoder_option(corpus, tmp_path, monkeypatch, options, expected):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=expected):
        aedtf.train(corpus, steps=1, **options)


def test_run_of_many_models_records_that_no_encoder_is_available(logged_warnings):
    assert drop_unavailable_encoder(read_pipeline("detector")).encoder.name == "none"
    assert len(logged_warnings) == 1


def test_run_of_many_models_keeps_a_cached_encoder(cached_whisper):
    assert drop_unavailable_encoder(read_pipeline("detector")).encoder.name == "auto"


@pytest.mark.parametrize("system", ["detector", "classifier"])
def test_run_that_predates_encoders_resumes_with_its_own_pipeline(system):
    manifest_path = Path(__file__).parents[1] / "format_2" / f"{system}_manifest.json"
    restored = restore_implicit_values(read_pipeline(system), manifest_path)
    assert restored.encoder.name == "none"
    assert serialize_config(restored) == migrate_manifest(json.loads(manifest_path.read_bytes()))["pipeline"]
