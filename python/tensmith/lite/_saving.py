"""Writes the live objects of TensorFlow and Keras as files that Tensmith reads.

Whoever has such an object has imported its library already, so nothing here loads one.
"""

import contextlib
import importlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensmith.errors import UsageError

_DEFAULT_KEY = "serving_default"


@dataclass(frozen=True)
class Saved:
    """A model's path, with what to convert of it."""

    path: Path
    signatures: list[str] | None = None
    tags: list[str] | None = None
    outputs: list[str] | None = None


def _packages_of(value: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}


def check_keras(model: object) -> None:
    if not _packages_of(model) & {"keras", "tf_keras"} or not hasattr(model, "predict"):
        raise UsageError(f"expected a Keras model, but found {type(model).__name__}")


def check_functions(functions: Any) -> None:
    if not isinstance(functions, list | tuple) or not functions:
        raise UsageError("expected a list of one or more concrete functions")
    for function in functions:
        if "tensorflow" not in _packages_of(function) or not hasattr(function, "structured_input_signature"):
            advice = "; call its get_concrete_function" if hasattr(function, "get_concrete_function") else ""
            raise UsageError(f"expected a concrete function, but found {type(function).__name__}{advice}")


def save_keras(model: Any, folder: Path) -> Saved:
    """A SavedModel holds custom layers too, and has the names that TensorFlow's converter gives."""
    if not model.built:
        raise UsageError(f"the Keras model '{model.name}' has no input shapes yet; call it or build it first")
    path = folder / "saved_model"
    keras = importlib.import_module("tf_keras" if "tf_keras" in _packages_of(model) else "keras")
    if not hasattr(keras, "ops"):
        model.save(str(path), save_format="tf", include_optimizer=False)
    elif keras.backend.backend() == "tensorflow":
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(path))
    else:
        model.save(str(path := folder / "model.keras"))
        return Saved(path)
    return Saved(path, [_DEFAULT_KEY])


def save_functions(functions: Sequence[Any], trackable: Any, folder: Path) -> Saved:
    check_functions(functions)
    tf = importlib.import_module("tensorflow")
    # A tf.function, which scripts often give here, cannot be the root of a SavedModel.
    if trackable is not None and not hasattr(trackable, "get_concrete_function") and trackable not in functions:
        keys = [_DEFAULT_KEY] if len(functions) == 1 else [function.graph.name for function in functions]
        if len(set(keys)) < len(keys):
            raise UsageError(f"each function becomes the signature of its name, but these repeat: {', '.join(keys)}")
        tf.saved_model.save(trackable, str(folder / "saved_model"), dict(zip(keys, functions, strict=True)))
        return Saved(folder / "saved_model", sorted(keys))
    if len(functions) > 1:
        raise UsageError("several concrete functions need the trackable_obj that holds their variables")
    freezing = importlib.import_module("tensorflow.python.framework.convert_to_constants")
    frozen = freezing.convert_variables_to_constants_v2(functions[0], lower_control_flow=False)
    # A graph's inputs are in the order of its nodes.
    graph, places = frozen.graph.as_graph_def(), {tensor.op.name: place for place, tensor in enumerate(frozen.inputs)}
    graph.node.sort(key=lambda node: places.get(node.name, len(places)))
    outputs = [tensor.name.removesuffix(":0") for tensor in frozen.outputs]
    if not outputs:
        raise UsageError("the concrete function returns no tensor")
    # An input stays even if nothing reads it.
    next(node for node in graph.node if node.name == frozen.outputs[0].op.name).input.extend(
        f"^{name}" for name in places
    )
    path = folder / "frozen.pb"
    path.write_bytes(graph.SerializeToString())
    return Saved(path, outputs=outputs)
