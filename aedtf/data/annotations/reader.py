"""Reading an annotation file of any format, and normalizing its labels and filenames."""

import functools
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import pandas as pd

from aedtf.config.options import DEFAULT_READING, Reading
from aedtf.data.annotations import tabular
from aedtf.data.annotations.dataframes import TableSource, get_source_path, parse_dataframe
from aedtf.data.annotations.documents import DOCUMENT_PARSERS
from aedtf.data.annotations.multi_label import collect_known_labels, split_label
from aedtf.data.annotations.rows import (
    BAND_COLUMNS,
    EVENT_COLUMNS,
    MAX_TIME_SECONDS,
    AnnotationFile,
    AnnotationKind,
    AnnotationRow,
)
from aedtf.data.annotations.text import read_sheets, read_text
from aedtf.data.annotations.values import STEM_SUFFIX_PATTERN
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import format_parameter
from aedtf.events import build_event_table
from aedtf.labels import get_label_key
from aedtf.utils.process import disable_gc

# The parser of each text format's extension.
TEXT_PARSERS: dict[str, Callable[[Path, str, Reading, Diagnostics], Iterable[AnnotationRow]]] = {
    **dict.fromkeys((".ann", ".csv", ".tsv", ".txt"), tabular.parse_delimited_text),
    ".jsonl": tabular.parse_json_lines,
    **DOCUMENT_PARSERS,
}
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
ANNOTATION_SUFFIXES = frozenset({*TEXT_PARSERS, *WORKBOOK_SUFFIXES})
UNKNOWN_RANGE = (math.nan, math.nan)


@disable_gc()
def read_annotations(
    source: TableSource, reading: Reading = DEFAULT_READING, diagnostics: Diagnostics | None = None
) -> AnnotationFile:
    """Read and validate an annotation file or a DataFrame. An empty one has no events.

    Parameters
    ----------
    source
        A file's extension selects the parser, and an unknown extension is read as delimited text.
        The `path` of a DataFrame's result is `DATAFRAME_PATH`.
    diagnostics
        Receives warnings and the errors of single rows. By default, the first error is raised.
    """
    diagnostics = diagnostics or Diagnostics()
    path = get_source_path(source)
    parsed_rows = list(_read_rows(source, reading, diagnostics))
    normalize_filename = functools.cache(_normalize_filename)
    classes_by_label = _build_class_map(path, parsed_rows, reading, diagnostics)
    events = []
    decisions = []
    tags: set[tuple[str, str]] = set()
    has_tags = False
    recordings: dict[str, AnnotationRow] = {}
    for row in parsed_rows:
        line, filename, times_seconds, label, score, fold, group, is_accepted, band_hz = row
        filename = normalize_filename(filename)
        first_row = recordings.setdefault(filename, row) if filename else row
        onset, offset = times_seconds or UNKNOWN_RANGE
        low_hz, high_hz = band_hz or UNKNOWN_RANGE
        if fold != first_row.fold or group != first_row.group:
            cause = f"line {first_row.line} gives {filename} another fold or group"
            diagnostics.add_error(f"{path}, line {line}: {cause}")
        elif times_seconds and not (0 <= onset <= offset < MAX_TIME_SECONDS and label in classes_by_label):
            diagnostics.add_error(f"{path}, line {line}: {_describe_invalid_event(onset, offset)}")
        elif "\0" in label:
            diagnostics.add_error(f"{path}, line {line}: the label {label!r:.80} has a NUL character")
        elif times_seconds or label:
            has_tags |= not times_seconds
            for class_name in classes_by_label.get(label, ()):
                if not times_seconds:
                    tag = (filename, get_label_key(class_name))
                    if tag in tags:
                        continue
                    tags.add(tag)
                events.append((filename, onset, offset, class_name, line, score, low_hz, high_hz))
                decisions.append(is_accepted)

    rows = _build_row_table(events, diagnostics)
    if has_tags:
        return AnnotationFile(path, rows, recordings, AnnotationKind.TAGS)
    if decisions and decisions[0] is not None:
        return AnnotationFile(path, rows.assign(accepted=decisions), recordings, AnnotationKind.REVIEW)
    return AnnotationFile(path, rows, recordings)


def normalize_label(label: str) -> str:
    """Return `label` in Unicode NFC, stripped, and with each run of whitespace as one space."""
    return _normalize_unicode(" ".join(label.split()))


