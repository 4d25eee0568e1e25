"""Live detection, LiteRT exports and the HTML report."""

import io
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from playwright.sync_api import sync_playwright

import aedtf
from aedtf.audio.io import read_audio
from aedtf.data.corpus import read_split
from aedtf.data.recording import concatenate_events
from aedtf.events import DETECTION_COLUMNS, build_event_table
from aedtf.reports.review.data import EventKind, ReviewData
from aedtf.reports.review.html import render_page
from aedtf.reports.review.previews import PreviewEncoder
from benchmarks.harness import (
    MAX_INT16,
    SAMPLE_RATE_HZ,
    Benchmark,
    BenchmarkContext,
    measure_seconds,
    print_row,
    run_command,
    time_call,
)

STREAM_SECONDS = 45
CHUNK_SECONDS = 0.02
REPORT_EVENT_COUNT = 100_000
REPORT_RECORDING_COUNT = 240
REPORT_RECORDING_SECONDS = 600
REPORT_LABELS = [f"class {class_id}" for class_id in range(20)]
REPORT_MAX_FREQUENCY_HZ = 7200
REPORT_HOP_SECONDS = 0.04
LITERT_EXAMPLE_PATH = Path(__file__).parents[1] / "examples" / "litert_events.py"


def measure_streaming(context: BenchmarkContext) -> None:
    """Measure the CPU usage and latency of `aedtf listen` on audio that is piped in real time. Linux only."""
    detector = context.load_detector("detector")
    delay_seconds = detector.predictor.spec.delay_seconds
    chunk_samples = round(CHUNK_SECONDS * SAMPLE_RATE_HZ)
    samples = (context.samples[: STREAM_SECONDS * SAMPLE_RATE_HZ].clip(-1, 1) * MAX_INT16).astype("<i2")
    command = [sys.executable, "-m", "aedtf", "listen", str(detector.path), "--rate", str(SAMPLE_RATE_HZ)]
    latencies_seconds = []

    def record_latencies(lines: Iterable[bytes], start_time: float) -> None:
        for event in map(json.loads, lines):
            boundary_seconds = event.get("offset", event["onset"])
            latencies_seconds.append(time.monotonic() - start_time - boundary_seconds - delay_seconds)

    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdin and process.stdout and process.stderr
        if not any(b"Listening" in line for line in process.stderr):
            raise RuntimeError(f"aedtf listen exited with status {process.wait()} before it read any audio")
        start_time = time.monotonic()
        initial_cpu_seconds = _read_cpu_seconds(process.pid)
        threading.Thread(target=record_latencies, args=(process.stdout, start_time), daemon=True).start()
        for end_sample in range(chunk_samples, len(samples), chunk_samples):
            time.sleep(max(0, start_time + end_sample / SAMPLE_RATE_HZ - time.monotonic()))
            process.stdin.write(samples[end_sample - chunk_samples : end_sample].tobytes())
        cpu_fraction = (_read_cpu_seconds(process.pid) - initial_cpu_seconds) / STREAM_SECONDS
        final_latencies_seconds = list(latencies_seconds)  # a copy, because the thread is still running
        process.kill()
    print_row("`listen`: CPU usage of one core", result=f"{cpu_fraction:.1%}", target="33%")
    print_row(
        f"`listen`: maximum latency beyond the model's delay, in {len(final_latencies_seconds)} lines",
        result=f"{max(final_latencies_seconds):.2f} s" if final_latencies_seconds else "no event",
        target="0.25 s",
    )


