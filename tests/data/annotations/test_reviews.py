import shutil

import numpy as np
import pytest

from aedtf import InputError
from aedtf.audio.io import write_wav
from aedtf.config.loading import read_pipeline
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data.annotations.types import StrongLabels
from aedtf.data.corpus import read_split
from aedtf.data.dataset import TrainingCorpus
from aedtf.data.sampler import WindowSampler, WindowSpec, extract_window

HEADER = "filename\tonset\toffset\tevent_label\tverdict\n"
DECISION_ROWS = (
    "a.wav\t30\t31\tbuzzer\trejected\na.wav\t30\t31\twhistle\taccepted\na.wav\t31.5\t32\trattle\trejected\n"
)
WINDOW_SPEC = WindowSpec(frame_count=24, output_count=3, hop_samples=8000, context_samples=(0, 0))


def write_reviewed_recording(directory):
    directory.mkdir()
    write_wav(directory / "a.wav", np.random.default_rng(0).normal(0, 0.1, 60 * 16000), 16000)
    (directory / "review.tsv").write_text(HEADER + DECISION_ROWS)
    return directory / "review.tsv"


@pytest.fixture
def review_path(tmp_path):
    return write_reviewed_recording(tmp_path / "night")


@pytest.fixture(scope="module")
def reviewed_dataset(corpus, tiny_pipelines, tmp_path_factory):
    path = write_reviewed_recording(tmp_path_factory.mktemp("review") / "night")
    return TrainingCorpus.read(corpus, review_paths=[path]).build_dataset(
        read_pipeline(tiny_pipelines["cnn"])
    )


def test_review_adds_only_audio_around_decisions(reviewed_dataset):
    (segment,) = reviewed_dataset.reviewed
    assert segment.duration_seconds == 12  # from 25 s to 37 s
    assert len(reviewed_dataset.training) == 20


def test_decision_gives_targets_only_for_its_class_and_interval(reviewed_dataset):
    window = extract_window(reviewed_dataset.reviewed[0], start_sample=0, speed=1, spec=WINDOW_SPEC)
    assert np.argwhere(window.mask).tolist() == [[10, 0], [10, 2], [11, 0], [11, 2], [13, 1]]
    assert np.argwhere(window.targets).tolist() == [[10, 2], [11, 2]]


def test_augmented_review_windows_stay_masked(reviewed_dataset):
    augmentation = ResolvedAugmentationConfig(mix_probability=1, added_noise_probability=1)
    sampler = WindowSampler(
        reviewed_dataset.training, WINDOW_SPEC, augmentation, seed=0, reviewed=reviewed_dataset.reviewed
    )
    masks = sampler.sample_batch(step=0, window_count=100).mask
    target_counts = [mask.sum() for mask in masks if not mask.all()]
    assert 3 < len(target_counts) < 25
    assert max(target_counts) <= 5


def test_reviewed_directory_may_be_inside_corpus(corpus, review_path, tmp_path):
    shutil.copytree(corpus / "test", tmp_path / "all")
    shutil.copytree(review_path.parent, tmp_path / "all/night")
    training_corpus = TrainingCorpus.read(tmp_path / "all")
    assert len(training_corpus.recordings) == 3
    assert [recording.name for recording in training_corpus.reviewed_recordings] == ["night/a.wav"]


def test_corpus_with_only_review_is_rejected(review_path):
    with pytest.raises(InputError, match="`reviewed`"):
        TrainingCorpus.read(review_path.parent)


def test_decisions_correct_strong_labels(review_path):
    rows = ["29\t33\tbuzzer", "30.5\t34\twhistle", "31.5\t32\trattle", "1\t2\trattle"]
    review_path.with_name("events.tsv").write_text("".join(f"a.wav\t{row}\n" for row in rows))
    (recording,) = read_split(review_path.parent, "train")
    assert isinstance(recording.annotation, StrongLabels)
    assert recording.annotation.events[["onset", "offset", "event_label"]].to_numpy().tolist() == [
        [1, 2, "rattle"],
        [29, 30, "buzzer"],
        [30, 34, "whistle"],
        [31, 33, "buzzer"],
    ]


def test_decisions_on_test_audio_are_rejected(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path / "all")
    (tmp_path / "review.tsv").write_text(HEADER + "test_00.wav\t1\t2\tbuzzer\taccepted\n")
    with pytest.raises(InputError, match="must not be trained on"):
        TrainingCorpus.read(tmp_path / "all", review_paths=[tmp_path / "review.tsv"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.wav\t1\t2\tbuzzer\t", "line 5: the verdict '' is neither"),
        ("a.wav\t30\t31\tbuzzer\taccepted", "line 5: this event is both"),
        ("a.wav\t99\t100\tbuzzer\trejected", "line 5: the event starts at 99"),
        ("b.wav\t1\t2\tbuzzer\trejected", "line 5: b.wav is not an audio file"),
    ],
)
def test_invalid_review_is_rejected(corpus, review_path, row, message):
    review_path.write_text(f"{HEADER}{DECISION_ROWS}{row}\n")
    with pytest.raises(InputError, match=message):
        TrainingCorpus.read(corpus, review_paths=[review_path])


def test_decisions_relabel_and_drop_clips(clips, tmp_path):
    shutil.copytree(clips / "test", tmp_path / "clips")
    rows = [
        "0.wav\t0\t1\tbuzzer\trejected",
        "0.wav\t0\t1\trattle\taccepted",
        "1.wav\t0\t1\tbuzzer\trejected",
        "2.wav\t0\t1\twhistle\trejected",
    ]
    (tmp_path / "clips/review.tsv").write_text(HEADER + "".join(f"buzzer/{row}\n" for row in rows))
    labels = {clip.name: clip.clip_label for clip in read_split(tmp_path / "clips", "train")}
    assert [labels.get(f"buzzer/{index}.wav") for index in range(4)] == ["rattle", None, "buzzer", "buzzer"]


def test_decisions_outside_annotated_intervals_become_partial_labels(review_path):
    review_path.with_name("events.tsv").write_text("a.wav\t0\t20\t[labelled]\na.wav\t1\t2\trattle\n")
    training_corpus = TrainingCorpus.read(review_path.parent)
    (annotated,) = training_corpus.recordings
    (reviewed,) = training_corpus.reviewed_recordings
    assert len(annotated.annotation.events) == 1
    assert len(reviewed.annotation.decisions) == 3


def test_accepted_detection_becomes_label_without_score(review_path):
    review_path.write_text(HEADER.replace("\n", "\tscore\n") + "a.wav\t30\t31\twhistle\taccepted\t0.9\n")
    review_path.with_name("a.tsv").write_text("onset\toffset\tevent_label\n30\t31\twhistle\n")
    (recording,) = read_split(review_path.parent, "train")
    assert recording.annotation.events["score"].isna().tolist() == [True]
