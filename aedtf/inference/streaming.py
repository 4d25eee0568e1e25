"""Live detection: reporting each event when it starts and when it ends."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from aedtf.config.options import DetectionOptions
from aedtf.events import count_whole_frames
from aedtf.inference.backend import InferenceBackend
from aedtf.inference.calibration import Calibration
from aedtf.inference.decoding import EventDecoder, FrameEvent
from aedtf.inference.detection import EventFormatter
from aedtf.utils.prefetch import read_available_chunks

MAX_STEP_SECONDS = 0.15  # the longest that audio waits for its block to fill
MAX_ENCODER_STEP_SECONDS = 0.2  # each block encodes its context again, so fewer blocks lower the load
BLOCK_STEP_COUNTS = (256, 16, 1)  # the largest block that is ready is scored first, to clear a backlog

StreamEvent = dict[str, Any]  # type ("start" or "end"), onset and event_label; at the end, offset and score


class StreamingDetector:
    """Gives the events of `detect_events` with low latency. It compiles its usual blocks when constructed."""

    def __init__(
        self, backend: InferenceBackend, options: DetectionOptions, calibration: Calibration | None = None
    ) -> None:
        self._backend = backend
        self._spec = backend.spec
        self._log_odds_shift = options.log_odds_shift
        self._formatter = EventFormatter(backend, options, calibration)
        stride_frames = self._spec.stride_frames
        max_step_seconds = MAX_ENCODER_STEP_SECONDS if self._spec.has_encoder else MAX_STEP_SECONDS
        step_strides = count_whole_frames(max_step_seconds, stride_frames * self._spec.hop_seconds)
        step_frames = stride_frames * max(1, step_strides)
        self._block_sizes_frames = [step_count * step_frames for step_count in BLOCK_STEP_COUNTS]
        for frame_count in self._block_sizes_frames[1:]:
            silence = np.zeros(self._count_input_samples(frame_count), np.float32)
            EventDecoder(backend).decode_block(backend.score_block(silence), is_last=False)

    def detect_stream(self, chunks: Iterable[np.ndarray]) -> Iterator[StreamEvent]:
        """Yield the starts and ends of the events in `chunks`, which are mono and at the model's rate."""
        decoder = EventDecoder(self._backend, self._log_odds_shift)
        reported_keys: set[tuple[int, int]] = set()
        for log_posteriors, duration_seconds in self._score_stream(read_available_chunks(chunks)):
            ended_events = decoder.decode_block(log_posteriors, is_last=math.isfinite(duration_seconds))
            current_events = [*ended_events, *decoder.open_events]
            started_events = [event for event in current_events if _get_event_key(event) not in reported_keys]
            reported_keys = set(map(_get_event_key, decoder.open_events))
            yield from self._build_stream_events(started_events, ended_events, duration_seconds)

    def _build_stream_events(
        self, started_events: list[FrameEvent], ended_events: list[FrameEvent], duration_seconds: float
    ) -> list[StreamEvent]:
        stream_events: list[StreamEvent] = []
        for _, onset, offset, label, score in self._formatter.build_rows("", ended_events, duration_seconds):
            stream_events.append(
                {"type": "end", "onset": onset, "offset": offset, "event_label": label, "score": score}
            )
        for _, onset, _, label, _ in self._formatter.build_rows("", started_events, duration_seconds):
            stream_events.append({"type": "start", "onset": onset, "event_label": label})
        return sorted(stream_events, key=lambda event: event.get("offset", event["onset"]))

    def _count_input_samples(self, frame_count: int) -> int:
        return frame_count * self._spec.hop_samples + sum(self._spec.context_samples)

    def _score_stream(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
        """Yield log posteriors with the stream's duration in seconds, which is infinite until the last."""
        spec = self._spec
        buffer = np.zeros(spec.context_samples[0], np.float32)
        total_samples = 0
        scored_frames = 0

        def score_ready_blocks() -> Iterator[np.ndarray]:
            nonlocal buffer
            for frame_count in self._block_sizes_frames:
                input_samples = self._count_input_samples(frame_count)
                while len(buffer) >= input_samples:
                    yield self._backend.score_block(buffer[:input_samples])
                    buffer = buffer[frame_count * spec.hop_samples :]

        for chunk in chunks:
            buffer = np.concatenate([buffer, chunk])
            total_samples += len(chunk)
            for log_posteriors in score_ready_blocks():
                scored_frames += log_posteriors.shape[1]
                yield log_posteriors, math.inf
        remaining_frames = math.ceil(total_samples / spec.hop_samples) - scored_frames
        padded_samples = self._count_input_samples(remaining_frames + self._block_sizes_frames[-1])
        buffer = np.pad(buffer, (0, padded_samples - len(buffer)))
        log_posteriors = np.concatenate(list(score_ready_blocks()), axis=1)
        yield log_posteriors[:, :remaining_frames], total_samples / spec.sample_rate_hz


def _get_event_key(event: FrameEvent) -> tuple[int, int]:
    return event.output_id, event.start_frame
