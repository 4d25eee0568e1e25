"""The options of `summarize` and `extract`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from aedtf.config.options import MAX_SEED, Options
from aedtf.config.output_options import OverwriteOptions
from aedtf.errors import ParameterError, format_parameter

SummaryKey = Literal["site", "recording", "month", "day", "hour", "class"]
Selection = Literal["best", "random"]

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
MAX_OCCASION_DAYS = 366


@dataclass(frozen=True, kw_only=True)
class SummaryOptions(OverwriteOptions):
    """Options of a summary.

    Parameters
    ----------
    by
        The keys of a row: any of site, recording, month, day, hour and class. Dates come from filenames.
    site_pattern
        A regular expression whose first group in a recording's path is its site.
    day_start_hour
        The hour at which a day starts. 12 keeps each night together, under the date of its evening.
    out
        The table to write, as CSV if it ends in .csv and otherwise as TSV.
    history
        Also write a detection history to this table: 1, 0 or NA for each class, site and occasion.
    occasion_days
        The days in one occasion of the history.
    figure
        Also draw each site's activity by hour and date in this PNG, PDF or SVG file.
    """

    by: Sequence[SummaryKey] = ("site", "day", "class")
    site_pattern: str | None = None
    day_start_hour: int = 0
    out: Path | None = None
    history: Path | None = None
    occasion_days: int = 1
    figure: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(
            self, "by", tuple(dict.fromkeys([self.by] if isinstance(self.by, str) else self.by))
        )
        keys = get_args(SummaryKey)
        self._require("by", bool(self.by) and set(self.by) <= set(keys), f"one or more of {', '.join(keys)}")
        self._require("day_start_hour", self.day_start_hour in range(24), "an integer in [0, 23]")
        is_valid_occasion = self.occasion_days in range(1, MAX_OCCASION_DAYS + 1)
        self._require("occasion_days", is_valid_occasion, f"an integer in [1, {MAX_OCCASION_DAYS}]")
        if self.figure and self.figure.suffix.lower() not in FIGURE_SUFFIXES:
            raise ParameterError("figure", f"must end in {' or '.join(FIGURE_SUFFIXES)}, got {self.figure}")
        try:
            re.compile(self.site_pattern or "")
        except re.error as error:
            self._require("site_pattern", False, f"a regular expression ({error})")


@dataclass(frozen=True, kw_only=True)
class ExtractionOptions(Options):
    """Options of clip extraction.

    Parameters
    ----------
    padding_seconds
        The seconds of audio to add before and after each event.
    limit
        Write at most this many clips of each class.
    select
        Which events the limit keeps: those with the best scores, or a random sample.
    seed
        The seed of the random sample.
    """

    padding_seconds: float = 0.5
    limit: int | None = None
    select: Selection = "best"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("padding_seconds", 0 <= self.padding_seconds <= 3600, "in [0, 3600]")
        self._require("limit", self.limit is None or 1 <= self.limit < math.inf, "at least 1")
        self._require("select", self.select in get_args(Selection), "best or random")
        self._require("seed", 0 <= self.seed <= MAX_SEED, f"in [0, {MAX_SEED}]")
        if self.select == "random" and self.limit is None:
            raise ParameterError("select", f"random requires {format_parameter('limit')}")
