import numpy as np
import pandas as pd
import pytest

from aedtf.errors import InputError
from aedtf.evaluation.review_sample import draw_review_sample, validate_scores


def build_detections(scores, label="auk"):
    onsets = np.arange(len(scores), dtype=float)
    return pd.DataFrame(
        {"filename": "a.wav", "onset": onsets, "offset": onsets + 1, "event_label": label, "score": scores}
    )


def test_order_is_stable_across_releases():
    assert draw_review_sample(build_detections([0.55] * 100), 5).tolist() == [81, 47, 89, 7, 28]


def test_allocation_is_proportional_to_square_root_of_stratum_size():
    detections = build_detections([0.15] * 900 + [0.85] * 100)
    scores = detections.loc[draw_review_sample(detections, 40), "score"]
    assert scores.value_counts().to_dict() == {0.15: 30, 0.85: 10}


def test_larger_sample_extends_smaller_sample():
    detections = build_detections(np.random.default_rng(0).random(300))
    assert draw_review_sample(detections, 90).tolist()[:30] == draw_review_sample(detections, 30).tolist()


def test_sample_ignores_row_order_directory_and_extension():
    detections = build_detections(np.random.default_rng(0).random(300))
    rewritten = detections[::-1].assign(filename="night/a.flac")
    assert draw_review_sample(rewritten, 30).tolist() == draw_review_sample(detections, 30).tolist()


def test_classes_alternate_until_one_is_exhausted():
    tables = [build_detections([0.5] * 2), build_detections([0.6] * 9, "raven")]
    detections = pd.concat(tables, ignore_index=True)
    labels = detections.loc[draw_review_sample(detections, 3), "event_label"].tolist()
    assert [set(labels[:2]), set(labels[2:4]), labels[4:]] == [{"auk", "raven"}, {"auk", "raven"}, ["raven"]]


def test_equal_detections_in_different_directories_are_shuffled():
    filenames = [f"{index:03}/a.wav" for index in range(200)]
    detections = build_detections([1.0] * 200).assign(filename=filenames, onset=0.0, offset=1.0)
    assert 70 < draw_review_sample(detections, 40).mean() < 130


@pytest.mark.parametrize(("score", "expected"), [(np.nan, "has no score"), (87.0, "has the score 87")])
def test_invalid_score_is_rejected(score, expected):
    with pytest.raises(InputError, match=expected):
        validate_scores(build_detections([0.5, score]))
