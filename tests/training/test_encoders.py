"""Models with an encoder, from training to each way of running them. The encoders have random weights."""

import shutil

import numpy as np
import pandas as pd
import pytest

import aedtf
from aedtf.audio.io import read_audio
from aedtf.config.loading import override_config, read_pipeline, use_encoder
from aedtf.data.dataset import TrainingCorpus
from aedtf.inference.engine import BlockEngine
from aedtf.inference.packing import Source
from aedtf.model.detector_model import DetectorModel
from aedtf.training.encoders import initialize_encoders
from aedtf.training.supervised import build_training_batches, build_window_train_step
from tests.encoder_checkpoints import CONFIGS
from tests.inference.test_streaming import assert_stream_matches_table
from tests.model.export.test_exporter import run_example

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["whisper", "mobilenetv3"])
def trained_encoder_model(request, corpus, tiny_pipelines, encoder_directories, tmp_path_factory):
    """The encoder's directory is deleted after training."""
    root = tmp_path_factory.mktemp("encoder_model")
    directory = shutil.copytree(encoder_directories[request.param], root / "encoder")
    pipeline_path = root / "pipeline.toml"
    pipeline_path.write_text(tiny_pipelines["detector"].read_text() + "\n[encoder]\ndepth = 2\n")
    aedtf.train(corpus, pipeline_path, out=root / "model.keras", steps=120, encoder=directory)
    shutil.rmtree(directory)
    return aedtf.load(root / "model.keras")


@pytest.fixture(scope="module")
def samples(corpus):
    return read_audio(corpus / "test" / "test_00.wav", 16000)[:-3001]


def score_recordings(detector, waveforms, block_frames):
    backend = detector.predictor.backend
    engine = BlockEngine(backend.spec, backend.score_block, block_frames)
    return [np.exp(values) for values in engine.score_recordings(Source("", [row]) for row in waveforms)]


def test_scores_depend_on_neither_blocks_nor_neighboring_files(trained_encoder_model, samples):
    (expected,) = score_recordings(trained_encoder_model, [samples], 4288)
    _, actual, _ = score_recordings(trained_encoder_model, [50 * samples[:7777], samples, 50 * samples], 61)
    np.testing.assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize("gain", [0.05, 8])
def test_gain_changes_nothing(trained_encoder_model, samples, gain):
    expected, actual = score_recordings(trained_encoder_model, [samples, gain * samples], 4288)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_digital_silence_changes_nothing(trained_encoder_model, samples):
    hop_samples = trained_encoder_model.predictor.spec.hop_samples
    padded = np.pad(samples, 400 * hop_samples)
    expected, actual = score_recordings(trained_encoder_model, [samples, padded], 4288)
    np.testing.assert_allclose(actual[:, 400 : 400 + expected.shape[1]], expected, atol=2e-4)
    assert trained_encoder_model.detect(np.zeros(64000, np.float32), 16000).empty


def test_listen_matches_detect(trained_encoder_model, samples):
    stream_events = list(trained_encoder_model.listen(np.array_split(samples, 70), 16000))
    assert_stream_matches_table(stream_events, trained_encoder_model.detect(samples, 16000))


def test_litert_export_matches_detect(trained_encoder_model, corpus, tmp_path):
    audio_path = corpus / "test" / "test_00.wav"
    expected = trained_encoder_model.detect(audio_path).drop(columns="filename")
    export_path = trained_encoder_model.export(tmp_path / "model.tflite", block_seconds=1.03)
    assert len(expected) > 2
    pd.testing.assert_frame_equal(
        run_example(export_path, audio_path), expected, atol=2e-3, check_dtype=False
    )


def test_init_keeps_the_encoder_without_its_directory(trained_encoder_model, corpus, tmp_path):
    continued = aedtf.train(corpus, init=trained_encoder_model.path, out=tmp_path / "next.keras", steps=1)
    expected_weights = trained_encoder_model.model.encoders[0].get_weights()
    for actual, expected in zip(continued.model.encoders[0].get_weights(), expected_weights, strict=True):
        np.testing.assert_allclose(actual, expected, atol=0.005)


@pytest.fixture(scope="module")
def training_corpus(corpus):
    return TrainingCorpus.read(corpus)


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize(("hop_seconds", "delay_seconds"), [(0.04, None), (0.01, None), (0.04, 0.5)])
def test_delay_stays_within_its_limit(training_corpus, encoder_directories, name, hop_seconds, delay_seconds):
    overrides = {"encoder.name": str(encoder_directories[name]), "front_end.hop_seconds": hop_seconds}
    if delay_seconds:
        overrides["decoder.delay_seconds"] = delay_seconds
    dataset = training_corpus.build_dataset(override_config(read_pipeline("detector"), overrides))
    assert DetectorModel(dataset.pipeline, dataset.labels).spec.delay_seconds <= (delay_seconds or 2)


def test_fine_tuning_moves_the_encoder_by_its_factor(training_corpus, encoder_directories, tiny_pipelines):
    def measure_update(factor):
        pipeline = use_encoder(read_pipeline(tiny_pipelines["detector"]), str(encoder_directories["whisper"]))
        settings = {"fine_tune": True, "depth": 1, "learning_rate_factor": factor}
        dataset = training_corpus.build_dataset(
            override_config(pipeline, {f"encoder.{key}": value for key, value in settings.items()})
        )
        model = DetectorModel(dataset.pipeline, dataset.labels)
        batch = next(iter(build_training_batches(model, dataset, seed=0)))
        initialize_encoders(model, dataset.pipeline.encoder, batch.waveforms)
        bias = model.encoders[0].stem[0].bias
        previous_values = bias.numpy()
        build_window_train_step(model, dataset.pipeline).run(batch, np.float32(0.01))
        return np.median(np.abs(bias.numpy() - previous_values))

    # Adam's first update has the size of the learning rate.
    assert measure_update(0.25) == pytest.approx(0.0025, rel=0.05)


@pytest.mark.parametrize("name", CONFIGS)
def test_step_runs_in_bfloat16(training_corpus, encoder_directories, tiny_pipelines, name, monkeypatch):
    for module in ("encoders.base", "networks.dilated_cnn"):
        monkeypatch.setattr(f"aedtf.model.{module}.get_training_dtype", lambda: "bfloat16")
    overrides = {"encoder.name": str(encoder_directories[name]), "encoder.depth": 2}
    overrides |= {"training.batch_windows": 2, "training.optimizer": "adam"}
    dataset = training_corpus.build_dataset(
        override_config(read_pipeline(tiny_pipelines["detector"]), overrides)
    )
    model = DetectorModel(dataset.pipeline, dataset.labels)
    sample_count = 64 * model.spec.hop_samples + sum(model.training_context_samples)
    waveforms = np.random.default_rng(0).standard_normal((1, sample_count), np.float32)
    initialize_encoders(model, dataset.pipeline.encoder, waveforms)
    batch = next(iter(build_training_batches(model, dataset, seed=0)))
    loss = build_window_train_step(model, dataset.pipeline).run(batch, np.float32(0.01))
    assert 0 < loss < 5
