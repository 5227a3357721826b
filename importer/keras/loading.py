"""Loads a file with the installed Keras: as an oracle, and for the files that need it."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tfport.importer.keras.files import KerasFile
from tfport.ir import InvalidModelError, UnsupportedError
from tfport.ir.libraries import import_extra

_THEANO_DIFFERS = re.compile(r"Conv|Pooling")


def load_with_keras(path: Path, file: KerasFile, *, safe_mode: bool, objects: Mapping[str, Any]) -> Any:
    """Without `safe_mode`, this runs any Python code that the file holds. `objects` are the user's own, by name."""
    classes = {str(item.get("class_name")) for item in _dictionaries(file.config)}
    # Keras 3 guards its own format. The other loaders have run a Lambda layer's code in safe mode too.
    unsafe = {"__lambda__"} if file.dialect.major >= 3 and file.suffix == ".keras" else {"__lambda__", "Lambda"}
    if safe_mode and classes & unsafe:
        raise UnsupportedError(
            f"{path} holds Python code, as in a Lambda layer, which loading it would run; "
            "if you trust the file, pass --no-safe-mode (safe_mode=False in Python)"
        )
    if file.dialect.backend == "theano" and any(map(_THEANO_DIFFERS.search, classes)):
        raise UnsupportedError(f"{path} was written on Theano, whose convolutions and pools no Keras of today computes")
    keras = _keras_for(file, f"loading {path}")
    objects = {**({} if safe_mode else _script_imports(keras)), **objects}
    try:
        if file.suffix == ".json":
            with _lambdas_allowed(keras, not safe_mode):
                model = keras.models.model_from_json(json.dumps(file.config), objects)
            model.load_weights(os.path.abspath(file.others[0]))
        else:
            with _named(path, file.suffix) as name:
                model = keras.models.load_model(name, objects, compile=False, safe_mode=safe_mode)
    except Exception as error:  # Keras raises every kind
        raise InvalidModelError(f"Keras cannot load {path}: {_root_cause(error)}") from error
    if file.dialect.overrides_training:
        _forget_training(model)
    return model


def _forget_training(model: Any) -> None:
    """A later Keras would obey the recorded flags, and so augment images at inference."""
    for layer in model._flatten_layers():
        for node in layer._inbound_nodes:
            if node.arguments.kwargs.get("training") is True:
                node.arguments.kwargs["training"] = False


def _keras_for(file: KerasFile, purpose: str) -> Any:
    """On TensorFlow, whatever the user's own choice of backend. Up to TensorFlow 2.15, `keras` is Keras 2."""
    import_extra("tensorflow", purpose) if "keras" in sys.modules else _import_on_tensorflow(purpose)
    keras = import_extra("tf_keras" if file.dialect.major < 3 and find_spec("tf_keras") else "keras", purpose)
    if (int(keras.__version__.partition(".")[0]) >= 3) != (file.dialect.major >= 3):
        package = "tf-keras" if file.dialect.major < 3 else "'keras>=3'"
        raise UnsupportedError(f"{purpose} needs the Keras that wrote it, {file.dialect}; run `pip install {package}`")
    return keras


def _import_on_tensorflow(purpose: str) -> None:
    before = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        import_extra("tensorflow", purpose)
        import_extra("keras", purpose)
    finally:
        os.environ.pop("KERAS_BACKEND") if before is None else os.environ.update(KERAS_BACKEND=before)


def _script_imports(keras: Any) -> dict[str, Any]:
    """What a Lambda's script had imported, most likely. Keras 3 runs it among the globals of one of its modules."""
    names = {"tf": sys.modules["tensorflow"], "keras": keras, "K": keras.backend, "np": np}
    if hasattr(keras, "ops"):
        names |= {"ops": keras.ops, "K": import_module("keras._tf_keras.keras.backend")}
        module = vars(import_module("keras.src.utils.python_utils"))
        module |= names | module
    return names


@contextmanager
def _lambdas_allowed(keras: Any, is_allowed: bool) -> Iterator[None]:
    scope = import_module(f"{keras.__name__}.src.saving.serialization_lib").SafeModeScope
    with scope(not is_allowed):
        yield


def _dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item


@contextmanager
def _named(file: Path, suffix: str) -> Iterator[str]:
    """Keras chooses its loader by the name, so a file with another extension is loaded from a copy."""
    if file.suffix == suffix or file.is_dir():
        yield os.path.abspath(file)  # Keras would fetch a name that looks like a URL
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(file, os.path.join(folder, f"model{suffix}"))


def _root_cause(error: BaseException) -> str:
    """Keras wraps an error in others, each of which prints a whole configuration."""
    while (inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__)) is not None:
        error = inner
    return " ".join(str(error).partition("Full object config")[0].split())[:400].rstrip(".") + "."
