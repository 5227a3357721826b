"""Convert LeNet, classify handwritten digits with ONNX Runtime, and draw those that it misreads."""

import os
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

import tfport

LENET = Path(__file__).resolve().parents[1] / "testdata" / "lenet"
SHADES = " .:+*#@"
SIDE_BY_SIDE = 3


def drawing(image: np.ndarray, caption: str) -> list[str]:
    """Two rows of pixels make one row of text."""
    levels = image.reshape(14, 2, 28).mean(1)[:, 2:-2] / 256 * len(SHADES)
    return ["".join(SHADES[int(level)] for level in row) for row in levels] + [caption.center(24)]


def main() -> None:
    session = onnxruntime.InferenceSession(tfport.convert(LENET / "lenet.pb").to_bytes())
    with np.load(LENET / "digits.npz") as data:
        images, labels = data["images"], data["labels"]
    guesses = session.run(["probabilities:0"], {"image:0": images})[0].argmax(1)
    wrong = np.flatnonzero(guesses != labels)
    drawings = [drawing(images[i], f"{labels[i]}, read as {guesses[i]}") for i in wrong]
    for start in range(0, len(drawings), SIDE_BY_SIDE):
        for rows in zip(*drawings[start : start + SIDE_BY_SIDE], strict=True):
            print("  ".join(rows).rstrip())
    print(f"\n{len(labels) - len(wrong)} of {len(labels)} digits read correctly")


if __name__ == "__main__":
    main()
