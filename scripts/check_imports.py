"""Check that imports point one way: api -> importer, passes, converter -> knobs -> ir."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAY_IMPORT = {
    "ir": {"ir"},
    "knobs": {"ir", "knobs"},
    "importer": {"ir", "knobs", "importer"},
    "passes": {"ir", "knobs", "passes"},
    "converter": {"ir", "knobs", "converter"},
}
OWNERS = {"onnx": "converter", "tensorflow": "api", "keras": "api", "tf_keras": "api", "rich": "api"}


def imported_modules(source: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.lineno, f"{'.' * node.level}{node.module or ''}.{alias.name}") for alias in node.names)


def violations(root: Path) -> Iterator[str]:
    for package, allowed in MAY_IMPORT.items():
        for path in sorted((root / package).rglob("*.py")):
            for line, module in imported_modules(path.read_text(encoding="utf-8")):
                top, second, *_ = (*module.split("."), "")
                if not top or (top == "tfport" and second not in allowed) or OWNERS.get(top, package) != package:
                    yield f"{path.relative_to(root)}:{line}: {package} may not import {module}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or print("Imports point one way."))
