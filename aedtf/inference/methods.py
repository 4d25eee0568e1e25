"""The public methods of `Detector` that need only a `Predictor`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aedtf.config.options import (
    ChannelOptions,
    ClassificationOptions,
    DetectionOptions,
    MinScore,
)
from aedtf.config.output_options import (
    ClassificationOutputOptions,
    DetectionOutputOptions,
    EventFormat,
    TableFormat,
)
from aedtf.inference.jobs import ClassificationJob, DetectionJob
from aedtf.inference.packing import Source
from aedtf.inference.predictor import Predictor
from aedtf.inference.sources import Audio, LiveAudio, open_as_paths, open_single_source
from aedtf.inference.streaming import StreamEvent
from aedtf.utils.files import PathLike, to_optional_path


class InferenceMethods:
    """The base class of `Detector`, which documents the attributes and the common parameters."""

    path: Path
    predictor: Predictor

    def detect(
        self,
        audio: Audio,
        sample_rate_hz: float | None = None,
        *,
        sensitivity: float = DetectionOptions.sensitivity,
        min_duration_seconds: float = DetectionOptions.min_duration_seconds,
        merge_gap_seconds: float = DetectionOptions.merge_gap_seconds,
        min_score: MinScore | None = None,
        precision: float | None = None,
        labels: Sequence[str] | None = None,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """Return the events as `filename, onset, offset, event_label, score`, with times in seconds.

        Parameters
        ----------
        audio
            Files and directories, an array, or a list of arrays. If some files fail,
            `IncompleteDetectionError` is raised.
        sensitivity
            Between 0 and 1. A value above 0.5 gives more events, and a value below it fewer.
        min_duration_seconds
            Drop shorter events, after merging.
        merge_gap_seconds
            Merge events of one class that are at most this far apart.
        min_score
            Drop events with a lower score. One number, or a mapping from labels, with "*" for the others.
        precision
            Instead of `min_score`, use each class's threshold from `select_thresholds`.
        labels
            Report only these classes.
        """
        options = DetectionOptions(
            sensitivity=sensitivity,
            min_duration_seconds=min_duration_seconds,
            merge_gap_seconds=merge_gap_seconds,
            min_score=min_score,
            precision=precision,
            labels=labels,
            channel=channel,
        )
        return self.predictor.detect(audio, sample_rate_hz, options)

    def select_thresholds(self, precision: float, *, labels: Sequence[str] | None = None) -> pd.DataFrame:
        """Return each class's `min_score` for `precision`, indexed by label.

        `detection_count` and `correct_count` are of the validation detections that reach it. Where
        `is_supported` is False, they do not establish that precision, and `min_score` is `precision`.
        """
        thresholds = self.predictor.select_thresholds(precision, labels)
        return pd.DataFrame(list(thresholds.values()), pd.Index(list(thresholds), name="event_label"))

    def write_detections(
        self,
        audio: Audio,
        out: PathLike | None = None,
        format: EventFormat | None = None,
        *,
        sample_rate_hz: float | None = None,
        frame_scores: PathLike | None = None,
        clock_times: bool = False,
        shard: str | None = None,
        force: bool = False,
        **detection_options: Any,
    ) -> None:
        """Write the events in files and directories, as `aedtf detect` does. The same call resumes.

        Parameters
        ----------
        out
            A file, or a directory for several Audacity tracks. By default, standard output.
        format
            By default, the extension of `out` decides.
        frame_scores
            A TSV file for each frame's probabilities.
        clock_times
            Add each event's date and time, from filenames such as `20240501_060000.wav`.
        shard
            "K/N": process only the Kth of N parts of about equal duration.
        **detection_options
            The keywords of `detect`.
        """
        output = DetectionOutputOptions(
            out=to_optional_path(out),
            format=format,
            frame_scores=to_optional_path(frame_scores),
            clock_times=clock_times,
            shard=shard,
            force=force,
        )
        options = DetectionOptions(**detection_options)
        with self._open_paths(audio, sample_rate_hz, options.channel) as paths:
            DetectionJob(self.path, paths, options, output).run(self.predictor)

    def frame_scores(
        self, audio: PathLike | np.ndarray, sample_rate_hz: float | None = None, *, channel: int | None = None
    ) -> pd.DataFrame:
        """Return each class's probability in one recording, indexed by frame centers in seconds."""
        return self.predictor.compute_frame_scores(self._open_source(audio, sample_rate_hz, channel))

    def classify(
        self,
        audio: Audio,
        sample_rate_hz: float | None = None,
        *,
        top: int = ClassificationOptions.top,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """Return `filename, label, score` for the `top` classes of each file, or of an array.

        With a model of clips, a clip's scores sum to 1. With a model of events, a score is the class's own
        probability. The label is empty for digital silence, and where a model of events detects none.
        """
        return self.predictor.classify(audio, sample_rate_hz, ClassificationOptions(top=top, channel=channel))

    def write_classifications(
        self,
        audio: Audio,
        out: PathLike | None = None,
        format: TableFormat | None = None,
        *,
        sample_rate_hz: float | None = None,
        top: int = ClassificationOptions.top,
        channel: int | None = None,
        force: bool = False,
    ) -> None:
        """Write the table of `classify`. `out` and `format` are as in `write_detections`."""
        output = ClassificationOutputOptions(out=to_optional_path(out), format=format, force=force)
        options = ClassificationOptions(top=top, channel=channel)
        with self._open_paths(audio, sample_rate_hz, channel) as paths:
            ClassificationJob(self.path, paths, options, output).run(self.predictor)

    def bottleneck_features(
        self, audio: PathLike | np.ndarray, sample_rate_hz: float | None = None, *, channel: int | None = None
    ) -> pd.DataFrame:
        """Return a bottleneck model's embeddings of one recording, indexed as `frame_scores` is."""
        return self.predictor.compute_embeddings(self._open_source(audio, sample_rate_hz, channel))

    def listen(
        self,
        audio: LiveAudio,
        sample_rate_hz: float | None = None,
        *,
        sensitivity: float = DetectionOptions.sensitivity,
        labels: Sequence[str] | None = None,
        channel: int | None = None,
    ) -> Iterator[StreamEvent]:
        """Yield a dictionary when each event starts and when it ends.

        `audio` yields arrays, or is an open pipe of WAV or another streamable format. The other parameters
        are those of `detect`.
        """
        options = DetectionOptions(sensitivity=sensitivity, labels=labels, channel=channel)
        return self.predictor.detect_stream(audio, sample_rate_hz, options)

    def _open_paths(
        self, audio: Audio, sample_rate_hz: float | None, channel: int | None
    ) -> AbstractContextManager[list[Path]]:
        return open_as_paths(
            self.predictor.spec, audio, sample_rate_hz, self.predictor.select_channel(channel)
        )

    def _open_source(
        self, audio: PathLike | np.ndarray, sample_rate_hz: float | None, channel: int | None
    ) -> Source:
        channel = self.predictor.select_channel(ChannelOptions(channel=channel).channel)
        return open_single_source(self.predictor.spec, audio, sample_rate_hz, channel)
