"""A Keras model as data: its layers, their calls, and the Keras that wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfport.importer.signature import TensorName
from tfport.ir import Array, InvalidModelError


class Dialect(NamedTuple):
    """The Keras that wrote a file. tf.keras went by "2.2.4-tf" up to TensorFlow 2.1, and by 2.4 and up later."""

    version: tuple[int, int]
    is_tf_keras: bool = False
    backend: str = "tensorflow"

    @staticmethod
    def parse(version: object, backend: object = None) -> Dialect:
        if (match := re.search(r"(\d+)\.(\d+)", str(version))) is None:
            raise InvalidModelError(f"{version!r} is not a version of Keras")
        number = int(match[1]), int(match[2])
        if str(version).startswith("tfjs"):
            return Dialect((2, 3))
        is_tf_keras = str(version).endswith("-tf") or (2, 4) <= number < (3, 0)
        return Dialect(
            max(number, (2, 3)) if version == "2.2.4-tf" else number, is_tf_keras, str(backend or "tensorflow")
        )

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def overrides_training(self) -> bool:
        """Whether a model passes its own flag to each layer. Its file then records defaults, which may be True."""
        return (3, 0) <= self.version < (3, 16)

    def __str__(self) -> str:
        return f"Keras {self.version[0]}.{self.version[1]}" + (" on Theano" if self.backend == "theano" else "")


class Layer:
    """`config` has today's keys, whatever the file's age."""

    def __init__(self, kind: str, name: str, config: dict[str, Any]) -> None:
        self.kind, self.name, self.config = kind, name, config
        self.stored_as = kind  # the class, as the file names it
        self.is_operation = False  # one of Keras 3's, which is no layer to Keras
        self.children: dict[str, Layer | list[Layer]] = {}  # by the attribute that holds them
        self.network: Network | None = None  # if it is a model
        self.weights: dict[str, Array] = {}  # by role

    def sublayers(self) -> Iterator[Layer]:
        for child in self.children.values():
            yield from child if isinstance(child, list) else [child]

    def child(self, attribute: str) -> Layer:
        found = self.children[attribute]
        assert isinstance(found, Layer)
        return found

    def walk(self) -> Iterator[Layer]:
        yield self
        for layer in self.sublayers():
            yield from layer.walk()

    def __repr__(self) -> str:
        return f"{self.stored_as} {self.name!r}"


class LayerCall(NamedTuple):
    """A `SourceNode`. The arguments are nested lists and dicts, with a `TensorName` for each tensor."""

    name: str
    layer: Layer
    args: list[Any]
    kwargs: dict[str, Any]
    inputs: list[TensorName]

    @property
    def op(self) -> str:
        return self.layer.stored_as


class Network(NamedTuple):
    """A sequential model's `inputs` may be a layer that it does not list."""

    calls: dict[str, LayerCall]
    inputs: list[TensorName]
    outputs: Any  # nested as the model returns them


def leaves(nested: Any) -> Iterator[Any]:
    """In Keras's order, which sorts a dict's keys."""
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    elif isinstance(nested, slice):
        nested = [nested.start, nested.stop, nested.step]
    if isinstance(nested, list):
        for item in nested:
            yield from leaves(item)
    else:
        yield nested


def substituted(nested: Any, values: dict[TensorName, Any]) -> Any:
    if isinstance(nested, TensorName):
        return values[nested]
    if isinstance(nested, dict):
        return {key: substituted(item, values) for key, item in nested.items()}
    if isinstance(nested, slice):
        return slice(*substituted([nested.start, nested.stop, nested.step], values))
    return [substituted(item, values) for item in nested] if isinstance(nested, list) else nested
