"""Gives each stored weight to its one layer. A file in which that is in doubt is refused."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfport.importer.keras.files import Listed, Nested
from tfport.importer.keras.layers import LAYERS
from tfport.importer.keras.model import Dialect, Layer
from tfport.ir import Array, InvalidModelError

Named = Sequence[tuple[str, Array]]

_NEVER_TRAINED = ("moving_", "renorm_", "mean", "variance", "count", "vector_u")  # how their roles start
_TELLING_ROLES = ("kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance", "embeddings")
_TRAINING_STATE = re.compile(r"(^|/)_?(\w*metric\w*|\w*optimizer\w*|\w*loss\w*|\w*seed_generator|_?random_generator)/")
_IN_A_CELL = ("ConvLSTM", "GRU", "LSTM", "SimpleRNN")  # layers whose weights Keras keeps in a cell


class Slot(NamedTuple):
    layer: Layer
    role: str

    def __repr__(self) -> str:
        return f"the {self.role} of {self.layer}"


def _own_slots(layer: Layer) -> list[Slot]:
    is_tabled = layer.kind in LAYERS and not layer.is_operation
    return [Slot(layer, role) for role in LAYERS[layer.kind].roles(layer.config)] if is_tabled else []


def _slots(layer: Layer) -> list[Slot]:
    return [slot for inner in layer.walk() for slot in _own_slots(inner)]


def _fill(slots: Sequence[Slot], arrays: Sequence[Array]) -> None:
    for slot, array in zip(slots, arrays, strict=True):
        if array.dtype.kind not in "iuf" and array.dtype.name != "bfloat16":
            raise InvalidModelError(f"{slot} is stored as {array.dtype}; expected numbers")
        slot.layer.weights[slot.role] = array


def _unclaimed(name: str) -> InvalidModelError:
    return InvalidModelError(f"no layer of its configuration takes the stored weight {name!r}")


def assign_listed(model: Layer, stored: Listed, dialect: Dialect) -> None:
    """By name, or as Keras does it, by order: a file of weights may come from a model with other names."""
    groups = {name: weights for name, weights in stored.layers.items() if weights}
    layers = list({id(layer): layer for layer in model.sublayers() if _slots(layer)}.values())
    if "" in groups:
        raise _unclaimed(groups[""][0][0])
    if len(groups) != len(layers):
        raise InvalidModelError(f"it stores weights for {len(groups)} layers, but {len(layers)} of its layers have any")
    is_named_alike = groups.keys() == {layer.name for layer in layers}
    for layer, name in zip(layers, groups, strict=True):
        _assign_group(layer, groups[layer.name if is_named_alike else name], dialect)


def _assign_group(layer: Layer, weights: Named, dialect: Dialect) -> None:
    """A layer that nested models share is stored once."""
    slots = _in_saved_order(layer, dialect)
    keys = [(slot.layer.name, _role(slot.role)) for slot in slots]
    by_name = {(path.split("/")[-2:][0], _role(path)): array for path, array in weights}
    if len(by_name) == len(weights) and by_name.keys() == set(keys):  # surer than old files' flags for training
        return _fill(slots, [by_name[key] for key in keys])
    places = list(range(len(slots)))
    if len(slots) != len(weights):
        firsts = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        if len(firsts) != len(weights):
            raise InvalidModelError(f"{layer} has {len(slots)} weights, but the file stores {len(weights)} for it")
        places = [firsts[key] for key in keys]
    for slot, (path, _) in zip(slots, (weights[place] for place in places), strict=True):
        if _role(path) != _role(slot.role) and {_role(path), _role(slot.role)} <= set(_TELLING_ROLES):
            raise InvalidModelError(f"it stores {path!r} where {slot} belongs")
    _fill(slots, [weights[place][1] for place in places])


def _role(path: str) -> str:
    """Keras 2 calls the kernel of a depthwise convolution otherwise than Keras 3."""
    return re.sub(r"(_\d+)?(:\d+)?$", "", path.rpartition("/")[2]).removeprefix("depthwise_")


def _in_saved_order(layer: Layer, dialect: Dialect) -> list[Slot]:
    """What is trained, and then the rest. Keras 3 asks each weight, and Keras 2 each model on the way to it."""

    def is_trained(slot: Slot) -> bool:
        return bool(slot.layer.config.get("trainable", True)) and not slot.role.startswith(_NEVER_TRAINED)

    def split(layer: Layer) -> tuple[list[Slot], list[Slot]]:
        own = _own_slots(layer)
        trained, rest = list(filter(is_trained, own)), [slot for slot in own if not is_trained(slot)]
        for inner_trained, inner_rest in map(split, layer.sublayers()):
            trained, rest = trained + inner_trained, rest + inner_rest
        return (trained, rest) if layer.config.get("trainable", True) or dialect.major >= 3 else ([], trained + rest)

    if dialect.major >= 3 and not layer.config.get("trainable", True):
        return _slots(layer)
    return [slot for part in split(layer) for slot in part]


def assign_nested(model: Layer, stored: Nested, dialect: Dialect) -> None:
    """Paths are compared without their underscores, which differ between releases."""
    folders: dict[str, dict[str, Array]] = defaultdict(dict)
    spellings = {}
    for path, array in stored.arrays.items():
        if not _TRAINING_STATE.search(path):
            folder, _, number = path.rpartition("/")
            folders[_plain(folder)][number], spellings[_plain(folder)] = array, folder
    for layer, place in _places(model, "", dialect, set()):
        is_in_cell = layer.kind.startswith(_IN_A_CELL) and not layer.kind.endswith("Cell")
        folder, slots = _plain(f"{place}{'cell/' * is_in_cell}vars"), _own_slots(layer)
        if not slots or (layer.weights and folder not in folders):
            continue
        arrays, owner = folders.pop(folder, {}), stored.owners.get(spellings.get(folder, ""), layer.name)
        if layer.kind == "SpectralNormalization":  # it lists its layer's kernel again
            arrays = {"0": arrays[max(arrays)]} if arrays else {}
        if arrays.keys() != set(map(str, range(len(slots)))):
            raise InvalidModelError(f"{layer} has {len(slots)} weights, but the file stores {len(arrays)} for it")
        if owner != layer.name and owner in _names_beside(model, layer):
            raise InvalidModelError(f"it stores the weights of {owner!r} where those of {layer} belong")
        _fill(slots, [arrays[str(number)] for number in range(len(slots))])
    if folders:
        raise _unclaimed(spellings[min(folders)])


def _names_beside(model: Layer, layer: Layer) -> set[str]:
    owner = next(outer for outer in model.walk() if layer in outer.sublayers())
    return {sibling.name for sibling in owner.sublayers()} if owner.network else set()


def _plain(path: str) -> str:
    """One class is exported under another name than it has."""
    return re.sub(r"_(?!\d+(/|$))", "", path.lower()).replace("groupedquery", "groupquery")


def _places(layer: Layer, place: str, dialect: Dialect, seen: set[Layer]) -> Iterator[tuple[Layer, str]]:
    """The items of a list go by their class, and are counted. Keras 2.13 counts a layer with weights twice."""
    seen.add(layer)
    yield layer, place
    for attribute, child in layer.children.items():
        if isinstance(child, Layer):
            yield from _places(child, f"{place}{attribute}/", dialect, seen)
            continue
        counts = Counter[str]()
        for item in dict.fromkeys(child):
            if item.is_operation or (item in seen and (2, 14) <= dialect.version < (3, 0)):
                continue
            name = f"{item.stored_as}_{count}" if (count := counts[item.stored_as]) else item.stored_as
            is_twice = dialect.version < (2, 14) and layer.network is not None and bool(_slots(item))
            counts[item.stored_as] += 1 + is_twice
            yield from _places(item, f"{place}{attribute}/{name}/", dialect, seen)


def assign_named(model: Layer, weights: Named) -> None:
    """As TensorFlow.js stores them: each under a path that holds its layer's name, and ends in its role."""
    owners = {layer.name: layer for layer in _outermost_layers(model) if _slots(layer)}
    groups: dict[str, list[tuple[str, Array]]] = defaultdict(list)
    for path, array in weights:
        scopes = path.split("/")[-2::-1]
        names = [*scopes, *(re.sub(r"_\d+$", "", scope) for scope in scopes)]
        if (name := next((name for name in names if name in owners), None)) is None:
            raise _unclaimed(path)
        groups[name].append((path, array))
    for name, layer in owners.items():
        slots, left = _slots(layer), groups[name]
        if len(slots) != len(left):
            raise InvalidModelError(f"{layer} has {len(slots)} weights, but the file stores {len(left)} for it")
        for slot in slots:
            fits = [item for item in left if _role(item[0]) == _role(slot.role) or len(slots) == 1]
            fits = [item for item in fits if slot.layer.name in item[0].split("/")] or fits
            if not fits:
                raise InvalidModelError(f"it does not store {slot}")
            left = [item for item in left if item is not fits[0]]
            _fill([slot], [fits[0][1]])
    for layer in _outermost_layers(model):
        if layer.name in owners and layer is not (twin := owners[layer.name]):
            _fill(_slots(layer), [slot.layer.weights[slot.role] for slot in _slots(twin)])


def _outermost_layers(model: Layer) -> Iterator[Layer]:
    """Those of the model and of the models in it, but not what they wrap."""
    for layer in model.sublayers():
        wrapped = next((inner for inner in layer.walk() if inner.network), None)
        yield from [layer] if wrapped is None else _outermost_layers(wrapped)
