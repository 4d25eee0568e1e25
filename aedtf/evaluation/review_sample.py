"""The random, score-stratified order in which detections are sampled for review.

The order within a stratum is a hash of each detection. So a review needs no record of how it was sampled: the
order can be recomputed from the detections, and a larger sample contains each smaller one.
"""

import hashlib

import numpy as np
import pandas as pd

from aedtf.data.matching import get_stem_key
from aedtf.errors import InputError

# Saved reviews depend on these and on `_compute_random_keys`: after a change, they are not random samples.
STRATUM_MIN_SCORES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
TIME_DECIMAL_COUNT = 3
SCORE_DECIMAL_COUNT = 4
STRATUM_KEY = ["event_label", "stratum"]


def validate_scores(detections: pd.DataFrame) -> None:
    """Raise `InputError` unless each detection has a score from 0 to 1."""
    invalid = detections[~detections["score"].between(0, 1)]
    if len(invalid):
        first = invalid.iloc[0]
        cause = "no score" if np.isnan(first["score"]) else f"the score {first['score']:g}"
        raise InputError(
            f"each detection needs a score from 0 to 1, but {first['event_label']!r} at {first['onset']:g} s "
            f"in {first['filename']} has {cause}"
        )


def rank_within_strata(detections: pd.DataFrame) -> pd.DataFrame:
    """Return `detections` in random order, with a new index and two more columns.

    `stratum` indexes `STRATUM_MIN_SCORES`, and `rank` counts from 0 within each class's stratum.
    """
    detections = detections.sort_values(["filename", "event_label"])  # so that row order has no effect
    ranked = detections.iloc[np.argsort(_compute_random_keys(detections), kind="stable")]
    ranked = ranked.assign(stratum=np.digitize(ranked["score"], STRATUM_MIN_SCORES[1:]))
    ranked = ranked.reset_index(drop=True)
    return ranked.assign(rank=ranked.groupby(STRATUM_KEY).cumcount())


def draw_review_sample(detections: pd.DataFrame, count_per_class: int) -> pd.Series:
    """Return the index labels of a sample, in an order of which each prefix is a stratified random sample.

    Classes alternate. Each stratum gets one detection, and then a number proportional to the square root of
    its size: a compromise between the overall precision and the precision above a high threshold.
    """
    ranked = rank_within_strata(detections.assign(source_index=detections.index))
    stratum_sizes = ranked.groupby(STRATUM_KEY)["rank"].transform("size")
    ranked = ranked.iloc[np.argsort(ranked["rank"] / np.sqrt(stratum_sizes), kind="stable")]
    class_ranks = ranked.groupby("event_label").cumcount()
    sampled_ranks = class_ranks[class_ranks < count_per_class].sort_values(kind="stable")
    return ranked.loc[sampled_ranks.index, "source_index"]


def _compute_random_keys(detections: pd.DataFrame) -> np.ndarray:
    """Hash what all tables of one detection share: no directory, audio extension or spelling of the class."""
    stems = {name: get_stem_key(name) for name in detections["filename"].unique()}
    fields = pd.DataFrame(
        {
            "stem": detections["filename"].map(stems).to_numpy(),
            "onset": detections["onset"].round(TIME_DECIMAL_COUNT).to_numpy(),
            "offset": detections["offset"].round(TIME_DECIMAL_COUNT).to_numpy(),
            "score": detections["score"].round(SCORE_DECIMAL_COUNT).to_numpy(),
        }
    )
    # Files of one name in different directories can have equal detections, which need independent keys.
    fields["occurrence"] = fields.groupby([*fields.columns, detections["event_label"].to_numpy()]).cumcount()
    rows = zip(*(fields[column].tolist() for column in fields), strict=True)
    digests = b"".join(hashlib.blake2b(ascii(row).encode(), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<u8")
