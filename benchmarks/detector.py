"""The default detector against networks with the architectures of the DCASE baseline and of YAMNet."""

import subprocess
import sys
import time
from pathlib import Path

import tensorflow as tf

from aedtf.config.loading import read_pipeline
from aedtf.data.dataset import TrainingCorpus
from aedtf.model.detector_model import DetectorModel
from aedtf.training.supervised import build_training_batches, build_window_train_step
from benchmarks.harness import (
    SHORT_FILE_SECONDS,
    Benchmark,
    BenchmarkContext,
    measure_seconds,
    print_row,
    print_speedup,
    run_command,
    run_python,
    time_call,
)
from benchmarks.yamnet import Yamnet

SHORT_FILE_COUNT = 1000
TIMED_STEP_COUNT = 100
LEARNING_RATE = 1e-4


def measure_detection(context: BenchmarkContext) -> None:
    """Time detection from files to events, on one long file and on many short files."""
    detector = context.load_detector("detector")
    yamnet = Yamnet()
    long_paths = [context.prepare_long_file(1)]
    short_paths = context.write_short_files(SHORT_FILE_COUNT)

    def compare_speed(title: str, paths: list[Path]) -> None:
        measured_seconds = measure_seconds(lambda: detector.detect(paths), repeat_count=2)
        crnn_seconds = float(subprocess.check_output([sys.executable, "-m", "benchmarks.crnn", *paths]))
        print_speedup(f"Detector against the CRNN: {title}", measured_seconds, crnn_seconds, target="2x")
        yamnet_seconds = measure_seconds(lambda: yamnet.count_events(paths), repeat_count=2)
        print_speedup(f"Detector against YAMNet: {title}", measured_seconds, yamnet_seconds, target="2x")

    compare_speed("an hour", long_paths)
    compare_speed(f"{SHORT_FILE_COUNT:,} files of {SHORT_FILE_SECONDS} s", short_paths)


def measure_resource_usage(context: BenchmarkContext) -> None:
    """Measure the model's file size, and the peak memory and start-up time of `aedtf detect`."""
    model_path = context.prepare_model("detector")
    (clip_path,) = context.write_short_files(1)
    print_row("Detector: model size", result=f"{model_path.stat().st_size / 1e6:.1f} MB", target="40 MB")

    one_hour_gb = run_command("detect", model_path, context.prepare_long_file(1))
    ten_hours_gb = run_command("detect", model_path, context.prepare_long_file(10))
    print_row(
        "Detector: peak memory, ten hours",
        measured=f"{one_hour_gb:.2f} GB for one",
        result=f"{ten_hours_gb:.2f} GB",
        target="1.5 GB",
    )

    command_seconds = measure_seconds(lambda: run_command("detect", model_path, clip_path), repeat_count=3)
    import_seconds = measure_seconds(lambda: run_python("-c", "import tensorflow"), repeat_count=3)
    print_row(
        "Detector: the command on one clip, against importing TensorFlow",
        measured=f"{command_seconds:.2f} s",
        baseline=f"{import_seconds:.2f} s",
        result=f"{command_seconds / import_seconds:.2f}x as long",
        target="1.3x",
    )


def measure_input_wait(context: BenchmarkContext) -> None:
    """Measure the fraction of training time in which the step is blocked on the input pipeline."""
    dataset = TrainingCorpus.read(context.corpus_directory).build_dataset(read_pipeline("detector"))
    model = DetectorModel(dataset.pipeline, dataset.labels)
    train_step = build_window_train_step(model, dataset.pipeline)
    batches = iter(build_training_batches(model, dataset, seed=0))
    train_step.run(next(batches), tf.constant(LEARNING_RATE))  # warm-up
    total_wait_seconds = 0.0
    start_time = time.perf_counter()
    for _ in range(TIMED_STEP_COUNT):
        wait_seconds, batch = time_call(lambda: next(batches))
        total_wait_seconds += wait_seconds
        train_step.run(batch, tf.constant(LEARNING_RATE)).numpy()
    wait_fraction = total_wait_seconds / (time.perf_counter() - start_time)
    print_row("Detector: training time spent waiting for input", result=f"{wait_fraction:.1%}", target="10%")


BENCHMARKS: dict[str, Benchmark] = {
    "detector-peers": measure_detection,
    "detector-footprint": measure_resource_usage,
    "detector-feeding": measure_input_wait,
}
