"""After the last step: tuning the decoder, calibrating the scores, and recording the validation metrics."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from aedtf.config.metadata import ConfusionMatrix, Task
from aedtf.data.dataset import TrainingDataset
from aedtf.data.degradation import degrade_segments, select_degradation_subset
from aedtf.data.segments import AudioSegment
from aedtf.evaluation.calibration_fit import collect_outcomes, fit_calibration
from aedtf.evaluation.classification import compute_clip_metrics
from aedtf.evaluation.confusion import compute_confusion_seconds
from aedtf.evaluation.metrics import HEADLINE_METRICS, compute_event_metrics, format_headline_metrics
from aedtf.inference.classification import classify_clips
from aedtf.inference.packing import Source
from aedtf.model.detector_model import DetectorModel
from aedtf.model.keras_backend import KerasBackend
from aedtf.training.decoder_tuning import ValidationDecoder, select_class_chains, tune_decoder
from aedtf.training.validation import ValidationResult, score_segments
from aedtf.utils.progress import log, make_progress_bar

# The time that is reserved after the last step, for decoder tuning, figures, saving and exit.
FINALIZATION_SECONDS = 7.0
FINALIZATION_SECONDS_PER_SEGMENT = 0.04
FINALIZATION_SECONDS_PER_AUDIO_SECOND = 0.002  # for each resolution
FINALIZATION_SECONDS_PER_DEGRADED_SECOND = 0.015


def finalize_model(
    model: DetectorModel, dataset: TrainingDataset[Any], validation: ValidationResult | None
) -> None:
    """Tune the decoder on the frame scores in `validation`, if given, and record the validation metrics.

    A model of events also gets its score calibration.
    """
    if validation:
        # Parameters that suit only clean validation audio fail in another acoustic environment.
        degraded_segments = degrade_segments(
            _select_segments_to_degrade(dataset), dataset.pipeline.augmentation
        )
        degraded_log_posteriors = score_segments(KerasBackend(model), degraded_segments)
        _set_decoder(
            model,
            replace(dataset, validation=[*dataset.validation, *degraded_segments]),
            [*validation.log_posteriors, *degraded_log_posteriors],
        )
        _evaluate_decoder(model, dataset, validation)
        if dataset.task is Task.DETECTION:
            degraded_outcomes = collect_outcomes(
                KerasBackend(model), degraded_segments, degraded_log_posteriors
            )
            calibrate_model(
                model, dataset.validation, validation.log_posteriors, dataset.reviewed, degraded_outcomes
            )
    if dataset.task is Task.CLASSIFICATION and dataset.has_validation_split:
        _evaluate_clips(model, dataset)
    if model.record.validation_metrics:
        log.info(f"On validation data: {format_headline_metrics(model.record.validation_metrics)}")


def calibrate_model(
    model: DetectorModel,
    segments: Sequence[AudioSegment],
    log_posteriors: Sequence[np.ndarray],
    reviewed_segments: Sequence[AudioSegment] = (),
    degraded_outcomes: pd.DataFrame | None = None,
) -> None:
    """Record the score calibration of the model's current decoder.

    `segments` are held out and fully annotated, and `log_posteriors` has `[chains, frames, states]` for each.
    `reviewed_segments` have review decisions, and are scored here.
    `degraded_outcomes` is as in `fit_calibration`.
    """
    backend = KerasBackend(model)
    if reviewed_segments:
        progress = make_progress_bar(reviewed_segments, desc="Calibrating", unit="interval")
        log_posteriors = [*log_posteriors, *score_segments(backend, progress)]
    outcomes = collect_outcomes(backend, [*segments, *reviewed_segments], log_posteriors)
    update_record(model, calibration=fit_calibration(outcomes, backend.spec.labels, degraded_outcomes))
    reviewed_count = int(outcomes["is_reviewed"].sum())
    log.info(
        f"Calibrated the scores on {len(outcomes) - reviewed_count:,} validation detections"
        + (f" and {reviewed_count:,} reviewed detections." if reviewed_count else ".")
    )


def update_record(model: DetectorModel, **fields: Any) -> None:
    """Replace `fields` in the model's training record."""
    model.record = msgspec.structs.replace(model.record, **fields)


def _select_segments_to_degrade(dataset: TrainingDataset[Any]) -> list[AudioSegment]:
    if dataset.task is Task.DETECTION and dataset.pipeline.augmentation.degrades_audio:
        return select_degradation_subset(dataset.validation)
    return []


def estimate_finalization_seconds(dataset: TrainingDataset[Any]) -> float:
    """Return the time to reserve for `finalize_model` and for saving."""
    resolution_count = max(1, len(dataset.pipeline.front_end.resolutions))
    segments = [*dataset.validation, *dataset.reviewed]
    audio_seconds = resolution_count * sum(segment.duration_seconds for segment in segments)
    degraded_seconds = sum(segment.duration_seconds for segment in _select_segments_to_degrade(dataset))
    return (
        FINALIZATION_SECONDS
        + FINALIZATION_SECONDS_PER_DEGRADED_SECOND * degraded_seconds
        + FINALIZATION_SECONDS_PER_SEGMENT * len(dataset.validation)
        + FINALIZATION_SECONDS_PER_AUDIO_SECOND * audio_seconds
    )


def _set_decoder(
    model: DetectorModel, dataset: TrainingDataset[Any], log_posteriors: list[np.ndarray]
) -> None:
    parameters = tune_decoder(model.decoder, model.spec, dataset, log_posteriors)
    for name, values in parameters.items():
        formatted_values = ", ".join(f"{value:.3g}" for value in np.atleast_1d(values))
        log.info(f"Decoder's {name.replace('_', ' ')}: {formatted_values}")
    update_record(model, decoder_parameters=parameters)


def _evaluate_decoder(
    model: DetectorModel, dataset: TrainingDataset[Any], validation: ValidationResult
) -> None:
    """Select each class's chain, and record the metrics, on the validation audio as it is."""
    decoder = ValidationDecoder(model.decoder, model.spec, dataset.validation, validation.log_posteriors)
    class_chains, events = select_class_chains(decoder.decode_events(), len(dataset.labels))
    model.class_chains.assign(class_chains)
    if dataset.task is Task.DETECTION:
        metrics = compute_event_metrics(events, dataset.labels, dataset.pipeline.decoder.collar_seconds)
        headline_metrics = {key: metrics[key] for key in HEADLINE_METRICS}
        confusion = ConfusionMatrix(
            values=compute_confusion_seconds(events).round(2).tolist(),
            labels=[*dataset.labels, "(background)"],
            title="Validation frames",
        )
        update_record(
            model,
            validation_metrics={"average_precision": validation.average_precision, **headline_metrics},
            confusion=confusion,
        )


def _evaluate_clips(model: DetectorModel, dataset: TrainingDataset[Any]) -> None:
    predictions = classify_clips(
        KerasBackend(model), (Source("", segment.iter_chunks()) for segment in dataset.validation)
    )
    metrics = compute_clip_metrics(
        [dataset.labels[segment.class_ids[0]] for segment in dataset.validation],
        [prediction.get_top_labels(dataset.labels)[0] for prediction in predictions],
    )
    confusion = ConfusionMatrix(
        values=metrics["confusion"], labels=list(metrics["per_class"]), title="Validation clips"
    )
    update_record(model, validation_metrics={"accuracy": metrics["accuracy"]}, confusion=confusion)