def _read_cpu_seconds(pid: int) -> float:
    """Return the user and system time of a process, from Linux's /proc."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_streaming_memory(context: BenchmarkContext) -> None:
    """Measure the peak memory of `aedtf listen` on a piped WAV file."""

    def measure_peak_gb(duration_hours: int) -> float:
        path = context.prepare_long_file(duration_hours)
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as source:
            return run_command("listen", context.prepare_model("detector"), stdin=source.stdout)

    print_row(
        "`listen`: peak memory, one hour / ten hours",
        result=f"{measure_peak_gb(1):.2f} / {measure_peak_gb(10):.2f} GB",
        target="constant",
    )


def measure_export(context: BenchmarkContext) -> None:
    """Compare quantized and float exports. The LiteRT example runs each on the test split, as 16-bit WAV."""
    detector = context.load_detector("detector")
    recordings = read_split(context.corpus_directory, "test")
    reference_path = context.work_directory / "reference.tsv"
    detections_path = context.work_directory / "exported.tsv"
    concatenate_events(recordings).to_csv(reference_path, sep="\t", index=False)
    wav_paths = {}
    for index, recording in enumerate(recordings):
        wav_path = context.work_directory / f"export-{index}.wav"
        soundfile.write(
            wav_path, read_audio(recording.path, detector.sample_rate_hz), detector.sample_rate_hz
        )
        wav_paths[recording.name] = wav_path

    def evaluate_export(filename: str, quantize: bool) -> tuple[float, float]:
        """Return the size in MB, and the frame F1 as a percentage."""
        export_path = detector.export(context.work_directory / filename, quantise=quantize)
        tables = []
        for name, wav_path in wav_paths.items():
            output = subprocess.check_output([sys.executable, LITERT_EXAMPLE_PATH, export_path, wav_path])
            tables.append(pd.read_csv(io.BytesIO(output), sep="\t", dtype=str).assign(filename=name))
        pd.concat(tables).to_csv(detections_path, sep="\t", index=False)
        return export_path.stat().st_size / 1e6, 100 * aedtf.score(reference_path, detections_path)[
            "frame_f1"
        ]

    float_mb, float_f1 = evaluate_export("float.tflite", quantize=False)
    quantized_mb, quantized_f1 = evaluate_export("quantized.tflite", quantize=True)
    print_row(
        "Quantized export, against float: size",
        measured=f"{quantized_mb:.2f} MB",
        baseline=f"{float_mb:.2f} MB",
        result=f"{quantized_mb / float_mb:.2f}x",
        target="a third",
    )
    print_row(
        "Quantized export, against float: frame F1",
        measured=f"{quantized_f1:.2f}",
        baseline=f"{float_f1:.2f}",
        result=f"{quantized_f1 - float_f1:+.2f}",
        target="-1",
    )


def measure_report(context: BenchmarkContext) -> None:
    """Measure a report of `REPORT_EVENT_COUNT` events: its size, and its load time if Chromium exists."""
    review_data = _generate_review_data(context)
    encoder = PreviewEncoder(SAMPLE_RATE_HZ, REPORT_MAX_FREQUENCY_HZ, REPORT_HOP_SECONDS)
    render_seconds, html = time_call(
        lambda: render_page(review_data, "Synthetic events", REPORT_LABELS, encoder)
    )
    report_path = context.work_directory / "report.html"
    size_bytes = report_path.write_bytes(html.encode())
    title = f"A report of {REPORT_EVENT_COUNT:,} events"
    print_row(
        f"{title}: size, written in {render_seconds:.0f} s",
        result=f"{size_bytes / 1e6:.1f} MB",
        target="50 MB",
    )
    if browser_path := shutil.which("chromium") or shutil.which("google-chrome"):
        load_seconds = _measure_load_seconds(browser_path, report_path)
        print_row(f"{title}: opening in Chromium", result=f"{load_seconds:.1f} s", target="3 s")


def _generate_review_data(context: BenchmarkContext) -> ReviewData:
    """Return random events in hourly recordings that all have the same audio."""
    audio_path = context.work_directory / "report.wav"
    soundfile.write(audio_path, context.loop_samples(REPORT_RECORDING_SECONDS), SAMPLE_RATE_HZ)
    start_times = pd.date_range("2024-05-01", periods=REPORT_RECORDING_COUNT, freq="h")
    names = list(start_times.strftime("%Y%m%d_%H%M%S.wav"))
    rng = np.random.default_rng(0)
    onsets = rng.uniform(0, REPORT_RECORDING_SECONDS - 10, REPORT_EVENT_COUNT)
    offsets = onsets + rng.uniform(0.1, 5, REPORT_EVENT_COUNT)
    scores = rng.uniform(0.3, 1, REPORT_EVENT_COUNT)
    filenames = rng.choice(names, REPORT_EVENT_COUNT)
    labels = rng.choice(REPORT_LABELS, REPORT_EVENT_COUNT)
    rows = zip(filenames, onsets, offsets, labels, scores, strict=True)
    events = build_event_table(rows, DETECTION_COLUMNS).assign(kind=EventKind.UNEVALUATED)
    durations_seconds = dict.fromkeys(names, float(REPORT_RECORDING_SECONDS))
    return ReviewData(dict.fromkeys(names, audio_path), durations_seconds, events, channel=None)


def _measure_load_seconds(browser_path: str, report_path: Path) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page()

        def load_report() -> None:
            page.goto(report_path.as_uri())
            page.wait_for_selector("#timelines canvas")

        return measure_seconds(load_report)


BENCHMARKS: dict[str, Benchmark] = {
    "deployment-live": measure_streaming,
    "deployment-memory": measure_streaming_memory,
    "deployment-export": measure_export,
    "deployment-page": measure_report,
}
