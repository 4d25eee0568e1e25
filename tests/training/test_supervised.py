import itertools

import numpy as np
import pytest
import tensorflow as tf

from aedtf.config.loading import read_pipeline
from aedtf.data.sampler import TrainingBatch
from aedtf.model.detector_model import DetectorModel
from aedtf.training.loop import fit
from aedtf.training.schedule import Schedule
from aedtf.training.supervised import build_window_train_step


@pytest.mark.slow
@pytest.mark.parametrize("sample_value", [0.0, np.nan])
def test_weights_stay_finite_for_silent_or_nan_audio(tiny_pipelines, sample_value):
    model = DetectorModel(read_pipeline(tiny_pipelines["cnn"]), ["a"])
    sample_count = 8 * model.spec.hop_samples + sum(model.spec.context_samples)
    batch = TrainingBatch(
        waveforms=tf.fill((2, sample_count), sample_value),
        targets=tf.ones((2, 8, 1)),
        mask=tf.ones((2, 8, 1)),
        layer_drop_uniform=tf.ones((2, 26)),
        spec_augment_uniform=tf.ones((2, 4)),
        warp_uniform=tf.ones((2, 2)),
        dropout_seed_uniform=tf.ones((2, 2)),
    )
    fit(
        build_window_train_step(model, model.pipeline),
        lambda start_step: itertools.repeat(batch),
        Schedule(model.pipeline.training, total_steps=3, deadline=None),
    )
    assert all(np.isfinite(weights).all() for weights in model.get_weights())
