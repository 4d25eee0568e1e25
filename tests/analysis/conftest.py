import numpy as np
import pandas as pd
import pytest
import soundfile

from aedtf.events import DETECTION_COLUMNS

DURATIONS_SECONDS = {
    "north/A_20240501_235900.wav": 180,
    "north/A_20240504_060000.wav": 36,
    "south/B_20240501_060000.wav": 72,
}


@pytest.fixture
def survey(tmp_path):
    """Recordings of noise at 200 Hz. The first spans midnight."""
    rng = np.random.default_rng(0)
    for name, seconds in DURATIONS_SECONDS.items():
        (tmp_path / "survey" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "survey" / name, rng.uniform(-1, 1, 200 * seconds), 200)
    return tmp_path / "survey"


@pytest.fixture
def detections():
    first, _, third = DURATIONS_SECONDS
    rows = [
        (first, 0.25, 2.25, "owl", 0.9),
        (first, 59.0, 62.0, "owl", 0.4),
        (first, 60.0, 61.0, "owl", 0.7),
        (third, 71.0, 72.0, "fox", 0.8),
    ]
    return pd.DataFrame(rows, columns=list(DETECTION_COLUMNS))
