"""The CLI and Python have the same options, and an error names an option as its interface spells it."""

import dataclasses
import inspect

import pytest

import aedtf
from aedtf.cli import COMMANDS, app
from aedtf.cli.options import DEFAULT_PARAMETER, to_flag_name
from aedtf.config.options import DetectionOptions

# Every flag of the released interface.
READING_FLAGS = "label-column tier encoding map ignore group-by channel"
TRAINING_FLAGS = f"out minutes steps seed train-noise network labels {READING_FLAGS}"
RELEASED_FLAGS = {
    "train": f"pipeline init reviewed force {TRAINING_FLAGS}",
    "tune": f"search {TRAINING_FLAGS}",
    "crossval": f"pipeline test-noise collar json {TRAINING_FLAGS}",
    "detect": (
        "out format sensitivity min-duration merge-gap labels frame-scores clock-times shard channel force"
    ),
    "classify": "top out format channel force",
    "evaluate": f"against labels reference detections audio collar json {READING_FLAGS}",
    "report": f"out sensitivity labels collar unlabelled force {READING_FLAGS}",
    "listen": "device rate channels channel sensitivity labels",
    "export": "out format quantise quantize block force",
    "inspect": "out channel force",
    "check": f"json {READING_FLAGS}",
    "convert": f"format out audio force {READING_FLAGS}",
    "mix": f"out scenes seconds snr overlap gap seed labels {READING_FLAGS}",
}
PYTHON_FUNCTIONS = {
    "detect": [aedtf.Detector.detect, aedtf.Detector.write_detections],
    "classify": [aedtf.Detector.write_classifications],
    "evaluate": [aedtf.Detector.evaluate, aedtf.score],
}
# These select an output syntax or an input device, or are a second spelling.
CLI_ONLY_FLAGS = {"json", "device", "rate", "channels", "tier", "quantize"}


def list_flags(command_name):
    arguments = app[command_name].assemble_argument_collection(default_parameter=DEFAULT_PARAMETER)
    return {
        name.removeprefix("--") for argument in arguments for name in argument.names if name.startswith("--")
    }


@pytest.mark.parametrize("name", RELEASED_FLAGS)
def test_command_keeps_its_released_flags(name):
    assert list_flags(name) >= set(RELEASED_FLAGS[name].split())


@pytest.mark.parametrize("name", [command.__name__ for command in COMMANDS])
def test_python_has_each_option_of_a_command(name):
    functions = PYTHON_FUNCTIONS.get(name) or [getattr(aedtf.Detector, name, None) or getattr(aedtf, name)]
    parameters = {parameter for function in functions for parameter in inspect.signature(function).parameters}
    if "reading" in parameters:
        parameters |= {field.name for field in dataclasses.fields(aedtf.Reading)}
    assert list_flags(name) - CLI_ONLY_FLAGS <= set(map(to_flag_name, parameters))


@pytest.mark.parametrize(
    ("parameter", "arguments", "call"),
    [
        ("collar_seconds", "evaluate --collar 0", lambda: aedtf.score("a.tsv", "b.tsv", collar_seconds=0.0)),
        (
            "merge_gap_seconds",
            "detect m.keras a.wav --merge-gap -1",
            lambda: DetectionOptions(merge_gap_seconds=-1.0),
        ),
        ("snr_db", "mix a b --out c --snr 3 1", lambda: aedtf.mix("a", "b", "c", snr_db=(3.0, 1.0))),
        ("steps", "tune . --steps 0", lambda: aedtf.tune(".", steps=0)),
        ("seed", "crossval . --seed -1", lambda: aedtf.crossval(".", seed=-1)),
        ("channel", "check . --channel 0", lambda: aedtf.Reading(channel=0)),
        ("encoding", "check . --encoding klingon", lambda: aedtf.Reading(encoding="klingon")),
    ],
)
def test_error_names_the_parameter_in_python_and_the_flag_in_the_cli(run_cli, parameter, arguments, call):
    with pytest.raises(aedtf.InputError) as raised:
        call()
    assert raised.value.parameter == parameter
    python_name, cause = str(raised.value).split(" ", 1)
    assert python_name == f"`{parameter}`"
    flag = next(word for word in reversed(arguments.split()) if word.startswith("--"))
    assert run_cli(*arguments.split()) == (1, "", f"aedtf: {flag} {cause}\n")


def test_reading_flags_become_a_reading():
    arguments = [
        "check",
        ".",
        "--map",
        "a, b=c",
        "x=y=z",
        "--map",
        "d = e",
        "--ignore",
        "f,g",
        "h",
        "--tier",
        "calls",
    ]
    _, bound, _ = app.parse_args(arguments, exit_on_error=False)
    expected = aedtf.Reading(
        label_column="calls", map={"a, b": "c", "x=y": "z", "d": "e"}, ignore=["f,g", "h"]
    )
    assert bound.kwargs["reading"].to_reading() == expected


def test_map_without_a_new_label_is_rejected(run_cli):
    result = run_cli("check", ".", "--map", "dog")
    assert result == (1, "", "aedtf: --map must have the form OLD=NEW, got 'dog'\n")
