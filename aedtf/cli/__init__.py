"""The `aedtf` command. Commands import numerical libraries when they run, so that `--help` starts quickly."""

import atexit
import gc
from collections.abc import Callable

from cyclopts import App

from aedtf.cli.analysis import extract, summarize
from aedtf.cli.data import check, convert, mix
from aedtf.cli.evaluation import evaluate, report
from aedtf.cli.inference import classify, detect, listen
from aedtf.cli.models import export, inspect
from aedtf.cli.options import DEFAULT_PARAMETER
from aedtf.cli.runner import run_app
from aedtf.cli.training import crossval, train, tune

app = App(
    name="aedtf",
    help="Train and run sound event detectors and classifiers.",
    default_parameter=DEFAULT_PARAMETER,
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [
    train, detect, classify, evaluate, report, summarize, extract, listen, export, crossval, tune, inspect,
    check, convert, mix,
]  # fmt: skip
for index, command in enumerate(COMMANDS):
    app.command(command, sort_key=index)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments`; by default, those of the process."""
    atexit.register(gc.freeze)  # skips a final collection over TensorFlow's many objects
    run_app(app, arguments)
