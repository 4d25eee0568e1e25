"""The first blocks of Whisper's audio encoder (Radford et al., 2022), with a finite context.

The published encoder attends over 30 s, adds absolute position embeddings, and scales its input by the
loudest frame. Here attention has a sliding window, every token has the same position embedding, and the
input is relative to a sliding maximum. So a frame's encoding depends on neither its position nor the gain.
"""

import math
import warnings
from typing import Any

import keras
import numpy as np
from keras import ops

from aedtf.config.encoder_section import EncoderBranchConfig
from aedtf.config.sections import ZERO_RUN_SAMPLES
from aedtf.errors import InputError
from aedtf.model.encoders.base import Encoder, ReadTensor, resample_time
from aedtf.model.frontends.background import reduce_sliding_window
from aedtf.model.frontends.base import compute_power_stft
from aedtf.model.frontends.dc_offset import apply_pre_emphasis, compute_pre_emphasis_gains
from aedtf.model.frontends.mel import SILENT_POWER, MelSpectrogramFrontEnd
from aedtf.model.linear import Linear
from aedtf.model.networks.base import MASKED_LOGIT
from aedtf.model.types import Tensor

# A column is one spectrum. Whisper has one of 25 ms every 10 ms, up to 8 kHz.
COLUMN_SECONDS = 0.01
WINDOW_COLUMNS = 2.5
MAX_FREQUENCY_HZ = 8000
FLOOR_DECADES = 7  # below the level, which is the sliding maximum of a frame's mean mel power
STEM_CONTEXT_COLUMNS = (2, 1)
TOKEN_COLUMNS = 4  # twice Whisper's, which halves the cost
ATTENTION_TOKENS = (25, 4)  # before and after, in each block
CHUNK_TOKENS = 16  # the queries that share one gathered set of keys
POSITION_INDEX = 160  # one real embedding is 2 points better than their mean in a probe on ESC-50
LAYER_NORM_EPSILON = 1e-5


