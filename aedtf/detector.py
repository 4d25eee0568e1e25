"""`Detector` and `load`: the public facade of a trained model.

The modules that need TensorFlow or matplotlib are imported on first use.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aedtf.config.archive import read_model_config
from aedtf.config.loading import parse_config
from aedtf.config.metadata import TrainingRecord
from aedtf.config.options import (
    DEFAULT_READING,
    ChannelOptions,
    EventOptions,
    MinScore,
    Reading,
    ScoringOptions,
)
from aedtf.config.output_options import (
    ExportFormat,
    ExportOptions,
    ReportOptions,
    SweepOptions,
)
from aedtf.data.annotations.dataframes import TableSource
from aedtf.evaluation.evaluation_set import NamedRecord
from aedtf.evaluation.evaluator import evaluate_predictor
from aedtf.evaluation.metrics import Metrics
from aedtf.inference.methods import InferenceMethods
from aedtf.inference.predictor import Predictor
from aedtf.inference.sources import Audio
from aedtf.reports.model_summary import describe_model
from aedtf.startup import start_tensorflow
from aedtf.utils.files import PathLike, to_optional_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aedtf.model.keras_backend import KerasBackend


class Detector(InferenceMethods):
    """Detects events in audio and classifies clips. `aedtf.train` and `aedtf.load` return one.

    In every method, an array has the shape `[samples]` or `[samples, channels]`, and requires
    `sample_rate_hz`. `channel` selects one channel, counted from 1; by default, the one that the model was
    trained on, or else their average. `force` allows replacing an existing output.

    Attributes
    ----------
    model
        The Keras model.
    path
        The model's file.
    labels
        The classes.
    sample_rate_hz
        The rate that audio is resampled to.
    record
        How the model was trained, as a dictionary.
    predictor
        The runtime-independent object that does the inference.
    """

    def __init__(self, backend: "KerasBackend", path: Path) -> None:
        self._backend = backend
        self.model = backend.model
        self.path = path
        self.labels = list(backend.spec.labels)
        self.sample_rate_hz = backend.spec.sample_rate_hz
        self.record: dict[str, Any] = self.model.record.to_dict()
        self.predictor = Predictor(backend, path, self.model.record)

    def __repr__(self) -> str:
        return f"Detector({str(self.path)!r}, labels={self.labels})"

    def evaluate(
        self,
        data: TableSource | None = None,
        collar_seconds: float = ScoringOptions.collar_seconds,
        *,
        against: Sequence["PathLike | Detector"] = (),
        labels: Sequence[str] | None = None,
        sensitivity: float = EventOptions.sensitivity,
        min_duration_seconds: float = EventOptions.min_duration_seconds,
        merge_gap_seconds: float = EventOptions.merge_gap_seconds,
        min_score: MinScore | None = None,
        precision: float | None = None,
        sweep: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        reading: Reading = DEFAULT_READING,
    ) -> Metrics:
        """Return event or clip metrics, whichever the annotations allow, as a dictionary of fractions.

        Parameters
        ----------
        data
            A corpus or a DataFrame of labels, whose `test` split is used if it has splits. By default, the
            model's training corpus.
            Recordings that this model or one of `against` was trained on are left out.
        collar_seconds
            The onset tolerance of event F1.
        against
            Other models. The key `comparison` then holds each one's metrics and their differences from this
            model's, with bootstrap intervals.
        labels
            Evaluate only these classes.
        sensitivity, min_duration_seconds, merge_gap_seconds, min_score, precision
            As in `detect`.
        sweep
            Add the key `sweep`: precision, recall and F1 at each score threshold.
        out
            A PNG file for the sweep's figure.
        reading
            Options for ambiguous files. Each one that is not set is as in training.
        """
        scoring = ScoringOptions(collar_seconds=collar_seconds)
        options = EventOptions(
            sensitivity=sensitivity,
            min_duration_seconds=min_duration_seconds,
            merge_gap_seconds=merge_gap_seconds,
            min_score=min_score,
            precision=precision,
        )
        output = SweepOptions(sweep=sweep, out=to_optional_path(out), force=force)
        output.validate_paths()
        models = [against] if isinstance(against, str | os.PathLike | Detector) else list(against)
        records = list(map(_read_record, models))  # also rejects a bad file before any inference
        # They are loaded one at a time, because a model may take gigabytes.
        baselines = ((model if isinstance(model, Detector) else load(model)).predictor for model in models)
        metrics = evaluate_predictor(
            self.predictor,
            baselines,
            data,
            labels,
            reading,
            scoring.collar_seconds,
            baseline_records=records,
            options=options,
            sweep=sweep,
        )
        if output.out:
            from aedtf.reports.sweep import write_sweep_figure

            write_sweep_figure(metrics, output.out, force)
        return metrics

    def report(
        self,
        audio: Audio,
        out: PathLike = ReportOptions.out,
        *,
        sample_rate_hz: float | None = None,
        sensitivity: float = ReportOptions.sensitivity,
        labels: Sequence[str] | None = None,
        collar_seconds: float = ReportOptions.collar_seconds,
        unlabelled: bool = False,
        sample: int | None = None,
        reading: Reading = DEFAULT_READING,
        force: bool = False,
    ) -> Path:
        """Write an HTML page for reviewing the events in files and directories, and return its path.

        One annotated directory is also evaluated, unless `unlabelled` or `sample` is set. `sample` lists a
        random sample of that many detections of each class, for an estimate of precision. The other
        parameters are those of `detect` and `evaluate`.
        """
        from aedtf.reports.review.writer import write_report

        options = ReportOptions(
            out=Path(out),
            sensitivity=sensitivity,
            labels=labels,
            collar_seconds=collar_seconds,
            unlabelled=unlabelled,
            sample=sample,
            force=force,
        )
        with self._open_paths(audio, sample_rate_hz, reading.channel) as paths:
            write_report(self.predictor, paths, options, reading)
        return options.out

    def plot(
        self,
        audio: PathLike | np.ndarray,
        sample_rate_hz: float | None = None,
        *,
        start_seconds: float = 0.0,
        duration_seconds: float = 30.0,
        true: pd.DataFrame | None = None,
        channel: int | None = None,
    ) -> "Figure":
        """Plot an interval of one recording's spectrogram above its detected events.

        `true` is a table of reference events to draw too, with `onset`, `offset` and `event_label`.
        """
        from aedtf.reports.timeline import plot_detections

        source = self._open_source(audio, sample_rate_hz, channel)
        return plot_detections(
            self.predictor, source, (start_seconds, start_seconds + duration_seconds), true
        )

    def export(
        self,
        out: PathLike,
        format: ExportFormat = ExportOptions.format,
        *,
        quantise: bool = False,
        block_seconds: float | None = None,
        force: bool = False,
    ) -> Path:
        """Write a LiteRT file or a SavedModel, verify it against this model, and return its path.

        Parameters
        ----------
        quantise
            Store the network's weights in 8 bits. LiteRT only.
        block_seconds
            The audio that one call decodes. By default, 256 frames.
        """
        from aedtf.model.export.exporter import export_model

        options = ExportOptions(
            out=Path(out), format=format, quantise=quantise, block_seconds=block_seconds, force=force
        )
        options.validate_paths(self.path)
        export_model(self._backend, options)
        return options.out

    def describe(self) -> str:
        """Return a summary of the model's system, classes, training and pipeline."""
        return describe_model(self.predictor, self.model.pipeline, self.model.count_params())

    def inspect(
        self,
        audio: Audio = (),
        *,
        sample_rate_hz: float | None = None,
        out: PathLike | None = None,
        channel: int | None = None,
        force: bool = False,
    ) -> Path:
        """Write figures of the model's filters, feature maps and training, and return their directory.

        Parameters
        ----------
        audio
            Files and directories in which to find an example of each class. By default, synthetic sounds.
        out
            The directory for the PNG files and TensorBoard log. By default, a new one beside the model.
        """
        from aedtf.reports.inspection import inspect_model

        channel = self.predictor.select_channel(ChannelOptions(channel=channel).channel)
        with self._open_paths(audio, sample_rate_hz, channel) as paths:
            return inspect_model(self.model, self.predictor, paths, to_optional_path(out), channel, force)


def _read_record(model: PathLike | Detector) -> NamedRecord:
    if isinstance(model, Detector):
        return model.path, model.predictor.record
    stored_record = read_model_config(Path(model)).get("record")
    return Path(model), parse_config(stored_record, TrainingRecord, f"{model}: record")


def load(path: PathLike) -> Detector:
    """Open the `.keras` file at `path`, which `train` saved."""
    config = read_model_config(Path(path))
    start_tensorflow()
    from aedtf.model.detector_model import load_model
    from aedtf.model.keras_backend import KerasBackend

    return Detector(KerasBackend(load_model(Path(path), config)), Path(path))
