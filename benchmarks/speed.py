"""`make bench`: measure aedtf and its baselines in one run, and print a Markdown table."""

import gc
import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from aedtf.cli.runner import run_app
from aedtf.data.synthetic import write_corpus
from aedtf.errors import InputError
from aedtf.startup import start_tensorflow
from benchmarks.harness import Benchmark, BenchmarkContext, print_header

DEFAULT_CORPUS_DIRECTORY = Path("../shared/data/meeting")
SYNTHETIC_RECORDING_COUNTS = {"train": 10, "validation": 2, "test": 5}
SYNTHETIC_RECORDING_SECONDS = 60


def load_benchmarks() -> dict[str, Benchmark]:
    """Return every benchmark by name, in execution order."""
    start_tensorflow()  # sets options that must precede the import of TensorFlow by these modules
    from benchmarks import analysis, clips, cnn, deployment, detector, paper, paths, scale

    benchmarks: dict[str, Benchmark] = {}
    for module in (cnn, detector, paper, clips, scale, analysis, deployment, paths):
        benchmarks |= module.BENCHMARKS
    return benchmarks


def main(
    *prefixes: str,
    data: Path | None = None,
    cnn_model: Path | None = None,
    detector_model: Path | None = None,
    hours: int = 10,
    cache_directory: Annotated[Path | None, Parameter(name="--keep")] = None,
) -> None:
    """Run the speed and memory benchmarks.

    Parameters
    ----------
    prefixes
        Run only the benchmarks whose names start with one of these.
    data
        A corpus with splits. By default, the meeting corpus if it exists, and otherwise synthetic audio.
    cnn_model
        A model of the cnn pipeline. By default, one is trained for a few steps.
    detector_model
        A model of the detector pipeline. By default, one is trained for a few steps.
    hours
        The duration of the large input of the paths benchmarks.
    cache_directory
        A directory that keeps the inputs and models of the paths benchmarks for the next run.
    """
    benchmarks = load_benchmarks()
    selected_names = [name for name in benchmarks if name.startswith(prefixes or "")]
    if not selected_names:
        raise InputError(
            f"no benchmark name starts with {' or '.join(prefixes)}; the names are {', '.join(benchmarks)}"
        )
    model_paths = {"cnn": cnn_model, "detector": detector_model}
    with tempfile.TemporaryDirectory() as work_directory:
        if data is None and not DEFAULT_CORPUS_DIRECTORY.is_dir():
            print(f"{DEFAULT_CORPUS_DIRECTORY} does not exist, so the audio is synthetic.\n")
            data = Path(work_directory, "synthetic")
            write_corpus(data, SYNTHETIC_RECORDING_COUNTS, SYNTHETIC_RECORDING_SECONDS)
        context = BenchmarkContext(
            corpus_directory=data or DEFAULT_CORPUS_DIRECTORY,
            work_directory=Path(work_directory),
            model_paths={pipeline: path for pipeline, path in model_paths.items() if path},
            large_input_hours=hours,
            cache_directory=cache_directory,
        )
        print_header()
        for name in selected_names:
            benchmarks[name](context)
            gc.collect()


if __name__ == "__main__":
    run_app(App(default_command=main, result_action="return_value"))
