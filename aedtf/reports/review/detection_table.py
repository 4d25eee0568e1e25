"""Writing the review page of an existing table of detections. It needs no model."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from aedtf.audio.discovery import find_recordings
from aedtf.audio.ffmpeg import measure_duration_seconds, read_header_duration_seconds, read_sample_rate_hz
from aedtf.config.options import DEFAULT_READING, Reading
from aedtf.config.output_options import ReportOptions
from aedtf.data.annotations.dataframes import TableSource
from aedtf.data.annotations.reader import get_recording_stem, read_annotations
from aedtf.data.annotations.rows import AnnotationFile, AnnotationKind
from aedtf.data.filenames import FilenameIndex
from aedtf.errors import InputError, ParameterError
from aedtf.evaluation.review_sample import validate_scores
from aedtf.events import DETECTION_COLUMNS
from aedtf.labels import select_labels
from aedtf.reports.review.data import EventKind, ReviewData
from aedtf.reports.review.previews import PreviewEncoder
from aedtf.reports.review.writer import write_page
from aedtf.utils.files import PathLike, to_paths
from aedtf.utils.progress import log, make_progress_bar

MAX_PROBED_FILE_COUNT = 15  # the files whose sample rates decide that of the previews
HOP_SAMPLES = 256
BAND_MARGIN_RATIO = 1.25


def report(
    detections: TableSource,
    audio: PathLike | Sequence[PathLike],
    out: PathLike = ReportOptions.out,
    *,
    sample: int | None = None,
    labels: Sequence[str] | None = None,
    reading: Reading = DEFAULT_READING,
    force: bool = False,
) -> Path:
    """Write an HTML page for reviewing a table of detections, and return its path.

    Parameters
    ----------
    detections
        A file in any supported format, or a DataFrame. Each event needs a score from 0 to 1.
    audio
        The files and directories of its recordings.
    sample
        List a random sample of this many detections of each class, for an estimate of precision.
    labels
        Show only these classes.
    reading
        Options for reading `detections` and the audio.
    """
    options = ReportOptions(out=Path(out), sample=sample, labels=labels, force=force)
    write_table_report(detections, to_paths(audio), options, reading)
    return options.out


def write_table_report(
    detections: TableSource, audio: Sequence[Path], options: ReportOptions, reading: Reading
) -> None:
    """Write the page to `options.out`. If some recordings fail, omit them and then raise `InputError`."""
    options.validate_paths()
    if options.sensitivity != ReportOptions.sensitivity:
        raise ParameterError("sensitivity", "requires a model, and cannot change a table of detections")
    listing_errors: list[InputError] = []
    paths = find_recordings(audio, listing_errors)
    table = read_annotations(detections, reading)
    events = _select_events(table, paths)
    labels = sorted(table.rows["event_label"].unique())
    if options.labels is not None:
        events = events[events["event_label"].isin(select_labels(options.labels, labels, table.path))]
    durations_seconds, read_errors = _read_durations(table.path, events, paths, reading.channel)
    failures = [str(error) for error in (*listing_errors, *read_errors)]
    for failure in failures:
        log.warning(failure)
    if not durations_seconds:
        raise InputError("no recording could be read")
    events = events[events["filename"].isin(list(durations_seconds))].reset_index(drop=True)
    page_events = events[list(DETECTION_COLUMNS)].assign(kind=EventKind.UNEVALUATED)
    review = ReviewData(paths, durations_seconds, page_events, reading.channel, failures=failures)
    source_name = "Detections" if isinstance(detections, pd.DataFrame) else table.path.name
    write_page(review, source_name, labels, _build_encoder(review, events["high_hz"]), audio, options)


def _select_events(table: AnnotationFile, paths: Mapping[str, Path]) -> pd.DataFrame:
    """Return the rows of `table` that are on `paths`, with those recordings' names."""
    if table.kind is not AnnotationKind.EVENTS:
        content = "is a review" if table.kind is AnnotationKind.REVIEW else "has no event times"
        raise InputError(f"{table.path}: {content}; give a table of detections")
    events = table.rows.drop_duplicates(["filename", "onset", "offset", "event_label"])
    if not table.recordings:
        events = events.assign(
            filename=next(iter(paths)) if len(paths) == 1 else get_recording_stem(table.path)
        )
    validate_scores(events)
    table_names = events["filename"].unique().tolist()
    names = _match_filenames(table.path, table_names, paths)
    if unmatched_names := [name for name in table_names if name not in names]:
        if not names:
            raise InputError(
                f"{table.path}: none of its recordings, such as {table_names[0]}, is in the audio"
            )
        log.warning(
            f"Left out the detections of {len(unmatched_names):,} recordings that are not in the audio, "
            f"such as {unmatched_names[0]}"
        )
    events = events[events["filename"].isin(list(names))]
    return events.assign(filename=events["filename"].map(names).astype("str"))


