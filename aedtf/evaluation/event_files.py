"""Reading the two sides of an evaluation, each an annotation file or a directory of them."""

import posixpath
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aedtf.audio.discovery import is_audio_file
from aedtf.config.options import Reading
from aedtf.data.annotations.dataframes import TableSource, get_source_path
from aedtf.data.annotations.reader import (
    ANNOTATION_SUFFIXES,
    build_canonical_label_map,
    get_recording_stem,
    read_annotations,
)
from aedtf.data.annotations.rows import AnnotationFile, AnnotationKind, AnnotationRow
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.filenames import ABSOLUTE_PATH_PATTERN, FilenameIndex
from aedtf.errors import InputError, UnknownFormatError, format_parameter
from aedtf.utils.files import list_files
from aedtf.utils.progress import log

PLACEHOLDER_SUFFIX = ".wav"


def read_event_files(
    reference_source: TableSource, detection_source: TableSource, reading: Reading
) -> tuple[AnnotationFile, AnnotationFile]:
    """Return the reference and the detections, each with at least one recording.

    A directory gives one `AnnotationFile`, whose `path` is the directory. A single file that has no filename
    column gets its own stem if the other side is a directory or has that recording, and else the other's.
    If the reference is a review, both sides are returned as they were read.
    """
    reference_path, detection_path = get_source_path(reference_source), get_source_path(detection_source)
    detection_reading = Reading(map=reading.map, ignore=reading.ignore, default_label=reading.default_label)
    reference = _read_source(reference_source, detection_path, reading, is_reference=True)
    detections = _read_source(detection_source, reference_path, detection_reading, is_reference=False)
    if reference.kind is AnnotationKind.REVIEW:
        return reference, detections if detections.recordings else _add_stem(detections)
    if not reference.recordings:
        has_own_name = detection_path.is_dir() or _has_own_recording(reference, detections)
        reference = _add_stem(reference) if has_own_name else _copy_filenames(reference, detections)
    if not detections.recordings:
        has_own_name = _has_own_recording(detections, reference)
        has_own_name |= reference_path.is_dir() and len(detections.events) > 0
        if has_own_name and len(reference.recordings) > 1:
            log.warning(f"{detection_path} describes one recording, so the others' events count as missed")
        detections = _add_stem(detections) if has_own_name else _copy_filenames(detections, reference)
    return reference, detections


def match_reference_filenames(detections: AnnotationFile, reference: AnnotationFile) -> pd.DataFrame:
    """Return the detected events of the reference's recordings, with the reference's filenames."""
    index = _RecordingIndex(reference.recordings)
    names_by_reference_name: dict[str, str] = {}
    unmatched_names = []
    for name, row in detections.recordings.items():
        candidates = index.find_candidates(name)
        if len(candidates) > 1:
            location = detections.path if detections.path.is_dir() else f"{detections.path}, line {row.line}"
            raise InputError(f"{location}: {name} could be {' or '.join(candidates[:3])}")
        if not candidates:
            unmatched_names.append(name)
            continue
        (reference_name,) = candidates
        if reference_name in names_by_reference_name:
            other_name = names_by_reference_name[reference_name]
            raise InputError(f"{reference.path}: {reference_name} could be {other_name} or {name}")
        names_by_reference_name[reference_name] = name
    if unmatched_names and not names_by_reference_name:
        raise InputError(
            f"{detections.path}: none of its recordings, such as {unmatched_names[0]}, is in {reference.path}"
        )
    if unmatched_names:
        log.warning(
            f"Skipped {len(unmatched_names)} recordings with no row in {reference.path}, "
            f"such as {unmatched_names[0]}"
        )
    # `detect` writes a track even for a recording with no events, so a missing one was not processed.
    missing_names = [name for name in reference.recordings if name not in names_by_reference_name]
    if missing_names and detections.path.is_dir():
        log.warning(
            f"{detections.path} has nothing for {len(missing_names)} recordings of the reference, such as "
            f"{missing_names[0]}, so their events count as missed"
        )
    reference_names = {name: reference_name for reference_name, name in names_by_reference_name.items()}
    events = detections.events
    return events.assign(filename=events["filename"].map(reference_names)).dropna(subset="filename")


class _RecordingIndex:
    """A `FilenameIndex` whose own names may also lack the audio's extension."""

    def __init__(self, names: Collection[str]) -> None:
        audio_names = dict.fromkeys(name for name in names if is_audio_file(Path(name)))
        self._audio_index = FilenameIndex(audio_names)
        # Without a suffix, the end of a stem such as `night.2` would be taken for an extension.
        self._stem_index = FilenameIndex(
            name + PLACEHOLDER_SUFFIX for name in names if name not in audio_names
        )

    def find_candidates(self, name: str) -> list[str]:
        if candidates := self._audio_index.find_candidates(name):
            return candidates
        stem = posixpath.splitext(name)[0] if is_audio_file(Path(name)) else name
        candidates = self._stem_index.find_candidates(stem + PLACEHOLDER_SUFFIX)
        return [candidate.removesuffix(PLACEHOLDER_SUFFIX) for candidate in candidates]


