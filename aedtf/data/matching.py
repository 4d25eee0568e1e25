"""Matching annotation files, reviews and class directories to the audio files that they describe."""

import functools
import math
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aedtf.audio.discovery import is_audio_file
from aedtf.config.options import Reading
from aedtf.data.annotation_cache import AnnotationCache
from aedtf.data.annotations.reader import normalize_label, read_annotations
from aedtf.data.annotations.reviews import get_review_reading
from aedtf.data.annotations.rows import EVENT_COLUMNS, AnnotationFile, AnnotationKind, AnnotationRow
from aedtf.data.audio_tree import AudioTree
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.filenames import FilenameIndex
from aedtf.errors import InputError, format_parameter
from aedtf.events import build_event_table
from aedtf.utils.files import is_ignored_name, scan_directory

NO_ROW = AnnotationRow(line=0)


class AnnotationMatch(NamedTuple):
    """An audio file, with its rows of an annotation file and the first row that names it."""

    audio_path: Path
    annotations: AnnotationFile
    first_row: AnnotationRow


def match_audio_files(
    table: AnnotationFile, directory: Path, audio_paths: list[Path], diagnostics: Diagnostics
) -> dict[str, Path]:
    """Return the one file among `audio_paths`, all below `directory`, for each name in `table`."""
    index = FilenameIndex(path.relative_to(directory).as_posix() for path in audio_paths)
    return _resolve_names(table, directory, index, diagnostics)


def match_annotation_files(
    annotation_paths: dict[Path, Path | None],
    tree: AudioTree,
    cache: AnnotationCache,
    diagnostics: Diagnostics,
) -> Iterator[AnnotationMatch]:
    """Match the rows of annotation files to the audio in `tree`, and report the files' messages.

    `annotation_paths` maps a sidecar to the audio file that it is named after, and a table to None.
    """
    for annotation_path, sidecar_audio_path in annotation_paths.items():
        parsed_file = cache.parse_file(annotation_path)
        diagnostics.merge(parsed_file.diagnostics)
        if (annotations := parsed_file.annotations) is None:
            continue
        diagnostics.formats.setdefault(
            annotation_path, "no rows" if annotations.rows.empty else "annotations"
        )
        if sidecar_audio_path and _describes_one_file(annotations, sidecar_audio_path, tree):
            first_row = next(iter(annotations.recordings.values()), NO_ROW)
            yield AnnotationMatch(sidecar_audio_path, annotations, first_row)
            continue
        directory = tree.find_audio_ancestor(annotation_path)
        nearby_paths = tree.list_paths(directory)
        if annotations.recordings:
            if sidecar_audio_path and _find_namesake(annotations, sidecar_audio_path, tree):
                directory = tree.root
            paths = _resolve_names(annotations, directory, tree.get_index(directory), diagnostics)
            yield from split_by_audio_file(annotations, paths)
        elif len(nearby_paths) == 1 and len(annotation_paths) == 1:
            yield AnnotationMatch(nearby_paths[0], annotations, NO_ROW)
        elif len(annotations.rows):
            diagnostics.add_error(
                f"{annotation_path}: has no filename column, and no recording has its name; rename it, "
                f"or give {format_parameter('filename_column')}"
            )


def match_review_file(
    review_path: Path,
    corpus_audio_paths: list[Path],
    held_out_directories: list[Path],
    reading: Reading,
    diagnostics: Diagnostics,
) -> list[AnnotationMatch]:
    """Match a review to the audio below its directory.

    Parameters
    ----------
    corpus_audio_paths
        The training split's files. A reviewed file that is one of them takes that path.
    held_out_directories
        The other splits. A decision on their audio is an error.
    """
    review = read_annotations(review_path, get_review_reading(reading), diagnostics)
    if review.kind is not AnnotationKind.REVIEW or not review.recordings:
        raise InputError(
            f"{review_path}: is not a review; expected a table with the columns filename and verdict"
        )
    audio_paths = list(filter(is_audio_file, scan_directory(review_path.parent).files))
    corpus_paths = {path.resolve(): path for path in corpus_audio_paths}
    paths = match_audio_files(review, review_path.parent, audio_paths, diagnostics)
    paths = {name: corpus_paths.get(path.resolve(), path) for name, path in paths.items()}
    matches = list(split_by_audio_file(review, paths))
    for match in matches:
        for directory in held_out_directories:
            if match.audio_path.resolve().is_relative_to(directory.resolve()):
                diagnostics.add_error(
                    f"{review_path}, line {match.first_row.line}: {match.audio_path} is in {directory}, "
                    "which must not be trained on"
                )
    return matches


