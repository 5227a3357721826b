"""Convert a pretrained BERT from Hugging Face, and verify it with seeded inputs and with real sentences.

    python -m venv .venv-bert
    .venv-bert/bin/pip install ".[tensorflow]" "transformers==4.49.*"
    .venv-bert/bin/python benchmarks/bert.py

The first run downloads 440 MB and exports a SavedModel, which later runs reuse. The last 4.x release of transformers
cannot load the weights into TensorFlow.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import process
from harness.operators import count_operators

BUILD = Path(__file__).resolve().parents[1] / "build" / "pretrained"
TFPORT = [sys.executable, "-m", "tfport"]
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Hello!",
    "Although the café had closed at nine, we waited outside until midnight, arguing about 17th-century cartography.",
    "Paris is the capital of France.",
]


def export(name: str, folder: Path) -> None:
    """Write saved_model/ and then sentences.npz, which marks the export as complete."""
    from transformers import AutoTokenizer, TFAutoModel

    model, tokenizer = TFAutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    model.save_pretrained(folder, saved_model=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token  # GPT-2 has none
    tokens = tokenizer(SENTENCES, padding=True, return_token_type_ids=True, return_tensors="np")
    np.savez(folder / "sentences.npz", **{key: tokens[key] for key in model.input_signature})


def verify(title: str, *arguments: str | Path) -> bool:
    done = subprocess.run([*TFPORT, "verify", "--json", *arguments], stdout=subprocess.PIPE, text=True)
    if not done.stdout:
        raise SystemExit(done.returncode)  # tfport has said why
    report = json.loads(done.stdout)
    print(f"{title}: {'verified' if report['ok'] else 'WRONG'} at a tolerance of {report['tolerance']:g}")
    for output in report["outputs"]:
        print(f"  {output['name']}{output['shape']}: {output['note'] or format(output['error'], '.1e')}")
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", nargs="?", default="google-bert/bert-base-uncased", help="(default: %(default)s)")
    parser.add_argument("--folder", type=Path, help="for the models (default: build/pretrained/NAME)")
    options = parser.parse_args()
    folder = options.folder or BUILD / options.name
    source, result, sentences = folder / "saved_model", folder / "model.onnx", folder / "sentences.npz"
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", TF_CPP_MIN_LOG_LEVEL="3")

    if not sentences.exists():
        export(options.name, folder)
    cost = process.measure([*TFPORT, "convert", source, "--output", result])
    if cost.failure:
        raise SystemExit(f"tfport convert {source} failed: {cost.failure}")
    operators = count_operators(result)
    print(f"{options.name}: converted in {cost.seconds:.2f} s and {cost.peak_mb:.0f} MB")
    print(f"{operators.total()} nodes:", ", ".join(f"{count} {op}" for op, count in operators.most_common()))
    verdicts = [verify("Seeded inputs", source, result), verify("Sentences", source, result, "--feed", sentences)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