def _read_source(
    source: TableSource, other_path: Path, reading: Reading, is_reference: bool
) -> AnnotationFile:
    path = get_source_path(source)
    if not path.is_dir():
        return _read_file(source, reading, Diagnostics())
    diagnostics = Diagnostics()
    files = []
    skipped_paths = []
    for file_path in _list_annotation_paths(path, other_path):
        try:
            files.append(_read_file(file_path, reading, diagnostics))
        except UnknownFormatError:
            skipped_paths.append(file_path)
    for file in files:
        if is_reference and file.kind is AnnotationKind.REVIEW:
            raise InputError(
                f"{file.path}: is a review, which leaves most of its audio unannotated; "
                f"to estimate precision, give that file alone as {format_parameter('reference')}"
            )
    if not files:
        raise InputError(f"{path}: no annotation files in this directory")
    if skipped_paths:
        log.warning(
            f"Skipped {len(skipped_paths)} files that hold no annotations, such as {skipped_paths[0]}"
        )
    return _merge_files(path, files, diagnostics)


def _list_annotation_paths(directory: Path, other_path: Path) -> list[Path]:
    """Omit the other side of the evaluation, which may be inside `directory`."""
    paths = [path for path in list_files(directory) if path.suffix.lower() in ANNOTATION_SUFFIXES]
    other_path = other_path.resolve()
    if directory.resolve() not in other_path.parents:
        return paths
    return [path for path in paths if not path.resolve().is_relative_to(other_path)]


def _read_file(source: TableSource, reading: Reading, diagnostics: Diagnostics) -> AnnotationFile:
    file = read_annotations(source, reading, diagnostics)
    if file.kind is AnnotationKind.TAGS:
        raise InputError(
            f"{file.path}: has clip labels and no event times; evaluate a model on its directory instead"
        )
    return file


def _merge_files(directory: Path, files: list[AnnotationFile], diagnostics: Diagnostics) -> AnnotationFile:
    """Name each recording by its path from `directory`. Reject a recording that two files describe."""
    recordings = {}
    paths_by_name: dict[str, Path] = {}
    tables = []
    for file in files:
        subdirectory = file.path.parent.relative_to(directory).as_posix()
        new_names = {}
        for old_name, row in (file.recordings or {"": AnnotationRow(line=1)}).items():
            name = old_name or get_recording_stem(file.path)
            if subdirectory != "." and not ABSOLUTE_PATH_PATTERN.match(name):
                name = posixpath.normpath(posixpath.join(subdirectory, name))
            if paths_by_name.setdefault(name, file.path) != file.path:
                raise InputError(f"{paths_by_name[name]} and {file.path} both describe {name}; keep one")
            new_names[old_name] = name
            recordings[name] = row
        tables.append(file.events.assign(filename=file.events["filename"].map(new_names)))
    _validate_distinct_recordings(paths_by_name)
    rows = pd.concat(tables, ignore_index=True).astype({"filename": "str"})
    label_map = build_canonical_label_map(rows["event_label"].tolist(), diagnostics)
    return AnnotationFile(directory, rows.replace({"event_label": label_map}), recordings)


def _validate_distinct_recordings(paths_by_name: dict[str, Path]) -> None:
    """Reject a file for the stem `a` beside one for `a.wav`, whose events would count twice."""
    for name, path in paths_by_name.items():
        stem = posixpath.splitext(name)[0]
        if stem in paths_by_name and is_audio_file(Path(name)):
            raise InputError(f"{paths_by_name[stem]} and {path} both describe {name}; keep one")


def _has_own_recording(file: AnnotationFile, other: AnnotationFile) -> bool:
    """Return True if `file` is named after one of several recordings of `other`."""
    stem = get_recording_stem(file.path)
    return len(other.recordings) > 1 and bool(_RecordingIndex(other.recordings).find_candidates(stem))


def _add_stem(file: AnnotationFile) -> AnnotationFile:
    return _set_filenames(file, [get_recording_stem(file.path)])


def _copy_filenames(file: AnnotationFile, source: AnnotationFile) -> AnnotationFile:
    """Return `file` with the recordings of `source`, or with its own stem if `source` has none."""
    if len(file.events) and len(source.recordings) > 1:
        raise InputError(f"{file.path}: has no filename column, but {source.path} lists several recordings")
    return _set_filenames(file, list(source.recordings)) if source.recordings else _add_stem(file)


def _set_filenames(file: AnnotationFile, filenames: list[str]) -> AnnotationFile:
    """Give `file` the recordings `filenames`, and assign its events to the first."""
    rows = file.events.assign(filename=filenames[0])
    recordings = dict.fromkeys(filenames, AnnotationRow(line=1))
    return replace(file, rows=rows, recordings=recordings, kind=AnnotationKind.EVENTS)