def get_recording_stem(annotation_path: Path) -> str:
    """Return the recording name that an annotation file's name implies: `a` for `a_labels.txt`."""
    return STEM_SUFFIX_PATTERN.sub("", annotation_path.stem) or annotation_path.stem


def build_canonical_label_map(
    labels: Iterable[str], diagnostics: Diagnostics, preferred_labels: Collection[str] = ()
) -> dict[str, str]:
    """Map each label to its class's spelling: the one in `preferred_labels`, or else the most frequent."""
    counts = Counter(labels)
    preferred_by_key = {get_label_key(label): label for label in preferred_labels}
    spellings_by_key = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        spellings_by_key[get_label_key(label)].append(label)
    label_map = {}
    for key, spellings in spellings_by_key.items():
        for label in spellings:
            label_map[label] = label if label in preferred_labels else preferred_by_key.get(key, spellings[0])
    for label, canonical_label in label_map.items():
        if label != canonical_label:
            names = " and ".join(map(repr, sorted([label, canonical_label])))
            diagnostics.add_warning(f"The spellings {names} are one class.")
    return label_map


def _build_class_map(
    path: Path, rows: Sequence[AnnotationRow], reading: Reading, diagnostics: Diagnostics
) -> dict[str, list[str]]:
    """Map each label to its classes. An empty label is absent unless `reading` has a `default_label`."""
    labels = {row.label for row in rows}
    default_label = normalize_label(reading.default_label or "")
    names = {label: name for label in labels if (name := normalize_label(label) or default_label)}
    option_labels = {*reading.map, *reading.map.values(), *reading.ignore, default_label}
    if rows and rows[0].is_accepted is not None:  # a review decision is on one class of a model
        option_labels.update(names.values())
    unsplit_keys = set(map(get_label_key, option_labels))
    known_labels = collect_known_labels(names.values())
    known_keys = set(map(get_label_key, known_labels))
    classes_by_label = {}
    for label, name in sorted(names.items()):
        parts = [name] if get_label_key(name) in unsplit_keys else split_label(name, known_labels)
        if parts != [name] and not known_keys.issuperset(map(get_label_key, parts)):
            diagnostics.add_warning(
                f"{path}: {name!r} is read as the classes {', '.join(map(repr, parts))}; "
                f"if it is one class, rename it with {format_parameter('map')}"
            )
        classes = dict.fromkeys(map(reading.map_label, parts))
        classes_by_label[label] = [class_name for class_name in classes if class_name is not None]
    return classes_by_label


def _build_row_table(events: Sequence[Sequence[object]], diagnostics: Diagnostics) -> pd.DataFrame:
    """Build the table of `AnnotationFile.rows`, with one spelling for each class."""
    rows = build_event_table(events, EVENT_COLUMNS | dict.fromkeys(BAND_COLUMNS, "float64"))
    label_map = build_canonical_label_map(rows["event_label"].tolist(), diagnostics)
    new_labels = {old: new for old, new in label_map.items() if old != new}
    return rows.replace({"event_label": new_labels}) if new_labels else rows


def _read_rows(source: TableSource, reading: Reading, diagnostics: Diagnostics) -> Iterable[AnnotationRow]:
    """Give the parser its input in NFC, so that headings and tier names compare as labels do."""
    if isinstance(source, pd.DataFrame):
        return parse_dataframe(source, reading, diagnostics)
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return tabular.parse_sheets(path, read_sheets(path), reading, diagnostics)
    text = _normalize_unicode(read_text(path, reading.encoding, diagnostics))
    parse_text = TEXT_PARSERS.get(suffix, tabular.parse_delimited_text)
    return parse_text(path, text, reading, diagnostics)


def _normalize_unicode(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _normalize_filename(filename: str) -> str:
    return filename.replace("\\", "/").removeprefix("./")


def _describe_invalid_event(onset: float, offset: float) -> str:
    if offset < onset:
        return f"the offset {offset:.10g} is before the onset {onset:.10g}"
    if not 0 <= onset <= offset < MAX_TIME_SECONDS:
        return f"the times {onset:.10g} to {offset:.10g} are not seconds from the recording's start"
    return f"the event has no label; give unnamed events a class with {format_parameter('default_label')}"
