"""The commands that run a model on audio."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import aedtf
from aedtf.cli.options import FLATTEN, DetectionFlags
from aedtf.config.options import ClassificationOptions, StreamOptions
from aedtf.config.output_options import ClassificationOutputOptions, DetectionOutputOptions
from aedtf.errors import ParameterError
from aedtf.utils.progress import log

MAX_CHANNEL_COUNT = 1024
DEFAULT_DETECTION_FLAGS = DetectionFlags()


def detect(
    model: Path,
    /,
    *audio: Path,
    output: Annotated[DetectionOutputOptions, FLATTEN] = DetectionOutputOptions(),
    options: DetectionFlags = DEFAULT_DETECTION_FLAGS,
) -> None:
    """Detect events in recordings.

    Example: aedtf detect model.keras night/ --out events.tsv

    Parameters
    ----------
    model
        A .keras file from aedtf train.
    audio
        Files and directories.
    """
    from aedtf.inference.jobs import DetectionJob

    job = DetectionJob(model, audio, options, output)
    job.run(aedtf.load(model).predictor)


def classify(
    model: Path,
    /,
    *audio: Path,
    output: Annotated[ClassificationOutputOptions, FLATTEN] = ClassificationOutputOptions(),
    options: Annotated[ClassificationOptions, FLATTEN] = ClassificationOptions(),
) -> None:
    """Classify clips.

    Example: aedtf classify model.keras clips/ --top 3

    Parameters
    ----------
    model
        A .keras file from aedtf train.
    audio
        Files and directories.
    """
    from aedtf.inference.jobs import ClassificationJob

    job = ClassificationJob(model, audio, options, output)
    job.run(aedtf.load(model).predictor)


def listen(
    model: Path,
    /,
    *,
    device: str | None = None,
    rate: int | None = None,
    channels: int = 1,
    options: Annotated[StreamOptions, FLATTEN] = StreamOptions(),
) -> None:
    """Print a JSON line when each event starts and ends, in audio from standard input or a microphone.

    Example: arecord -f S16_LE -r 16000 | aedtf listen model.keras

    Parameters
    ----------
    model
        A .keras file from aedtf train.
    device
        A microphone: default, an index, or part of a name. If nothing is piped in, the default one is used.
    rate
        The sample rate in Hz of raw 16-bit samples on standard input, or of the microphone. A WAV stream
        has its own.
    channels
        The channel count of the raw samples or the microphone.
    """
    from aedtf.audio.microphone import Microphone, read_pcm_chunks
    from aedtf.reports.model_summary import describe_delay

    if not 1 <= channels <= MAX_CHANNEL_COUNT:
        raise ParameterError("channels", f"must be in [1, {MAX_CHANNEL_COUNT}], got {channels}")
    microphone = None
    if device or sys.stdin.isatty():
        microphone = Microphone(device, rate, max(channels, options.channel or 1))
    # Blocks are so small that more threads would only busy-wait.
    for pool in ("INTRAOP", "INTEROP"):
        os.environ.setdefault(f"TF_NUM_{pool}_THREADS", "1")
    detector = aedtf.load(model)
    if microphone:
        events = detector.listen(microphone.read_chunks(), microphone.sample_rate_hz, **vars(options))
    else:
        # A separate reader, because Python cannot exit while a thread is blocked on `sys.stdin`.
        pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        events = detector.listen(
            pipe if rate is None else read_pcm_chunks(pipe, channels), rate, **vars(options)
        )
    log.info(f"The model's delay is {describe_delay(detector.predictor.spec)}.")
    log.info(f"Listening to {'the microphone' if microphone else 'standard input'}.")
    for event in events:
        print(json.dumps(event, ensure_ascii=False), flush=True)
