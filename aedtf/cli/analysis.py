"""The commands that work on a table of detections, without a model."""

from pathlib import Path
from typing import Annotated

import aedtf
from aedtf.cli.options import FLATTEN, MinScoreFlag, ReadingFlags
from aedtf.config.analysis_options import ExtractionOptions, SummaryOptions


def summarize(
    detections: Path,
    /,
    *,
    audio: Path,
    sites: Path | None = None,
    options: Annotated[SummaryOptions, FLATTEN] = SummaryOptions(),
    labels: list[str] | None = None,
    min_score: MinScoreFlag = None,
    reading: ReadingFlags = ReadingFlags(),
) -> None:
    """Count detections beside the recorded hours, and print or write the table.

    Example: aedtf summarize events.tsv --audio survey --by site day class

    Parameters
    ----------
    detections
        A table of events.
    audio
        The directory that was searched. Each of its recordings counts as effort.
    sites
        A table with the columns site, and filename or directory. By default, each subdirectory is a site.
    labels
        Count only these classes.
    """
    from aedtf.analysis.summary import write_summary

    table = aedtf.summarize(
        detections,
        audio,
        sites=sites,
        labels=labels,
        min_score=min_score,
        reading=reading.to_reading(),
        **vars(options),
    )
    if options.out is None:
        write_summary(table, None)


def extract(
    detections: Path,
    /,
    *,
    audio: Path,
    out: Path,
    options: Annotated[ExtractionOptions, FLATTEN] = ExtractionOptions(),
    labels: list[str] | None = None,
    min_score: MinScoreFlag = None,
    reading: ReadingFlags = ReadingFlags(),
) -> None:
    """Write each event as a clip, in a directory for its class, with a manifest.

    Example: aedtf extract events.tsv --audio survey --out clips --limit 20

    Parameters
    ----------
    detections
        A table of events.
    audio
        The directory of the recordings.
    out
        A new directory for the clips.
    labels
        Write only these classes.
    """
    aedtf.extract(
        detections,
        audio,
        out,
        labels=labels,
        min_score=min_score,
        reading=reading.to_reading(),
        **vars(options),
    )
