"""Groups of options that describe a command's output. They are validated before TensorFlow starts."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from aedtf.config.options import DecodingOptions, Options, ScoringOptions
from aedtf.errors import ParameterError, format_parameter
from aedtf.utils.atomic import check_path_conflicts, validate_output_directory, validate_output_file
from aedtf.utils.file_kinds import FileKind

TableFormat = Literal["tsv", "csv", "jsonl"]
EventFormat = Literal["tsv", "csv", "jsonl", "audacity", "raven"]
ExportFormat = Literal["litert", "savedmodel"]

FORMATS_BY_SUFFIX: dict[str, EventFormat] = {".csv": "csv", ".jsonl": "jsonl", ".selections.txt": "raven"}
MAX_EXPORT_BLOCK_SECONDS = 120
SAVED_MODEL_ENTRIES = frozenset({"saved_model.pb", "fingerprint.pb", "variables", "assets"})


@dataclass(frozen=True, kw_only=True)
class OverwriteOptions(Options):
    """Overwriting.

    Parameters
    ----------
    force
        Replace the output if it exists.
    """

    force: bool = False

    def _require_choice(self, parameter: str, choices: object) -> None:
        names = get_args(choices)
        self._require(parameter, getattr(self, parameter) in (None, *names), f"one of {', '.join(names)}")


@dataclass(frozen=True, kw_only=True)
class EventOutputOptions(OverwriteOptions):
    """Where and how events are written.

    Parameters
    ----------
    out
        The file to write, or a directory for the Audacity tracks of several recordings. By default,
        standard output.
    format
        By default, the output's extension decides, or else it is tsv.
    """

    out: Path | None = None
    format: EventFormat | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("format", EventFormat)

    @property
    def resolved_format(self) -> EventFormat:
        name = self.out.name.lower() if self.out else ""
        matches = (format for suffix, format in FORMATS_BY_SUFFIX.items() if name.endswith(suffix))
        return self.format or next(matches, "tsv")


@dataclass(frozen=True, kw_only=True)
class ClassificationOutputOptions(EventOutputOptions):
    """Where and how clip predictions are written.

    Parameters
    ----------
    out
        The file to write. By default, standard output.
    """

    format: TableFormat | None = None

    def __post_init__(self) -> None:
        self._require_choice("format", TableFormat)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class DetectionOutputOptions(EventOutputOptions):
    """The outputs of a detection job, and its part of the audio.

    Parameters
    ----------
    frame_scores
        Also write each frame's probabilities to this TSV file.
    clock_times
        Add each event's date and time, from filenames such as 20240501_060000.wav.
    shard
        K/N: process only the Kth of N parts of about equal duration.
    """

    frame_scores: Path | None = None
    clock_times: bool = False
    shard: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clock_times and self.resolved_format not in get_args(TableFormat):
            raise ParameterError("clock_times", f"cannot be written in the format {self.resolved_format}")
        self.parse_shard()

    def parse_shard(self) -> tuple[int, int] | None:
        """Return the shard's number, counted from 1, and the shard count; or None without sharding."""
        if not self.shard:
            return None
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard)
        number, count = map(int, match.groups()) if match else (0, 0)
        self._require("shard", 1 <= number <= count, "K/N with K from 1 to N, such as 2/8")
        return number, count


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OverwriteOptions, ScoringOptions, DecodingOptions):
    """Options of the review page.

    Parameters
    ----------
    out
        The HTML file to write.
    unlabelled
        Ignore annotation files.
    sample
        List a random, score-stratified sample of this many detections of each class, from whose review
        evaluate estimates precision. Annotation files are ignored.
    """

    out: Path = Path("report.html")
    unlabelled: bool = False
    sample: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("sample", self.sample is None or self.sample >= 1, "at least 1")

    def validate_paths(self) -> None:
        """Reject an output that has another extension, exists, or cannot be written."""
        if self.out.suffix.lower() not in (".html", ".htm"):
            raise ParameterError("out", f"must end in .html, got {self.out}")
        validate_output_file(self.out, self.force)


@dataclass(frozen=True, kw_only=True)
class SweepOptions(OverwriteOptions):
    """Options of a sweep over score thresholds.

    Parameters
    ----------
    sweep
        Also give precision, recall and F1 against the score threshold.
    out
        The PNG file for the sweep's figure. By default, the command writes sweep.png.
    """

    sweep: bool = False
    out: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out and not self.sweep:
            raise ParameterError("out", f"is the figure of a sweep, and requires {format_parameter('sweep')}")
        if self.out and self.out.suffix.lower() != ".png":
            raise ParameterError("out", f"must end in .png, got {self.out}")

    def validate_paths(self) -> None:
        """Reject a figure that exists or cannot be written."""
        if self.out:
            validate_output_file(self.out, self.force)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(OverwriteOptions):
    """Options of an export.

    Parameters
    ----------
    out
        The file to write, or for savedmodel the directory. The labels, sample rate and block size are
        written to the same path plus .json.
    format
        litert runs on small devices without TensorFlow; savedmodel is for TensorFlow Serving.
    quantise
        Store the network's weights in 8 bits.
    block_seconds
        The seconds of audio that one call decodes. By default, 256 frames.
    """

    out: Path
    format: ExportFormat = "litert"
    quantise: bool = False
    block_seconds: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("format", ExportFormat)
        has_valid_block = self.block_seconds is None or 0 < self.block_seconds <= MAX_EXPORT_BLOCK_SECONDS
        self._require("block_seconds", has_valid_block, f"in (0, {MAX_EXPORT_BLOCK_SECONDS}]")
        if self.quantise and self.format != "litert":
            raise ParameterError(
                "quantise", f"requires {format_parameter('format')} litert, got {self.format}"
            )

    @property
    def sidecar_path(self) -> Path:
        return self.out.with_name(f"{self.out.name}.json")

    def validate_paths(self, model_path: Path) -> None:
        """Reject outputs that exist, cannot be written, or would replace the model at `model_path`."""
        check_path_conflicts([self.out, self.sidecar_path], [model_path])
        if self.format == "litert":
            if not all(map(importlib.util.find_spec, ("ai_edge_litert", "ai_edge_quantizer"))):
                raise ParameterError(
                    "format",
                    "litert requires two packages: run `pip install ai-edge-litert ai-edge-quantizer`",
                )
            validate_output_file(self.out, self.force, FileKind.LITERT_EXPORT)
        else:
            validate_output_directory(self.out, self.force, SAVED_MODEL_ENTRIES)
        validate_output_file(self.sidecar_path, self.force)
