"""The dialects of tables without a header, which are recognized by the kinds of value in their columns."""

import glob
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aedtf.config.options import Reading
from aedtf.data.annotations import row_rules
from aedtf.data.annotations.column_checks import NO_COLUMN, format_time_options
from aedtf.data.annotations.columns import get_requested_columns, resolve_columns
from aedtf.data.annotations.table import Layout, Table, build_table
from aedtf.data.annotations.text import TableRow
from aedtf.data.annotations.values import (
    has_time_pair,
    is_audio_filename,
    is_fractional,
    is_time,
    parse_times,
)
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import InputError, UnknownFormatError, format_parameter

SAMPLE_ROW_COUNT = 64
AUDACITY_FREQUENCY_MARKER = "\\"  # the first cell of a row that holds a label's frequency range
AUDACITY_TIME_PATTERN = re.compile(r"\d+[.,]\d{6,}")
SONIC_VISUALISER_TIME_PATTERN = re.compile(r"\d+\.\d{9}")
ELAN_TIME_PATTERN = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")
ELAN_TIMECODE_PATTERN = re.compile(r"(\d\d:){3}\d\d")  # PAL or NTSC, which counts video frames
MAX_ELAN_FORMAT_COUNT = 3
ELAN_TOLERANCE_SECONDS = 0.0015

Sample = Sequence[Sequence[str]]  # the columns of some rows that have times


class HeaderlessDialect(NamedTuple):
    """A layout, for the tables whose column kinds match `signature` and whose sample passes `check`.

    A column's kind is `i` (integers), `d` (decimals or clock times), `a` (audio filenames), `t` (other text)
    or `e` (empty). In `roles`, `-` is a column that is not read.
    """

    name: str
    signature: str
    roles: str
    check: Callable[[Sample], bool] = lambda sample: True


def _has_precise_times(sample: Sample, *indices: int) -> bool:
    return all(SONIC_VISUALISER_TIME_PATTERN.fullmatch(cell) for index in indices for cell in sample[index])


def _is_not_time_value_layer(sample: Sample) -> bool:
    """Sonic Visualiser's `time,value,label` has nine decimals in its first column only."""
    return not _has_precise_times(sample, 0) or any(map(AUDACITY_TIME_PATTERN.fullmatch, sample[1]))


def _has_audacity_times(sample: Sample) -> bool:
    return all(map(AUDACITY_TIME_PATTERN.fullmatch, [*sample[0], *sample[1]]))


def _has_duration_column(sample: Sample) -> bool:
    onsets, offsets, durations = map(parse_times, sample[:3])
    return np.allclose(offsets - onsets, durations, rtol=0, atol=ELAN_TOLERANCE_SECONDS)


def _has_no_row_numbers(sample: Sample) -> bool:
    """Integers that differ in every row may number the rows, or be onsets."""
    return len(set(sample[0])) < len(sample[0]) or len(sample[0]) == 1


def _has_boxes(sample: Sample) -> bool:
    """Tell `onset offset low high` from `onset low offset high` and `low high onset offset`."""
    onsets, offsets, lows, highs = map(parse_times, sample[:4])
    is_interleaved = np.all((onsets <= lows) & (lows < offsets))
    return bool(np.median(highs - lows) > np.median(offsets - onsets) and not is_interleaved)


