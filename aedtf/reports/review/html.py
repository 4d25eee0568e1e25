"""Rendering review data as one self-contained HTML file."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np
import pandas as pd

from aedtf.audio.io import read_intervals
from aedtf.errors import format_parameter
from aedtf.evaluation.review_sample import SCORE_DECIMAL_COUNT, draw_review_sample
from aedtf.reports.review.audio_ids import compute_audio_ids, compute_location_id
from aedtf.reports.review.data import EventKind, ReviewData
from aedtf.reports.review.page_data import build_page_data, compute_page_id, encode_script_json
from aedtf.reports.review.previews import PreviewEncoder
from aedtf.reports.review.priority import sort_by_review_priority
from aedtf.reports.review.saved_decisions import SavedDecisions
from aedtf.utils.progress import log, make_progress_bar

STATIC_DIRECTORY = Path(__file__).with_name("static")
# They are concatenated into one script, in this order, and so share one scope.
SCRIPT_FILENAMES = (
    "utils.js",
    "data.js",
    "storage.js",
    "decisions.js",
    "review_table.js",
    "viewer.js",
    "actions.js",
    "timelines.js",
    "tables.js",
    "page.js",
)
MAX_PAGE_BYTES = 48_000_000
MAX_EVENT_COUNT = 300_000
MAX_PREVIEW_COUNT = 1000
TYPICAL_IMAGE_BYTES = 14_000
BASE64_SIZE_RATIO = 4 / 3
PREVIEW_BATCH_SIZE = 200  # bounds the memory for the samples that are read from one recording
WORKER_COUNT = 2


class _Preview(NamedTuple):
    event_id: int
    start_seconds: float
    end_seconds: float
    media_element: str


def render_page(
    review: ReviewData,
    title: str,
    labels: list[str],
    encoder: PreviewEncoder,
    saved_decisions: SavedDecisions | None = None,
    sample_count_per_class: int | None = None,
) -> str:
    """Return the page's HTML. Events and previews beyond its size limits are dropped, by review priority.

    `labels` are the model's classes, which the page offers for relabeling even if they have no events.
    With `sample_count_per_class`, only a random sample has previews, and the page lists it in random order.
    """
    events = sort_by_review_priority(review.events)
    sample_count = None
    if sample_count_per_class:
        sampled_index = draw_review_sample(events, sample_count_per_class)
        events = pd.concat([events.loc[sampled_index], events.drop(sampled_index)])
        sample_count = len(sampled_index)
    events = events[:MAX_EVENT_COUNT].reset_index(drop=True)
    page_data = build_page_data(review, events, title, labels, encoder)
    paths = {name: review.paths[name] for name in page_data["recording_names"]}
    page_data |= {
        "audio_ids": compute_audio_ids(paths.values()),
        "location_ids": [compute_location_id(path, name) for name, path in paths.items()],
        "saved_decisions": asdict(saved_decisions or SavedDecisions()),
        "sample_count": sample_count,
    }
    page_json = encode_script_json(page_data)
    reviewable_events = events[events["kind"] != EventKind.REFERENCE][:sample_count][:MAX_PREVIEW_COUNT]
    previews = _build_previews(review, reviewable_events, encoder, MAX_PAGE_BYTES - len(page_json))
    if sample_count and len(previews) < sample_count:
        log.warning(
            f"The page holds the first {len(previews):,} of the {sample_count:,} sampled detections. "
            f"For more of each class, select fewer classes with {format_parameter('labels')}."
        )
    # A review table gets a detection's whole score. Those in `page_data` are rounded, to keep the page small.
    scores = reviewable_events["score"].round(SCORE_DECIMAL_COUNT).to_dict()
    preview_rows = [
        (preview.event_id, preview.start_seconds, preview.end_seconds, scores[preview.event_id])
        for preview in previews
    ]
    return Template(_read_static_file("page.html")).substitute(
        page_id=compute_page_id(page_data),
        style=_read_static_file("page.css"),
        page_data=page_json,
        previews=encode_script_json(preview_rows),
        media="".join(preview.media_element for preview in previews),
        script="\n".join(map(_read_static_file, SCRIPT_FILENAMES)),
    )


def _read_static_file(filename: str) -> str:
    return (STATIC_DIRECTORY / filename).read_text("utf-8")


def _build_previews(
    review: ReviewData, events: pd.DataFrame, encoder: PreviewEncoder, max_bytes: int
) -> list[_Preview]:
    """Return the previews of as many of the first `events` as fit in `max_bytes`."""
    durations_seconds = events["filename"].map(review.durations_seconds).to_numpy(float)
    intervals_seconds = encoder.compute_intervals(events[["onset", "offset"]].to_numpy(), durations_seconds)
    playback_seconds = np.diff(intervals_seconds)[:, 0] * encoder.slowdown_factor
    estimated_bytes = TYPICAL_IMAGE_BYTES + playback_seconds * encoder.bits_per_second / 8
    # The estimate avoids encoding most of the previews that would not fit.
    events = events[np.cumsum(BASE64_SIZE_RATIO * estimated_bytes) < max_bytes]
    elements = _encode_media_elements(review, events, intervals_seconds, encoder)
    preview_count = int(np.searchsorted(np.cumsum([len(element) for element in elements]), max_bytes))
    previews = []
    for row in range(preview_count):
        start_seconds, end_seconds = intervals_seconds[row].round(6).tolist()
        previews.append(_Preview(int(events.index[row]), start_seconds, end_seconds, elements[row]))
    return previews


def _encode_media_elements(
    review: ReviewData, events: pd.DataFrame, intervals_seconds: np.ndarray, encoder: PreviewEncoder
) -> list[str]:
    """Return the HTML element that holds each event's audio and spectrogram."""
    batches = []
    for filename, rows in events.groupby("filename").indices.items():
        sorted_rows = rows[np.argsort(intervals_seconds[rows, 0])]
        for start_index in range(0, len(rows), PREVIEW_BATCH_SIZE):
            batch_rows = sorted_rows[start_index : start_index + PREVIEW_BATCH_SIZE]
            batches.append((review.paths[filename], batch_rows))

    def encode_batch(batch: tuple[Path, np.ndarray]) -> dict[int, str]:
        path, rows = batch
        batch_intervals_seconds = intervals_seconds[rows].tolist()
        waveforms = read_intervals(path, encoder.input_rate_hz, batch_intervals_seconds, review.channel)
        elements = {}
        for row, samples in zip(rows.tolist(), waveforms, strict=True):
            elements[row] = _encode_media_element(events.index[row], samples, encoder)
            progress_bar.update()
        return elements

    elements_by_row: dict[int, str] = {}
    with (
        ThreadPoolExecutor(WORKER_COUNT) as executor,
        make_progress_bar(desc="Encoding previews", unit="event", total=len(events)) as progress_bar,
    ):
        for batch_elements in executor.map(encode_batch, batches):
            elements_by_row |= batch_elements
    return [elements_by_row[row] for row in range(len(events))]


def _encode_media_element(event_id: int, samples: np.ndarray, encoder: PreviewEncoder) -> str:
    if not len(samples):
        samples = np.zeros(1, np.float32)
    audio = base64.b64encode(encoder.encode_audio(samples)).decode()
    image = base64.b64encode(encoder.encode_spectrogram(samples)).decode()
    return f'<script type="text/plain" id="media-{event_id}">{audio} {image}</script>\n'
