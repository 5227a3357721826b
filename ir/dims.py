"""The algebra of dimensions: integers, and polynomials over symbols and a few opaque functions.

A symbol stands for one number in one run of the model (or in one trip of the loop that defines it).
`a == b` means *provably* equal, so `a != b` means only "not known to be equal"; `differ` proves inequality.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from tfport.ir.errors import InvalidModelError

_MAX_ATOMS = 32  # a longer expression becomes a fresh symbol, which keeps every operation O(1)
_serials = itertools.count(1)


class Atom(NamedTuple):
    """A symbol (no `args`), or the function `name` of `args`."""

    name: str
    serial: int = 0
    signed: bool = False
    args: tuple[_Terms, ...] = ()


_Terms: TypeAlias = tuple[tuple[tuple[Atom, ...], int], ...]  # sorted (product of atoms, coefficient)


class Expr:
    """A dimension that is not a known integer."""

    __slots__ = ("terms",)

    def __init__(self, terms: _Terms) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __repr__(self) -> str:
        return format_dim(self, lambda atom: f"_{atom.serial}")

    def __add__(self, other: Dim) -> Dim:
        return _collect((*self.terms, *_terms(other)))

    def __mul__(self, other: Dim) -> Dim:
        return _collect((tuple(sorted(a + b)), m * n) for a, m in self.terms for b, n in _terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * floordiv(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * floordiv(other, self)


Dim: TypeAlias = int | Expr


def symbol(name: str) -> Expr:
    """The dimension called `name`. Equal names are equal dimensions."""
    return _of_atom(Atom(name))


def fresh(*, signed: bool = False) -> Expr:
    """A number about which nothing is known, except that it is not negative unless `signed`."""
    return _of_atom(Atom("", next(_serials), signed))


def next_serial() -> int:
    """A mark in time: every symbol that `fresh` makes later has a greater serial."""
    return next(_serials)


def symbols(dim: Dim) -> Iterator[Atom]:
    for atoms, _ in _terms(dim):
        for atom in atoms:
            if not atom.args:
                yield atom
            for arg in atom.args:
                yield from symbols(Expr(arg))


def is_nonnegative(dim: Dim) -> bool:
    """Whether `dim >= 0` is provable."""
    return all(n >= 0 and not any(atom.signed for atom in atoms) for atoms, n in _terms(dim))


def differ(a: Dim, b: Dim) -> bool:
    """Whether `a != b` is provable."""
    return is_nonnegative(a - b - 1) or is_nonnegative(b - a - 1)


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def floordiv(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise InvalidModelError("integer division by zero")
    if isinstance(b, Expr):
        quotient = _exact_quotient(a, b)
        return _apply("floordiv", a, b) if quotient is None else quotient
    if isinstance(a, int):
        return a // b
    if b < 0:
        return floordiv(-a, -b)
    whole = _collect((atoms, n // b) for atoms, n in a.terms)
    rest = _collect((atoms, n % b) for atoms, n in a.terms)
    if isinstance(rest, int):
        return whole
    for atoms, n in rest.terms:  # (p // c + q) // b = (p + q * c) // (c * b)
        if n == 1 and len(atoms) == 1 and atoms[0].name == "floordiv" and atoms[0].args:
            p, c = map(_collect, atoms[0].args)
            if isinstance(c, int):
                return whole + floordiv(p + (rest - _of_atom(atoms[0])) * c, c * b)
    common = math.gcd(b, *(n for atoms, n in rest.terms if atoms))
    return whole + _apply("floordiv", _collect((atoms, n // common) for atoms, n in rest.terms), b // common)


def ceildiv(a: Dim, b: Dim) -> Dim:
    """For positive `b`."""
    return (a + b - 1) // b


def maximum(a: Dim, b: Dim) -> Dim:
    if is_nonnegative(a - b):
        return a
    if is_nonnegative(b - a):
        return b
    return _apply("max", *sorted((a, b), key=_terms))


def minimum(a: Dim, b: Dim) -> Dim:
    if is_nonnegative(a - b):
        return b
    if is_nonnegative(b - a):
        return a
    return _apply("min", *sorted((a, b), key=_terms))


def broadcast(*dims: Dim) -> Dim:
    """The size that `dims` broadcast to, given that they do."""
    known = {dim for dim in dims if isinstance(dim, int) and dim != 1}
    if len(known) > 1:
        raise InvalidModelError(f"sizes {' and '.join(map(str, sorted(known)))} do not broadcast")
    if known:
        return known.pop()
    parts: set[_Terms] = set()
    for dim in dims:
        if isinstance(dim, Expr):
            atom = as_atom(dim)
            parts.update(atom.args if atom and atom.name == "broadcast" and atom.args else [dim.terms])
    if len(parts) <= 1:
        return Expr(parts.pop()) if parts else 1
    return _apply("broadcast", *map(Expr, sorted(parts)))


FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "floordiv": floordiv,
    "max": maximum,
    "min": minimum,
    "broadcast": broadcast,
}


def as_atom(dim: Dim) -> Atom | None:
    """The atom that `dim` consists of, if it is just one."""
    match _terms(dim):
        case [[[atom], 1]]:
            return atom
    return None


def substitute(dim: Dim, value_of: Callable[[Atom], Dim]) -> Dim:
    """`dim` with each symbol replaced."""

    def replaced(atom: Atom) -> Dim:
        if atom.args:
            return FUNCTIONS[atom.name](*(substitute(_collect(arg), value_of) for arg in atom.args))
        return value_of(atom)

    return sum(n * product(map(replaced, atoms)) for atoms, n in _terms(dim))


def format_dim(dim: Dim, name_of_fresh: Callable[[Atom], str]) -> str:
    def format_atom(atom: Atom) -> str:
        if not atom.args:
            return atom.name or name_of_fresh(atom)
        args = [format_dim(_collect(arg), name_of_fresh) for arg in atom.args]
        return f"{atom.name}({','.join(args if atom.name == 'floordiv' else sorted(args))})"

    if isinstance(dim, int):
        return str(dim)
    terms = [("*".join(sorted(map(format_atom, atoms))), n) for atoms, n in dim.terms]
    text = ""
    for factors, n in sorted(terms, key=lambda term: (not term[0], term[0])):
        size = str(abs(n)) if not factors else factors if abs(n) == 1 else f"{abs(n)}*{factors}"
        text += ("-" if n < 0 else "+") + size
    return text.removeprefix("+")


def _terms(dim: Dim) -> _Terms:
    return dim.terms if isinstance(dim, Expr) else (((), int(dim)),) if dim else ()


def _of_atom(atom: Atom) -> Expr:
    return Expr((((atom,), 1),))


def _collect(terms: Iterable[tuple[tuple[Atom, ...], int]]) -> Dim:
    sums: dict[tuple[Atom, ...], int] = {}
    for atoms, n in terms:
        sums[atoms] = sums.get(atoms, 0) + n
    kept = tuple(sorted(term for term in sums.items() if term[1]))
    if not kept or (len(kept) == 1 and not kept[0][0]):
        return kept[0][1] if kept else 0
    return Expr(kept) if _count_atoms(kept) <= _MAX_ATOMS else _abbreviation(kept)


@functools.lru_cache(1024)
def _abbreviation(terms: _Terms) -> Expr:
    """A symbol for a long expression: the same one each time, so that equal sizes stay provably equal."""
    return fresh(signed=not is_nonnegative(Expr(terms)))


def _count_atoms(terms: _Terms) -> int:
    return sum(1 + sum(map(_count_atoms, atom.args)) for atoms, _ in terms for atom in atoms)


def _apply(name: str, *args: Dim) -> Dim:
    signs = [is_nonnegative(arg) for arg in args]
    nonnegative = name == "broadcast" or (any(signs) if name == "max" else all(signs))
    return _collect([((Atom(name, 0, not nonnegative, tuple(map(_terms, args))),), 1)])


def _exact_quotient(a: Dim, b: Expr) -> Dim | None:
    """`a / b` by polynomial long division, if it leaves no remainder."""

    def leading(terms: _Terms) -> tuple[tuple[Atom, ...], int]:
        return max(terms, key=lambda term: (len(term[0]), term[0][::-1]))

    divisor_atoms, divisor = leading(b.terms)
    quotient: Dim = 0
    for _ in range(_MAX_ATOMS):
        if a == 0:
            return quotient
        atoms, n = leading(_terms(a))
        left = list(atoms)
        for atom in divisor_atoms:
            if atom not in left:
                return None
            left.remove(atom)
        if n % divisor:
            return None
        step = _collect([(tuple(left), n // divisor)])
        quotient, a = quotient + step, a - step * b
    return None
