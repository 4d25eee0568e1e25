"""Reference and detected events as arrays, which every metric takes, and the counts that matching gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class EventArrays:
    """Events in any order. Each field has shape `[events]`."""

    recording_ids: np.ndarray
    class_ids: np.ndarray
    onsets_seconds: np.ndarray
    offsets_seconds: np.ndarray

    @classmethod
    def concatenate(cls, arrays: Sequence[EventArrays]) -> EventArrays:
        """Return the events of all `arrays`, of which there must be at least one."""
        columns = zip(*(vars(events).values() for events in arrays), strict=True)
        return cls(*map(np.concatenate, columns))

    def select_rows(self, rows: np.ndarray) -> EventArrays:
        """Return the events that `rows`, an index array or a boolean mask, selects."""
        return EventArrays(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class AlignedEvents:
    """Reference and detected events with common recording IDs and class IDs.

    Attributes
    ----------
    durations_seconds
        Shape `[recordings]`, or None if the durations are unknown.
    detected_scores
        Shape `[detected events]`, or None if the detections have no scores.
    """

    reference: EventArrays
    detected: EventArrays
    class_count: int
    durations_seconds: np.ndarray | None
    detected_scores: np.ndarray | None = None

    def get_track_ids(self, events: EventArrays) -> np.ndarray:
        """Return an ID for each event's pair of recording and class. Only events on one track can match."""
        return events.recording_ids * self.class_count + events.class_ids


@dataclass(frozen=True)
class MatchCounts:
    """Counts of events, frames, segments or seconds. Each field has shape `[classes]`.

    Attributes
    ----------
    reference, detected
        The totals.
    matched_reference, matched_predicted
        The parts of `reference` and `detected` that have a match. They differ only in many-to-many matching.
    """

    reference: np.ndarray
    detected: np.ndarray
    matched_reference: np.ndarray
    matched_predicted: np.ndarray

    def pool_classes(self) -> MatchCounts:
        """Return the sums over classes, of shape `[1]`, whose metrics are micro-averages."""
        return MatchCounts(*(counts.sum(keepdims=True) for counts in vars(self).values()))

    @property
    def precision(self) -> np.ndarray:
        """NaN where `detected` is 0."""
        return divide_or_nan(self.matched_predicted, self.detected)

    @property
    def recall(self) -> np.ndarray:
        """NaN where `reference` is 0."""
        return divide_or_nan(self.matched_reference, self.reference)

    @property
    def f1(self) -> np.ndarray:
        """0 where only one of `reference` and `detected` is 0, and NaN where both are."""
        harmonic_mean = divide_or_nan(2 * self.precision * self.recall, self.precision + self.recall)
        return np.where(self.reference + self.detected > 0, np.nan_to_num(harmonic_mean), np.nan)


def make_sort_keys(track_ids: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return keys that sort by track, then by time. They are complex numbers, so neither part is rounded."""
    return track_ids + 1j * times


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, giving NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def convert_nan_to_none(value: float) -> float | None:
    """Return a metric in a form that JSON can encode."""
    return None if np.isnan(value) else float(value)


def align_events(
    reference: pd.DataFrame, detected: pd.DataFrame, durations_seconds: Mapping[str, float] | None
) -> tuple[AlignedEvents, list[str]]:
    """Convert two event tables to arrays, and return them with the label of each class ID.

    If `durations_seconds` is given, it must have every filename, and its order defines the recording IDs.
    """
    labels = sorted({*reference["event_label"].unique(), *detected["event_label"].unique()})
    filenames = list(durations_seconds or {*reference["filename"].unique(), *detected["filename"].unique()})

    def convert_table(table: pd.DataFrame) -> EventArrays:
        return EventArrays(
            recording_ids=pd.Index(filenames).get_indexer(table["filename"]),
            class_ids=pd.Index(labels).get_indexer(table["event_label"]),
            onsets_seconds=table["onset"].to_numpy(float),
            offsets_seconds=table["offset"].to_numpy(float),
        )

    events = AlignedEvents(
        reference=convert_table(reference),
        detected=convert_table(detected),
        class_count=len(labels),
        durations_seconds=np.array(list(durations_seconds.values())) if durations_seconds else None,
        detected_scores=detected["score"].to_numpy(float) if "score" in detected else None,
    )
    return events, labels
