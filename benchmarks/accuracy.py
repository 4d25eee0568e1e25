"""The accuracy of the default detector, its ablations, and the effect of merging resolutions.

python -m benchmarks.accuracy seeds DATA --minutes 10 --collar 0.2
python -m benchmarks.accuracy ingredients DATA [VARIANT...] --steps 600
python -m benchmarks.accuracy resolutions DATA MODEL
"""

import tempfile
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import App, Parameter

import aedtf
from aedtf.audio.ffmpeg import measure_duration_seconds
from aedtf.cli.runner import run_app
from aedtf.config.loading import override_config, read_pipeline
from aedtf.data.dataset import TrainingCorpus
from aedtf.model.keras_backend import KerasBackend
from aedtf.startup import start_tensorflow
from aedtf.training.run_config import RunConfig
from aedtf.training.trainer import train_model

NO_DISTRACTORS = {"augmentation.distractor_probability": 0, "augmentation.distractor_window_probability": 0}
NO_RESPONSES = {"augmentation.reverberation_probability": 0, "augmentation.microphone_probability": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no encoder": {"encoder.name": "none"},
    "no distractors": NO_DISTRACTORS,
    "no rooms or microphones": NO_RESPONSES,
    "no degradation": NO_DISTRACTORS | NO_RESPONSES,
    "no warping": {"augmentation.warp_share": 0},
    "no cache": {"encoder.reuse_count": 1},
}

app = App(result_action="return_value")


@app.command(name="seeds")
def evaluate_seeds(
    data: Path,
    *,
    minutes: float = 10,
    collar_seconds: Annotated[float, Parameter(name="--collar")] = 0.2,
    seed_count: Annotated[int, Parameter(name="--count")] = 3,
) -> None:
    """Train the default detector with several seeds, and print its metrics on the test split."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(seed_count):
            detector = aedtf.train(data, minutes=minutes, seed=seed, out=Path(directory, f"{seed}.keras"))
            metrics = detector.evaluate(data, collar_seconds)
            percentages = {key: 100 * metrics[key] for key in ("frame_f1", "event_f1", "psds1", "psds2")}
            rows.append({"steps": detector.record["steps"], **percentages})
    table = pd.DataFrame(rows)
    print(pd.concat([table, table.agg(["mean", "std"])]).round(1))


@app.command(name="ingredients")
def evaluate_variants(
    data: Path,
    *variants: str,
    steps: int = 600,
    seed: int = 0,
    elsewhere: Path | None = None,
    negatives: tuple[Path, ...] = (),
) -> None:
    """Train variants of the default detector, and print their validation metrics. No test split is opened.

    Parameters
    ----------
    variants
        Names in `VARIANTS`, or pipeline values such as `encoder.depth = 3; network.width = 64`.
    elsewhere
        A corpus of the same classes in another place, whose validation split is also scored.
    negatives
        Audio files with none of the classes.
    """
    corpus = TrainingCorpus.read(data)
    for variant in variants or VARIANTS:
        overrides = VARIANTS[variant] if variant in VARIANTS else _parse_overrides(variant)
        dataset = corpus.build_dataset(override_config(read_pipeline("detector"), overrides))
        start_seconds = time.process_time()
        model = train_model(dataset, RunConfig(steps=steps, seed=seed, validates_once=True)).model
        row = {"CPU seconds": time.process_time() - start_seconds}
        validation = model.record.to_dict()["validation"]
        row |= {key: 100 * validation[key] for key in ("average_precision", "frame_f1", "event_f1")}
        detector = aedtf.Detector(KerasBackend(model), data)
        if elsewhere:
            metrics = detector.evaluate(elsewhere / "validation")
            row |= {f"{key} elsewhere": 100 * metrics[key] for key in ("frame_f1", "event_f1")}
        if negatives:
            row["false alarms an hour"] = measure_false_alarms_per_hour(detector, negatives)
        print(f"{variant}: " + ", ".join(f"{name} {value:.1f}" for name, value in row.items()), flush=True)


def measure_false_alarms_per_hour(detector: aedtf.Detector, paths: Sequence[Path]) -> float:
    """Return the rate of events in audio files that have none."""
    return 3600 * len(detector.detect(list(paths))) / sum(map(measure_duration_seconds, paths))


def _parse_overrides(text: str) -> dict[str, Any]:
    tables = tomllib.loads(text.replace(";", "\n"))
    return {f"{section}.{key}": value for section, table in tables.items() for key, value in table.items()}


@app.command(name="resolutions")
def evaluate_resolutions(data: Path, model: Path) -> None:
    """Evaluate a multires model on the test split, and then each of its DNNs alone."""
    merged = aedtf.load(model)
    metrics_by_name = {"merged": merged.evaluate(data)}
    for chain_id, resolution in enumerate(merged.model.pipeline.front_end.resolutions):
        merged.model.class_chains.assign([chain_id] * len(merged.labels))
        # A backend reads `class_chains` only when it is constructed.
        detector = aedtf.Detector(KerasBackend(merged.model), model)
        window_ms = 1000 * resolution.window_samples / merged.sample_rate_hz
        metrics_by_name[f"{window_ms:g} ms"] = detector.evaluate(data)
    table = pd.DataFrame(metrics_by_name).loc[["frame_error", "frame_f1", "aed_acc"]]
    print((100 * table.astype(float)).round(1))


if __name__ == "__main__":
    start_tensorflow()
    run_app(app)
