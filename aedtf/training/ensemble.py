"""Merging separately trained DNNs into one multi-resolution model."""

from collections.abc import Sequence

import msgspec
import numpy as np

from aedtf.config.loading import parse_pipeline, serialize_config
from aedtf.data.dataset import TrainingCorpus
from aedtf.model.detector_model import DetectorModel
from aedtf.training.finalization import finalize_model
from aedtf.training.validation import Validator


def merge_resolutions(dnns: Sequence[DetectorModel], corpus: TrainingCorpus) -> DetectorModel:
    """Merge `dnns`, which differ only in STFT window. Validation data selects each class's resolution."""
    tables = serialize_config(dnns[0].pipeline)
    tables["system"] = "multires"
    del tables["front_end"]["window_seconds"]
    tables["front_end"]["windows_seconds"] = [
        dnn.front_end.stft_windows_samples[0] / dnn.spec.sample_rate_hz for dnn in dnns
    ]
    dataset = corpus.build_dataset(parse_pipeline(tables, "multires"))
    model = DetectorModel(dataset.pipeline, dataset.labels)
    statistics = zip(*(dnn.front_end.get_weights() for dnn in dnns), strict=True)
    model.front_end.set_weights([np.concatenate(parts) for parts in statistics])
    for member, dnn in zip(model.network.members, dnns, strict=True):
        member.set_weights(dnn.network.get_weights())
    model.record = msgspec.structs.replace(dnns[0].record, curves={})
    finalize_model(model, dataset, Validator(model, dataset.validation).validate())
    return model
