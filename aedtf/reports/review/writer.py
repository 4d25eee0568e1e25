"""Writing the review page of a model on files and directories."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aedtf.audio.discovery import find_recordings, is_audio_file
from aedtf.config.metadata import Task
from aedtf.config.options import DetectionOptions, Reading
from aedtf.config.output_options import ReportOptions
from aedtf.data.annotations.reader import ANNOTATION_SUFFIXES, read_annotations
from aedtf.data.annotations.rows import AnnotationKind
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.layout import is_documentation
from aedtf.data.recording import Recording, list_classes
from aedtf.errors import InputError, NoLabelsError, UnknownFormatError, format_parameter
from aedtf.evaluation.evaluation_set import EvaluationSet, read_evaluation_set
from aedtf.inference.predictor import Predictor
from aedtf.labels import get_label_key
from aedtf.reports.review.data import (
    ReviewData,
    review_labeled_clips,
    review_labeled_events,
    review_unlabeled_audio,
)
from aedtf.reports.review.html import render_page
from aedtf.reports.review.previews import PreviewEncoder
from aedtf.reports.review.saved_decisions import SAVED_FILENAME, has_review_name, read_saved_decisions
from aedtf.utils.atomic import write_file
from aedtf.utils.files import scan_directory
from aedtf.utils.progress import log


def write_report(
    predictor: Predictor, audio: Sequence[Path], options: ReportOptions, reading: Reading
) -> None:
    """Write the page to `options.out`. If some recordings fail, omit them and then raise `InputError`."""
    options.validate_paths()
    evaluation_set = None
    if not (options.unlabelled or options.sample) and len(audio) == 1 and audio[0].is_dir():
        evaluation_set = _find_evaluation_set(predictor, audio[0], options.labels, reading)
    if evaluation_set is None:
        channel = reading.fill_unset(predictor.record.reading.to_reading()).channel
        detection_options = DetectionOptions(
            sensitivity=options.sensitivity, labels=options.labels, channel=channel
        )
        listing_errors: list[InputError] = []
        review = review_unlabeled_audio(predictor, find_recordings(audio, listing_errors), detection_options)
        for error in listing_errors:
            log.warning(error)
        review = replace(review, failures=[*map(str, listing_errors), *review.failures])
    elif evaluation_set.task is Task.CLASSIFICATION:
        review = review_labeled_clips(predictor, evaluation_set)
    else:
        review = review_labeled_events(predictor, evaluation_set, options.sensitivity, options.collar_seconds)

    spec = predictor.spec
    encoder = PreviewEncoder(spec.sample_rate_hz, spec.band_hz[1], spec.hop_seconds)
    write_page(review, predictor.path.name, list(spec.labels), encoder, audio, options)


def write_page(
    review: ReviewData,
    source_name: str,
    labels: list[str],
    encoder: PreviewEncoder,
    audio: Sequence[Path],
    options: ReportOptions,
) -> None:
    """Write `review` with the decisions that are saved beside `audio`. Then raise if it has failures.

    `source_name` and `labels` are those of the model or the table that gave the detections.
    """
    title = f"{source_name} on {audio[0].resolve().name}"
    if len(audio) > 1:
        title += f" and {len(audio) - 1:,} more"
    page_paths = {name: review.paths[name] for name in review.durations_seconds}
    saved_decisions = read_saved_decisions(audio, page_paths, labels)
    page = render_page(review, title, labels, encoder, saved_decisions, options.sample)
    write_file(options.out, page, options.force)
    if review.failures:
        raise InputError(f"{len(review.failures):,} recordings failed; the others are in {options.out}")


def _find_evaluation_set(
    predictor: Predictor, directory: Path, labels: Sequence[str] | None, reading: Reading
) -> EvaluationSet | None:
    """Return None if `directory` has no reference annotations for this model."""
    try:
        evaluation_set = read_evaluation_set(predictor, directory, labels, reading)
    except NoLabelsError:
        return None
    except InputError as error:
        if _has_only_reviews(predictor, directory, reading):
            return None
        raise InputError(
            f"{error}\nTo ignore annotation files, give {format_parameter('unlabelled')}."
        ) from error
    recordings = evaluation_set.recordings
    classes = list_classes(recordings)
    if evaluation_set.task is Task.CLASSIFICATION:  # site or night directories look like class directories
        model_keys = {get_label_key(evaluation_set.map_label(label) or "") for label in predictor.spec.labels}
        return None if model_keys.isdisjoint(map(get_label_key, classes)) else evaluation_set
    if classes and _has_only_detections(recordings, reading):
        log.info(
            f"{recordings[0].annotation_path}: has scores, so it is treated as detections, not annotations."
        )
        return None
    return evaluation_set


def _has_only_reviews(predictor: Predictor, directory: Path, reading: Reading) -> bool:
    """Return True if `directory` has a review, and no labels in files or in directory names.

    The corpus reader refuses a review that names a removed file, or that contradicts another review or a site
    directory's name. None of those prevents reviewing unannotated audio again.
    """
    paths = scan_directory(directory).files
    if not any(map(has_review_name, paths)):
        return False
    directory_names = {
        name for path in filter(is_audio_file, paths) for name in path.relative_to(directory).parent.parts
    }
    directory_keys = {get_label_key(reading.map_label(name) or "") for name in directory_names}
    if not directory_keys.isdisjoint(map(get_label_key, predictor.spec.labels)):
        return False
    return not any(_may_hold_labels(path, reading) for path in paths if not is_documentation(path))


def _may_hold_labels(path: Path, reading: Reading) -> bool:
    """Return False for a review, a table of detections, and a file in no annotation format."""
    if path.suffix.lower() not in ANNOTATION_SUFFIXES or path.name.lower() == SAVED_FILENAME:
        return False
    diagnostics = Diagnostics(collect=True)
    try:
        annotations = read_annotations(path, reading, diagnostics)
    except InputError as error:
        return not isinstance(error, UnknownFormatError)
    if annotations.kind is AnnotationKind.REVIEW:
        return False
    return bool(diagnostics.errors or annotations.rows["score"].isna().any())


def _has_only_detections(recordings: list[Recording], reading: Reading) -> bool:
    """Return True if every event has a score, apart from those that a review has accepted."""
    unscored_paths = dict.fromkeys(
        recording.annotation_path
        for recording in recordings
        if recording.annotation.events["score"].isna().any()
    )
    # An accepted event loses its score, so only the file itself shows whether it had one.
    try:
        tables = (read_annotations(path, reading, Diagnostics(collect=True)).rows for path in unscored_paths)
        return all(len(table) and table["score"].notna().all() for table in tables)
    except InputError:
        return False