# The first match applies. `N` stands for `[id]`, and `L` for a label, which may be a number or empty.
HEADERLESS_DIALECTS = (
    HeaderlessDialect(
        "Sonic Visualiser", "d[te]", "onset label", lambda sample: _has_precise_times(sample, 0)
    ),
    HeaderlessDialect(
        "Sonic Visualiser", "dNdL", "onset - duration label", lambda sample: _has_precise_times(sample, 0, 2)
    ),
    HeaderlessDialect("Audacity", "NNL", "onset offset label", _is_not_time_value_layer),
    HeaderlessDialect("Audacity", "NNd", "onset offset label", _has_audacity_times),
    HeaderlessDialect("Audacity", "NNtN|NN[ie]d", "onset offset label score"),
    HeaderlessDialect("Table", "NNN[te]", "onset offset - label", _has_duration_column),
    HeaderlessDialect(
        "Table", "aNNN[te]", "filename onset offset - label", lambda sample: _has_duration_column(sample[1:])
    ),
    HeaderlessDialect("Table", "[at]NNL", "filename onset offset label"),
    HeaderlessDialect("Table", "iNNL", "filename onset offset label", _has_no_row_numbers),
    HeaderlessDialect("Table", "[at]NN[ti]d", "filename onset offset label score"),
    HeaderlessDialect("Table", "NNLa", "onset offset label filename"),
    HeaderlessDialect("TUT", "(a[tie]|[ti]t)NNL", "filename - onset offset label"),
    HeaderlessDialect("TUT", "atNN[te]t[tie]?", "filename - onset offset label - -"),
    HeaderlessDialect("Boxes", "NNNNL", "onset offset low_hz high_hz label", _has_boxes),
    HeaderlessDialect(
        "Boxes",
        "[at]NNNNL",
        "filename onset offset low_hz high_hz label",
        lambda sample: _has_boxes(sample[1:]),
    ),
)


def resolve_headerless_columns(
    path: Path, rows: list[TableRow], delimiter: str, reading: Reading, diagnostics: Diagnostics
) -> tuple[Table, Layout]:
    """Return the table of `rows`, which are not empty, and its layout."""
    rows, bands = _extract_audacity_bands(rows)
    sample = _sample_columns(rows)
    requested = get_requested_columns(reading)
    has_numbers = any(map(str.isdecimal, [*requested.values(), reading.label_column or ""]))
    column_count = len(sample)
    layout = None if has_numbers else _match_elan(path, sample, delimiter) or _match_dialect(sample)
    if layout and layout.name == "TUT" and delimiter != " " and _classify_column(sample[0]) != "a":
        layout = _select_tut_or_elan(path, rows, sample, layout, reading)
    if layout:
        column_count = max(column_count, max(layout.indices_by_role.values()) + 1)
    headings = [str(number) for number in range(1, column_count + 1)]
    table = build_table(path, (rows[0][0], headings), rows, delimiter)
    if has_numbers:
        table, layout = resolve_columns(table, _complete_options(reading, sample), diagnostics)
    elif layout is None:
        raise _make_layout_error(table, sample)
    elif "tier" in layout.indices_by_role:
        table = row_rules.select_elan_tiers(table, layout, reading, diagnostics)
    if bands:
        for role, band_index in (("low_hz", 1), ("high_hz", 2)):
            layout.indices_by_role[role] = len(table.columns)
            table.headings.append(role)
            table.columns.append(
                [bands[line][band_index] if line in bands else "" for line in table.line_numbers]
            )
    return table, layout


def _extract_audacity_bands(rows: list[TableRow]) -> tuple[list[TableRow], dict[int, list[str]]]:
    """Remove the frequency rows, and return each one's cells by the line number of the label above it."""
    label_rows = [row for row in rows if row[1][0] != AUDACITY_FREQUENCY_MARKER]
    bands = {}
    if len(label_rows) < len(rows):
        for (line_number, _), (_, cells) in itertools.pairwise(rows):
            if cells[0] == AUDACITY_FREQUENCY_MARKER and len(cells) >= 3:
                bands[line_number] = cells
    return label_rows or rows, bands


