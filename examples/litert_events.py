"""Print the events in a 16-bit WAV file. This script requires only ai-edge-litert and NumPy.

Usage: python litert_events.py model.tflite recording.wav
"""

import itertools
import json
import math
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

MIN_SPLIT_FRAMES = 2  # an event is not split closer than this to its start or end


def read_wav(path: str, sample_rate_hz: int) -> np.ndarray:
    """Return mono float32 samples, resampled to `sample_rate_hz`."""
    with wave.open(path) as file:
        if file.getsampwidth() != 2:
            sys.exit(f"{path}: expected 16-bit samples, got {8 * file.getsampwidth()}-bit")
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, file.getnchannels())
        sample_count = round(len(pcm) * sample_rate_hz / file.getframerate())
    samples = pcm.mean(axis=1) / 32768
    if sample_count != len(samples):
        samples = np.fft.irfft(np.fft.rfft(samples), sample_count) * sample_count / len(samples)
    return samples.astype(np.float32)


def run_model(
    model_path: str, metadata: dict[str, Any], samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Run the model block by block. Return its scores and decoded activity, each `[frames, outputs]`."""
    run_block = Interpreter(model_path).get_signature_runner()
    hop_samples = metadata["hop_samples"]
    input_samples = metadata["input_samples"]
    frame_count = math.ceil(len(samples) / hop_samples)
    padded = np.pad(samples, (metadata["samples_before"], input_samples))

    decoder_state = np.zeros(metadata["carry_shape"], np.float32)
    score_blocks = []
    activity_blocks = []
    for start_frame in range(0, frame_count, metadata["block_frames"]):
        start_sample = start_frame * hop_samples
        outputs = run_block(
            waveform=padded[start_sample : start_sample + input_samples],
            carry=decoder_state,
            frames_left=np.array([frame_count - start_frame], np.int32),
        )
        decoder_state = outputs["carry"]
        score_blocks.append(outputs["scores"])
        activity_blocks.append(outputs["decoded"])
    return np.concatenate(score_blocks)[:frame_count], np.concatenate(activity_blocks)[:frame_count]


def find_active_runs(activity: np.ndarray) -> list[list[int]]:
    """Return the start frame and exclusive end frame of each run of ones in `[frames]`."""
    return np.flatnonzero(np.diff(activity, prepend=0, append=0)).reshape(-1, 2).tolist()


def calibrate_score(metadata: dict[str, Any], label: str, mean_score: float) -> float:
    """Return the probability that an event is correct, or `mean_score` if the model is not calibrated."""
    if "calibration" not in metadata:
        return mean_score
    curve = metadata["calibration"][label]
    score = min(max(round(float(mean_score), 4), 0.0001), 0.9999)
    return 1 / (1 + math.exp(-curve["slope"] * math.log(score / (1 - score)) - curve["intercept"]))


def extract_events(
    metadata: dict[str, Any], scores: np.ndarray, activity: np.ndarray
) -> list[tuple[int, int, str, float]]:
    """Return each event's start frame, end frame, label and score, in time order."""
    labels = metadata["labels"]
    # The outputs after the classes mark event boundaries, where two events of one class are adjacent.
    split_frames_by_class = {}
    for output_id, class_id in enumerate(metadata["seamed"], len(labels)):
        boundaries = find_active_runs(activity[:, output_id])
        split_frames_by_class[class_id] = [(start + end) // 2 for start, end in boundaries]

    events = []
    for class_id, label in enumerate(labels):
        for run_start, run_end in find_active_runs(activity[:, class_id]):
            split_frames = [
                frame
                for frame in split_frames_by_class.get(class_id, [])
                if run_start + MIN_SPLIT_FRAMES <= frame <= run_end - MIN_SPLIT_FRAMES
            ]
            for start_frame, end_frame in itertools.pairwise([run_start, *split_frames, run_end]):
                score = calibrate_score(metadata, label, scores[start_frame:end_frame, class_id].mean())
                events.append((start_frame, end_frame, label, score))
    return sorted(events)


def main(model_path: str, wav_path: str) -> None:
    metadata = json.loads(Path(f"{model_path}.json").read_bytes())
    sample_rate_hz = metadata["sample_rate_hz"]
    samples = read_wav(wav_path, sample_rate_hz)
    scores, activity = run_model(model_path, metadata, samples)

    print("onset", "offset", "event_label", "score", sep="\t")
    for start_frame, end_frame, label, score in extract_events(metadata, scores, activity):
        onset = min(start_frame * metadata["hop_samples"], len(samples)) / sample_rate_hz
        offset = min(end_frame * metadata["hop_samples"], len(samples)) / sample_rate_hz
        print(f"{onset:.6f}\t{offset:.6f}\t{label}\t{score:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
