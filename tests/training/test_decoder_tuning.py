import itertools

import msgspec
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit

from aedtf.config.loading import read_pipeline
from aedtf.config.metadata import ModelSpec, Task
from aedtf.config.sections import HmmSearchConfig, ResolvedThresholdSearchConfig
from aedtf.data.dataset import TrainingDataset
from aedtf.data.segments import AudioSegment
from aedtf.evaluation.counts import AlignedEvents, EventArrays
from aedtf.events import build_event_roll
from aedtf.model.viterbi import Viterbi
from aedtf.training.decoder_tuning import (
    ValidationDecoder,
    select_candidate_frames,
    select_class_chains,
    tune_decoder,
)

SAMPLE_RATE_HZ = 100
HOP_SECONDS = 0.1


def make_spec(labels, chain_count, state_count):
    return ModelSpec(
        labels=tuple(labels),
        boundary_class_ids=(),
        sample_rate_hz=SAMPLE_RATE_HZ,
        hop_samples=round(HOP_SECONDS * SAMPLE_RATE_HZ),
        band_hz=(0, SAMPLE_RATE_HZ / 2),
        context_samples=(0, 0),
        gap_frames=0,
        chain_count=chain_count,
        state_count=state_count,
        look_ahead_frames=None,
        supports_detection=True,
        embedding_size=None,
    )


def make_segment(duration_seconds, times_seconds, class_ids):
    samples = np.zeros(duration_seconds * SAMPLE_RATE_HZ)
    return AudioSegment(samples, SAMPLE_RATE_HZ, np.array(times_seconds, float), np.array(class_ids))


def make_dataset(pipeline_name, decoder_config, labels, segment):
    pipeline = msgspec.structs.replace(read_pipeline(pipeline_name), decoder=decoder_config)
    return TrainingDataset(
        pipeline=pipeline, task=Task.DETECTION, labels=list(labels), training=[segment], validation=[segment]
    )


def make_events(rows):
    """Return the events of one recording, from rows of class ID, onset and offset."""
    class_ids, onsets_seconds, offsets_seconds = np.transpose(rows)
    return EventArrays(np.zeros_like(class_ids), class_ids, onsets_seconds, offsets_seconds)


def list_event_rows(events):
    return np.column_stack([events.class_ids, events.onsets_seconds, events.offsets_seconds]).tolist()


def to_binary_scores(logits):
    return np.stack([np.zeros_like(logits), logits], -1).astype(np.float32)


@pytest.fixture(scope="module")
def threshold_config():
    """The default pipeline's grid."""
    config = read_pipeline("detector").decoder
    return ResolvedThresholdSearchConfig(
        thresholds=config.thresholds,
        switch_costs=config.switch_costs,
        look_ahead_seconds=0.5,
        collar_seconds=0.0,
    )


def test_class_threshold_shrinks_to_shared_threshold_with_few_events(threshold_config):
    event_counts = [150, 150, 150, 100, 2]
    logit_offsets = np.array([0, 0, 0, -1.8, -1.8])  # the last two classes need a lower threshold
    class_ids = np.repeat(range(5), event_counts)
    times_seconds = np.arange(len(class_ids))[:, None] + [0.2, 0.7]
    roll = build_event_roll(times_seconds, class_ids, (10 * len(class_ids), 5), HOP_SECONDS)
    scores = to_binary_scores((2 * roll - 1 + logit_offsets).T)
    segment = make_segment(len(class_ids), times_seconds, class_ids)
    dataset = make_dataset("detector", threshold_config, "abcde", segment)
    decoder = Viterbi(5, 2, look_ahead_frames=5)

    parameters = tune_decoder(decoder, make_spec("abcde", chain_count=5, state_count=2), dataset, [scores])
    shared_bias = -logit(parameters["shared_threshold"])
    frequent_class_shift, rare_class_shift = decoder.bias.numpy()[3:, 1] - shared_bias
    assert frequent_class_shift > 5 * rare_class_shift > 0


def test_each_class_takes_events_from_its_best_chain():
    # Class IDs 0 to 2 belong to the first chain, and 3 to 5 to the second. Neither detects class 2.
    reference = make_events([(0, 0, 2), (1, 1, 4), (2, 8, 9), (3, 0, 2), (4, 1, 4), (5, 8, 9)])
    detected = make_events([(0, 0, 2), (1, 3, 4), (1, 5, 8), (3, 0, 1), (4, 1, 4)])
    events = AlignedEvents(reference, detected, 6, np.array([10.0]))
    class_chains, merged = select_class_chains(events, class_count=3)
    assert class_chains.tolist() == [0, 1, 1]
    assert list_event_rows(merged.detected) == [[0, 0, 2], [1, 1, 4]]
    assert merged.reference.class_ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_candidate_frames_give_same_events_as_all_frames(threshold_config, seed):
    rng = np.random.default_rng(seed)
    logits = gaussian_filter1d(rng.normal(-6, 14, (4, 900)), 3) + rng.normal(0, 1, (4, 900))
    scores = to_binary_scores(logits)
    frame_ids = select_candidate_frames(scores, threshold_config)
    assert frame_ids.shape[1] < 600

    decoder = Viterbi(4, 2, look_ahead_frames=5)
    spec = make_spec("abcd", chain_count=4, state_count=2)
    segments = [make_segment(duration_seconds=90, times_seconds=[[1, 2]], class_ids=[0])]
    candidate_decoder = ValidationDecoder(decoder, spec, segments, [scores], [frame_ids])
    full_decoder = ValidationDecoder(decoder, spec, segments, [scores])
    event_count = 0
    for threshold, switch_costs in itertools.product([0.1, 0.25, 0.5], [[0, 1, 4, 20], [20, 7, 2, 0]]):
        decoder.bias.assign([[0, -logit(threshold)]] * 4)
        decoder.switch_cost.assign(switch_costs)
        expected_rows = list_event_rows(full_decoder.decode_events().detected)
        assert list_event_rows(candidate_decoder.decode_events().detected) == expected_rows
        event_count += len(expected_rows)
    assert event_count > 100


def test_prior_weight_of_one_divides_posteriors_by_state_priors():
    segment = make_segment(duration_seconds=10, times_seconds=[[0, 1], [2, 5]], class_ids=[0, 1])
    config = HmmSearchConfig(leave_probabilities=(0.01,), prior_weights=(1.0,))
    dataset = make_dataset("cnn", config, "ab", segment)
    decoder = Viterbi(1, 3)
    spec = make_spec("ab", chain_count=1, state_count=3)
    tune_decoder(decoder, spec, dataset, [np.zeros((1, 100, 3), np.float32)])
    assert np.exp(decoder.bias.numpy()[0]) == pytest.approx([1 / 0.6, 1 / 0.1, 1 / 0.3])
