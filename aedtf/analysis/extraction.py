"""Writing each event as a clip: `aedtf.extract`."""

import ntpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from aedtf.analysis.detections import Survey, read_survey
from aedtf.audio.excerpts import stream_excerpts
from aedtf.config.analysis_options import ExtractionOptions, Selection
from aedtf.config.options import DEFAULT_READING, MinScore, Reading
from aedtf.data.annotations.dataframes import TableSource
from aedtf.errors import InputError, ParameterError, format_parameter
from aedtf.utils.atomic import validate_output_directory, write_directory_atomically
from aedtf.utils.files import PathLike, is_ignored_name
from aedtf.utils.progress import log, make_progress_bar
from aedtf.utils.tables import write_table

MANIFEST_NAME = "manifest.csv"
MAX_NAME_BYTES = 100
INT16_SCALE = 32768
UNSAFE_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f<>:"/\\|?*.]')


def extract(
    detections: TableSource,
    audio: PathLike,
    out: PathLike,
    *,
    padding_seconds: float = ExtractionOptions.padding_seconds,
    labels: Sequence[str] | None = None,
    min_score: MinScore | None = None,
    limit: int | None = None,
    select: Selection = ExtractionOptions.select,
    seed: int = ExtractionOptions.seed,
    reading: Reading = DEFAULT_READING,
) -> pd.DataFrame:
    """Write each event as a mono WAV file at its recording's sample rate, in a directory for its class.

    If some recordings cannot be read, the other clips are written, and `InputError` is raised.

    Parameters
    ----------
    detections
        A table of events, as a file or a DataFrame.
    audio
        The directory of the recordings.
    out
        A new or empty directory, outside `audio`.
    padding_seconds
        The audio to add before and after each event.
    labels, min_score
        Write only these classes, and only events with at least this score: one number, or one for each class.
    limit, select, seed
        Write at most `limit` clips of each class: the "best" by score, or a "random" sample from `seed`.
    reading
        Options for an ambiguous table, and the channel.

    Returns
    -------
    The manifest, as in `manifest.csv`: each `clip` relative to `out`, its event, and its `clip_start_seconds`
    and `clip_end_seconds` in the recording.
    """
    options = ExtractionOptions(padding_seconds=padding_seconds, limit=limit, select=select, seed=seed)
    output_directory = Path(out)
    if output_directory.resolve().is_relative_to(Path(audio).resolve()):
        raise ParameterError(
            "out",
            f"must be outside {format_parameter('audio')}, or the clips would count as recordings; got {out}",
        )
    validate_output_directory(output_directory, force=False)
    survey = read_survey(detections, audio, labels, min_score, reading)
    events = _select_events(survey, options)
    events.insert(0, "clip", _name_clips(events))
    with write_directory_atomically(output_directory, force=False) as directory:
        for class_directory in {clip.partition("/")[0] for clip in events["clip"]}:
            (directory / class_directory).mkdir()
        bounds_seconds, errors = _write_clips(events, survey, directory, padding_seconds, reading.channel)
        manifest = events.assign(
            clip_start_seconds=bounds_seconds[:, 0], clip_end_seconds=bounds_seconds[:, 1]
        )
        manifest = manifest.dropna(subset="clip_start_seconds").reset_index(drop=True)
        if errors and manifest.empty:
            raise InputError("\n".join(errors))
        write_table(directory / MANIFEST_NAME, manifest)
    if errors:
        raise InputError("\n".join([*errors, f"the other {len(manifest):,} clips were written"]))
    if len(manifest) < len(events):
        log.warning(
            f"Skipped {len(events) - len(manifest):,} events that are empty or past a recording's end"
        )
    log.info(f"Wrote {len(manifest):,} clips and {output_directory / MANIFEST_NAME}.")
    return manifest


def _select_events(survey: Survey, options: ExtractionOptions) -> pd.DataFrame:
    events = survey.events
    if options.limit is not None:
        # The shuffle also breaks ties, which would otherwise favor the first recordings.
        events = events.sample(frac=1, random_state=options.seed)
        if options.select == "best":
            if events["score"].hasnans:
                raise ParameterError("select", f"must be random, because {survey.table_path} lacks scores")
            events = events.sort_values("score", ascending=False, kind="stable")
        events = events.groupby("event_label").head(options.limit)
    return events.sort_values(["filename", "onset", "offset", "event_label"], ignore_index=True)


def _name_clips(events: pd.DataFrame) -> list[str]:
    directories = _make_safe_names({label: label for label in sorted(events["event_label"].unique())}.items())
    stems = _make_safe_names(
        (name, str(PurePosixPath(name).with_suffix(""))) for name in events["filename"].unique()
    )
    clips = []
    counts: dict[str, int] = {}
    for name, onset, label in zip(
        *(events[key].tolist() for key in ("filename", "onset", "event_label")), strict=True
    ):
        clip = f"{directories[label]}/{stems[name]}_{onset:09.3f}s"
        counts[clip] = counts.get(clip, 0) + 1
        clips.append(f"{clip}.wav" if counts[clip] == 1 else f"{clip}-{counts[clip]}.wav")
    return clips


def _make_safe_names(texts: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map the key of each `(key, text)` to one path component that is valid and distinct on any system."""
    names = {}
    used_names = set()
    for key, text in texts:
        stem = UNSAFE_CHARACTER_PATTERN.sub("_", unicodedata.normalize("NFC", text))
        stem = (
            stem.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore").replace("?", "_").strip()
        )
        if not stem or ntpath.isreserved(stem) or is_ignored_name(stem):
            stem = f"_{stem}"
        name = stem
        number = 1
        while name.casefold() in used_names:
            number += 1
            name = f"{stem}-{number}"
        used_names.add(name.casefold())
        names[key] = name
    return names


def _write_clips(
    events: pd.DataFrame, survey: Survey, directory: Path, padding_seconds: float, channel: int | None
) -> tuple[np.ndarray, list[str]]:
    """Return each clip's start and end, `[events, 2]` and NaN if it was not written, and the errors."""
    intervals_seconds = events[["onset", "offset"]].to_numpy() + np.array([-padding_seconds, padding_seconds])
    clips = events["clip"].tolist()
    bounds_seconds = np.full(intervals_seconds.shape, np.nan)

    def write_recording_clips(name: str, indices: np.ndarray) -> str | None:
        try:
            for excerpt in stream_excerpts(survey.paths[name], intervals_seconds[indices], channel):
                index = indices[excerpt.interval_index]
                _write_lossless_wav(directory / clips[index], excerpt.samples, excerpt.sample_rate_hz)
                end_seconds = excerpt.start_seconds + len(excerpt.samples) / excerpt.sample_rate_hz
                bounds_seconds[index] = excerpt.start_seconds, end_seconds
        except InputError as error:
            return str(error)
        return None

    indices_by_name = events.groupby("filename").indices
    # Threads would contend for the GIL at each compressed packet, which is slower than one thread.
    progress = make_progress_bar(indices_by_name.items(), desc="Extracting", unit="file")
    errors = [write_recording_clips(name, indices) for name, indices in progress]
    return bounds_seconds.round(9), list(filter(None, errors))


def _write_lossless_wav(path: Path, samples: np.ndarray, sample_rate_hz: int) -> None:
    """Write 16-bit PCM if that holds `samples` exactly, and otherwise 32-bit floats."""
    from scipy.io import wavfile

    scaled = samples * INT16_SCALE
    with np.errstate(invalid="ignore"):
        integers = scaled.astype(np.int16)
    wavfile.write(path, sample_rate_hz, integers if (integers == scaled).all() else samples)
