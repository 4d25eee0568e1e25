"""Train a CRNN with the DCASE task 4 baseline's architecture, and evaluate it on the `test` split.

    python -m benchmarks.crnn_accuracy DATA --minutes 10 --collar 0.2

It learns from strong labels, with mixed windows and no pretraining. Its time resolution scales with the hop
that aedtf infers for the corpus. Only training steps count against its budget, and validation data selects
its threshold and median filter.
"""

import itertools
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from cyclopts import App, Parameter
from scipy.ndimage import median_filter

from aedtf.cli.runner import run_app
from aedtf.config.loading import read_pipeline, use_encoder
from aedtf.config.sections import ResolvedAugmentationConfig
from aedtf.data.corpus import read_split
from aedtf.data.dataset import TrainingCorpus
from aedtf.data.sampler import WindowSampler, WindowSpec
from aedtf.data.segments import AudioSegment, load_segments
from aedtf.evaluation.counts import AlignedEvents, EventArrays
from aedtf.evaluation.metrics import compute_event_metrics, format_headline_metrics
from aedtf.events import find_active_runs
from benchmarks.crnn import BATCH_SIZE, COLUMNS_PER_FRAME, Crnn

HOP_FRACTION = 0.4  # of aedtf's hop, which gives the baseline's 16 ms where that is 40 ms
CLIP_FRAMES = 156
LEARNING_RATE = 2e-3
WARMUP_STEPS = 30
AUGMENTATION = ResolvedAugmentationConfig(event_window_probability=0.5, mix_probability=0.5, gain_range_db=6)
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
MEDIAN_FILTER_FRAMES = (1, 3, 7, 11)


def main(
    data: Path,
    *,
    minutes: float = 10,
    collar_seconds: Annotated[float, Parameter(name="--collar")] = 0.2,
    seed: int = 0,
) -> None:
    """Print the CRNN's test metrics on a corpus with train, validation and test splits."""
    torch.manual_seed(seed)
    dataset = TrainingCorpus.read(data).build_dataset(use_encoder(read_pipeline("detector"), "none"))
    front_end = dataset.pipeline.front_end
    hop_samples = round(HOP_FRACTION * front_end.hop_samples)
    network = Crnn(len(dataset.labels), front_end.sample_rate_hz, hop_samples)
    spec = WindowSpec(
        frame_count=CLIP_FRAMES,
        output_count=len(dataset.labels),
        hop_samples=COLUMNS_PER_FRAME * hop_samples,
        context_samples=(0, 0),
    )
    step_count = fit(network, WindowSampler(dataset.training, spec, AUGMENTATION, seed=seed), 60 * minutes)

    def evaluate(segments: list[AudioSegment], settings: list[tuple[float, int]]) -> list[dict[str, Any]]:
        scores = [score_segment(network, segment, spec) for segment in segments]
        return [
            compute_event_metrics(
                decode_events(segments, scores, spec, *setting), dataset.labels, collar_seconds
            )
            for setting in settings
        ]

    grid = list(itertools.product(THRESHOLDS, MEDIAN_FILTER_FRAMES))
    sums = [metrics["frame_f1"] + metrics["event_f1"] for metrics in evaluate(dataset.validation, grid)]
    best_setting = grid[np.argmax(sums)]
    test_segments = load_segments(read_split(data, "test"), dataset.labels, front_end.sample_rate_hz)
    (test_metrics,) = evaluate(test_segments, [best_setting])
    print(f"{step_count} steps; threshold and median filter {best_setting}")
    print(format_headline_metrics(test_metrics))


def fit(network: Crnn, sampler: WindowSampler, duration_seconds: float) -> int:
    """Train with Adam, whose rate decays to zero over the last 60% of the time. Return the step count."""
    optimizer = torch.optim.Adam(network.parameters())
    deadline = time.monotonic() + duration_seconds
    step = 0
    while (remaining_fraction := (deadline - time.monotonic()) / duration_seconds) > 0:
        batch = sampler.sample_batch(step, BATCH_SIZE)
        step += 1
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(
            1, step / WARMUP_STEPS, remaining_fraction / 0.6
        )
        waveforms, targets, mask = map(torch.from_numpy, (batch.waveforms, batch.targets, batch.mask))
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy(network(waveforms), targets, mask).backward()
        optimizer.step()
    network.eval()
    return step


@torch.inference_mode()
def score_segment(network: Crnn, segment: AudioSegment, spec: WindowSpec) -> np.ndarray:
    """Return the probabilities `[frames, classes]`, from consecutive clips of the training length."""
    samples = np.pad(segment.samples, (0, -len(segment.samples) % spec.sample_count))
    clips = torch.from_numpy(samples.reshape(-1, spec.sample_count))
    scores = torch.cat([network(batch) for batch in clips.split(BATCH_SIZE)])
    return scores.flatten(0, 1).numpy()[: len(segment.samples) // spec.hop_samples]


def decode_events(
    segments: list[AudioSegment],
    scores: list[np.ndarray],
    spec: WindowSpec,
    threshold: float,
    filter_frames: int,
) -> AlignedEvents:
    """Threshold and median-filter each segment's `scores`, and align the events with its reference."""
    references = []
    detections = []
    for segment_id, (segment, values) in enumerate(zip(segments, scores, strict=True)):
        class_ids, *frames = find_active_runs(median_filter(values > threshold, (filter_frames, 1)))
        times_seconds = np.array(frames) * spec.hop_samples / segment.sample_rate_hz
        detections.append(EventArrays(np.full_like(class_ids, segment_id), class_ids, *times_seconds))
        segment_ids = np.full_like(segment.class_ids, segment_id)
        references.append(EventArrays(segment_ids, segment.class_ids, *segment.times_seconds.T))
    durations_seconds = np.array([segment.duration_seconds for segment in segments])
    return AlignedEvents(
        EventArrays.concatenate(references),
        EventArrays.concatenate(detections),
        spec.output_count,
        durations_seconds,
    )


if __name__ == "__main__":
    run_app(App(default_command=main, result_action="return_value"))