def _match_filenames(table_path: Path, table_names: list[str], paths: Mapping[str, Path]) -> dict[str, str]:
    """Map a table's names to the keys of `paths`. `site_2/a.wav` never matches the `a.wav` of `site_1`."""
    names_by_path = {path.absolute().as_posix(): name for name, path in paths.items()}
    index = FilenameIndex(names_by_path)
    table_names_by_name: dict[str, str] = {}
    for table_name in table_names:
        if table_name in paths:
            candidates = [table_name]
        else:
            candidates = [names_by_path[path] for path in index.find_candidates(table_name)]
        if Path(table_name).is_absolute() and Path(table_name).is_file():
            resolved_path = Path(table_name).resolve()
            candidates = [name for name in candidates if paths[name].resolve() == resolved_path]
        if len(candidates) > 1:
            raise InputError(f"{table_path}: {table_name} could be {' or '.join(candidates[:3])}")
        if (
            candidates
            and (other_name := table_names_by_name.setdefault(candidates[0], table_name)) != table_name
        ):
            raise InputError(f"{table_path}: both {other_name} and {table_name} could be {candidates[0]}")
    return {table_name: name for name, table_name in table_names_by_name.items()}


def _read_durations(
    table_path: Path, events: pd.DataFrame, paths: Mapping[str, Path], channel: int | None
) -> tuple[dict[str, float], list[InputError]]:
    """Return each readable recording's duration in seconds, and the others' errors."""
    last_onsets = events.groupby("filename")["onset"].max().to_dict()
    durations_seconds = {}
    errors = []
    for name, path in make_progress_bar(paths.items(), desc="Reading headers", unit="file"):
        last_onset = last_onsets.get(name, 0)
        try:
            duration_seconds = read_header_duration_seconds(path, channel)
            if duration_seconds <= last_onset:  # a header's duration may be absent or an estimate
                duration_seconds = measure_duration_seconds(path)
        except InputError as error:
            errors.append(error)
            continue
        if duration_seconds < last_onset:
            raise InputError(
                f"{table_path}: an event starts at {last_onset:g} s, "
                f"past the end of {name} ({duration_seconds:.3f} s)"
            )
        durations_seconds[name] = duration_seconds
    return durations_seconds, errors


def _build_encoder(review: ReviewData, high_frequencies_hz: pd.Series) -> PreviewEncoder:
    """Use the recordings' median sample rate, and their whole band unless each event has frequency bounds."""
    names = review.events["filename"].unique().tolist() or list(review.durations_seconds)
    probed_names = names[:: 1 + len(names) // MAX_PROBED_FILE_COUNT]
    sample_rate_hz = statistics.median_high(read_sample_rate_hz(review.paths[name]) for name in probed_names)
    max_frequency_hz = sample_rate_hz / 2
    if len(high_frequencies_hz) and (high_frequencies_hz > 0).all():
        max_frequency_hz = min(max_frequency_hz, BAND_MARGIN_RATIO * float(high_frequencies_hz.max()))
    return PreviewEncoder(sample_rate_hz, max_frequency_hz, HOP_SAMPLES / sample_rate_hz)
