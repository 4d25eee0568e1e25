"""A model is evaluated with its stored options, and only on audio that it has not trained on."""

import copy
import shutil
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
import soundfile

import aedtf
from aedtf.config.loading import read_pipeline
from aedtf.config.metadata import StoredReading
from aedtf.data.dataset import TrainingCorpus
from aedtf.evaluation.evaluation_set import read_evaluation_set, select_held_out
from aedtf.utils.files import identify_file


@pytest.fixture
def make_predictor(released_detector):
    def replace_record(reading=None, **fields):
        if reading:
            fields["reading"] = StoredReading.from_reading(reading)
        predictor = released_detector.predictor
        return replace(predictor, record=msgspec.structs.replace(predictor.record, **fields))

    return replace_record


def identify_recordings(corpus, *indices):
    return tuple(identify_file(corpus / f"test/test_{index:02}.wav") for index in indices)


def list_held_out_names(predictor, root):
    evaluation_set = read_evaluation_set(predictor, root, None, aedtf.Reading())
    return [recording.name for recording in select_held_out(evaluation_set, predictor, root).recordings]


def read_labels(predictor, root, reading):
    recordings = read_evaluation_set(predictor, root, None, reading).recordings
    return {label for recording in recordings for label in recording.annotation.list_labels()}


def test_training_and_validation_audio_is_left_out_at_any_path(
    make_predictor, corpus, tmp_path, logged_warnings
):
    predictor = make_predictor(
        training_audio_ids=identify_recordings(corpus, 0), validation_audio_ids=identify_recordings(corpus, 2)
    )
    assert list_held_out_names(predictor, shutil.copytree(corpus / "test", tmp_path / "copy")) == [
        "test_01.wav"
    ]
    assert logged_warnings == [
        "Left out 1 recordings that the model was trained on, such as test_00.wav",
        "Left out 1 recordings that the model was validated on, such as test_02.wav",
    ]


def test_validation_audio_alone_is_reported_as_optimistic(make_predictor, corpus, logged_warnings):
    predictor = make_predictor(
        training_audio_ids=identify_recordings(corpus, 0, 1),
        validation_audio_ids=identify_recordings(corpus, 2),
    )
    assert list_held_out_names(predictor, corpus) == ["test_02.wav"]
    assert "optimistic; for a held-out figure" in logged_warnings[-1]


def test_training_audio_alone_is_rejected(make_predictor, corpus):
    predictor = make_predictor(training_audio_ids=identify_recordings(corpus, 0, 1, 2))
    with pytest.raises(aedtf.InputError, match="trained on all of its recordings; for a held-out figure"):
        list_held_out_names(predictor, corpus)


def test_automatic_split_identifies_each_recording_once(corpus, tiny_pipelines):
    dataset = TrainingCorpus.read(corpus / "train").build_dataset(read_pipeline(tiny_pipelines["cnn"]))
    assert len(dataset.training_audio_ids) == len(dataset.training)
    assert len(dataset.validation_audio_ids) == len(dataset.validation)
    all_ids = dataset.training_audio_ids | dataset.validation_audio_ids
    assert all_ids == set(map(identify_file, corpus.glob("train/*.wav")))


@pytest.mark.slow
def test_continued_model_remembers_earlier_training_audio(trained_cnn, corpus, tmp_path):
    detector = aedtf.train(corpus / "test", init=trained_cnn.path, steps=1, out=tmp_path / "model.keras")
    with pytest.raises(aedtf.InputError, match="trained on all"):
        aedtf.load(detector.path).evaluate(corpus / "train")


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        (aedtf.Reading(), {"rattle"}),
        (aedtf.Reading(channel=1), {"rattle"}),
        (aedtf.Reading(ignore=["other"]), {"rattle", "whistle"}),
        (aedtf.Reading(map={"rattle": "other"}), {"buzzer", "other"}),
    ],
)
def test_stored_options_are_overridden_singly(make_predictor, corpus, reading, expected):
    predictor = make_predictor(aedtf.Reading(map={"buzzer": "rattle"}, ignore=["whistle"]))
    assert read_labels(predictor, corpus, reading) == expected


def test_stored_column_applies_to_a_corpus_that_has_it(make_predictor, corpus, tmp_path):
    predictor = make_predictor(aedtf.Reading(label_column="call"))
    assert read_labels(predictor, corpus, aedtf.Reading()) == {"buzzer", "rattle", "whistle"}
    root = shutil.copytree(corpus / "test", tmp_path / "copy")
    table = pd.read_csv(root / "events.tsv", sep="\t")
    table.assign(call="song").to_csv(root / "events.tsv", sep="\t", index=False)
    assert read_labels(predictor, root, aedtf.Reading()) == {"song"}


class TestStoredChannel:
    @pytest.fixture
    def mono_path(self, corpus):
        return corpus / "test/test_00.wav"

    @pytest.fixture
    def stereo_path(self, mono_path, corpus, tmp_path):
        channels = [soundfile.read(path)[0] for path in (corpus / "test/test_01.wav", mono_path)]
        soundfile.write(tmp_path / mono_path.name, np.column_stack(channels), 16000)
        return tmp_path / mono_path.name

    @pytest.fixture
    def detector(self, released_detector, make_predictor, monkeypatch):
        monkeypatch.setattr(released_detector, "predictor", make_predictor(aedtf.Reading(channel=2)))
        return released_detector

    @pytest.mark.parametrize("method", ["detect", "classify", "frame_scores"])
    def test_is_read_from_stereo_and_not_required_of_mono(self, detector, stereo_path, mono_path, method):
        run_model = getattr(detector, method)
        assert run_model(stereo_path).equals(run_model(mono_path))
        assert not run_model(stereo_path, channel=1).equals(run_model(mono_path))

    def test_applies_to_live_audio(self, detector, stereo_path, mono_path):
        stereo_events, mono_events = (
            list(detector.listen([soundfile.read(path)[0]], 16000)) for path in (stereo_path, mono_path)
        )
        assert stereo_events == mono_events != []

    def test_given_channel_is_required_of_mono(self, detector, mono_path):
        with pytest.raises(aedtf.InputError, match="has no channel 2"):
            detector.detect(mono_path, channel=2)


@pytest.mark.slow
def test_comparison_leaves_out_the_audio_of_every_model(released_detector, make_predictor, corpus):
    baseline = copy.copy(released_detector)
    baseline.predictor = make_predictor(
        training_audio_ids=identify_recordings(corpus, 0), validation_audio_ids=identify_recordings(corpus, 2)
    )
    events = pd.read_csv(corpus / "test/events.tsv", sep="\t")
    metrics = released_detector.evaluate(corpus, against=[baseline])
    assert metrics["reference_events"] == (events["filename"] == "test_01.wav").sum()
