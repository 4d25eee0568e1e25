"""Jobs that write detections or clip predictions to files, with sharding and resuming.

A job validates its inputs and outputs when it is constructed, so that an error precedes loading the model.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aedtf.audio.discovery import find_recordings
from aedtf.audio.event_bands import add_event_bands
from aedtf.audio.timestamps import CLOCK_COLUMNS, add_clock_times, parse_start_times
from aedtf.config.options import ClassificationOptions, DetectionOptions
from aedtf.config.output_options import ClassificationOutputOptions, DetectionOutputOptions
from aedtf.data.annotations.rows import BAND_COLUMNS
from aedtf.data.annotations.writers import (
    EventRow,
    FrameScoreWriter,
    RowWriter,
    get_track_paths,
    open_event_writer,
    open_text_output,
)
from aedtf.errors import InputError
from aedtf.events import CLASSIFICATION_COLUMNS, DETECTION_COLUMNS
from aedtf.inference.detection import Detection
from aedtf.inference.journal import Journal
from aedtf.inference.predictor import Predictor
from aedtf.inference.sharding import select_shard
from aedtf.utils.atomic import check_path_conflicts, validate_output_file
from aedtf.utils.files import hash_file
from aedtf.utils.progress import log, make_progress_bar
from aedtf.utils.run_directory import open_temporary_run_directory

BAND_FORMATS = ("raven", "audacity")  # these give each event a frequency range


class DetectionJob:
    """Detection in files and directories.

    Parameters
    ----------
    model_path
        The model that will run, which no output may replace.
    """

    def __init__(
        self,
        model_path: Path,
        audio: Sequence[Path],
        options: DetectionOptions,
        output: DetectionOutputOptions,
    ) -> None:
        self._options = options
        self._output = output
        self._listing_errors: list[InputError] = []
        self._paths = find_recordings(audio, self._listing_errors)
        self._start_times = parse_start_times(self._paths) if output.clock_times else {}
        # Track names depend on all the recordings, so that every shard gives the same ones.
        self._track_paths = get_track_paths(output.out, output.resolved_format, self._paths)
        if shard := output.parse_shard():
            self._paths = select_shard(self._paths, *shard)
        if self._track_paths:
            output_paths = [self._track_paths[name] for name in self._paths]
        else:
            output_paths = [output.out] if output.out else []
        if output.frame_scores:
            output_paths.append(output.frame_scores)
        check_path_conflicts(output_paths, [model_path, *self._paths.values()])
        for path in output_paths:
            validate_output_file(path, output.force)

    def run(self, predictor: Predictor) -> None:
        """Write the outputs. If some recordings fail, write the others' events and raise `InputError`."""
        output = self._output
        predictor.validate_detection_options(self._options)
        if self._track_paths and not self._paths:
            return
        with _collect_failures(len(self._paths), self._listing_errors) as (resources, failures):
            detections = self._start_detection(predictor, resources)
            has_bands = output.resolved_format in BAND_FORMATS
            extra_columns = BAND_COLUMNS if has_bands else CLOCK_COLUMNS if output.clock_times else ()
            event_writer = open_event_writer(
                output.out,
                output.resolved_format,
                output.force,
                {name: path for name, path in self._track_paths.items() if name in self._paths},
                [*DETECTION_COLUMNS, *extra_columns],
                self._paths,
                predictor.spec.band_hz,
                self._options.channel,
            )
            write_events = resources.enter_context(event_writer)
            if has_bands:
                detections = iter(
                    make_progress_bar(
                        detections, desc="Measuring frequencies", unit="file", total=len(self._paths)
                    )
                )
            for detection in detections:
                if detection.error:
                    failures.append(detection.error)
                    continue
                events: Sequence[EventRow] = detection.events
                if start_time := self._start_times.get(detection.name):
                    events = add_clock_times(detection.events, start_time)
                if has_bands and events:
                    channel = predictor.select_channel(self._options.channel)
                    try:
                        events = add_event_bands(events, self._paths[detection.name], channel)
                    except InputError as error:  # the file has changed since detection
                        failures.append(error)
                        continue
                write_events(detection.name, events, detection.duration_seconds)

    def _start_detection(self, predictor: Predictor, resources: ExitStack) -> Iterator[Detection]:
        output = self._output
        if output.frame_scores:  # these are too large for a journal, so the job cannot resume
            stream = resources.enter_context(open_text_output(output.frame_scores, output.force))
            return predictor.detect_files(
                self._paths, self._options, FrameScoreWriter(stream, predictor.spec.labels).write
            )
        if output.out:
            description = {
                "output": output.out.name,
                "model": hash_file(predictor.path),
                "options": repr(self._options),
                "shard": output.shard,
            }
            directory = resources.enter_context(open_temporary_run_directory(output.out.parent, description))
            if directory:
                return self._detect_with_journal(predictor, Journal(directory, self._paths))
        return predictor.detect_files(self._paths, self._options)

    def _detect_with_journal(self, predictor: Predictor, journal: Journal) -> Iterator[Detection]:
        """Finish all files before returning any, so that a terminated job leaves no partial output."""
        pending_paths = {name: path for name, path in self._paths.items() if name not in journal}
        completed_count = len(self._paths) - len(pending_paths)
        if completed_count:
            log.info(f"Resuming: {completed_count:,} of {len(self._paths):,} files are complete.")
        failed_detections = {}
        for detection in predictor.detect_files(pending_paths, self._options):
            if detection.error:
                failed_detections[detection.name] = detection
            else:
                journal.add_detection(detection)
        return (failed_detections.get(name) or journal.read_detection(name) for name in self._paths)


class ClassificationJob:
    """Classification of files and directories. The parameters are those of `DetectionJob`."""

    def __init__(
        self,
        model_path: Path,
        audio: Sequence[Path],
        options: ClassificationOptions,
        output: ClassificationOutputOptions,
    ) -> None:
        self._options = options
        self._output = output
        self._listing_errors: list[InputError] = []
        self._paths = find_recordings(audio, self._listing_errors)
        if output.out:
            check_path_conflicts([output.out], [model_path, *self._paths.values()])
            validate_output_file(output.out, output.force)

    def run(self, predictor: Predictor) -> None:
        """Write the table. If some clips fail, write the others' rows and raise `InputError`."""
        with _collect_failures(len(self._paths), self._listing_errors) as (resources, failures):
            format = self._output.resolved_format
            stream = resources.enter_context(open_text_output(self._output.out, self._output.force, format))
            writer = RowWriter(stream, format, CLASSIFICATION_COLUMNS)
            for prediction in predictor.classify_files(self._paths, self._options.channel):
                writer.write(prediction.build_rows(predictor.spec.labels, self._options.top))
                if prediction.error:
                    failures.append(prediction.error)


@contextmanager
def _collect_failures(
    recording_count: int, listing_errors: list[InputError]
) -> Iterator[tuple[ExitStack, list[InputError]]]:
    """Yield a stack for the outputs and a list for errors. Outputs are kept unless all recordings fail."""
    failures: list[InputError] = []
    with ExitStack() as resources:
        yield resources, failures
        if failures and len(failures) == recording_count:
            raise InputError("\n".join(map(str, [*listing_errors, *failures])))
    counts = [f"{len(listing_errors)} of the directories"] if listing_errors else []
    if failures:
        counts.append(f"{len(failures)} of {recording_count} recordings")
    if counts:
        summary = f"{' and '.join(counts)} failed; the results of the others were written"
        raise InputError("\n".join([*map(str, [*listing_errors, *failures]), summary]))
