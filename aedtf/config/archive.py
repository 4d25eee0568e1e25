"""Model files: their paths, their format version, and their stored configuration."""

import copy
import itertools
import json
import re
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from aedtf.config.archive_limits import read_archive
from aedtf.config.encoders import AUTOMATIC_ENCODER
from aedtf.config.loading import override_config, parse_pipeline, serialize_config
from aedtf.config.pipeline import Pipeline
from aedtf.config.sections import DEGRADATION_KEYS, FULL_FILTERS
from aedtf.errors import InputError
from aedtf.utils.progress import log

FORMAT_VERSION = 3
READABLE_FORMAT_VERSIONS = (1, 2, 3)
MEL_SYSTEMS = ("detector", "classifier", "custom")
MODEL_DIRECTORY = Path("saved_models")
TIMESTAMP_FORMAT = "%Y%m%d-%H%M%S"
BEST_MODEL_NAME = "best.keras"
TRIAL_DIRECTORY_NAME = "trials"
MERGED_MODEL_PATTERN = re.compile(r"multires-\d+\.keras")  # of a search over resolutions
# What zipfile, json, h5py and Keras raise for a malformed file.
CORRUPTION_ERRORS = (
    ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def make_model_path(corpus_directory: Path, pipeline_name: str) -> Path:
    """Return an unused, timestamped path in `saved_models/`."""
    stem = f"{corpus_directory.resolve().name}-{pipeline_name}-{time.strftime(TIMESTAMP_FORMAT)}"
    paths = (MODEL_DIRECTORY / f"{name}.keras" for name in _generate_numbered_names(stem))
    return next(path for path in paths if not path.exists())


def make_unused_model_path(path: Path, tag: str) -> Path:
    """Return an unused path beside the model `path`, such as `model-TAG.keras` or `model-TAG-2.keras`."""
    paths = (path.with_stem(name) for name in _generate_numbered_names(f"{path.stem}-{tag}"))
    return next(path for path in paths if not path.exists())


def make_log_path(model_path: Path, prefix: str = "") -> Path:
    """Return an unused, timestamped directory path in the model's `.logs` directory."""
    names = _generate_numbered_names(prefix + time.strftime(TIMESTAMP_FORMAT))
    paths = (model_path.with_suffix(".logs") / name for name in names)
    return next(path for path in paths if not path.exists())


def find_newest_model() -> Path:
    """Return the most recently modified model below `saved_models/` or in the working directory.

    A search in either place counts as its `best.keras`, whether or not it has finished.
    """
    search_paths = [path.with_name(BEST_MODEL_NAME) for path in Path().glob("[!.]*/search.json")]
    candidates = [*MODEL_DIRECTORY.rglob("[!.]*.keras"), *Path().glob("[!.]*.keras"), *search_paths]
    paths = [path for path in candidates if path.is_file() and not _is_intermediate_model(path)]
    if not paths:
        raise InputError(
            f"no model in {MODEL_DIRECTORY} or the working directory; train one, or give its path"
        )
    newest_path = max(paths, key=lambda path: path.stat().st_mtime_ns)
    log.info(f"The newest model is {newest_path}")
    return newest_path


def validate_format_version(version: object, source: object) -> None:
    """Reject a model format that this release cannot read. The message starts with `source`."""
    if version not in READABLE_FORMAT_VERSIONS:
        remedy = "train it again" if version == 0 else "upgrade aedtf"
        raise InputError(
            f"{source}: has model format {version}, and this aedtf reads 1 to {FORMAT_VERSION}; {remedy}"
        )


def read_model_config(path: Path) -> dict[str, Any]:
    """Return the stored configuration of a `.keras` file that is within the limits, without Keras."""
    try:
        config = read_archive(path)["config"]
        version = config["format_version"]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except CORRUPTION_ERRORS as error:
        # h5py's errors have no `strerror`.
        cause = getattr(error, "strerror", None) or "is not an aedtf model, or is corrupted"
        raise InputError(f"{path}: {cause}") from error
    validate_format_version(version, path)
    if path.suffix != ".keras":
        raise InputError(f"{path}: a model's filename must end in .keras")
    return config


def read_model_pipeline(path: Path) -> Pipeline:
    """Return the pipeline that a model was trained with."""
    return parse_pipeline(migrate_pipeline(read_model_config(path)["pipeline"]), path)


def migrate_pipeline(stored_tables: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a stored pipeline to the schemas of this release, without changing its model's results."""
    tables = copy.deepcopy(dict(stored_tables))
    for dotted_key, value in _find_implicit_values(tables).items():
        section_name, key = dotted_key.split(".")
        tables[section_name][key] = value
    augmentation = tables.get("augmentation", {})
    if "gibbs_steps" in tables.get("pretraining", {}):
        tables["pretraining"]["gibbs_steps"] = 1
    if "crowd_share" in augmentation and not augmentation.get("added_noise_share"):
        augmentation["crowd_share"] = 0.0
    if tables["system"] in MEL_SYSTEMS:
        augmentation.pop("gain_range_db", None)
    if tables["system"] == "bottleneck":
        tables["training"].pop("window_frames", None)
    return tables


def migrate_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Give the pipeline in a run directory's manifest the keys and defaults of this release."""
    pipeline = parse_pipeline(migrate_pipeline(manifest["pipeline"]), "pipeline")
    return {**manifest, "pipeline": serialize_config(pipeline)}


def _is_intermediate_model(path: Path) -> bool:
    """Return True for a run's model other than its best, or one in a hidden directory. `path` is relative."""
    if any(part.startswith(".") for part in path.parts):
        return True
    if path.parent.name == TRIAL_DIRECTORY_NAME and path.stem.isdigit():
        return True
    if (path.parent / "search.json").is_file() and MERGED_MODEL_PATTERN.fullmatch(path.name):
        return True
    return any((directory / "crossval.json").is_file() for directory in path.parents if directory.parts)


def restore_implicit_values(pipeline: Pipeline, manifest_path: Path) -> Pipeline:
    """Return `pipeline` with the values that a stored run used for the keys that its manifest lacks.

    So a run resumes with the behavior that its finished parts had, and not with this release's defaults.
    """
    try:
        stored_tables = json.loads(manifest_path.read_bytes())["pipeline"]
        is_same_system = stored_tables["system"] == pipeline.system
        values = _find_implicit_values(stored_tables) if is_same_system else {}
        if is_same_system and "encoder" not in stored_tables:
            values |= _find_format_2_values(pipeline, stored_tables)
    except OSError, KeyError, TypeError, ValueError:  # a new run, or a manifest that `RunDirectory` rejects
        return pipeline
    return override_config(pipeline, values)


def _find_format_2_values(pipeline: Pipeline, stored_tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return, by dotted key, the values that undo the defaults that came with pretrained encoders."""
    values: dict[str, Any] = {}
    if "augmentation" in stored_tables and "distractor_probability" not in stored_tables["augmentation"]:
        values = {f"augmentation.{key}": 0 for key in (*DEGRADATION_KEYS, "distractor_window_probability")}
    if pipeline.get_encoder().name == AUTOMATIC_ENCODER:
        values["encoder"] = {}
        if "filters" not in serialize_config(pipeline.network):
            values["network.filters"] = FULL_FILTERS
    return values


def _find_implicit_values(stored_tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return, by dotted key, the value that a format 1 pipeline implies for each key that it lacks."""
    keys = [("front_end", "remove_dc_offset")]
    if stored_tables["system"] in MEL_SYSTEMS:
        keys.append(("front_end", "mask_near_silence"))
    if stored_tables["system"] == "custom":
        keys.append(("network", "use_softmax"))
    return {f"{section}.{key}": False for section, key in keys if key not in stored_tables[section]}


def _generate_numbered_names(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))
