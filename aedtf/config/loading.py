"""Reading, serializing and overriding the TOML files of pipelines and searches."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from aedtf.config.encoders import NO_ENCODER
from aedtf.config.metadata import Task
from aedtf.config.pipeline import Pipeline
from aedtf.config.sections import Config
from aedtf.config.systems import SYSTEMS, System
from aedtf.errors import InputError, ParameterError
from aedtf.utils.files import PathLike

DEFAULT_PIPELINE_NAMES = {Task.DETECTION: "detector", Task.CLASSIFICATION: "classifier"}


def list_built_in_files(directory_name: str) -> dict[str, Path]:
    """Return the TOML files of `pipelines` or `tuner`, by name."""
    package = Path(__file__).parents[1]
    # A wheel has the directory inside the package, and a checkout has it beside the package.
    parent = package if (package / directory_name).is_dir() else package.parent
    return {path.stem: path for path in sorted((parent / directory_name).glob("*.toml"))}


def find_config_file(name_or_path: PathLike, directory_name: str) -> Path:
    """Return the built-in file of that name in `directory_name`, or else the existing file at that path."""
    built_in = list_built_in_files(directory_name)
    path = built_in.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise InputError(f"{path}: no such file; the built-in names are {', '.join(built_in)}")
    return path


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a UTF-8 TOML file."""
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{path}: {error}") from error


def parse_config[Schema](tables: object, schema: type[Schema], source: object) -> Schema:
    """Validate `tables` against `schema`. An error message starts with `source`."""
    try:
        return msgspec.convert(tables, schema)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object contains unknown field", "unknown key").replace("`$.", "`")
        raise InputError(f"{source}: {cause}") from error


def parse_pipeline(tables: Mapping[str, Any], source: object) -> Pipeline:
    """Validate `tables` against the schema of their `system`. An error message starts with `source`."""
    return parse_config(tables, _get_system(tables, source).import_component("schema"), source)


def parse_resolved_pipeline(tables: Mapping[str, Any], source: object) -> Pipeline:
    """Parse as `parse_pipeline` does, but require every value that could be inferred from data."""
    system = _get_system(tables, source)
    schema = system.import_component("resolved_schema") or system.import_component("schema")
    return parse_config(tables, schema, source)


def read_pipeline(name_or_path: PathLike) -> Pipeline:
    """Read a built-in pipeline or a TOML file."""
    path = find_config_file(name_or_path, "pipelines")
    return parse_pipeline(read_toml(path), path)


def serialize_config(config: Config) -> dict[str, Any]:
    """Return the tables of `config` under their TOML keys, without unset values and infinite limits."""
    # JSON has no infinity, so msgspec encodes it as null.
    return _drop_nulls(msgspec.json.decode(msgspec.json.encode(config)))


def override_config(pipeline: Pipeline, values: Mapping[str, Any], source: object = "pipeline") -> Pipeline:
    """Return a validated copy of `pipeline` with `values` set, by dotted keys such as `network.filters`."""
    tables = serialize_config(pipeline)
    for dotted_key, value in values.items():
        *section_names, key = dotted_key.split(".")
        table = tables
        for section_name in section_names:
            table = table.setdefault(section_name, {})
            if not isinstance(table, dict):
                raise InputError(f"{source}: unknown key `{dotted_key}`")
        table[key] = value
    return parse_pipeline(tables, source)


def use_custom_network(pipeline: Pipeline) -> Pipeline:
    """Return the `custom` pipeline that keeps all of `pipeline` except its network's layers."""
    if pipeline.system == "custom":
        return pipeline
    network = SYSTEMS[pipeline.system].custom_network
    if network is None:
        raise ParameterError(
            "network", f"replaces the network of a detector or classifier, got the pipeline {pipeline.system}"
        )
    tables = serialize_config(pipeline)
    del tables["encoder"]
    network = network | {"context_seconds": tables["network"].get("context_seconds")}
    return parse_pipeline(tables | {"system": "custom", "network": network}, "pipeline")


def use_encoder(pipeline: Pipeline, name: str | None) -> Pipeline:
    """Return `pipeline` with the pretrained encoder `name`, or unchanged if `name` is None."""
    has_encoder = "encoder" in serialize_config(pipeline)
    if name is None or (name == NO_ENCODER and not has_encoder):
        return pipeline
    if not has_encoder:
        raise ParameterError(
            "encoder", f"applies to the built-in detector and classifier, got the pipeline {pipeline.system}"
        )
    return override_config(pipeline, {"encoder.name": name, "encoder.branches": []})


def _get_system(tables: Mapping[str, Any], source: object) -> System:
    name = tables.get("system")
    if not isinstance(name, str) or name not in SYSTEMS:
        raise InputError(f"{source}: `system` must be one of {', '.join(SYSTEMS)}, got {name!r}")
    return SYSTEMS[name]


def _drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    return value
