"""Reading the review tables beside the audio, so that a rebuilt page keeps their decisions."""

import math
import os
import posixpath
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aedtf.config.options import Reading
from aedtf.data.annotations.reader import ANNOTATION_SUFFIXES, read_annotations
from aedtf.data.annotations.rows import AnnotationFile, AnnotationKind
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import InputError
from aedtf.reports.review.audio_ids import compute_location_ids
from aedtf.utils.files import is_ignored_name, scan_directory
from aedtf.utils.progress import log

SAVED_FILENAME = "review.tsv"  # as in `static/review_table.js`


class SavedRow(NamedTuple):
    """A row of a review table. `filename` is the page's name for the recording, if the page has it."""

    filename: str
    onset: float
    offset: float
    label: str
    is_accepted: bool
    score: float | None


@dataclass(frozen=True)
class SavedTable:
    """A review table's rows, in file order, and its modification time since the Unix epoch."""

    modified_milliseconds: int
    rows: list[SavedRow]


@dataclass(frozen=True)
class SavedDecisions:
    """What a page needs to keep earlier decisions. The field names are keys in the page's JSON.

    Attributes
    ----------
    tables
        From the oldest to the newest.
    warnings
        One for each table that could not be read in full.
    omitted_location_ids
        The location IDs of the audio files that are beside the page's recordings and not on the page.
    """

    tables: list[SavedTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    omitted_location_ids: list[str] = field(default_factory=list)


def read_saved_decisions(
    audio: Sequence[Path], paths: Mapping[str, Path], labels: Sequence[str] = ()
) -> SavedDecisions:
    """Read the review tables below the directories in `audio`, and beside its files.

    Parameters
    ----------
    paths
        The page's recordings, by name.
    labels
        The model's classes. One with a separator, such as `a;b`, is not read as a list of classes.
    """
    paths = {name: _make_absolute(path) for name, path in paths.items()}
    sources = list(map(_make_absolute, audio))
    root = _find_root(paths)
    directories = [source for source in sources if source.is_dir()]
    # A user saves a page's table in one of these, and so replaces the table that is there.
    save_directories = {root, directories[0]} if len(sources) == len(directories) == 1 else {root}
    nearby_files = {path for directory in directories for path in scan_directory(directory).files}
    for directory in {root, *(source.parent for source in set(sources).difference(directories))}:
        nearby_files.update(_list_children(directory))

    names_by_path = {_get_path_key(path): name for name, path in paths.items()}
    reading = Reading(map={label: label for label in labels})
    tables = []
    warnings: list[str] = []
    for path in sorted(filter(has_review_name, nearby_files)):
        if review := _read_review(path, reading, warnings):
            rows = _rename_rows(review, names_by_path, path.parent in save_directories)
            tables.append(SavedTable(path.stat().st_mtime_ns // 1_000_000, list(rows)))
    tables.sort(key=lambda table: table.modified_milliseconds)
    for warning in warnings:
        log.warning(warning)
    omitted_paths = nearby_files.difference(paths.values())
    return SavedDecisions(tables, warnings, compute_location_ids(omitted_paths, root))


def has_review_name(path: Path) -> bool:
    """Return True for `review.tsv` and its variants, such as a browser's `review (1).tsv`."""
    return "review" in path.stem.lower() and path.suffix.lower() in ANNOTATION_SUFFIXES


def _make_absolute(path: Path) -> Path:
    # Unlike `Path.resolve`, this keeps the names of symbolic links, as recording names do.
    return Path(os.path.normpath(path.absolute()))


def _find_root(paths: Mapping[str, Path]) -> Path:
    """Return the directory to which the first name in `paths` is relative."""
    name, path = next(iter(paths.items()))
    return path.parents[min(name.count("/"), len(path.parents) - 1)]


def _list_children(directory: Path) -> list[Path]:
    _, _, filenames = next(os.walk(directory), ("", [], []))  # an unreadable directory has none
    return [directory / name for name in filenames if not is_ignored_name(name)]


def _get_path_key(path: Path) -> str:
    # macOS stores filenames in NFD, and tables are read in NFC.
    return unicodedata.normalize("NFC", posixpath.normpath(path.as_posix()))


def _read_review(path: Path, reading: Reading, warnings: list[str]) -> AnnotationFile | None:
    """Return None unless `path` holds decisions. Append to `warnings` if some could not be read."""
    diagnostics = Diagnostics(collect=True)
    review = None
    try:
        annotation_file = read_annotations(path, reading, diagnostics)
        if annotation_file.kind is AnnotationKind.REVIEW:
            review = annotation_file
    except (InputError, OSError) as error:
        diagnostics.add_error(str(error))
    if diagnostics.errors and (review or path.name.lower() == SAVED_FILENAME):
        warnings.append(
            f"The page lacks some verdicts of {path.name}; fix that file and rebuild the report before you "
            f"replace it. {next(iter(diagnostics.errors))}"
        )
    return review


def _rename_rows(
    review: AnnotationFile, names_by_path: dict[str, str], keep_unmatched: bool
) -> Iterator[SavedRow]:
    """Yield the rows of `review` under the page's recording names.

    Only a whole path matches, because equal filenames in other directories are other audio. With
    `keep_unmatched`, the other rows keep their names, so that the page saves them again.
    """
    directory = review.path.parent
    page_names = {unicodedata.normalize("NFC", name): name for name in names_by_path.values()}
    new_names = {}
    for name in review.recordings:
        new_names[name] = names_by_path.get(_get_path_key(directory / name))
        if keep_unmatched and not new_names[name]:
            # In a corpus, the page's names are relative to the test split, and the table may be in the root.
            new_names[name] = page_names.get(name, name)
    columns = ["filename", "onset", "offset", "event_label", "accepted", "score"]
    for name, onset, offset, label, is_accepted, score in review.rows[columns].itertuples(index=False):
        if new_name := new_names.get(name):
            yield SavedRow(
                new_name, onset, offset, label, is_accepted, score if math.isfinite(score) else None
            )
