"""Event-based matching of detections to the reference events of the same recording and class."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from aedtf.evaluation.counts import AlignedEvents, EventArrays, MatchCounts, make_sort_keys
from aedtf.events import expand_ranges

OFFSET_TOLERANCE_FRACTION = 0.2  # of the reference event's duration
SEARCH_MARGIN_SECONDS = 1e-6  # keeps a rounding error from excluding a candidate before the exact test


class _EventKeys(NamedTuple):
    """The sort keys of three times in each event."""

    onsets: np.ndarray
    centers: np.ndarray
    offsets: np.ndarray


def match_by_collar(events: AlignedEvents, collar_seconds: float) -> MatchCounts:
    """Count the maximum one-to-one matching under DCASE's criterion.

    Onsets must be within `collar_seconds`. Offsets must be within `collar_seconds` or
    `OFFSET_TOLERANCE_FRACTION` of the reference event's duration, whichever is greater.
    """
    reference = events.reference
    detected = events.detected
    reference_indices, detected_indices = _find_candidate_pairs(
        events, collar_seconds + SEARCH_MARGIN_SECONDS
    )
    onsets_seconds = reference.onsets_seconds[reference_indices]
    offsets_seconds = reference.offsets_seconds[reference_indices]
    offset_tolerances_seconds = np.maximum(
        collar_seconds, OFFSET_TOLERANCE_FRACTION * (offsets_seconds - onsets_seconds)
    )
    onset_errors_seconds = np.abs(onsets_seconds - detected.onsets_seconds[detected_indices])
    offset_errors_seconds = np.abs(offsets_seconds - detected.offsets_seconds[detected_indices])
    is_edge = (onset_errors_seconds <= collar_seconds) & (offset_errors_seconds <= offset_tolerances_seconds)
    graph = csr_array(
        (np.ones(is_edge.sum()), (reference_indices[is_edge], detected_indices[is_edge])),
        shape=(len(reference.class_ids), len(detected.class_ids)),
    )
    matched_indices = maximum_bipartite_matching(graph, perm_type="column")  # -1 for a missed event
    is_reference_matched = matched_indices >= 0
    return _count_matches(events, is_reference_matched, matched_indices[is_reference_matched])


def match_by_center(events: AlignedEvents) -> MatchCounts:
    """Count the many-to-many matches under CLEAR's criterion: either center is strictly inside the other."""
    reference_keys = _make_event_keys(events, events.reference)
    detected_keys = _make_event_keys(events, events.detected)
    return _count_matches(
        events,
        _find_center_matches(reference_keys, detected_keys, events.detected),
        _find_center_matches(detected_keys, reference_keys, events.reference),
    )


def match_by_overlap(events: AlignedEvents) -> MatchCounts:
    """Count the many-to-many matches of events that overlap at all, as a reviewer would accept them."""
    return _count_matches(events, *find_overlapping_events(events))


def find_overlapping_events(events: AlignedEvents) -> tuple[np.ndarray, np.ndarray]:
    """Return boolean masks of the reference events that overlap a detection, and of the converse."""
    reference = _make_event_keys(events, events.reference)
    detected = _make_event_keys(events, events.detected)
    return (
        _count_overlaps(reference.onsets, reference.offsets, detected.onsets, detected.offsets) > 0,
        _count_overlaps(detected.onsets, detected.offsets, reference.onsets, reference.offsets) > 0,
    )


def _find_candidate_pairs(events: AlignedEvents, radius_seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the reference and detected indices of the pairs whose onsets are within `radius_seconds`."""
    detected_keys = make_sort_keys(events.get_track_ids(events.detected), events.detected.onsets_seconds)
    order = np.argsort(detected_keys, kind="stable")
    sorted_keys = detected_keys[order]
    track_ids = events.get_track_ids(events.reference)
    onsets_seconds = events.reference.onsets_seconds
    start_ranks = np.searchsorted(sorted_keys, make_sort_keys(track_ids, onsets_seconds - radius_seconds))
    end_ranks = np.searchsorted(sorted_keys, make_sort_keys(track_ids, onsets_seconds + radius_seconds))
    reference_indices, ranks = expand_ranges(start_ranks, end_ranks)
    return reference_indices, order[ranks]


def _make_event_keys(events: AlignedEvents, arrays: EventArrays) -> _EventKeys:
    centers_seconds = (arrays.onsets_seconds + arrays.offsets_seconds) / 2
    # Rounding keeps a center that equals another event's onset or offset in decimal exactly equal to it.
    times_seconds = np.round([arrays.onsets_seconds, centers_seconds, arrays.offsets_seconds], 9)
    track_ids = events.get_track_ids(arrays)
    return _EventKeys._make(make_sort_keys(track_ids, seconds) for seconds in times_seconds)


def _find_center_matches(keys: _EventKeys, other_keys: _EventKeys, other_events: EventArrays) -> np.ndarray:
    has_duration = other_events.offsets_seconds > other_events.onsets_seconds
    enclosing_event_counts = _count_overlaps(
        keys.centers, keys.centers, other_keys.onsets[has_duration], other_keys.offsets[has_duration]
    )
    enclosed_center_counts = _count_overlaps(
        keys.onsets, keys.offsets, other_keys.centers, other_keys.centers
    )
    return (enclosing_event_counts > 0) | (enclosed_center_counts > 0)


def _count_overlaps(
    starts: np.ndarray, ends: np.ndarray, other_starts: np.ndarray, other_ends: np.ndarray
) -> np.ndarray:
    """For each interval, count the other intervals that start before its end and end after its start."""
    started_counts = np.searchsorted(np.sort(other_starts), ends, "left")
    ended_counts = np.searchsorted(np.sort(other_ends), starts, "right")
    return started_counts - ended_counts


def _count_matches(
    events: AlignedEvents, matched_reference_rows: np.ndarray, matched_detected_rows: np.ndarray
) -> MatchCounts:
    """The rows are index arrays or boolean masks."""

    def count_by_class(class_ids: np.ndarray) -> np.ndarray:
        return np.bincount(class_ids, minlength=events.class_count)

    return MatchCounts(
        reference=count_by_class(events.reference.class_ids),
        detected=count_by_class(events.detected.class_ids),
        matched_reference=count_by_class(events.reference.class_ids[matched_reference_rows]),
        matched_predicted=count_by_class(events.detected.class_ids[matched_detected_rows]),
    )
