"""Finding the annotation table in delimited text, JSON Lines or a workbook."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aedtf.config.options import Reading
from aedtf.data.annotations.cells import parse_rows
from aedtf.data.annotations.columns import is_header, resolve_columns
from aedtf.data.annotations.headerless import SONIC_VISUALISER_TIME_PATTERN, resolve_headerless_columns
from aedtf.data.annotations.rows import AnnotationRow
from aedtf.data.annotations.table import Layout, Table, build_table
from aedtf.data.annotations.text import DELIMITERS, TableRow, is_quoted_by_r, split_rows
from aedtf.data.annotations.values import FILENAME_PATTERN, has_time_pair, is_audio_filename, is_time
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import InputError, UnknownFormatError
from aedtf.utils.tables import escape_formula

MAX_TITLE_ROW_COUNT = 100
COMMENT_PREFIX = "#"


class _TableRows(NamedTuple):
    header: TableRow | None
    rows: list[TableRow]  # without the title and the header
    has_header_or_times: bool  # False if the rows have no known heading and no adjacent times


def parse_delimited_text(
    path: Path, text: str, reading: Reading, diagnostics: Diagnostics
) -> Iterator[AnnotationRow]:
    """Parse a text table with the first of `DELIMITERS` that gives a header or times, or else any table."""
    is_quoted = is_quoted_by_r(text)
    best_match = None
    for delimiter in DELIMITERS:
        found = _find_table(split_rows(path, text, delimiter), reading)
        if not found or (delimiter == " " and not is_quoted and not _is_mostly_timed(found.rows)):
            continue  # prose has spaces too
        if found.has_header_or_times:
            best_match = (found, delimiter)
            break
        best_match = best_match or (found, delimiter)
    if best_match:
        found, delimiter = best_match
        found = _add_row_name_heading(found, is_quoted, delimiter)
        return parse_rows(*_resolve_table(path, found, delimiter, reading, diagnostics), diagnostics)
    rows = list(split_rows(path, text, "\t"))
    if all(FILENAME_PATTERN.fullmatch(cells[0]) and not any(cells[1:]) for _, cells in rows):
        table = build_table(path, (1, ["1", "2", "3", "4"]), rows, "\t")
        layout = Layout("Table with no events", {"filename": 0, "onset": 1, "offset": 2, "label": 3})
        parsed_rows = parse_rows(table, layout, diagnostics)
        diagnostics.formats[path] = layout.name
        return parsed_rows
    line_number, cells = rows[0]
    raise UnknownFormatError(
        f"{path}, line {line_number}: expected the columns filename, onset, offset and event_label, "
        f"separated by tabs, commas or semicolons; got {cells!r:.80}"
    )


def parse_sheets(
    path: Path, sheets: dict[str, list[TableRow]], reading: Reading, diagnostics: Diagnostics
) -> Iterator[AnnotationRow]:
    """Parse the one sheet that holds an annotation table."""
    tables = {}
    errors = []
    for name, rows in sheets.items():
        if not (found := _find_table(rows, reading)):
            continue
        try:
            tables[name] = _resolve_table(path, found, "", reading, diagnostics)
        except UnknownFormatError:
            continue
        except InputError as error:
            if found.header and is_header(found.header[1], reading):
                raise
            errors.append(error)  # a summary may look like a table without a header
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {', '.join(tables)} could each hold the annotations; keep one")
    if tables:
        ((table, layout),) = tables.values()
        for sheet_error in errors:
            diagnostics.add_warning(f"Skipped a sheet: {sheet_error}")
        return parse_rows(table, layout, diagnostics)
    if errors:
        raise errors[0]
    if any(sheets.values()):
        raise UnknownFormatError(f"{path}: no sheet has the columns filename, onset, offset and event_label")
    return iter(())


def parse_json_lines(
    path: Path, text: str, reading: Reading, diagnostics: Diagnostics
) -> Iterator[AnnotationRow]:
    """Parse one JSON object from each line, as a table whose header is the objects' keys."""
    records: dict[int, dict[str, object]] = {}
    for line_number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if not line.strip():
            continue
        try:
            records[line_number] = {**json.loads(line)}
        except ValueError, TypeError, RecursionError:
            diagnostics.add_error(f"{path}, line {line_number}: is not a JSON object")
    if not records:
        return iter(())
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = []
    for line_number, record in records.items():
        # `parse_rows` unescapes formulas, and JSON values are not escaped.
        cells = ["" if value is None else escape_formula(str(value)) for value in map(record.get, keys)]
        rows.append((line_number, cells))
    table = build_table(path, (1, keys), rows, "")
    return parse_rows(*resolve_columns(table, reading, diagnostics), diagnostics)


