"""The table of layers, and what a layer's lowering gets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from tfport.importer.keras.model import Dialect, Layer
from tfport.importer.plain_graphs import PlainImport
from tfport.importer.refusals import NeedsFrameworkError
from tfport.ir import DType, InvalidModelError, Value, fn

Config = Mapping[str, Any]
_Lower = TypeVar("_Lower", bound=Callable[..., Any])

DTYPES: dict[str, DType] = {
    dtype.numpy.name: dtype for dtype in DType if dtype.value[0] in "biufc" and dtype not in (DType.BF16, DType.I4)
}
DTYPES |= {"bfloat16": DType.BF16, "string": DType.STRING}

_SWITCHES = {"bias": "use_bias", "gamma": "scale", "beta": "center"}  # a key that says whether the weight is there


class LayerKind(NamedTuple):
    lower: Callable[..., Any]  # `lower(call, *args, **kwargs)`, with the arguments of the layer's own `call`
    keys: frozenset[str] | None  # of the configuration; None if none of them bears on inference
    weights: str | Callable[[Config], str]  # their roles, in Keras's order
    keeps_mask: bool  # the results have the mask of the first argument
    takes_mask: bool  # `lower` gets that mask, or None, as `mask`
    limits: str

    def roles(self, config: Config) -> list[str]:
        roles = (self.weights if isinstance(self.weights, str) else self.weights(config)).split()
        return [role for role in roles if config.get(_SWITCHES.get(role, ""), True)]


LAYERS: dict[str, LayerKind] = {}
"""By the name of the class."""


def layer(
    names: str,
    keys: str | None = "",
    weights: str | Callable[[Config], str] = "",
    *,
    keeps_mask: bool = False,
    limits: str = "",
) -> Callable[[_Lower], _Lower]:
    """Register a lowering. Lists are words with spaces between them, and a "#" in a name stands for 1, 2 and 3."""

    def register(lower: _Lower) -> _Lower:
        known = None if keys is None else frozenset(keys.split())
        for name in {name.replace("#", rank) for name in names.split() for rank in "123"}:
            LAYERS[name] = LayerKind(lower, known, weights, keeps_mask, "mask" in lower.__annotations__, limits)
        return lower

    return register


class Run(Protocol):
    """One import of a model."""

    plain: PlainImport
    dialect: Dialect
    masks: dict[Value, Value]
    outdated: set[str]  # the layers whose meaning a later release of their Keras has changed
    scope: str  # the start of the names of state variables

    def apply(self, layer: Layer, *args: Any, **kwargs: Any) -> Any: ...


class Call:
    """One call of a layer."""

    def __init__(self, run: Run, layer: Layer) -> None:
        self.run, self.layer, self.config = run, layer, layer.config
        self.g, self.dialect, self.masks = run.plain.graph, run.dialect, run.masks
        self.policy = _compute_dtype(layer.config.get("dtype"))
        self.dtype = self.policy or DType.F32
        self.previous_mask: Value | None = None  # the one to pass on

    def is_before(self, major: int, minor: int) -> bool:
        """Whether the file is older than the release of Keras that changed what is being lowered."""
        is_older = self.dialect.version < (major, minor)
        if is_older and self.dialect.major == major:
            self.run.outdated.add(self.layer.kind)
        return is_older

    def floats(self, x: Value) -> Value:
        """Integers and booleans in the layer's own type."""
        return x if x.dtype.is_float else fn.cast(x, self.dtype)

    def weight(self, role: str, dtype: DType | None = None) -> Value:
        array = self.layer.weights[role]
        with self.g.named(f"{self.g.origin}/{role}"):
            return fn.cast(self.g.const(array), dtype or self.dtype)

    def optional_weight(self, role: str, dtype: DType | None = None) -> Value | None:
        return self.weight(role, dtype) if role in self.layer.weights else None

    def expect_size(self, role: str, axis: int, size: int) -> None:
        if (shape := self.layer.weights[role].shape)[axis] != size:
            raise InvalidModelError(f"its {role} has shape {list(shape)}, but its configuration asks for {size} there")

    def per_axis(self, key: str, count: int, default: Any = 1) -> tuple[Any, ...]:
        value = self.config.get(key)
        value = default if value is None else value
        values = tuple(value) if isinstance(value, Sequence) else (value,) * count
        if len(values) != count:
            raise InvalidModelError(f"{key} is {value!r}; expected {count} numbers")
        return values

    def choice(self, key: str, *choices: Any) -> Any:
        """The first of `choices` is the default."""
        value = self.config.get(key, choices[0])
        if value not in choices:
            raise NeedsFrameworkError(f"{key} is {value!r}, but tfport knows only {', '.join(map(repr, choices))}")
        return value

    @property
    def is_channels_first(self) -> bool:
        return bool(self.choice("data_format", None, "channels_last", "channels_first") == "channels_first")

    @property
    def rank(self) -> int:
        """The number of spatial axes, as in the name "Conv2D"."""
        return int(next(letter for letter in self.layer.kind if letter.isdigit()))

    def spatial_axes(self, x: Value) -> range:
        if x.rank != self.rank + 2:
            raise InvalidModelError(f"the input has shape {x.shape}; expected rank {self.rank + 2}")
        return range(2, x.rank) if self.is_channels_first else range(1, x.rank - 1)


def call_with(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """An argument that the function does not take may change the meaning."""
    if kwargs or len(args) != 2:
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise NeedsFrameworkError(f"it is called in a way that tfport does not know: {error}") from None
    return function(*args, **kwargs)


@contextmanager
def reading_config() -> Iterator[None]:
    """JSON may hold anything in any place."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        StopIteration,
    ) as error:
        raise InvalidModelError(f"its configuration is damaged: {error!r}") from error


def _compute_dtype(policy: Any) -> DType | None:
    """None where the layer follows its inputs, or where "dtype" is that of its integer input."""
    name = policy["config"].get("name", policy["class_name"]) if isinstance(policy, dict) else policy
    if name in (None, "_infer", "infer"):
        return None
    if (dtype := DTYPES.get(name.removeprefix("mixed_"))) is None:
        raise NeedsFrameworkError(f"its dtype policy is {name!r}")
    return dtype if dtype.is_float else None