def match_class_directories(
    directory: Path,
    audio_paths: list[Path],
    excluded_directories: Collection[Path],
    reading: Reading,
    diagnostics: Diagnostics,
) -> list[AnnotationMatch]:
    """Tag each of `audio_paths` with the name of the subdirectory of `directory` that holds it."""

    @functools.cache
    def make_tag_file(name: str) -> AnnotationFile:
        label = reading.map_label(normalize_label(name))
        rows = [("", math.nan, math.nan, label, 0, None)] if label else []
        return AnnotationFile(
            directory / name, build_event_table(rows, EVENT_COLUMNS), {}, AnnotationKind.TAGS
        )

    class_names = {}
    for path in audio_paths:
        is_excluded = bool(excluded_directories) and any(
            parent in excluded_directories for parent in path.parents
        )
        if path.parent != directory and not is_excluded:
            class_names[path] = path.parts[len(directory.parts)]
    subdirectories = (
        path for path in directory.iterdir() if path.is_dir() and path not in excluded_directories
    )
    directory_names = {path.name for path in subdirectories if not is_ignored_name(path.name)}
    empty_names = sorted(directory_names - set(class_names.values()))
    if class_names and empty_names:
        diagnostics.add_warning(f"Skipped class directories with no audio: {', '.join(empty_names)}")
    return [AnnotationMatch(path, make_tag_file(name), NO_ROW) for path, name in class_names.items()]


def _resolve_names(
    table: AnnotationFile, directory: Path, index: FilenameIndex, diagnostics: Diagnostics
) -> dict[str, Path]:
    paths = {}
    first_names: dict[str, str] = {}
    for name, row in table.recordings.items():
        candidates = index.find_candidates(name)
        location = f"{table.path}, line {row.line}"
        if len(candidates) > 1:
            diagnostics.add_error(f"{location}: {name} could be {' or '.join(candidates[:3])}")
        elif not candidates:
            diagnostics.add_error(f"{location}: {name} is not an audio file in {directory}")
        elif (first_name := first_names.setdefault(candidates[0], name)) != name and (
            get_stem_key(first_name) != get_stem_key(name)
        ):
            diagnostics.add_error(f"{location}: both {first_name} and {name} could be {candidates[0]}")
        else:
            paths[name] = directory / candidates[0]
    return paths


def get_stem_key(name: str) -> str:
    """Return the basename without an audio extension, in NFC and folded case."""
    path = Path(unicodedata.normalize("NFC", name).casefold())
    return path.stem if is_audio_file(path) else path.name


def _describes_one_file(sidecar: AnnotationFile, audio_path: Path, tree: AudioTree) -> bool:
    """Return True if `sidecar` names no recording, or only the one that it is named after.

    Raven names the table of a file sequence after its first file, which need have no selection.
    """
    if len(sidecar.recordings) != 1:
        return not sidecar.recordings
    (name,) = sidecar.recordings
    index = FilenameIndex([audio_path.name])
    # The audio may have been converted to another format since it was annotated.
    has_same_name = index.find_candidates(get_stem_key(name)) or index.find_candidates(Path(name).stem)
    return bool(has_same_name) and not _find_namesake(sidecar, audio_path, tree)


def _find_namesake(sidecar: AnnotationFile, audio_path: Path, tree: AudioTree) -> Path | None:
    """Return the recording with the same name in another directory, if `sidecar` names it and no other."""
    name = next(iter(sidecar.recordings))
    directory_name = Path(name).parent.name.casefold()
    if len(sidecar.recordings) > 1 or directory_name in ("", audio_path.parent.name.casefold()):
        return None
    candidates = tree.get_index(tree.root).find_candidates(name.lstrip("/"))
    paths = [tree.root / candidate for candidate in candidates]
    is_namesake = len(paths) == 1 and paths[0].parent.name.casefold() == directory_name
    return paths[0] if is_namesake and paths[0].name == audio_path.name else None


def split_by_audio_file(annotations: AnnotationFile, paths: dict[str, Path]) -> Iterator[AnnotationMatch]:
    """Yield a match for each audio file in `paths`, which maps the names in `annotations`."""
    if len(annotations.recordings) == len(paths) == 1:  # grouping would take longer than parsing did
        ((name, path),) = paths.items()
        yield AnnotationMatch(path, annotations, annotations.recordings[name])
        return
    rows = annotations.rows
    indices_by_path = rows.groupby(rows["filename"].map(paths), sort=False).indices
    names_by_path = {path: name for name, path in paths.items()}
    for path, name in names_by_path.items():
        file_rows = rows.take(indices_by_path.get(path, []))
        yield AnnotationMatch(path, replace(annotations, rows=file_rows), annotations.recordings[name])
