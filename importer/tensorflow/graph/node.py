"""A TensorFlow node as builders see it, with the checks that they share."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import takewhile
from typing import Any

from tfport.importer.signature import TensorName
from tfport.importer.tensorflow.schema.attributes import decode_attribute
from tfport.importer.tensorflow.schema.op_spec import Argument, OpSpec, op_spec
from tfport.ir import Array, DType, InvalidModelError, Shape, Tensor, UnsupportedError, Value

MAX_CUSTOM_OUTPUTS = 1024
_REQUIRED: Any = object()
_PYTHON_TYPES = {"string": str, "int": int, "float": float, "bool": bool, "type": DType, "shape": Shape, "func": str}
_PYTHON_TYPES["tensor"] = Tensor

# What is known about an op that TensorFlow does not define is kept in attributes, which every copy of a node gets.
_DECLARED = "_declared_outputs"  # for each port, its name and type
_UNPLACED = "_unplaced_outputs"  # the names by which outputs are read, if nothing tells their ports


class TFNode:
    """`attrs` are Python values, and `protos` are `AttrValue`s, decoded when first asked for.

    The errors that the methods make need not name the node: the importer puts its op and name in front.
    """

    __slots__ = ("attrs", "controls", "inputs", "name", "op", "protos", "spec", "used_outputs")

    def __init__(
        self,
        name: str,
        op: str,
        inputs: Sequence[TensorName] = (),
        controls: Sequence[str] = (),
        attrs: Mapping[str, Any] | None = None,
        protos: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.op = name, op
        self.inputs, self.controls = list(inputs), list(controls)
        self.attrs = dict(attrs or {})
        self.protos: Mapping[str, Any] = {} if protos is None else protos
        self.spec: OpSpec | None = op_spec(op)
        self.used_outputs: Container[int] = range(2**31)  # while the node is lowered: the ports that anything reads

    def __repr__(self) -> str:
        return f"{self.op} {self.name!r}"

    def has_attr(self, name: str) -> bool:
        """Whether the node itself sets the attribute."""
        return name in self.attrs or name in self.protos

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """The node's value, else TensorFlow's default for the op, else `default`. See `decode_attribute`."""
        if name in self.attrs:
            return self.attrs[name]
        if name in self.protos:
            value = self.attrs[name] = decode_attribute(self.protos[name])
            self._check_kind(name, value)
            return value
        if self.spec and name in self.spec.defaults:
            return decode_attribute(self.spec.defaults[name])
        if default is _REQUIRED:
            raise self.invalid(f"the attribute {name} is missing")
        return default

    def all_attrs(self) -> dict[str, Any]:
        """Every attribute that bears on the op's meaning, defaults included, sorted by name."""
        names = {*self.attrs, *self.protos, *(self.spec.defaults if self.spec else ())}
        return {name: self.attr(name) for name in sorted(names) if not name.startswith("_")}

    def functions(self) -> list[str]:
        """The names of the functions that the node's attributes refer to."""
        found = [self.attr(name, ()) for name in self.spec.function_attrs] if self.spec else []
        return [name for item in found for name in ([item] if isinstance(item, str) else item)]

    def argument_length(self, argument: Argument) -> int | None:
        """How many tensors an input or output of the op holds; None if the attribute that says so is missing."""
        if argument.count_attr:
            count: int | None = self.attr(argument.count_attr, None)
            return count
        if argument.types_attr:
            types = self.attr(argument.types_attr, None)
            return None if types is None else len(types)
        return 1

    def output_count(self) -> int | None:
        if _DECLARED in self.attrs:
            return len(self.attrs[_DECLARED])
        lengths = [self.argument_length(argument) for argument in self.spec.outputs] if self.spec else [None]
        return None if None in lengths else sum(length or 0 for length in lengths)

    def lacks_output(self, port: int) -> bool:
        """False where the number of outputs is not known."""
        return (count := self.output_count()) is not None and port >= count

    def output_dtype(self, port: int) -> DType | None:
        """The declared type of an output, if the node has one."""
        if port < len(declared := self.attrs.get(_DECLARED, ())):
            dtype: DType | None = declared[port][1]
            return dtype
        for argument in self.spec.outputs if self.spec else ():
            if port < (length := self.argument_length(argument) or 0):
                types = self.attr(argument.types_attr) if argument.types_attr else None
                return types[port] if types else argument.dtype or self.attr(argument.type_attr, None)
            port -= length
        return None

    def declare(self, spec: OpSpec) -> None:
        """Take the outputs and defaults of an op that TensorFlow does not define from the model's own definition."""
        defined = TFNode(self.name, self.op, attrs=self.attrs, protos=self.protos)
        defined.spec = spec
        if (count := defined.output_count()) is not None and count <= MAX_CUSTOM_OUTPUTS:
            names = [output.name for output in spec.outputs for _ in range(defined.argument_length(output) or 0)]
            self.attrs[_DECLARED] = tuple((name, defined.output_dtype(port)) for port, name in enumerate(names))
        self.attrs.update((name, defined.attr(name)) for name in spec.defaults)

    def first_port(self, argument: str) -> int:
        """Where an output starts, given the name that functions use for it. See `check_output_order`."""
        if self.spec is not None:
            before = takewhile(lambda output: output.name != argument, self.spec.outputs)
            return sum(self.argument_length(output) or 0 for output in before)
        if _DECLARED in self.attrs:
            names = [name for name, _ in self.attrs[_DECLARED]]
            return names.index(argument) if argument in names else len(names)
        if len(self.attr("_output_shapes", ())) != 1:
            self.attrs[_UNPLACED] = tuple(sorted({*self.attrs.get(_UNPLACED, ()), argument}))
        return 0

    def check_output_order(self, count: int | None) -> None:
        """Refuse a node whose outputs are read by names that no definition orders, unless it has just one.

        `count` is how many outputs its builder knows of.
        """
        if (names := self.attrs.get(_UNPLACED)) and (len(names) > 1 or count != 1):
            raise self.unsupported(
                f"a function reads its outputs by name ({', '.join(names)}), and the model does not define the op, "
                "so their order is unknown; convert a SavedModel or checkpoint, which holds the definition"
            )

    def invalid(self, reason: str) -> InvalidModelError:
        """The error for a node that TensorFlow would reject too."""
        return InvalidModelError(reason)

    def unsupported(self, reason: str) -> UnsupportedError:
        """The error for a valid node that cannot be converted exactly."""
        return UnsupportedError(reason)

    def expect_inputs(self, count: int) -> None:
        if len(self.inputs) != count:
            raise self.invalid(f"has {len(self.inputs)} inputs; expected {count}")

    def expect_rank(self, value: Value, role: str, *ranks: int) -> None:
        if value.rank not in ranks:
            raise self.invalid(f"{role} has shape {value.shape}; expected rank {' or '.join(map(str, ranks))}")

    def const(self, value: Value, role: str) -> Array:
        """The value of an operand that has to be known at conversion time."""
        if (const := value.const) is None:
            raise self.unsupported(f"{role} must be a constant, but depends on the model's inputs")
        return const

    def ints(self, value: Value, role: str) -> list[int]:
        """A constant integer operand, flattened."""
        if not value.dtype.is_integer:
            raise self.invalid(f"{role} is {value.type}; expected integers")
        return [int(item) for item in self.const(value, role).flat]

    def integer(self, value: Value, role: str) -> int:
        """A constant integer scalar."""
        if not value.dtype.is_integer or not value.shape.admits(Shape([])):
            raise self.invalid(f"{role} is {value.type}; expected an integer scalar")
        return int(self.const(value, role))

    def _check_kind(self, name: str, value: Any) -> None:
        if self.spec is None or (kind := self.spec.kinds.get(name)) is None:
            return
        item_type = _PYTHON_TYPES.get(kind.removeprefix("list(").removesuffix(")"))
        is_list = isinstance(value, tuple)
        if is_list != kind.startswith("list") or any(type(x) is not item_type for x in (value if is_list else [value])):
            del self.attrs[name]
            raise self.invalid(f"the attribute {name} is {value!r}; expected {kind}")
