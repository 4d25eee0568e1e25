"""The commands that evaluate and review results."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import aedtf
from aedtf.cli.options import FLATTEN, EventFlags, JsonFlag, ReadingFlags
from aedtf.config.options import ScoringOptions
from aedtf.config.output_options import ReportOptions, SweepOptions
from aedtf.errors import InputError, ParameterError

DEFAULT_EVENT_FLAGS = EventFlags()
DEFAULT_SWEEP_OPTIONS = SweepOptions()
DEFAULT_SWEEP_PATH = Path("sweep.png")
TABLE_PARAMETERS = ("min_score", "precision")  # the event options that need no model


def evaluate(
    model: Path | None = None,
    data: Path | None = None,
    /,
    *,
    against: tuple[Path, ...] = (),
    options: EventFlags = DEFAULT_EVENT_FLAGS,
    output: Annotated[SweepOptions, FLATTEN] = DEFAULT_SWEEP_OPTIONS,
    reference: Path | None = None,
    detections: Path | None = None,
    audio: Path | None = None,
    scoring: Annotated[ScoringOptions, FLATTEN] = ScoringOptions(),
    as_json: JsonFlag = False,
    reading: ReadingFlags = ReadingFlags(),
) -> None:
    """Evaluate a model on annotated recordings or clips, or a table of detections against a reference.

    Example: aedtf evaluate model.keras recordings

    Example: aedtf evaluate --reference reference.tsv --detections detections.tsv

    Parameters
    ----------
    model
        By default, the newest in saved_models/ or the working directory.
    data
        A corpus, whose test split is used if it has splits. By default, the model's training corpus.
    against
        Other models to compare it with, with bootstrap intervals.
    reference
        A table of reference events, or a directory with a file for each recording. Or a review of a sample
        of the detections, from which their precision is estimated.
    detections
        A table of detected events, or such a directory.
    audio
        The directory of the tables' recordings. Frame error needs their durations.
    """
    from aedtf.config.archive import find_newest_model

    if output.sweep:
        output = replace(output, out=output.out or DEFAULT_SWEEP_PATH)
    output.validate_paths()  # before TensorFlow starts
    if not (reference or detections or audio):
        detector = aedtf.load(model or find_newest_model())
        metrics = detector.evaluate(
            data,
            scoring.collar_seconds,
            against=against,
            sweep=output.sweep,
            reading=reading.to_reading(),
            **vars(options),
        )
    elif reference and detections and not (model or against):
        for parameter in options.list_changed_parameters():
            if parameter not in TABLE_PARAMETERS:
                raise ParameterError(parameter, "requires a model; give it to detect when you make the table")
        metrics = aedtf.score(
            reference,
            detections,
            audio=audio,
            collar_seconds=scoring.collar_seconds,
            labels=options.labels,
            min_score=options.min_score,
            precision=options.precision,
            sweep=output.sweep,
            reading=reading.to_reading(),
        )
    else:
        raise InputError("give either MODEL and DATA, or both --reference and --detections")
    print(json.dumps(metrics) if as_json else _format_evaluation(metrics))
    if output.out:
        from aedtf.reports.sweep import write_sweep_figure

        write_sweep_figure(metrics, output.out, output.force)


def _format_evaluation(metrics: dict[str, Any]) -> str:
    from aedtf.reports.review_precision import format_review_precision
    from aedtf.reports.text import format_comparison, format_metrics, format_sweep

    if "target_precision" in metrics:
        return format_review_precision(metrics)
    table = format_comparison(metrics["comparison"]) if "comparison" in metrics else format_metrics(metrics)
    return f"{table}\n\n{format_sweep(metrics['sweep'])}" if "sweep" in metrics else table


def report(
    source: Path,
    /,
    *audio: Path,
    options: Annotated[ReportOptions, FLATTEN] = ReportOptions(),
    reading: ReadingFlags = ReadingFlags(),
) -> None:
    """Write an HTML page on which to view, play and review the events, and print its path.

    Example: aedtf report model.keras night/ --out night.html

    Example: aedtf report night.tsv night/ --sample 100

    Parameters
    ----------
    source
        A .keras file from aedtf train, or a table of detections.
    audio
        Files and directories. With a model, one annotated directory is also evaluated.
    """
    options.validate_paths()  # before TensorFlow starts
    from aedtf.data.annotations.reader import ANNOTATION_SUFFIXES

    if source.suffix.lower() in ANNOTATION_SUFFIXES:
        from aedtf.reports.review.detection_table import write_table_report

        write_table_report(source, audio, options, reading.to_reading())
        print(options.out)
    else:
        print(aedtf.load(source).report(audio, reading=reading.to_reading(), **vars(options)))
