"""Parsing a pandas DataFrame as an annotation table, with the dialects and checks of a file."""

import datetime
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aedtf.config.options import Reading
from aedtf.data.annotations.ambiguous_times import THOUSANDS_PATTERN
from aedtf.data.annotations.cells import parse_rows
from aedtf.data.annotations.columns import resolve_columns
from aedtf.data.annotations.headerless import resolve_headerless_columns
from aedtf.data.annotations.rows import AnnotationRow
from aedtf.data.annotations.table import build_table
from aedtf.data.diagnostics import Diagnostics
from aedtf.utils.files import PathLike
from aedtf.utils.tables import escape_formula

DATAFRAME_PATH = Path("<DataFrame>")  # the location in messages

type TableSource = PathLike | pd.DataFrame


def to_table_source(source: TableSource) -> Path | pd.DataFrame:
    """Convert a path to `Path`, and pass a DataFrame through."""
    return source if isinstance(source, pd.DataFrame) else Path(source)


def get_source_path(source: TableSource) -> Path:
    """Return the path of a file, or `DATAFRAME_PATH`."""
    return DATAFRAME_PATH if isinstance(source, pd.DataFrame) else Path(source)


def include_named_index(dataframe: pd.DataFrame) -> pd.DataFrame:
    """Return `dataframe` with each named level of its index as a column, unless a column has that name."""
    levels = [name for name in dataframe.index.names if name is not None and name not in dataframe.columns]
    return dataframe.reset_index(levels) if levels else dataframe


def parse_dataframe(
    dataframe: pd.DataFrame, reading: Reading, diagnostics: Diagnostics
) -> Iterator[AnnotationRow]:
    """Parse `dataframe`, whose first row is line 1. Integer column names count as no header."""
    dataframe = include_named_index(dataframe)
    columns = [format_cells(column) for _, column in dataframe.items()]
    rows = [(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1) if any(cells)]
    if not rows:
        return iter(())
    if dataframe.columns.dtype.kind in "iu":
        table, layout = resolve_headerless_columns(DATAFRAME_PATH, rows, "", reading, diagnostics)
    else:
        headings = [_format_cell(str(heading)) for heading in dataframe.columns]
        table = replace(build_table(DATAFRAME_PATH, (0, headings), rows, ""), location=str(DATAFRAME_PATH))
        table, layout = resolve_columns(table, reading, diagnostics)
    return parse_rows(table, layout, diagnostics)


def format_cells(column: pd.Series) -> list[str]:
    """Return the text that a table would have for each value. A missing value is empty."""
    codes, values = pd.factorize(column.map(_make_hashable) if column.dtype == object else column)
    # NumPy's scalars print with the precision of their type, so a float32 0.1 stays 0.1.
    scalars = values.to_numpy() if values.dtype.kind == "f" else values
    return np.array([*map(_format_cell, scalars), ""], object)[codes].tolist()


def _make_hashable(value: object) -> object:
    if isinstance(value, set | frozenset | np.ndarray):
        value = sorted(map(str, value))
    return str(list(value)) if isinstance(value, list | tuple | dict) else value


def _format_cell(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float | np.floating):
        # An integer column with a missing value has floats. A fourth decimal rules out a thousands separator.
        text = str(value).removesuffix(".0")
        return f"{text}0" if THOUSANDS_PATTERN.fullmatch(text) else text
    # `parse_rows` unescapes formulas.
    return escape_formula(unicodedata.normalize("NFC", str(value)).strip())
