import numpy as np
import pandas as pd
import pytest
import soundfile

import aedtf
from aedtf.audio import excerpts


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_clips_have_the_exact_samples_and_rate(detections, survey, tmp_path, subtype):
    samples = np.random.default_rng(1).uniform(-1, 1, 200 * 180)
    soundfile.write(survey / detections["filename"][0], samples, 200, subtype)
    manifest = aedtf.extract(detections, survey, tmp_path / "clips")
    assert manifest["clip_start_seconds"].tolist() == [0, 58.5, 59.5, 70.5]
    assert manifest["clip_end_seconds"].tolist() == [2.75, 62.5, 61.5, 72]
    for row in manifest.itertuples():
        start, stop = round(200 * row.clip_start_seconds), round(200 * row.clip_end_seconds)
        np.testing.assert_equal(
            soundfile.read(tmp_path / "clips" / row.clip),
            soundfile.read(survey / row.filename, start=start, stop=stop),
        )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "clips/manifest.csv"), manifest)


def test_each_recording_is_decoded_once(detections, survey, tmp_path, monkeypatch):
    paths = []
    decode_file = excerpts.decode_file
    monkeypatch.setattr(
        excerpts, "decode_file", lambda path, channel: paths.append(path) or decode_file(path)
    )
    aedtf.extract(detections, survey, tmp_path / "clips")
    assert len(paths) == len(set(paths)) == 2


def test_limit_keeps_the_best_of_each_class(detections, survey, tmp_path):
    assert aedtf.extract(detections, survey, tmp_path / "clips", limit=2)["score"].tolist() == [0.9, 0.7, 0.8]


def test_random_sample_depends_on_the_seed(detections, survey, tmp_path):
    scores = [
        aedtf.extract(detections, survey, tmp_path / str(index), limit=1, select="random", seed=seed)[
            "score"
        ][0]
        for index, seed in enumerate([0, 0, 1, 2, 3, 4, 5])
    ]
    assert scores[0] == scores[1]
    assert len(set(scores)) > 1


def test_any_class_name_gives_its_own_directory_inside_the_output(detections, survey, tmp_path):
    labels = ["../up", "..", "a/b", "a_b", "a\\b", "NUL", "a", "A", "manifest.csv", "é" * 300]
    manifest = aedtf.extract(
        detections.iloc[[0] * len(labels)].assign(event_label=labels), survey, tmp_path / "clips"
    )
    assert {path.name for path in tmp_path.iterdir()} == {"survey", "clips"}
    assert len({path.parent.name.casefold() for path in tmp_path.glob("clips/*/*.wav")}) == len(labels)
    assert set(manifest["event_label"]) == set(labels)


def test_events_with_one_onset_get_distinct_clips(detections, survey, tmp_path):
    aedtf.extract(detections.iloc[[0, 0]].assign(offset=[2.0, 3.0]), survey, tmp_path / "clips")
    assert len(list(tmp_path.glob("clips/owl/*"))) == 2


def test_no_detections_give_an_empty_manifest(detections, survey, tmp_path):
    assert aedtf.extract(detections[:0], survey, tmp_path / "clips").empty


def test_unreadable_recording_does_not_lose_the_other_clips(detections, survey, tmp_path):
    (survey / detections["filename"][3]).write_bytes(b"")
    with pytest.raises(aedtf.InputError, match="the other 3 clips were written"):
        aedtf.extract(detections, survey, tmp_path / "clips")
    assert len(pd.read_csv(tmp_path / "clips/manifest.csv")) == 3


@pytest.mark.parametrize(("out", "message"), [("survey/clips", "must be outside"), (".", "already exists")])
def test_unsafe_output_directory_is_rejected(detections, survey, tmp_path, out, message):
    with pytest.raises(aedtf.InputError, match=message):
        aedtf.extract(detections, survey, tmp_path / out)
