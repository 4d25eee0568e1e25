import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import aedtf
from aedtf.config.loading import override_config, read_pipeline
from aedtf.config.systems import SYSTEMS
from aedtf.model import DetectorModel

FRAME_COUNT = 64


@pytest.fixture(scope="module", params=["cnn", "multires", "detector"])
def event_model(request, released_models):
    """A released model of each detection system in turn."""
    return aedtf.load(released_models[request.param]).model


def generate_waveform(spec):
    """Return noise of `FRAME_COUNT` frames, with their context."""
    sample_count = FRAME_COUNT * spec.hop_samples + sum(spec.context_samples)
    return tf.constant(np.random.default_rng(0).normal(0, 0.03, (1, sample_count)), tf.float32)


def has_gpu_kernel(op_type):
    registered_kernels = kernels.get_registered_kernels_for_op(op_type).kernel
    return any(kernel.device_type in ("GPU", "DEFAULT") for kernel in registered_kernels)


def build_with_default_front_end_keys(path):
    released = aedtf.load(path).model
    keys = {"front_end.remove_dc_offset": True, "front_end.mask_near_silence": True}
    return DetectorModel(override_config(released.pipeline, keys), released.spec.labels)


def test_dc_offset_does_not_change_the_pooling_weights(released_models):
    model = build_with_default_front_end_keys(released_models["classifier"])
    waveform = generate_waveform(model.spec)
    expected = model.compute_pooling_weights(waveform)
    np.testing.assert_allclose(model.compute_pooling_weights(waveform + 0.1), expected, rtol=1e-4)


def test_digital_silence_has_low_scores_whatever_the_weights(released_models):
    model = build_with_default_front_end_keys(released_models["detector"])
    model.network.output_layer.bias.assign_add(tf.fill(model.network.output_layer.bias.shape, 20.0))
    assert np.exp(model(0 * generate_waveform(model.spec))[..., 1]).max() < 0.05


def test_unresolved_pipeline_is_rejected():
    with pytest.raises(aedtf.InputError, match=r"not resolved.*missing.*`sample_rate_hz`.*`front_end`"):
        DetectorModel(read_pipeline("detector"), ["a"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_spec_agrees_with_output_shapes(system, released_models):
    model = aedtf.load(released_models[system]).model
    spec = model.spec
    waveform = generate_waveform(spec)
    classifier_count = len(model.pipeline.classifier_names)

    log_posteriors = model(waveform)
    weighted_scores = model.compute_weighted_scores(log_posteriors, waveform)

    assert log_posteriors.shape == (1, spec.chain_count, FRAME_COUNT, spec.state_count)
    assert weighted_scores.shape == (1, classifier_count, FRAME_COUNT, len(spec.labels))
    assert model.decoder.bias.shape == (spec.chain_count, spec.state_count)
    # Either each output has a binary chain, or each chain has a state for every output.
    assert spec.output_count in (spec.chain_count * (spec.state_count - 1), spec.state_count - 1)
    features = model.front_end(waveform)
    if spec.embedding_size is None:
        with pytest.raises(NotImplementedError):
            model.network.embed(features)
    else:
        assert model.network.embed(features).shape == (1, FRAME_COUNT, spec.embedding_size)


@pytest.mark.parametrize(
    "load_model",
    [lambda path: keras.saving.load_model(path, safe_mode=True), lambda path: aedtf.load(path).model],
    ids=["keras", "aedtf"],
)
def test_loaded_model_equals_the_trained_model(trained_event_model, load_model):
    model = load_model(trained_event_model.path)
    expected = trained_event_model.model
    assert model.get_config() == expected.get_config()
    assert all(map(np.array_equal, model.get_weights(), expected.get_weights(), strict=True))
    assert float(model.decoder.switch_cost[0]) > 0


@pytest.mark.slow
@pytest.mark.may_skip
def test_every_op_has_a_gpu_kernel(event_model):
    if not has_gpu_kernel("Conv2D"):
        pytest.skip("this build of TensorFlow has no GPU kernels")

    @tf.function(autograph=False)
    def run_all_modes(waveform):
        with tf.GradientTape() as tape:
            training_log_posteriors = event_model(waveform, training=True)
        return (
            event_model(waveform),
            event_model(waveform, event_model.network.precompute()),
            tape.gradient(training_log_posteriors, event_model.trainable_variables),
        )

    graph = run_all_modes.get_concrete_function(generate_waveform(event_model.spec)).graph
    op_types = {op.type for op in graph.get_operations()}
    assert {"RFFT", "MatMul"} <= op_types
    assert [op_type for op_type in op_types if not has_gpu_kernel(op_type)] == []


@pytest.mark.slow
def test_xla_gives_the_same_scores(event_model):
    waveform = generate_waveform(event_model.spec)
    compiled_model = tf.function(event_model, jit_compile=True, autograph=False)
    np.testing.assert_allclose(np.exp(compiled_model(waveform)), np.exp(event_model(waveform)), atol=1e-4)


def test_inference_and_training_give_the_same_scores(event_model, monkeypatch):
    for module_name in ("dilated_cnn", "patch"):
        monkeypatch.setattr(f"aedtf.model.networks.{module_name}.get_training_dtype", lambda: "float32")
    spec = event_model.spec
    waveform = generate_waveform(spec)
    start_frame = (spec.context_samples[0] - event_model.training_context_samples[0]) // spec.hop_samples
    expected = event_model(waveform, training=True)[:, :, start_frame : start_frame + FRAME_COUNT]
    np.testing.assert_allclose(event_model(waveform), expected, atol=2e-3)


def test_summary_shows_the_shape_of_every_stage(released_models):
    model = aedtf.load(released_models["detector"]).model
    lines = []
    model.summary(print_fn=lambda text, **_: lines.append(text))
    text = "".join(lines)
    assert f"(1, 100, {model.front_end.band_count}, {model.front_end.channel_count})" in text
    assert f"(1, 100, {model.spec.chain_count}, 2)" in text
    assert f"(1, {model.spec.chain_count}, 100)" in text
    assert "?" not in text
