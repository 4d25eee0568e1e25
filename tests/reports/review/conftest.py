"""A browser, and reports of given events on synthetic noise."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from aedtf.audio.io import write_wav
from aedtf.config.metadata import TrainingRecord
from aedtf.config.options import DEFAULT_READING
from aedtf.config.output_options import ReportOptions
from aedtf.inference.detection import Detection
from aedtf.reports.review.writer import write_report

SAMPLE_RATE_HZ = 8000
DURATION_SECONDS = 10
# The onset, offset, label and score of each event, in the order of the page's list.
DEFAULT_EVENTS = [(1.0, 2.0, "raven", 0.9), (4.0, 5.0, "auk", 0.8), (7.0, 8.0, "raven", 0.7)]


@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable_path:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def open_page(browser):
    """A function that opens a file offline. Any script error, dialog or console message fails the test.

    The pages of one test share their storage, as tabs do. `init_script` runs before the page's script.
    """
    context = browser.new_context(offline=True)
    unexpected_events = []

    def open_file(path, init_script=None):
        page = context.new_page()
        for event_name in ("pageerror", "dialog", "console"):
            page.on(event_name, unexpected_events.append)
        if init_script:
            page.add_init_script(init_script)
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert unexpected_events == []


@pytest.fixture
def audio_directory(tmp_path):
    return tmp_path / "night"


@pytest.fixture
def write_recording(audio_directory):
    """A function that writes noise, which `seed` determines, to a path relative to `audio_directory`."""

    def write_noise(name, seed):
        path = audio_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng(seed).normal(0, 0.1, SAMPLE_RATE_HZ * DURATION_SECONDS)
        write_wav(path, samples, SAMPLE_RATE_HZ)
        return path

    return write_noise


@pytest.fixture
def build_report(audio_directory, write_recording, tmp_path):
    """A function that reports on `audio_directory`, which has `a.wav`, as if each recording had `events`."""
    write_recording("a.wav", seed=0)

    def write_page(events=DEFAULT_EVENTS, audio=audio_directory, sample=None):
        def detect_files(paths, options):
            return [Detection(name, DURATION_SECONDS, [(name, *event) for event in events]) for name in paths]

        spec = SimpleNamespace(
            labels=("auk", "raven"), sample_rate_hz=SAMPLE_RATE_HZ, band_hz=(0, 3600), hop_seconds=0.02
        )
        predictor = SimpleNamespace(
            spec=spec, path=Path("model.keras"), record=TrainingRecord(), detect_files=detect_files
        )
        options = ReportOptions(out=tmp_path / "report.html", sample=sample, force=True)
        write_report(predictor, [audio], options, DEFAULT_READING)
        return options.out

    return write_page


@pytest.fixture
def save_review(tmp_path):
    """A function that saves a page's review, by default outside `audio_directory`, and returns its rows.

    They omit the score.
    """

    def download_rows(page, directory=tmp_path):
        page.bring_to_front()
        with page.expect_download() as download:
            page.click("#save", timeout=5000)
        download.value.save_as(directory / "review.tsv")
        review = pd.read_csv(directory / "review.tsv", sep="\t")
        return list(review.drop(columns="score").itertuples(index=False, name=None))

    return download_rows
