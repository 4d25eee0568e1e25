"""A corpus that a DataFrame describes. Its filenames are absolute, or relative to the working directory."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aedtf.config.options import Reading
from aedtf.data.annotations.dataframes import DATAFRAME_PATH, format_cells, include_named_index
from aedtf.data.annotations.reader import read_annotations
from aedtf.data.annotations.rows import AnnotationFile
from aedtf.data.corpus import SPLITS
from aedtf.data.diagnostics import Diagnostics
from aedtf.data.matching import match_review_file, split_by_audio_file
from aedtf.data.merging import build_recordings
from aedtf.data.recording import Recording
from aedtf.data.split_directories import SPLITS_BY_NAME, find_splits
from aedtf.errors import InputError, format_parameter

SPLIT_HEADING = "split"

type CorpusSource = Path | pd.DataFrame


def list_training_splits(source: CorpusSource) -> list[str]:
    """Return `train`, and `validation` if a directory or the `split` column of `source` gives one."""
    splits = find_splits(source) if isinstance(source, Path) else _separate_splits(source)[1]
    return ["train", "validation"] if "validation" in splits else ["train"]


class DataFrameCorpusReader:
    """Reads the splits of a DataFrame, as `CorpusReader` does those of a directory.

    Each recording is in `train`, unless the DataFrame has a `split` column.

    Attributes
    ----------
    root
        The deepest directory that contains all the recordings.
    """

    def __init__(self, dataframe: pd.DataFrame, reading: Reading, diagnostics: Diagnostics) -> None:
        self._reading = reading
        self._diagnostics = diagnostics
        dataframe, row_splits = _separate_splits(dataframe)
        annotations = read_annotations(dataframe, reading, diagnostics)
        if not annotations.recordings:
            raise InputError(
                "\n".join(diagnostics.errors)
                or f"{DATAFRAME_PATH}: names no recording; add a filename column, "
                f"or give {format_parameter('filename_column')}"
            )
        # Unlike `Path.resolve`, `abspath` keeps the names of symbolic links.
        paths = {name: Path(os.path.abspath(name)) for name in annotations.recordings}  # noqa: PTH100
        try:
            self.root = Path(os.path.commonpath([path.parent for path in paths.values()]))
        except ValueError:
            raise InputError(f"{DATAFRAME_PATH}: its recordings must be on one drive") from None
        self._splits_by_path = _assign_splits(annotations, paths, row_splits, diagnostics)
        self._matches = list(split_by_audio_file(annotations, paths))

    def list_split_names(self) -> list[str]:
        """Return the splits that have a recording."""
        names = set(self._splits_by_path.values())
        return [name for name in SPLITS if name in names]

    def read_recordings(self, split: str, review_paths: Sequence[Path] = ()) -> list[Recording]:
        """Return the annotated recordings of `split`, with their labels as the DataFrame spells them."""
        matches = [match for match in self._matches if self._splits_by_path[match.audio_path] == split]
        if missing := [match for match in matches if not match.audio_path.is_file()]:
            row = missing[0].first_row
            others = f", nor are {len(missing) - 1:,} more" if len(missing) > 1 else ""
            raise InputError(
                f"{DATAFRAME_PATH}, line {row.line}: {row.filename} is not a file{others}; "
                f"a filename must be absolute, or relative to the working directory {Path.cwd()}"
            )
        audio_paths = [match.audio_path for match in matches]
        held_out = [path for path, other_split in self._splits_by_path.items() if other_split != split]
        for review_path in review_paths:
            matches += match_review_file(review_path, audio_paths, held_out, self._reading, self._diagnostics)
        included_paths = {match.audio_path for match in matches}
        recordings = build_recordings(matches, included_paths, self.root, self._reading, self._diagnostics)
        if not recordings:
            raise InputError(f"{DATAFRAME_PATH}: annotates no recording in the {split} split")
        return recordings


def _separate_splits(dataframe: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return `dataframe` without its `split` column, and each row's split."""
    dataframe = include_named_index(dataframe)
    headings = [heading for heading in dataframe.columns if str(heading).casefold() == SPLIT_HEADING]
    if not headings:
        return dataframe, ["train"] * len(dataframe)
    if len(headings) > 1:
        raise InputError(f"{DATAFRAME_PATH}: has {len(headings)} columns named {SPLIT_HEADING}; keep one")
    cells = format_cells(dataframe[headings[0]])
    for line, cell in enumerate(cells, 1):
        if cell.lower() not in SPLITS_BY_NAME:
            raise InputError(
                f"{DATAFRAME_PATH}, line {line}: the split must be one of {', '.join(SPLITS)}, got {cell!r}"
            )
    return dataframe.drop(columns=headings), [SPLITS_BY_NAME[cell.lower()] for cell in cells]


def _assign_splits(
    annotations: AnnotationFile, paths: dict[str, Path], row_splits: list[str], diagnostics: Diagnostics
) -> dict[Path, str]:
    first_rows = [(name, row.line) for name, row in annotations.recordings.items()]
    splits_by_path: dict[Path, str] = {}
    for name, line in [*first_rows, *annotations.rows[["filename", "line"]].itertuples(index=False)]:
        split = row_splits[line - 1]
        if (first_split := splits_by_path.setdefault(paths[name], split)) != split:
            diagnostics.add_error(
                f"{DATAFRAME_PATH}: {name} is in both the {first_split} and the {split} split"
            )
    return splits_by_path