def _resolve_table(
    path: Path, found: _TableRows, delimiter: str, reading: Reading, diagnostics: Diagnostics
) -> tuple[Table, Layout]:
    if found.header is None:
        return resolve_headerless_columns(path, found.rows, delimiter, reading, diagnostics)
    return resolve_columns(build_table(path, found.header, found.rows, delimiter), reading, diagnostics)


def _find_table(rows: Iterable[TableRow], reading: Reading) -> _TableRows | None:
    """Find the first row that is a header or has times, or else the first with an audio filename."""
    remaining_rows = iter(rows)
    leading_rows: list[TableRow] = []
    audio_row_index = None
    for row in remaining_rows:
        _, cells = row
        is_comment = _is_comment(cells)
        is_instant = len(cells) == 2 and SONIC_VISUALISER_TIME_PATTERN.fullmatch(cells[0])
        if (is_instant or has_time_pair(cells)) and not is_comment:
            return _TableRows(
                *_split_unknown_header(leading_rows, [row, *remaining_rows]), has_header_or_times=True
            )
        if is_header(cells, reading):
            # Concatenated tables repeat their header.
            return _TableRows(
                row, [later for later in remaining_rows if later[1] != cells], has_header_or_times=True
            )
        has_audio = any(map(is_audio_filename, cells))
        if has_audio and audio_row_index is None and sum(map(bool, cells)) > 1:
            audio_row_index = len(leading_rows)
        leading_rows.append(row)
        if len(leading_rows) > MAX_TITLE_ROW_COUNT and not (
            has_audio or FILENAME_PATTERN.fullmatch(cells[0])
        ):
            break
    if audio_row_index is not None:
        data_rows = [*leading_rows[audio_row_index:], *remaining_rows]
        return _TableRows(
            *_split_unknown_header(leading_rows[:audio_row_index], data_rows), has_header_or_times=False
        )
    if len(leading_rows) > 1 and len({len(cells) for _, cells in leading_rows}) == 1:
        header, data_rows = _split_unknown_header(leading_rows[:1], [*leading_rows[1:], *remaining_rows])
        return _TableRows(header, data_rows, has_header_or_times=False) if header else None
    return None


def _is_comment(cells: list[str]) -> bool:
    """A filename may also start with `COMMENT_PREFIX`."""
    return cells[0].startswith(COMMENT_PREFIX) and not (is_audio_filename(cells[0]) and has_time_pair(cells))


def _split_unknown_header(
    leading_rows: list[TableRow], data_rows: list[TableRow]
) -> tuple[TableRow | None, list[TableRow]]:
    """Take the last leading row that is only text, and about as long as the data, as its header."""
    min_cell_count = max(2, sum(map(bool, data_rows[0][1])) - 1)
    uncommented_rows = [row for row in leading_rows if not _is_comment(row[1])]
    for index, (_, cells) in reversed(list(enumerate(uncommented_rows))):
        is_text = not any(is_time(cell) or is_audio_filename(cell) for cell in cells)
        if is_text and sum(map(bool, cells)) >= min_cell_count:
            return uncommented_rows[index], [*uncommented_rows[index + 1 :], *data_rows]
    return None, [*uncommented_rows, *data_rows]


def _is_mostly_timed(rows: list[TableRow]) -> bool:
    first_rows = rows[:MAX_TITLE_ROW_COUNT]
    return 2 * sum(has_time_pair(cells) for _, cells in first_rows) > len(first_rows)


def _add_row_name_heading(found: _TableRows, is_quoted: bool, delimiter: str) -> _TableRows:
    """R's `write.table` writes each row's name, and no heading for that column."""
    if found.header is None or not found.rows:
        return found
    line_number, headings = found.header
    if any(len(cells) != len(headings) + 1 for _, cells in found.rows):
        return found
    row_names = {cells[0] for _, cells in found.rows}
    is_numbered = all(map(str.isdecimal, row_names))
    if delimiter == ",":  # an unquoted 1,200 or 1,5 also gives one more cell
        is_numbered = len(row_names) > 1 and row_names == set(map(str, range(1, len(row_names) + 1)))
    has_last_column = any(cells[-1] for _, cells in found.rows)
    if len(row_names) == len(found.rows) and has_last_column and (is_quoted or is_numbered):
        return found._replace(header=(line_number, ["", *headings]))
    return found
