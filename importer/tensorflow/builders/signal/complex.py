"""The ops that make complex numbers and take them apart."""

from __future__ import annotations

from tfport.importer.builder import DirectBuilder, Results, TFNode, registry
from tfport.importer.tensorflow.builders.arithmetic import conjugate
from tfport.ir import Graph, Value, fn, ops

_INSIDE_ONLY = "complex tensors cannot be the model's inputs or outputs"

for _name, _op in {"Complex": ops.Complex(), "Conj": ops.Conj(), "Imag": ops.Imag(), "Real": ops.Real()}.items():
    registry.add(_name, DirectBuilder(_op, _INSIDE_ONLY))
registry.add(
    "ComplexAbs", DirectBuilder(ops.Modulus(), "of a float32 FFT, only magnitudes from 1e-19 to 1e19 are exact")
)


def parts_of(z: Value) -> list[Value]:
    return [fn.apply(ops.Real(), z), fn.apply(ops.Imag(), z)]


@registry.lowering("Angle", limits=_INSIDE_ONLY)
def angle(g: Graph, node: TFNode, z: Value) -> Results:
    return g.emit(ops.Atan2(), *reversed(parts_of(z)))


@registry.lowering("ConjugateTranspose", ranks=(None, 1), limits="perm must be constant")
def conjugate_transpose(g: Graph, node: TFNode, x: Value, perm: Value) -> Results:
    return conjugate(fn.transpose(x, fn.normal_axes(x, node.ints(perm, "perm"))))
