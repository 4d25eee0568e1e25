"""The builders of the built-in systems. `aedtf.config.systems` maps each system to one.

A builder takes a resolved pipeline and the number of class and boundary outputs.
"""

from typing import NamedTuple

from aedtf.config.pipeline import (
    CnnPipeline,
    PretrainedPipeline,
    ResolvedBottleneckPipeline,
    ResolvedCustomPipeline,
    ResolvedDetectorPipeline,
    ResolvedMelPipeline,
)
from aedtf.events import count_whole_frames
from aedtf.model.encoders.base import Encoder, build_encoder
from aedtf.model.frontends.base import FrontEnd
from aedtf.model.frontends.frame_vectors import DescriptorFrontEnd
from aedtf.model.frontends.mel import MelSpectrogramFrontEnd
from aedtf.model.frontends.spectrogram import LogSpectrogramFrontEnd
from aedtf.model.networks.base import FrameNetwork
from aedtf.model.networks.bottleneck import BottleneckNetwork
from aedtf.model.networks.custom import UserNetwork
from aedtf.model.networks.dilated_cnn import DilatedCnnNetwork
from aedtf.model.networks.patch_cnn import PatchCnnNetwork
from aedtf.model.networks.patch_dnn import DnnBank
from aedtf.model.viterbi import Viterbi


class ModelParts(NamedTuple):
    """The stages of a model."""

    front_end: FrontEnd
    network: FrameNetwork
    decoder: Viterbi
    encoders: tuple[Encoder, ...] = ()


def build_detector(
    pipeline: ResolvedDetectorPipeline, output_count: int, use_softmax: bool = False
) -> ModelParts:
    """Build the dilated CNN, with an independent chain for each output."""
    front_end = MelSpectrogramFrontEnd(pipeline.front_end)
    look_ahead_frames = count_whole_frames(pipeline.network.context_seconds[1], front_end.hop_seconds)
    spare_frames = max(0, look_ahead_frames - pipeline.network.min_look_ahead_frames)
    encoders = tuple(build_encoder(branch, front_end, spare_frames) for branch in pipeline.encoder.branches)
    network = DilatedCnnNetwork(
        pipeline.network,
        front_end.band_count,
        front_end.channel_count,
        output_count,
        front_end.hop_seconds,
        use_softmax,
        [encoder.output_size for encoder in encoders],
        max((encoder.context_frames[1] for encoder in encoders), default=0),
    )
    return ModelParts(front_end, network, _build_binary_decoder(pipeline, output_count, front_end), encoders)


def build_classifier(pipeline: ResolvedDetectorPipeline, output_count: int) -> ModelParts:
    """Build the dilated CNN, with one softmax over background and the classes."""
    return build_detector(pipeline, output_count, use_softmax=True)


def build_custom(pipeline: ResolvedCustomPipeline, output_count: int) -> ModelParts:
    """Build a user's layers from their stored configuration."""
    front_end = MelSpectrogramFrontEnd(pipeline.front_end)
    network = UserNetwork(pipeline.network, output_count, front_end.hop_seconds)
    return ModelParts(front_end, network, _build_binary_decoder(pipeline, output_count, front_end))


def build_cnn(pipeline: CnnPipeline, output_count: int) -> ModelParts:
    """Build the patch CNN, with one chain over background and the classes."""
    front_end = LogSpectrogramFrontEnd(pipeline.front_end.resolutions)
    state_count = output_count + 1
    network = PatchCnnNetwork(pipeline.network, front_end.bin_counts[0], state_count)
    return ModelParts(front_end, network, Viterbi(1, state_count))


def build_dnn_ensemble(pipeline: PretrainedPipeline, output_count: int) -> ModelParts:
    """Build a patch DNN and a chain for each resolution."""
    front_end = LogSpectrogramFrontEnd(pipeline.front_end.resolutions)
    state_count = output_count + 1
    network = DnnBank(pipeline.network, front_end.bin_counts, state_count)
    return ModelParts(front_end, network, Viterbi(len(front_end.bin_counts), state_count))


def build_bottleneck(pipeline: ResolvedBottleneckPipeline, output_count: int) -> ModelParts:
    """Build the bottleneck network, with a chain for each feature set."""
    network = BottleneckNetwork(pipeline.network, pipeline.front_end, output_count)
    decoder = Viterbi(len(pipeline.network.feature_sets), output_count + 1)
    return ModelParts(DescriptorFrontEnd(pipeline.front_end), network, decoder)


def _build_binary_decoder(pipeline: ResolvedMelPipeline, output_count: int, front_end: FrontEnd) -> Viterbi:
    return Viterbi(
        output_count, 2, count_whole_frames(pipeline.decoder.look_ahead_seconds, front_end.hop_seconds)
    )
