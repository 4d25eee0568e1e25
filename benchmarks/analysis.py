"""`summarize` on a million detections, and `extract` against a loop of librosa and soundfile."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
import soundfile

import aedtf
from benchmarks.harness import Benchmark, BenchmarkContext, print_row, print_speedup, run_command, time_call

DETECTION_COUNT = 1_000_000
SITE_COUNT = 20
RECORDINGS_PER_SITE = 100
RECORDING_SECONDS = 600
CLASS_COUNT = 20
PADDING_SECONDS = 0.5
REPEAT_COUNT = 3


def measure_summarize(context: BenchmarkContext) -> None:
    """Measure the whole command on synthetic detections. The recordings are links to one silent file."""
    directory = context.work_directory / "survey"
    original_path = context.work_directory / "silence.wav"
    soundfile.write(original_path, np.zeros(8000 * RECORDING_SECONDS), 8000)
    start_times = pd.date_range("2024-05-01 00:55", periods=RECORDINGS_PER_SITE, freq="7h")
    names = [f"site{site}/{start:%Y%m%d_%H%M%S}.wav" for site in range(SITE_COUNT) for start in start_times]
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).hardlink_to(original_path)
    rng = np.random.default_rng(0)
    onsets = rng.uniform(0, RECORDING_SECONDS - 1, DETECTION_COUNT)
    columns = {
        "filename": rng.choice(names, DETECTION_COUNT),
        "onset": onsets.round(2),
        "offset": (onsets + 1).round(2),
        "event_label": rng.choice([f"class {index}" for index in range(CLASS_COUNT)], DETECTION_COUNT),
        "score": rng.random(DETECTION_COUNT).round(4),
    }
    table_path = context.work_directory / "detections.tsv"
    pd.DataFrame(columns).to_csv(table_path, sep="\t", index=False)
    seconds, cpu_seconds, peak_gb = _time_with_cpu(
        lambda: run_command("summarize", table_path, "--audio", directory)
    )
    title = f"`summarize`, {DETECTION_COUNT:,} detections in {len(names):,} files"
    print_row(title, result=f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU)", target="10 s")
    print_row(f"{title}: peak memory", result=f"{peak_gb:.2f} GB", target="1 GB")


def measure_extract(context: BenchmarkContext) -> None:
    """Extract the test split's events from its own files, and from 16-bit WAV copies."""
    directory = context.corpus_directory / "test"
    events = pd.read_csv(directory / "events.tsv", sep="\t", dtype={"event_label": str}).dropna()
    _compare_extraction(events, directory, context.work_directory / "clips")
    wav_directory = context.work_directory / "wav"
    wav_names = {name: f"{Path(name).stem}.wav" for name in events["filename"]}
    wav_directory.mkdir()
    for name, wav_name in wav_names.items():
        soundfile.write(wav_directory / wav_name, *soundfile.read(directory / name))
    wav_events = events.assign(filename=events["filename"].map(wav_names))
    _compare_extraction(wav_events, wav_directory, context.work_directory / "clips")


def _compare_extraction(events: pd.DataFrame, directory: Path, output_directory: Path) -> None:
    def extract_with_librosa() -> None:
        output_directory.mkdir()
        for index, event in enumerate(events.itertuples()):
            start_seconds = max(0, event.onset - PADDING_SECONDS)
            duration_seconds = event.offset + PADDING_SECONDS - start_seconds
            samples, sample_rate_hz = librosa.load(
                directory / event.filename, sr=None, offset=start_seconds, duration=duration_seconds
            )
            soundfile.write(output_directory / f"{index}.wav", samples, sample_rate_hz)

    def measure_minimum(function: Callable[[], object]) -> list[float]:
        timings = []
        for _ in range(REPEAT_COUNT):
            timings.append(_time_with_cpu(function)[:2])
            shutil.rmtree(output_directory)
        return np.min(timings, axis=0).tolist()

    measured = measure_minimum(
        lambda: aedtf.extract(events, directory, output_directory, padding_seconds=PADDING_SECONDS)
    )
    baseline = measure_minimum(extract_with_librosa)
    title = f"`extract`, {len(events):,} clips from {Path(events['filename'].iloc[0]).suffix} files"
    print_speedup(f"{title}, against librosa and soundfile", measured[0], baseline[0], "2x")
    print_speedup(f"{title}: CPU time", measured[1], baseline[1], "")


def _time_with_cpu[Result](function: Callable[[], Result]) -> tuple[float, float, Result]:
    """Return the wall-clock seconds, the CPU seconds of this process and its children, and the result."""

    def read_cpu_seconds() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    start_cpu_seconds = read_cpu_seconds()
    seconds, result = time_call(function)
    return seconds, read_cpu_seconds() - start_cpu_seconds, result


BENCHMARKS: dict[str, Benchmark] = {
    "analysis-summarize": measure_summarize,
    "analysis-extract": measure_extract,
}
