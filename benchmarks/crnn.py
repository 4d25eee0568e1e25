"""A network with the architecture of the DCASE task 4 baseline, in PyTorch, with random weights.

    python -m benchmarks.crnn FILE...

prints the time from files to events, in seconds. It runs in a separate process, so that the thread pools of
PyTorch and TensorFlow do not compete.
"""

import itertools
import sys

import librosa
import numpy as np
import soundfile
import torch
from scipy.ndimage import median_filter
from torch import nn

from aedtf.events import find_active_runs
from benchmarks.harness import SAMPLE_RATE_HZ, measure_seconds

CLASS_COUNT = 12
MAX_CLIP_SAMPLES = 10 * SAMPLE_RATE_HZ
FFT_HOPS = 8
COLUMNS_PER_FRAME = 4
DROPOUT_PROBABILITY = 0.2
HOP_SAMPLES = 256
BAND_COUNT = 128
FILTER_COUNTS = (16, 32, 64, 128, 128, 128, 128)
GRU_UNIT_COUNT = 128
MEDIAN_FILTER_FRAMES = 7
BATCH_SIZE = 8


class GatedLinearUnit(nn.Module):
    """A pointwise convolution, gated by the sigmoid of its input."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.linear = nn.Conv2d(channel_count, channel_count, 1)

    def forward(self, feature_maps: torch.Tensor) -> torch.Tensor:
        return self.linear(feature_maps) * torch.sigmoid(feature_maps)


class Crnn(nn.Module):
    """Maps waveforms `[batch, samples]` to probabilities `[batch, frames, classes]`."""

    def __init__(
        self,
        class_count: int = CLASS_COUNT,
        sample_rate_hz: int = SAMPLE_RATE_HZ,
        hop_samples: int = HOP_SAMPLES,
    ) -> None:
        super().__init__()
        self.hop_samples = hop_samples
        self.fft_samples = FFT_HOPS * hop_samples
        layers = []
        for depth, (input_count, filter_count) in enumerate(itertools.pairwise((1, *FILTER_COUNTS))):
            layers += [
                nn.Conv2d(input_count, filter_count, 3, padding=1),
                nn.BatchNorm2d(filter_count),
                GatedLinearUnit(filter_count),
                nn.AvgPool2d((2 if depth < 2 else 1, 2)),
                nn.Dropout(DROPOUT_PROBABILITY),
            ]
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.gru = nn.GRU(FILTER_COUNTS[-1], GRU_UNIT_COUNT, batch_first=True, bidirectional=True)
        self.output_layer = nn.Linear(2 * GRU_UNIT_COUNT, class_count)
        self.stft_window = torch.hamming_window(self.fft_samples)
        mel_filters = librosa.filters.mel(sr=sample_rate_hz, n_fft=self.fft_samples, n_mels=BAND_COUNT)
        self.mel_filters = torch.from_numpy(mel_filters.T)

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        spectra = torch.stft(
            waveforms, self.fft_samples, self.hop_samples, window=self.stft_window, return_complex=True
        )
        features = torch.log(spectra.abs().transpose(1, 2) @ self.mel_filters + 1e-5)
        sequence = self.convolutions(features[:, None]).squeeze(3).transpose(1, 2)
        hidden, _ = self.gru(sequence)
        return torch.sigmoid(self.output_layer(hidden))


@torch.inference_mode()
def count_events(network: Crnn, paths: list[str]) -> int:
    """Detect and count the events in files of equal length. Their clips are batched across files."""
    event_count = 0
    for batch_paths in itertools.batched(paths, BATCH_SIZE, strict=False):
        waveforms = np.stack([soundfile.read(path, dtype="float32")[0] for path in batch_paths])
        clips = torch.from_numpy(waveforms.reshape(-1, min(MAX_CLIP_SAMPLES, waveforms.shape[1])))
        scores = torch.cat([network(batch) for batch in clips.split(BATCH_SIZE)]).numpy()
        for recording_scores in scores.reshape(len(waveforms), -1, CLASS_COUNT):
            activity = median_filter(recording_scores > 0.5, (MEDIAN_FILTER_FRAMES, 1))
            class_ids, _, _ = find_active_runs(activity)
            event_count += len(class_ids)
    return event_count


if __name__ == "__main__":
    crnn = Crnn().eval()
    print(measure_seconds(lambda: count_events(crnn, sys.argv[1:]), repeat_count=2))
