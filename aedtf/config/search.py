"""Search files: which keys of a pipeline to vary, and with which oracle."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import field

from aedtf.config.archive import migrate_manifest, restore_implicit_values
from aedtf.config.loading import (
    DEFAULT_PIPELINE_NAMES,
    find_config_file,
    list_built_in_files,
    override_config,
    parse_config,
    read_pipeline,
    read_toml,
    serialize_config,
    use_custom_network,
    use_encoder,
)
from aedtf.config.metadata import Task
from aedtf.config.pipeline import Pipeline
from aedtf.config.sections import Config, PositiveInt
from aedtf.errors import InputError
from aedtf.utils.files import PathLike

MAX_TRIAL_COUNT = 10_000
DEFAULT_TRIAL_COUNT = 20
HYPERBAND_TRIAL_COUNT = 23  # one pass through its brackets
VALIDATED_POINT_COUNT = 50
WINDOW_KEY = "front_end.window_seconds"
PATCH_KEY = "network.patch_frames"
# The first objective of each task is its default.
OBJECTIVES = {
    Task.DETECTION: ("frame_f1", "event_f1", "frame_error", "average_precision"),
    Task.CLASSIFICATION: ("accuracy",),
}

SearchPoint = dict[str, Any]  # a value for each dotted key that is varied


class SearchRange(Config, frozen=True, kw_only=True):
    """An interval to sample: of integers if both bounds are integers, and otherwise of floats."""

    min: int | float
    max: int | float
    log: bool = False

    def __post_init__(self) -> None:
        if not (0 if self.log else -math.inf) < self.min < self.max < math.inf:
            raise ValueError(
                f"min must be below max, and positive with log; got min={self.min}, max={self.max}"
            )


class SearchConfig(Config, frozen=True, kw_only=True):
    """The schema of a search file. `objective` is a metric, or a table with a metric for each task."""

    vary: dict[str, Any]
    pipeline: str | None = None
    oracle: Literal["grid", "random", "bayesian", "hyperband"] = "grid"
    objective: str | dict[Task, str] | None = None
    steps: PositiveInt = 500
    max_trial_count: PositiveInt | None = field(name="trials", default=None)
    report: Literal["best", "resolutions"] = "best"


@dataclass(frozen=True)
class Search:
    """A search file, applied to a corpus.

    Attributes
    ----------
    objective
        The validation metric that ranks the trials.
    pipeline
        The pipeline that each point overrides.
    space
        The values of each dotted key.
    """

    name: str
    config: SearchConfig
    task: Task
    objective: str
    pipeline: Pipeline
    space: dict[str, list[Any] | SearchRange]

    @property
    def grid_size(self) -> float:
        """The number of distinct points; infinite if any key has a range."""
        return math.prod(
            math.inf if isinstance(values, SearchRange) else len(values) for values in self.space.values()
        )

    @property
    def trial_count(self) -> int:
        """The maximum number of trials."""
        if self.config.oracle == "hyperband":
            return self.config.max_trial_count or HYPERBAND_TRIAL_COUNT
        default_count = self.grid_size if self.config.oracle == "grid" else DEFAULT_TRIAL_COUNT
        return int(min(self.config.max_trial_count or default_count, self.grid_size))

    @property
    def varied_keys(self) -> list[str]:
        """The keys that have more than one value."""
        return [
            key for key, values in self.space.items() if isinstance(values, SearchRange) or len(values) > 1
        ]

    def get_pipeline(self, point: SearchPoint) -> Pipeline:
        """Return the pipeline of the trial at `point`."""
        return override_config(self.pipeline, point, self.name)

    def sample_points(self, count: int) -> list[SearchPoint]:
        """Return `count` points among which each key's values, or its range's bounds, are equally common."""
        rng = np.random.default_rng(0)
        points: list[SearchPoint] = [{} for _ in range(count)]
        for key, values in self.space.items():
            levels = [values.min, values.max] if isinstance(values, SearchRange) else values
            for point, index in zip(points, rng.permutation(count), strict=True):
                point[key] = levels[index % len(levels)]
        return points

    def describe_run(self) -> dict[str, Any]:
        """Return the search's part of its directory's manifest. The keys are stored."""
        search_file = serialize_config(self.config) | {
            "pipeline": None,
            "steps": None,
            "objective": self.objective,
        }
        return {"search file": search_file, "pipeline": serialize_config(self.pipeline)}

    def restore_implicit_values(self, directory: Path) -> Search:
        """Return the search with the pipeline values that a search stored in `directory` implies, if any."""
        return replace(self, pipeline=restore_implicit_values(self.pipeline, directory / "search.json"))

    def migrate_manifest(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """Convert a stored manifest, whose objective may be absent or may not be the one that was used."""
        search_file = dict(manifest["search file"])
        if search_file.get("objective") not in OBJECTIVES[self.task]:
            search_file["objective"] = OBJECTIVES[self.task][0]
        return migrate_manifest(manifest) | {"search file": search_file}


def read_search(
    search: PathLike | Mapping[str, Any],
    task: Task = Task.DETECTION,
    has_custom_network: bool = False,
    encoder: str | None = None,
) -> Search:
    """Read and validate a search.

    Parameters
    ----------
    search
        A built-in name, a TOML file, or its tables.
    task
        The corpus's task, which selects the default pipeline and objective.
    has_custom_network
        Whether the `network` option replaces the pipeline's network.
    encoder
        Replaces the pipeline's `encoder.name`.
    """
    if isinstance(search, Mapping):
        path = Path("search")
        config = parse_config(search, SearchConfig, path)
    else:
        path = find_config_file(search, "tuner")
        config = parse_config(read_toml(path), SearchConfig, path)
    pipeline_name = config.pipeline or DEFAULT_PIPELINE_NAMES[task]
    is_built_in = pipeline_name in list_built_in_files("pipelines")
    pipeline = read_pipeline(pipeline_name if is_built_in else path.parent / pipeline_name)
    if has_custom_network:
        pipeline = use_custom_network(pipeline)
    pipeline = use_encoder(pipeline, encoder)
    space = dict(_flatten_space(config.vary, "", path))
    result = Search(path.stem, config, task, _select_objective(config, task, path), pipeline, space)
    _validate_search(result, path)
    _validate_points(result, path)
    return result


def _select_objective(config: SearchConfig, task: Task, path: Path) -> str:
    objective = config.objective.get(task) if isinstance(config.objective, dict) else config.objective
    if objective is None:
        return OBJECTIVES[task][0]
    if objective not in OBJECTIVES[task]:
        raise InputError(
            f"{path}: for a {task.value} corpus, objective must be {' or '.join(OBJECTIVES[task])}, "
            f"got {objective!r}"
        )
    return objective


def _flatten_space(
    table: Mapping[str, Any], prefix: str, path: Path
) -> Iterator[tuple[str, list[Any] | SearchRange]]:
    for name, value in table.items():
        key = prefix + name
        if isinstance(value, Mapping) and not {"min", "max"} & set(value):
            yield from _flatten_space(value, f"{key}.", path)
        elif isinstance(value, Mapping):
            yield key, parse_config(value, SearchRange, f"{path}: {key}")
        elif isinstance(value, list | tuple) and value and all(value.count(item) == 1 for item in value):
            yield key, list(value)
        else:
            raise InputError(
                f"{path}: {key} must be a list of distinct values, or have min and max; got {value!r}"
            )


def _validate_search(search: Search, path: Path) -> None:
    is_grid = search.config.oracle == "grid"
    if not search.space:
        raise InputError(f"{path}: [vary] has no key")
    if is_grid and math.isinf(search.grid_size):
        raise InputError(f"{path}: the grid oracle requires a list of values for each key, not a range")
    if (search.grid_size if is_grid else search.trial_count) > MAX_TRIAL_COUNT:
        raise InputError(f"{path}: exceeds the limit of {MAX_TRIAL_COUNT:,} trials")
    varies_resolution = {WINDOW_KEY} <= set(search.varied_keys) <= {WINDOW_KEY, PATCH_KEY}
    can_merge_resolutions = search.pipeline.system == "dnn" and is_grid and varies_resolution
    if search.config.report == "resolutions" and not can_merge_resolutions:
        raise InputError(
            f'{path}: report = "resolutions" requires a grid of a dnn over {WINDOW_KEY}, '
            f"and optionally {PATCH_KEY}"
        )


def _validate_points(search: Search, path: Path) -> None:
    """Reject a search if all sampled points are invalid. A single invalid point only fails its trial."""
    errors = []
    for point in search.sample_points(VALIDATED_POINT_COUNT):
        try:
            override_config(search.pipeline, point, path)
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
