"""Write the expected IR of each graph in testdata/golden, with the ImportAsTF knobs off and on. Review the diff."""

from pathlib import Path

import tfport
from tfport.ir import to_text

FOLDER = Path(__file__).resolve().parents[1] / "testdata" / "golden"
SETTINGS = {"canonical": False, "tf": True}


def goldens() -> dict[Path, str]:
    texts = {}
    for source in sorted(FOLDER.glob("*.pbtxt")):
        for name, on in SETTINGS.items():
            graph = tfport.load(source, stage="imported", knobs={"ImportAsTFBiasAdd": on, "ImportAsTFConv2D": on})
            texts[source.with_suffix(f".{name}.ir")] = to_text(graph)
    return texts


if __name__ == "__main__":
    for path, text in goldens().items():
        path.write_text(text, encoding="utf-8")
