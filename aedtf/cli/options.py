"""How option groups become flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

from aedtf.config.options import OTHER_CLASSES, DetectionOptions, EventOptions, Reading, TrainingOptions
from aedtf.config.output_options import ExportOptions
from aedtf.errors import ParameterError


def to_flag_name(parameter: str) -> str:
    """Return a Python parameter's flag, without its dashes. A flag does not carry its unit."""
    return parameter.removesuffix("_seconds").removesuffix("_db").replace("_", "-")


def _show_default(value: Any) -> str | None:
    if not value:
        return None
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)


DEFAULT_PARAMETER = Parameter(
    negative=(), consume_multiple=True, name_transform=to_flag_name, show_default=_show_default
)
FLATTEN = Parameter(name="*")  # makes a flag of each field of an option group

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]


def _parse_label_map(_: object, tokens: Sequence[Token]) -> dict[str, str]:
    label_map = {}
    for token in tokens:
        old_label, _, new_label = map(str.strip, token.value.rpartition("="))
        if not old_label or not new_label:
            raise ParameterError("map", f"must have the form OLD=NEW, got {token.value!r}")
        label_map[old_label] = new_label
    return label_map


_LABEL_MAP = Parameter(
    converter=_parse_label_map,
    accepts_keys=False,
    n_tokens=-1,
    help="Rename or merge classes, as in --map bark=dog growl=dog.",
)


def _parse_min_scores(_: object, tokens: Sequence[Token]) -> dict[str, float]:
    min_scores = {}
    for token in tokens:
        label, _, number = map(str.strip, token.value.rpartition("="))
        try:
            min_scores[label or OTHER_CLASSES] = float(number)
        except ValueError:
            raise ParameterError(
                "min_score", f"must be a number or CLASS=NUMBER, got {token.value!r}"
            ) from None
    return min_scores


MinScoreFlag = Annotated[
    Mapping[str, float] | None,
    Parameter(
        converter=_parse_min_scores,
        accepts_keys=False,
        n_tokens=-1,
        help="Drop events with a lower score, for all classes or for each, as in --min-score 0.5 dog=0.9.",
    ),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class EventFlags(EventOptions):
    """`EventOptions`, with the command-line syntax of `min_score`."""

    min_score: MinScoreFlag = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DetectionFlags(DetectionOptions):
    """`DetectionOptions`, with the command-line syntax of `min_score`."""

    min_score: MinScoreFlag = None


@Parameter(name="*", group=Group("Reading the files", sort_key=9))
@dataclass(frozen=True)
class ReadingFlags(Reading):
    """`Reading`, with the command-line syntax of two fields."""

    label_column: Annotated[str | None, Parameter(alias="--tier")] = None
    map: Annotated[Mapping[str, str], _LABEL_MAP] = field(default_factory=dict)

    def to_reading(self) -> Reading:
        return Reading(**vars(self))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TrainingFlags(TrainingOptions):
    """`TrainingOptions`, whose network can only be a file."""

    network: Path | None = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ExportFlags(ExportOptions):
    """`ExportOptions`, with both spellings of one flag."""

    quantise: Annotated[bool, Parameter(alias="--quantize")] = False
