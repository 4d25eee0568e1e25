"""Reviews: tables of decisions, each of which accepts or rejects one class in one interval."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from aedtf.config.options import Reading
from aedtf.data.annotations.intervals import crop_events
from aedtf.data.annotations.rows import AnnotationFile
from aedtf.data.annotations.types import Annotation, NoLabels, StrongLabels, WeakLabels
from aedtf.data.diagnostics import Diagnostics
from aedtf.labels import get_label_key

EVENT_KEY = ["onset", "offset", "event_label"]


def get_review_reading(reading: Reading) -> Reading:
    """Keep only the class options of `reading`, because a review always has aedtf's layout."""
    return Reading(map=reading.map, ignore=reading.ignore)


def merge_decisions(reviews: Iterable[AnnotationFile], diagnostics: Diagnostics) -> pd.DataFrame:
    """Concatenate one recording's decisions without duplicates, with each one's file in a `source` column."""
    # A decision is a label, and only detections have scores.
    decisions = pd.concat([review.rows.assign(source=review.path, score=np.nan) for review in reviews])
    decisions = decisions.drop_duplicates([*EVENT_KEY, "accepted"], ignore_index=True)
    for conflict in decisions[decisions.duplicated(EVENT_KEY)].itertuples():
        diagnostics.add_error(
            f"{conflict.source}, line {conflict.line}: this event is both accepted and rejected"
        )
    return decisions


def split_decisions(decisions: pd.DataFrame, annotation: Annotation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the decisions on audio that `annotation` covers, and the other decisions."""
    match annotation:
        case StrongLabels(annotated_intervals=np.ndarray() as intervals):
            is_covered = decisions.index.isin(crop_events(decisions, intervals).index)
        case _:
            is_covered = np.full(len(decisions), annotation.task is not None)
    return decisions[is_covered], decisions[~is_covered]


def apply_decisions(annotation: Annotation, decisions: pd.DataFrame) -> Annotation:
    """Correct strong or weak labels by `decisions`. A clip that is left without exactly one tag has none."""
    match annotation:
        case StrongLabels():
            return replace(annotation, events=_correct_events(annotation.events, decisions))
        case WeakLabels():
            return _correct_tags(annotation, decisions)
    return annotation


def _correct_tags(annotation: WeakLabels, decisions: pd.DataFrame) -> WeakLabels | NoLabels:
    labels = decisions["event_label"]
    rejected_keys = set(map(get_label_key, labels[~decisions["accepted"]]))
    remaining_tags = [tag for tag in annotation.tags if get_label_key(tag) not in rejected_keys]
    tags_by_key = {get_label_key(tag): tag for tag in [*labels[decisions["accepted"]], *remaining_tags]}
    return WeakLabels(frozenset(tags_by_key.values())) if len(tags_by_key) == 1 else NoLabels()


def _correct_events(events: pd.DataFrame, decisions: pd.DataFrame) -> pd.DataFrame:
    """Where decisions on one class overlap, an acceptance takes precedence."""
    decisions = decisions.copy()
    for decision in decisions.itertuples():
        is_same_class = events["event_label"].map(get_label_key) == get_label_key(decision.event_label)
        is_overlapping = (
            is_same_class & (events["onset"] < decision.offset) & (events["offset"] > decision.onset)
        )
        overlapping = events[is_overlapping]
        events = events[~is_overlapping]
        if decision.accepted:  # it confirms the events that it overlaps, so they merge into it
            decisions.loc[decision.Index, "onset"] = min([decision.onset, *overlapping["onset"]])
            decisions.loc[decision.Index, "offset"] = max([decision.offset, *overlapping["offset"]])
        else:
            remainders = pd.concat(
                [overlapping.assign(offset=decision.onset), overlapping.assign(onset=decision.offset)]
            )
            events = pd.concat(
                [events, remainders[remainders["onset"] < remainders["offset"]]], ignore_index=True
            )
    accepted = decisions.loc[decisions["accepted"], events.columns]
    return pd.concat([events, accepted]).drop_duplicates(EVENT_KEY).sort_values("onset", ignore_index=True)