def compute_local_attention(
    projections: Tensor, is_masked: Tensor, head_count: int, window_tokens: tuple[int, int]
) -> Tensor:
    """Return `[batch, tokens, width]`: softmax attention within `window_tokens` before and after each token.

    Parameters
    ----------
    projections
        `[batch, tokens, 3 * width]`: the scaled queries, the keys and the values.
    is_masked
        `[batch, tokens, 1]`: the tokens that no other attends to.
    """
    token_count = projections.shape[1]
    width = projections.shape[2] // 3
    chunk_starts = np.arange(0, token_count, CHUNK_TOKENS)[:, None]
    query_offsets = np.arange(CHUNK_TOKENS)
    key_offsets = np.arange(-window_tokens[0], CHUNK_TOKENS + window_tokens[1])
    key_indices = chunk_starts + key_offsets

    def gather_heads(values: Tensor, indices: np.ndarray) -> Tensor:
        """Return `[batch * chunks, heads, indices, head_size]`."""
        gathered = ops.take(values, indices.clip(0, token_count - 1).ravel(), 1)
        heads = ops.reshape(gathered, (-1, indices.shape[1], head_count, width // head_count))
        return ops.transpose(heads, (0, 2, 1, 3))

    queries, keys, values = ops.split(projections, 3, -1)
    logits = ops.einsum(
        "bhqd,bhkd->bhqk",
        gather_heads(queries, chunk_starts + query_offsets),
        gather_heads(keys, key_indices),
    )
    distances = key_offsets - query_offsets[:, None]
    is_outside_window = (distances < -window_tokens[0]) | (distances > window_tokens[1])
    is_beyond_edge = (key_indices < 0) | (key_indices >= token_count)
    is_masked_key = ops.take(is_masked[..., 0], key_indices.clip(0, token_count - 1), 1) | is_beyond_edge
    is_excluded = is_outside_window | (
        ops.reshape(is_masked_key, (-1, 1, 1, len(key_offsets))) & (distances != 0)
    )
    weights = ops.softmax(logits + ops.cast(is_excluded, logits.dtype) * MASKED_LOGIT)
    attended = ops.transpose(ops.matmul(weights, gather_heads(values, key_indices)), (0, 2, 1, 3))
    return ops.reshape(attended, (-1, chunk_starts.size * CHUNK_TOKENS, width))[:, :token_count]


class WhisperBlock(keras.layers.Layer):  # the class and attribute names are stored
    """A transformer block. Each layer normalization's scale and offset are folded into the next layer."""

    def __init__(
        self, sizes: dict[str, int], window_tokens: tuple[int, int], kernel_dtype: str, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        width = sizes["d_model"]
        self.head_count = sizes["encoder_attention_heads"]
        if width % self.head_count:
            raise InputError(
                f"d_model={width} must be a multiple of encoder_attention_heads={self.head_count}"
            )
        self.window_tokens = window_tokens
        self.attention_input = Linear(width, 3 * width, 0, kernel_dtype)
        self.attention_projection = Linear(width, width, 0, kernel_dtype)
        self.expansion = Linear(width, sizes["encoder_ffn_dim"], 0, kernel_dtype)
        self.contraction = Linear(sizes["encoder_ffn_dim"], width, 0, kernel_dtype)
        self.built = True

    def call(self, hidden: Tensor, is_masked: Tensor) -> Tensor:
        projections = self.attention_input(_normalize_layer(hidden))
        attended = compute_local_attention(projections, is_masked, self.head_count, self.window_tokens)
        hidden += self.attention_projection(attended)
        return hidden + self.contraction(_gelu(self.expansion(_normalize_layer(hidden))))

    def load_pretrained(self, read_any_tensor: ReadTensor, key: str) -> None:
        def read_tensor(name: str) -> np.ndarray:
            return read_any_tensor(f"{key}.{name}")

        def read_dense(name: str) -> list[np.ndarray]:
            return [read_tensor(f"{name}.weight").T, read_tensor(f"{name}.bias")]

        def fold_normalization(name: str, kernel: np.ndarray, bias: np.ndarray) -> list[np.ndarray]:
            return [
                read_tensor(f"{name}.weight")[:, None] * kernel,
                read_tensor(f"{name}.bias") @ kernel + bias,
            ]

        query_kernel, query_bias = read_dense("self_attn.q_proj")
        value_kernel, value_bias = read_dense("self_attn.v_proj")
        query_scale = (len(query_bias) / self.head_count) ** -0.5
        kernel = np.hstack(
            [query_scale * query_kernel, read_tensor("self_attn.k_proj.weight").T, value_kernel]
        )
        bias = np.concatenate([query_scale * query_bias, np.zeros_like(query_bias), value_bias])
        self.attention_input.set_weights(fold_normalization("self_attn_layer_norm", kernel, bias))
        self.attention_projection.set_weights(read_dense("self_attn.out_proj"))
        self.expansion.set_weights(fold_normalization("final_layer_norm", *read_dense("fc1")))
        self.contraction.set_weights(read_dense("fc2"))


class WhisperEncoder(Encoder):
    """Concatenates the outputs of Whisper's first `depth` blocks.

    A column lasts a quarter, a half or all of the model's hop, whichever is nearest to Whisper's 10 ms.
    """

    def __init__(
        self, config: EncoderBranchConfig, front_end: MelSpectrogramFrontEnd, max_look_ahead_frames: int
    ) -> None:
        column_count = 2 ** int(np.clip(round(math.log2(front_end.hop_seconds / COLUMN_SECONDS)), 0, 2))
        step_samples = front_end.hop_samples // column_count
        stft_window = np.hanning(2 * round(WINDOW_COLUMNS * step_samples / 2) + 1)[:-1]
        stride_frames = max(1, TOKEN_COLUMNS // column_count)
        margin_frames = math.ceil((len(stft_window) / 2 + ZERO_RUN_SAMPLES) / front_end.hop_samples)
        # The spectra and their sliding maximum fit in the front end's context, if that is long enough.
        before_frames, after_frames = front_end.context_frames
        level_frames = (max(0, before_frames - margin_frames), max(0, after_frames - margin_frames))
        base_before_frames, base_after_frames = (
            max(0, margin_frames - frames) + math.ceil(columns / column_count) + stride_frames - 1
            for frames, columns in zip(front_end.context_frames, STEM_CONTEXT_COLUMNS, strict=True)
        )
        token_frames = TOKEN_COLUMNS / column_count
        spare_tokens = int(max(0, max_look_ahead_frames / 2 - base_after_frames) / token_frames)
        window_tokens = (ATTENTION_TOKENS[0], min(ATTENTION_TOKENS[1], spare_tokens // config.depth))
        context_frames = (
            base_before_frames + math.ceil(config.depth * window_tokens[0] * token_frames),
            base_after_frames + math.ceil(config.depth * window_tokens[1] * token_frames),
        )
        width = config.sizes["d_model"]
        super().__init__(config.depth * width, stride_frames, context_frames)
        self._sample_rate_hz = front_end.sample_rate_hz
        self._front_end_margin_samples = front_end.margin_samples[0]
        self._column_count = column_count
        self._step_samples = step_samples
        self._stft_window = stft_window
        self._level_frames = level_frames

        band_count = config.sizes["num_mel_bins"]
        bin_count = (1 << (len(stft_window) - 1).bit_length()) // 2 + 1
        self.mel_filters = self.add_weight((bin_count, band_count), "zeros", trainable=False, name="filters")
        self.position = self.add_weight((width,), "zeros", trainable=False, name="position")
        kernel_dtype = "float32" if config.fine_tune else "float16"  # Whisper was published in float16
        self.stem = [Linear(3 * size, width, 0, kernel_dtype) for size in (band_count, width)]
        self.blocks = [WhisperBlock(config.sizes, window_tokens, kernel_dtype) for _ in range(config.depth)]

    def compute_inputs(self, waveform: Tensor, features: Tensor) -> Tensor:
        """Return the log-mel columns `[batch, frames, bands, columns]`, where 0 is the floor."""
        margin_samples = (len(self._stft_window) - self._step_samples) // 2 + ZERO_RUN_SAMPLES
        padded = ops.pad(waveform, [(0, 0), (margin_samples, margin_samples + 1)])
        samples = apply_pre_emphasis(padded[:, self._front_end_margin_samples :])
        frame_count = features.shape[1]
        power = compute_power_stft(samples, self._stft_window, self._step_samples)
        bin_count, band_count = self.mel_filters.shape
        power = ops.reshape(power[:, : frame_count * self._column_count], (-1, bin_count))
        mel_power = ops.reshape(
            ops.matmul(power, self.mel_filters), (-1, frame_count, self._column_count, band_count)
        )
        frame_power = ops.mean(mel_power, (2, 3))[..., None]
        level = reduce_sliding_window(frame_power, ops.maximum, self._level_frames, 0) + SILENT_POWER
        relative_power = mel_power * (10.0**FLOOR_DECADES / level[..., None])
        return ops.transpose(ops.log(ops.maximum(relative_power, 1)) / (4 * math.log(10)), (0, 1, 3, 2))

    def encode(self, inputs: Tensor, is_silent: Tensor) -> Tensor:
        frame_count, band_count = inputs.shape[1:3]
        column_count = frame_count * self._column_count
        columns = ops.reshape(ops.transpose(inputs, (0, 1, 3, 2)), (-1, column_count, band_count))
        tokens = self.apply_stem(columns + (1 - FLOOR_DECADES / 4))
        hidden = resample_time(tokens, column_count // TOKEN_COLUMNS)
        is_masked = resample_time(ops.cast(is_silent, "float32"), hidden.shape[1]) == 1
        outputs = []
        for block in self.blocks:
            hidden = block(hidden, is_masked)
            outputs.append(hidden)
        return resample_time(ops.concatenate(outputs, -1), frame_count)

    def apply_stem(self, columns: Tensor) -> Tensor:
        """Map Whisper's input `[batch, columns, bands]` to its tokens `[batch, columns / 2, width]`."""
        hidden = columns
        for stride, convolution in enumerate(self.stem, 1):
            padded = ops.pad(hidden, [(0, 0), (1, 1), (0, 0)])
            taps = [padded[:, start : start + hidden.shape[1] : stride] for start in range(3)]
            hidden = _gelu(convolution(ops.concatenate(taps, -1)))
        return hidden + ops.cast(self.position, hidden.dtype)

    def load_pretrained(self, read_tensor: ReadTensor) -> None:
        import librosa.filters  # slow to import, and a saved model holds the filters

        bin_count, band_count = self.mel_filters.shape
        with warnings.catch_warnings(action="ignore"):  # bands above the Nyquist frequency are empty
            filters = librosa.filters.mel(
                sr=self._sample_rate_hz, n_fft=2 * bin_count - 2, n_mels=band_count, fmax=MAX_FREQUENCY_HZ
            )
        self.mel_filters.assign(filters.T / compute_pre_emphasis_gains(self._stft_window, bin_count)[:, None])
        positions = read_tensor("model.encoder.embed_positions.weight")
        self.position.assign(positions[POSITION_INDEX])
        for number, convolution in enumerate(self.stem, 1):
            kernel = read_tensor(f"model.encoder.conv{number}.weight").T
            bias = read_tensor(f"model.encoder.conv{number}.bias")
            convolution.set_weights([kernel.reshape(-1, len(bias)), bias])
        for index, block in enumerate(self.blocks):
            block.load_pretrained(read_tensor, f"model.encoder.layers.{index}")


def _normalize_layer(hidden: Tensor) -> Tensor:
    centered = hidden - ops.mean(hidden, -1, keepdims=True)
    return centered * ops.rsqrt(ops.mean(centered * centered, -1, keepdims=True) + LAYER_NORM_EPSILON)


def _gelu(values: Tensor) -> Tensor:
    return ops.gelu(values, approximate=False)
