"""Parsing the cells of a table whose column layout is known."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from aedtf.data.annotations.ambiguous_times import validate_separators, validate_spreadsheet_times
from aedtf.data.annotations.rows import AnnotationRow
from aedtf.data.annotations.table import Layout, Table
from aedtf.data.annotations.values import FILENAME_PATTERN, MISSING_VALUES, is_number, parse_times
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import InputError
from aedtf.utils.tables import unescape_formula

DECISIONS = {"accepted": True, "rejected": False}  # the values of the `verdict` column
TIME_ROLES = ("onset", "offset", "duration", "file_offset")
BAND_ROLES = ("low_hz", "high_hz")
FILE_OFFSET_TOLERANCE_SECONDS = 0.01

Columns = Mapping[str, Sequence[str]]  # the cells of each column, by role
RowErrors = dict[int, str]  # the first error of each invalid row, by row index
RowRanges = list[tuple[float, float] | None]  # each row's times in seconds, or its band in hertz


def parse_rows(table: Table, layout: Layout, diagnostics: Diagnostics) -> Iterator[AnnotationRow]:
    """Return the valid rows, and report each other row to `diagnostics`.

    Parsing is by column, which is several times as fast as by row.
    """
    diagnostics.formats[table.path] = layout.describe(table)
    row_count = len(table.line_numbers)
    if not row_count:
        return iter(())
    columns = {role: table.columns[index] for role, index in layout.indices_by_role.items()}
    if DECISIONS.keys().isdisjoint(map(str.casefold, columns.get("verdict", ()))):
        columns.pop("verdict", None)  # the user's column, with another meaning
    errors: RowErrors = {}
    if table.errors_by_line:
        causes = map(table.errors_by_line.get, table.line_numbers)
        errors = {index: cause for index, cause in enumerate(causes) if cause}

    def parse_column(role: str, parse_cell: Callable[[str], Any], default: object = None) -> list[Any]:
        if role not in columns:
            return [default] * row_count
        return _parse_distinct_cells(role, columns[role], parse_cell, default, errors)

    has_times = "onset" in columns
    filenames = parse_column("filename", _parse_required_text, "")
    labels = parse_column("label", _parse_text if has_times else _parse_required_text, "")
    times_seconds: RowRanges = [None] * row_count
    time_errors: RowErrors = {}
    if has_times:
        times_seconds, time_errors = _parse_event_times(table, columns, layout)
    for index in [
        *layout.background_indices,
        *_find_background_rows(columns, time_errors, filenames, labels),
    ]:
        times_seconds[index] = None
        labels[index] = ""
        time_errors.pop(index, None)
        # Otherwise a row that lost its delimiters would be read as a recording with no events.
        if table.cell_counts[index] == 1 and not FILENAME_PATTERN.fullmatch(filenames[index]):
            first_cell = table.columns[0][index]
            time_errors[index] = f"expected {len(table.headings)} fields, got only {first_cell!r}"
    errors = time_errors | errors
    fields = (
        table.line_numbers,
        filenames,
        times_seconds,
        labels,
        parse_column("score", _parse_score),
        parse_column("fold", _parse_fold),
        parse_column("group", str),
        parse_column("verdict", _parse_decision),
        _parse_bands(table, columns, layout),
    )
    make_row = functools.partial(tuple.__new__, AnnotationRow)  # faster than `AnnotationRow._make`
    parsed_rows: list[AnnotationRow] = list(map(make_row, zip(*fields, strict=True)))
    for index in sorted(errors):
        diagnostics.add_error(f"{table.path}, line {table.line_numbers[index]}: {errors[index]}")
    valid_indices = list(itertools.filterfalse(errors.__contains__, range(row_count)))
    if "selection" in columns:
        valid_indices = _deduplicate_raven_views(columns["selection"], parsed_rows, valid_indices)
        if "file_offset" not in columns and len({filenames[index] for index in valid_indices}) > 1:
            raise InputError(
                f"{table.path}: its times span several audio files; add the measurement File Offset in Raven"
            )
    return map(parsed_rows.__getitem__, valid_indices)


def _parse_distinct_cells(
    role: str, cells: Sequence[str], parse_cell: Callable[[str], Any], default: object, errors: RowErrors
) -> list[Any]:
    """Parse each distinct text once. An invalid cell gives `default`, and an entry in `errors`."""
    values = {}
    causes = {}
    for cell in set(cells):
        try:
            values[cell] = parse_cell(cell)
        except ValueError as error:
            values[cell] = default
            causes[cell] = f"the {role} {error}"
    if causes:
        for index, cell in enumerate(cells):
            if cell in causes:
                errors.setdefault(index, causes[cell])
    return list(map(values.__getitem__, cells))


def _find_background_rows(
    columns: Columns, time_errors: RowErrors, filenames: list[str], labels: list[str]
) -> list[int]:
    """Return the indices of the rows that name a recording, and have no label or times."""
    time_columns = [columns[role] for role in ("onset", "offset") if role in columns]
    indices = []
    for index in time_errors:
        cells = {column[index] for column in time_columns}
        # `NA` is a class, unless the times are missing in the same way.
        if filenames[index] and cells <= MISSING_VALUES and labels[index] in {"", *cells}:
            indices.append(index)
    return indices


def _deduplicate_raven_views(
    selection_ids: Sequence[str], rows: list[AnnotationRow], indices: list[int]
) -> list[int]:
    """Raven writes a row for each view of a selection. Return the first of each among `indices`."""
    if len(set(selection_ids)) == len(selection_ids):
        return indices
    first_indices: dict[tuple[object, ...], int] = {}
    for index in indices:
        row = rows[index]
        first_indices.setdefault((selection_ids[index], row.filename, row.times_seconds, row.label), index)
    return list(first_indices.values())


def _parse_event_times(table: Table, columns: Columns, layout: Layout) -> tuple[RowRanges, RowErrors]:
    roles = list(filter(columns.__contains__, TIME_ROLES))
    time_columns = [columns[role] for role in roles]
    validate_separators(table, time_columns, "ms" in map(layout.units_by_role.get, roles))
    if not table.delimiter:
        validate_spreadsheet_times(table, time_columns)
    errors: RowErrors = {}

    def parse_time_column(role: str) -> np.ndarray:
        cells = columns[role]
        values = parse_times(cells)
        for index in np.flatnonzero(~(np.isfinite(values) & (values >= 0))).tolist():
            cause = f"{cells[index]!r} is not a time from the recording's start"
            errors.setdefault(index, f"the {role.replace('_', ' ')} {cause}")
        return np.nan_to_num(values, posinf=0, neginf=0) / (
            1000 if layout.units_by_role.get(role) == "ms" else 1
        )

    onsets = parse_time_column("onset")
    if "offset" in columns:
        offsets = parse_time_column("offset")
    else:
        offsets = (onsets + parse_time_column("duration")).round(9)
    if "file_offset" in columns and "filename" in columns:
        file_onsets = parse_time_column("file_offset")
        offsets = (file_onsets + offsets - onsets).round(9)
        onsets = file_onsets
    elif "file_offset" in columns and _has_cumulative_times(onsets, columns):
        raise InputError(
            f"{table.path}: its times span several audio files; add the measurement Begin File in Raven"
        )
    return list(zip(onsets.tolist(), offsets.tolist(), strict=True)), errors


def _has_cumulative_times(onsets: np.ndarray, columns: Columns) -> bool:
    differences_seconds = onsets - parse_times(columns["file_offset"])
    return "selection" in columns and bool(np.any(differences_seconds > FILE_OFFSET_TOLERANCE_SECONDS))


def _parse_bands(table: Table, columns: Columns, layout: Layout) -> RowRanges:
    """An invalid frequency gives NaN. Audacity writes -1 for one that is not set."""
    if not all(map(columns.__contains__, BAND_ROLES)):
        return [None] * len(table.line_numbers)
    band_columns = [columns[role] for role in BAND_ROLES]
    scales = [1000 if layout.units_by_role.get(role) == "khz" else 1 for role in BAND_ROLES]
    if scales == [1, 1]:
        # Beside times with a decimal comma, a point in a frequency may separate thousands.
        has_comma_times = "," in "".join(columns.get("onset", ()))
        is_mixed = has_comma_times and any("." in "".join(cells) for cells in band_columns)
        validate_separators(table, band_columns, is_in_small_units=is_mixed)
    bounds_hz = np.array([parse_times(cells) for cells in band_columns])
    if scales != [1, 1]:
        bounds_hz = (bounds_hz * np.array(scales)[:, None]).round(6)
    bounds_hz[~np.isfinite(bounds_hz) | (bounds_hz < 0)] = np.nan
    bounds_hz[:, bounds_hz[0] > bounds_hz[1]] = np.nan
    return list(zip(*bounds_hz.tolist(), strict=True))


def _parse_text(cell: str) -> str:
    if "\n" in cell:
        raise ValueError("has a quotation mark that is not closed on this line")
    return unescape_formula(cell)


def _parse_required_text(cell: str) -> str:
    if not cell:
        raise ValueError("is empty")
    return _parse_text(cell)


def _parse_fold(cell: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)  # a spreadsheet may write the integer 1 as 1.0


def _parse_score(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if is_number(cell) else None


def _parse_decision(cell: str) -> bool:
    if cell.casefold() not in DECISIONS:
        raise ValueError(f"{cell!r} is neither {' nor '.join(DECISIONS)}")
    return DECISIONS[cell.casefold()]
