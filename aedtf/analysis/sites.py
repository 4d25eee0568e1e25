"""Assigning each recording to a site, by its directory, a pattern or a table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pandas as pd

from aedtf.analysis.detections import Survey
from aedtf.data.annotations.dataframes import TableSource, format_cells, get_source_path, include_named_index
from aedtf.data.annotations.reader import WORKBOOK_SUFFIXES, normalize_label
from aedtf.data.annotations.text import DELIMITERS, TableRow, read_sheets, read_text, split_rows
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.filenames import FilenameIndex
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.utils.tables import unescape_formula

SITE_HEADINGS = ("site", "siteid", "sitename", "location", "station")
PATH_HEADINGS = ("filename", "file", "path", "recording", "directory", "folder")


def assign_sites(
    survey: Survey, table: TableSource | None, pattern: str | None, encoding: str | None
) -> dict[str, str]:
    """Return each recording's site. Without `table` or `pattern`, it is the first directory of its name."""
    if table is not None and pattern:
        raise ParameterError("sites", f"and {format_parameter('site_pattern')} are mutually exclusive")
    if table is not None:
        return _match_table(list(survey.paths), table, encoding)
    if pattern:
        return {name: _match_pattern(name, pattern) for name in survey.paths}
    root_name = survey.directory.resolve().name
    return {name: name.partition("/")[0] if "/" in name else root_name for name in survey.paths}


def _match_pattern(name: str, pattern: str) -> str:
    match = re.search(pattern, name)
    if not match or not (site := match[1 if match.re.groups else 0]):
        raise ParameterError(
            "site_pattern", f"must match every recording, and {pattern!r} does not match {name}"
        )
    return site


def _match_table(names: list[str], source: TableSource, encoding: str | None) -> dict[str, str]:
    """A row names a file or a directory. A recording takes its own row, or that of its nearest directory."""
    path = get_source_path(source)
    ancestors = {name: [name, *map(str, PurePosixPath(name).parents[:-1])] for name in names}
    directories = {directory for paths in ancestors.values() for directory in paths[1:]}
    # Without a suffix, the end of a name such as `site.2` would be taken for an extension.
    directory_index = FilenameIndex(f"{directory}/_._" for directory in directories)
    file_index = FilenameIndex(names)
    sites_by_path: dict[str, set[str]] = defaultdict(set)
    for line, entry, site in _read_entries(source, encoding):
        if not entry or not site:
            raise InputError(f"{path}, line {line}: expected a path and a site, got {entry!r} and {site!r}")
        directory_matches = directory_index.find_candidates(f"{entry}/_._")
        matches = [match.removesuffix("/_._") for match in directory_matches] or file_index.find_candidates(
            entry
        )
        if len(matches) > 1:
            raise InputError(f"{path}, line {line}: {entry} could be {' or '.join(sorted(matches)[:3])}")
        for match in matches:
            sites_by_path[match].add(site)
            if len(sites_by_path[match]) > 1:
                raise InputError(
                    f"{path}, line {line}: an earlier row gives {match} another site than {site}"
                )
    sites = {}
    for name, paths in ancestors.items():
        nearest_path = next(filter(sites_by_path.__contains__, paths), None)
        if nearest_path is None:
            raise InputError(f"{path}: has no row for {name} or for its directory")
        (sites[name],) = sites_by_path[nearest_path]
    return sites


def _read_entries(source: TableSource, encoding: str | None) -> list[tuple[int, str, str]]:
    """Return the line, the path and the site of each row below the header."""
    path = get_source_path(source)
    for rows in _list_candidate_tables(source, encoding):
        for row_index, (_, headings) in enumerate(rows):
            keys = [re.sub(r"[\W_]", "", heading.casefold()) for heading in headings]
            path_index = next((keys.index(key) for key in PATH_HEADINGS if key in keys), None)
            site_index = next((keys.index(key) for key in SITE_HEADINGS if key in keys), None)
            if path_index is None or site_index is None:
                continue
            entries = []
            for line, cells in rows[row_index + 1 :]:
                if any(cells[len(headings) :]):
                    raise InputError(
                        f"{path}, line {line}: expected {len(headings)} fields, got {len(cells)}"
                    )
                if cells != headings and not (cells[0].startswith("#") and not any(cells[1:])):
                    texts = [*map(unescape_formula, cells), *[""] * len(headings)]
                    entries.append(
                        (line, texts[path_index].replace("\\", "/"), normalize_label(texts[site_index]))
                    )
            return entries
    raise InputError(f"{path}: expected the columns site, and filename or directory")


def _list_candidate_tables(source: TableSource, encoding: str | None) -> Iterator[list[TableRow]]:
    if isinstance(source, pd.DataFrame):
        dataframe = include_named_index(source)
        rows = zip(*(format_cells(column) for _, column in dataframe.items()), strict=True)
        yield list(enumerate([list(map(str, dataframe.columns)), *map(list, rows)]))
    elif (path := Path(source)).suffix.lower() in WORKBOOK_SUFFIXES:
        yield from read_sheets(path).values()
    else:
        text = read_text(path, encoding, Diagnostics())
        yield from (list(split_rows(path, text, delimiter)) for delimiter in DELIMITERS)