def _sample_columns(rows: list[TableRow]) -> Sample:
    """Transpose evenly spaced rows, preferably those with times. Trailing empty columns are dropped."""
    sampled_rows = [cells for _, cells in rows[:: max(1, len(rows) // SAMPLE_ROW_COUNT)]]
    timed_rows = list(filter(has_time_pair, sampled_rows))
    if not timed_rows:
        all_timed_rows = filter(has_time_pair, (cells for _, cells in rows))
        timed_rows = list(itertools.islice(all_timed_rows, SAMPLE_ROW_COUNT))
    columns = list(itertools.zip_longest(*(timed_rows or sampled_rows), fillvalue=""))
    while not any(columns[-1]):
        columns.pop()
    return columns


def _classify_column(cells: Sequence[str]) -> str:
    """Return the kind of most cells, so that a mistyped cell is an error of its row only."""
    values = list(filter(None, cells))
    if not values:
        return "e"
    if 2 * sum(map(is_time, values)) >= len(values):
        return "d" if any(map(is_fractional, values)) else "i"
    return "a" if 2 * sum(map(is_audio_filename, values)) > len(values) else "t"


def _match_dialect(sample: Sample) -> Layout | None:
    kinds = "".join(map(_classify_column, sample))
    for dialect in HEADERLESS_DIALECTS:
        signature = dialect.signature.replace("N", "[id]").replace("L", "[tie]")
        # A last column that is empty may be absent. But `dog 1 2` has a label first, not a filename.
        has_no_label = re.fullmatch(signature, f"{kinds}e") and not kinds.startswith("t")
        if (re.fullmatch(signature, kinds) or has_no_label) and dialect.check(sample):
            roles = {role: index for index, role in enumerate(dialect.roles.split()) if role != "-"}
            if "duration" not in roles:
                roles.setdefault("offset", roles["onset"])
            return Layout(dialect.name, roles)
    return None


def _select_tut_or_elan(
    path: Path, rows: list[TableRow], sample: Sample, tut_layout: Layout, reading: Reading
) -> Layout:
    """Tell `filename scene onset offset label` from ELAN's `tier participant onset offset annotation`."""
    first_cells = {cells[0].casefold() for _, cells in rows}
    tier_names = {name.strip().casefold() for name in (reading.label_column or "").split(",") if name}
    if reading.filename_column == NO_COLUMN or tier_names & first_cells or "" in sample[1]:
        roles = {"tier": 0, "onset": 2, "offset": 3, "label": 4}
        is_in_milliseconds = _classify_column([*sample[2], *sample[3]]) == "i"
        return Layout("ELAN text", roles, {"onset": "ms", "offset": "ms"} if is_in_milliseconds else {})
    if any(_has_audio_file(path.parent, stem) for stem in set(sample[0]) if stem):
        return tut_layout
    filename_parameter, label_parameter = map(format_parameter, ("filename_column", "label_column"))
    raise InputError(
        f"{path}: has no header, and {sample[0][0]!r:.80} in column 1 could be an ELAN tier or a recording; "
        f"for tiers, give {filename_parameter} as {NO_COLUMN!r}; "
        f"for recordings, give {filename_parameter} as 1 and {label_parameter} as 5"
    )


def _has_audio_file(directory: Path, stem: str) -> bool:
    """Return True if `directory` or one of its subdirectories has audio with the last part of `stem`."""
    pattern = glob.escape(re.split(r"[/\\]", stem)[-1]) + ".*"
    paths = itertools.chain(directory.glob(pattern), directory.glob(f"*/{pattern}"))
    return any(is_audio_filename(path.name) for path in paths)


def _match_elan(path: Path, sample: Sample, delimiter: str) -> Layout | None:
    """Match an ELAN export, whose columns of video timecodes are not read."""
    indices = [
        index for index, cells in enumerate(sample) if not all(map(ELAN_TIMECODE_PATTERN.fullmatch, cells))
    ]
    layout = _match_elan_columns(path, [sample[index] for index in indices], delimiter)
    if layout:
        indices.append(len(sample))  # an empty label column is absent from the sample
        layout.indices_by_role = {role: indices[index] for role, index in layout.indices_by_role.items()}
    return layout


def _match_elan_columns(path: Path, sample: Sample, delimiter: str) -> Layout | None:
    """Match a tier, a participant, each time in the same 1 to 3 formats, and an annotation."""
    kinds = "".join(map(_classify_column, sample))
    if not re.match("t[te]?[id]{2}", kinds) or delimiter == " ":
        return None
    first_index = 2 if kinds[1] in "te" else 1
    for format_count, time_count in itertools.product(range(MAX_ELAN_FORMAT_COUNT, 0, -1), (3, 2)):
        label_index = first_index + format_count * time_count
        time_kinds = kinds[first_index:label_index]
        is_repeated = time_kinds == kinds[first_index : first_index + format_count] * time_count
        if not is_repeated or "t" in time_kinds or label_index > len(sample):
            continue
        seconds = np.array([parse_times(column) for column in sample[first_index:label_index]])
        seconds[np.isinf(seconds)] = np.nan
        seconds[[kind == "i" for kind in time_kinds]] /= 1000
        seconds = seconds.reshape(time_count, format_count, -1)  # the begin, the end, and the duration
        is_consistent = np.all(np.ptp(seconds, axis=1) < ELAN_TOLERANCE_SECONDS)
        if time_count == 3:
            is_consistent &= np.all(np.abs(seconds[1] - seconds[0] - seconds[2]) < ELAN_TOLERANCE_SECONDS)
        # Otherwise the first column may hold filenames, as in `filename scene onset offset label`.
        is_distinctive = format_count > 1 or kinds[1] == "e" or (kinds[1] == "t" and time_count == 3)
        is_distinctive |= kinds[1] == "t" and all(map(ELAN_TIME_PATTERN.fullmatch, sample[first_index]))
        has_documents = any(
            cell.endswith(".eaf") for column in sample[label_index + 1 : label_index + 2] for cell in column
        )
        is_distinctive |= has_documents or "default" in sample[0]
        if not (is_consistent and is_distinctive):
            continue
        roles = {"tier": 0, "onset": first_index, "offset": first_index + format_count, "label": label_index}
        if has_documents:
            roles["filename"] = label_index + 1
        elif len(sample) > label_index + 1:
            return None
        if time_kinds[0] == "d":
            return Layout("ELAN text", roles)
        if format_count == 1 and seconds[1].max() < 1:
            raise InputError(
                f"{path}: its times could be milliseconds or seconds; add a header with the unit"
            )
        return Layout("ELAN text", roles, {"onset": "ms", "offset": "ms"})
    return None


def _complete_options(reading: Reading, sample: Sample) -> Reading:
    """Drop the headings, which are meant for other tables, and select the times if only two columns fit."""
    options = {f"{role}_column": name for role, name in get_requested_columns(reading).items()}
    options["label_column"] = reading.label_column or ""
    options = {key: name for key, name in options.items() if name.isdecimal() or name == NO_COLUMN}
    time_numbers = [
        str(number)
        for number, column in enumerate(sample, 1)
        if _classify_column(column) in "id" and str(number) not in options.values()
    ]
    missing_options = [key for key in ("onset_column", "offset_column") if key not in options]
    if len(time_numbers) == len(missing_options):
        options |= dict(zip(missing_options, time_numbers, strict=True))
    return Reading(
        label_column=options.get("label_column"),
        filename_column=options.get("filename_column"),
        onset_column=options.get("onset_column"),
        offset_column=options.get("offset_column"),
        default_label=reading.default_label,
    )


def _make_layout_error(table: Table, sample: Sample) -> InputError:
    """Annotations have two adjacent columns like an onset and an offset, or only filenames and text."""
    kinds = "".join(map(_classify_column, sample))
    times = map(parse_times, sample)
    has_interval = any(np.mean(first <= second) > 0.5 for first, second in itertools.pairwise(times))
    is_annotation_table = has_interval or re.fullmatch("at+|d[id]d[ti]", kinds)
    error_type = InputError if is_annotation_table else UnknownFormatError
    first_row = [column[0] for column in sample]
    return error_type(
        f"{table.location}: has no header, and {first_row!r:.120} is not in a known layout; add a header, or "
        f"give column numbers as {format_parameter('filename_column')}, {format_parameter('label_column')}, "
        f"{format_time_options()}"
    )
