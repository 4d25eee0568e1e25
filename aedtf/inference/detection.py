"""Detecting events in recordings."""

import bisect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aedtf.audio.chunking import Interval
from aedtf.config.options import DEFAULT_DETECTION_OPTIONS, DetectionOptions
from aedtf.errors import InputError
from aedtf.events import DetectedEvent, count_whole_frames
from aedtf.inference.backend import InferenceBackend
from aedtf.inference.calibration import SCORE_DECIMALS, Calibration, calibrate_score, resolve_min_scores
from aedtf.inference.decoding import EventDecoder, FrameEvent, apply_log_odds_shift, merge_events
from aedtf.inference.engine import BLOCK_FRAMES, BlockEngine, ScoredSlice
from aedtf.inference.packing import Source
from aedtf.labels import select_labels

# Receives a recording's name, the `[frames + 1]` edges of its next frames in seconds, and their values.
FrameCallback = Callable[[str, np.ndarray, np.ndarray], None]


@dataclass(frozen=True)
class Detection:
    """One recording's events, or the error that prevented reading it. No event overlaps `lost_intervals`."""

    name: str
    duration_seconds: float
    events: list[DetectedEvent]
    error: InputError | None = None
    lost_intervals: tuple[Interval, ...] = ()


class EventFormatter:
    """Converts frame events to table rows, and applies the options that merge and filter them.

    Without a `calibration`, a score is the event's mean frame probability. `Predictor` converts
    `options.precision` to `options.min_score`, and only the latter is applied here.
    """

    def __init__(
        self, backend: InferenceBackend, options: DetectionOptions, calibration: Calibration | None = None
    ) -> None:
        labels = backend.spec.labels
        selected = labels if options.labels is None else select_labels(options.labels, labels, "the model")
        selected_labels = set(selected)
        outputs = zip(backend.class_output_ids.tolist(), labels, strict=True)
        self._labels_by_output = {
            output_id: label for output_id, label in outputs if label in selected_labels
        }
        self._hop_seconds = backend.spec.hop_seconds
        self._options = options
        self._calibration = calibration or {}
        self._min_scores = resolve_min_scores(options.min_score, labels, "the model")

    def build_rows(
        self,
        name: str,
        events: Sequence[FrameEvent],
        duration_seconds: float,
        lost_intervals: Sequence[Interval] = (),
    ) -> list[DetectedEvent]:
        """Return the rows of recording `name` in time order, with times limited to `duration_seconds`.

        The parts of events inside `lost_intervals`, which are sorted, are removed.
        """
        if self._options.merge_gap_seconds:
            max_gap_frames = count_whole_frames(self._options.merge_gap_seconds, self._hop_seconds)
            events = merge_events(events, max_gap_frames)
        rows = []
        for event in sorted(events, key=lambda event: event[:3]):
            onset = round(min(event.start_frame * self._hop_seconds, duration_seconds), 6)
            offset = round(min(event.end_frame * self._hop_seconds, duration_seconds), 6)
            label = self._labels_by_output.get(event.output_id)
            if label is not None and round(offset - onset, 6) >= self._options.min_duration_seconds:
                score = self._compute_score(event, label)
                if score >= self._min_scores[label]:
                    rows.append((name, onset, offset, label, score))
        if not lost_intervals:
            return rows
        parts = [
            (name, start, end, label, score)
            for _, onset, offset, label, score in rows
            for start, end in _subtract_intervals(onset, offset, lost_intervals)
            if round(end - start, 6) >= self._options.min_duration_seconds
        ]
        return sorted(parts, key=lambda row: row[1:3])

    def _compute_score(self, event: FrameEvent, label: str) -> float:
        score = round(float(event.probabilities.sum(dtype=float)) / len(event.probabilities), SCORE_DECIMALS)
        return calibrate_score(score, self._calibration[label]) if label in self._calibration else score


def detect_events(
    backend: InferenceBackend,
    sources: Iterable[Source],
    options: DetectionOptions = DEFAULT_DETECTION_OPTIONS,
    on_frames: FrameCallback | None = None,
    block_frames: int = BLOCK_FRAMES,
    calibration: Calibration | None = None,
) -> Iterator[Detection]:
    """Yield a `Detection` for each source, as soon as it is complete.

    `on_frames` receives log posteriors, `[chains, frames, states]`. `block_frames` does not affect results.
    """
    spec = backend.spec
    formatter = EventFormatter(backend, options, calibration)
    decoder = EventDecoder(backend, options.log_odds_shift)
    events: list[FrameEvent] = []
    start_frame = 0
    for scored_slices in BlockEngine(spec, backend.score_block, block_frames).score_blocks(sources):
        paths = decode_contained_recordings(backend, scored_slices, options.log_odds_shift)
        for index, (block_slice, log_posteriors) in enumerate(scored_slices):
            total_samples = block_slice.total_samples
            duration_seconds = math.inf if total_samples is None else total_samples / spec.sample_rate_hz
            if block_slice.error:
                events = []
            else:
                events += decoder.decode_block(log_posteriors, block_slice.is_last, paths.get(index))
                frame_count = log_posteriors.shape[1]
                if on_frames:
                    edges_seconds = (start_frame + np.arange(frame_count + 1)) * spec.hop_seconds
                    on_frames(block_slice.name, np.minimum(edges_seconds, duration_seconds), log_posteriors)
                start_frame += frame_count
            if block_slice.is_last:
                lost_intervals = block_slice.lost_intervals
                rows = formatter.build_rows(block_slice.name, events, duration_seconds, lost_intervals)
                yield Detection(block_slice.name, duration_seconds, rows, block_slice.error, lost_intervals)
                decoder = EventDecoder(backend, options.log_odds_shift)
                events = []
                start_frame = 0


def decode_contained_recordings(
    backend: InferenceBackend, scored_slices: list[ScoredSlice], log_odds_shift: float
) -> dict[int, np.ndarray]:
    """Batch-decode the recordings inside one block. Its first slice may have started in an earlier block."""
    log_scores = {}
    for index, (block_slice, log_posteriors) in enumerate(scored_slices[1:], 1):
        if block_slice.is_last and not block_slice.error:
            log_scores[index] = apply_log_odds_shift(log_posteriors, log_odds_shift)
    return dict(zip(log_scores, backend.decode_sequences(list(log_scores.values())), strict=True))


def _subtract_intervals(onset: float, offset: float, intervals: Sequence[Interval]) -> Iterator[Interval]:
    """Yield the parts of `onset` to `offset` that are outside the sorted, disjoint `intervals`."""
    index = bisect.bisect_right(intervals, onset, key=lambda interval: interval[1])
    while index < len(intervals) and intervals[index][0] < offset:
        if onset < intervals[index][0]:
            yield onset, intervals[index][0]
        onset = intervals[index][1]
        index += 1
    if onset < offset:
        yield onset, offset
