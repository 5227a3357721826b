"""Check that imports point one way: between the packages, and between the layers inside each."""

import ast
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAY_IMPORT = {
    "ir": {"ir"},
    "knobs": {"ir", "knobs"},
    "importer": {"ir", "knobs", "importer"},
    "passes": {"ir", "knobs", "passes"},
    "converter": {"ir", "knobs", "converter"},
    "api": {"ir", "knobs", "importer", "passes", "converter", "api"},
}
OWNERS = {"onnx": "converter", "tensorflow": "api", "keras": "api", "tf_keras": "api", "rich": "api"}

# Lowest first. A module imports from its own line and those before it; the longest name that fits says where it is.
LAYERS = {
    "ir": [
        "errors discovery libraries dtype dims shape tensor regex obstacles op",
        "ops",
        "arithmetic facts node graph liveness verifier interpreter",
        "fn text",
        "expansions",
    ],
    "importer": [
        "files signature refusals symbols updates lowerings",
        "source endpoints cuts fixed state formats",
        "tensorflow.schema",
        "tensorflow.graph",
        "builder tensorflow.state",
        "plain_graphs tensorflow.single_ops tensorflow.ranks tensorflow.tf_form tensorflow.custom_ops",
        "context",
        "tensorflow.builders tensorflow.importing tensorflow.oracle",
        "tensorflow.decoding",
        "tensorflow.source",
        "tensorflow.formats",
        "keras tflite",
        "tfjs",
    ],
    "passes": ["rule engine analysis", "sweeps", "rules", "tuning", "order pipeline"],
    "converter": [
        "types registry targets",
        "onnx_graph",
        "emitters complex writing targets.tensorrt",
        "guards tuning",
        "model",
    ],
}
# An op's meaning in simpler ops lies above the op. These modules reach it from inside a method.
LATE_IMPORTS = {("ir.op", "ir.interpreter"), ("ir.op", "ir.expansions"), ("ir.ops.window", "ir.expansions.windows")}


def imported_names(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Those under TYPE_CHECKING too, except from ir, where ops and values have to name each other."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.lineno, f"{'.' * node.level}{node.module or ''}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from (found for found in imported_names(node) if not found[1].startswith("tfport.ir."))
        else:
            yield from imported_names(node)


def holders(name: str) -> list[str]:
    """ "a.b.c", "a.b" and "a"."""
    return [name.rsplit(".", count)[0] for count in range(name.count(".") + 1)]


def layer(module: str) -> int | None:
    package, _, rest = module.partition(".")
    places = {name: place for place, line in enumerate(LAYERS[package]) for name in line.split()}
    return next((places[name] for name in holders(rest) if name in places), None)


def objection(module: str, imported: str) -> str | None:
    package, other = module.split(".")[0], imported.split(".")[0]
    if other not in MAY_IMPORT[package]:
        return f"{package} may not import {other}"
    if package == "api" and imported.startswith("importer.tensorflow") and not module.startswith("api.live"):
        return "api knows a source only by its protocol"
    if package != other or package not in LAYERS or module == package:
        return None
    if (own := layer(module)) is None:
        return "this module has no place in LAYERS"
    theirs = layer(imported)
    return f"{imported} lies in a higher layer" if theirs is None or theirs > own else None


def violations(root: Path) -> Iterator[str]:
    paths = [path for package in MAY_IMPORT for path in sorted((root / package).rglob("*.py"))]
    modules = {".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    needs: dict[str, set[str]] = {module: set() for module in modules}
    for module, path in modules.items():
        package = module.split(".")[0]
        for line, name in imported_names(ast.parse(path.read_text(encoding="utf-8"))):
            top, _, rest = name.partition(".")
            why = None
            if not top or (package != "api" and OWNERS.get(top, package) != package):
                why = f"{package} may not import {name}"
            elif top == "tfport":
                rest = rest if rest.split(".")[0] in MAY_IMPORT else f"api.{rest}"
                imported = next((x for x in holders(rest) if x in modules), rest)
                if (module, imported) not in LATE_IMPORTS:
                    why = objection(module, imported)
                    needs[module] |= {imported} if package != "api" else set()
            if why:
                yield f"{path.relative_to(root)}:{line}: {why}"
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"these modules form a cycle: {' '.join(error.args[1])}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or print("Imports point one way."))
