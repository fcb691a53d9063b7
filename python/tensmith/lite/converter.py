"""Stands in for `tf.lite.TFLiteConverter`, with the classes of its settings."""

import enum
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from tensmith import commands
from tensmith._instance import open_model
from tensmith.errors import ConversionWarning, UnknownNameError, UsageError
from tensmith.lite import _saving
from tensmith.lite._saving import Saved
from tensmith.options import ConvertOptions, PathLike

Scheme = Literal["f16", "dynamic", "int8", "int16x8"]


class _Named(enum.Enum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> str:
        return name

    def __str__(self) -> str:
        return self.name


class Optimize(_Named):
    """Any of the first three turns quantisation on."""

    DEFAULT = enum.auto()
    OPTIMIZE_FOR_SIZE = enum.auto()
    OPTIMIZE_FOR_LATENCY = enum.auto()
    EXPERIMENTAL_SPARSITY = enum.auto()


class OpsSet(_Named):
    TFLITE_BUILTINS = enum.auto()
    SELECT_TF_OPS = enum.auto()
    TFLITE_BUILTINS_INT8 = enum.auto()
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = enum.auto()
    EXPERIMENTAL_STABLEHLO_OPS = enum.auto()

    @staticmethod
    def get_options() -> list[str]:
        return [str(option) for option in OpsSet]


class RepresentativeDataset:
    """Holds a function that yields typical inputs. The function by itself serves as well."""

    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class TargetSpec:
    """The ops and the types that the result may use. The two experimental arguments have no effect."""

    def __init__(
        self,
        supported_ops: Iterable[Any] | None = None,
        supported_types: Iterable[Any] | None = None,
        experimental_select_user_tf_ops: Iterable[str] | None = None,
        experimental_supported_backends: Iterable[str] | None = None,
    ) -> None:
        self.supported_ops = {OpsSet.TFLITE_BUILTINS} if supported_ops is None else supported_ops
        self.supported_types = set() if supported_types is None else supported_types
        self.experimental_select_user_tf_ops = experimental_select_user_tf_ops or set()
        self.experimental_supported_backends = experimental_supported_backends


_INT16_OPS = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
_INTERFACE_TYPES = {"int8": ("float32", "int8", "uint8"), "int16x8": ("float32", "int16")}
# The last release whose FULLY_CONNECTED has one scale for all of its weights.
_PER_TENSOR_DENSE_RUNTIME = "2.16"


class TFLiteConverter:
    """Converts a model to the bytes of a .tflite file. Make one with a `from_` method, set its attributes, and convert.

    TensorFlow's own enums and dtypes may stand for ours and for NumPy's.
    """

    def __init__(self, funcs: Sequence[Any], trackable_obj: Any = None) -> None:
        self._save: Callable[[Path], Saved] = lambda folder: _saving.save_functions(funcs, trackable_obj, folder)
        self.optimizations: Iterable[Any] = set()
        self.representative_dataset: Any = None
        self.target_spec: Any = TargetSpec()
        self.inference_input_type: Any = np.float32
        self.inference_output_type: Any = np.float32
        self.allow_custom_ops = False
        self._experimental_disable_per_channel = False
        self._experimental_disable_per_channel_quantization_for_dense_layers = False
        self._experimental_use_buffer_offset = False
        # These choose between the inner workings of TensorFlow's converter, and have no effect here.
        self.experimental_new_converter = True
        self.experimental_new_quantizer = True
        self.experimental_new_dynamic_range_quantizer = True
        self.experimental_enable_resource_variables = True
        self._experimental_lower_tensor_list_ops = True
        self.exclude_conversion_metadata = False
        self.report: str | None = None
        """What `tensmith convert` would have printed for the last conversion."""

    @classmethod
    def from_saved_model(
        cls, saved_model_dir: PathLike, signature_keys: Iterable[str] | None = None, tags: Iterable[str] | None = None
    ) -> Self:
        """By default it converts all signatures of the graph that serves. This needs no TensorFlow."""
        path, tag_list = Path(os.fsdecode(saved_model_dir)).absolute(), _listed(tags) or None
        known = open_model(path, {"tags": tag_list, "map": True}).signatures()
        keys = _listed(signature_keys) or known
        for key in keys:
            if key not in known:
                raise UnknownNameError(f"the model has no signature {key!r}; it has {', '.join(map(repr, known))}")
        converter = cls([])
        converter._save = lambda folder: Saved(path, sorted(set(keys)), tag_list)
        return converter

    @classmethod
    def from_keras_model(cls, model: Any) -> Self:
        """Takes a model of Keras 3 or of tf-keras, with the weights that it has when it is converted."""
        _saving.check_keras(model)
        converter = cls([])
        converter._save = lambda folder: _saving.save_keras(model, folder)
        return converter

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> Self:
        """Several functions, and variables that are assigned, need the object that holds the variables."""
        _saving.check_functions(funcs)
        return cls(list(funcs), trackable_obj)

    def convert(self) -> bytes:
        """Converts, and checks that the result computes what the model does."""
        ops = _members(OpsSet, self.target_spec.supported_ops, "target_spec.supported_ops")
        if OpsSet.EXPERIMENTAL_STABLEHLO_OPS in ops:
            raise UsageError("a .tflite of StableHLO ops cannot be written; tensmith.convert writes StableHLO as text")
        with tempfile.TemporaryDirectory(prefix="tensmith-") as folder:
            saved = self._save(Path(folder))
            options: ConvertOptions = {
                "tags": saved.tags,
                "signature": saved.signatures,
                "outputs": saved.outputs,
                "tensor_names": True,
                "allow_flex": OpsSet.SELECT_TF_OPS in ops,
                "allow_custom_ops": bool(self.allow_custom_ops),
                "external_buffers": bool(self._experimental_use_buffer_offset),
            }
            options.update(self._quantization(saved, ops))
            written = commands.convert(saved.path, Path(folder) / "converted.tflite", **options)
            self.report = written.text
            if OpsSet.TFLITE_BUILTINS not in ops and (
                floats := re.search(r"^\d+ layers? left in float:(\n  .*)*", written.text, re.MULTILINE)
            ):
                warnings.warn(floats[0], ConversionWarning, stacklevel=2)
            return written.path.read_bytes()

    def _quantization(self, saved: Saved, ops: set[Any]) -> ConvertOptions:
        scheme = self._scheme(saved, ops)
        allowed = _INTERFACE_TYPES.get(scheme or "", ("float32",))
        types: list[Any] = []
        for attribute in ("inference_input_type", "inference_output_type"):
            types.append(_type_name(getattr(self, attribute) or np.float32, attribute))
            if types[-1] not in allowed:
                advice = "" if len(allowed) > 1 else "; others need optimizations and a representative_dataset"
                raise UsageError(f"{attribute} must be {' or '.join(allowed)}, but is {types[-1]}{advice}")
        if scheme is None:
            return {}
        options: ConvertOptions = {"quantize": scheme}
        if scheme != "f16":
            options["per_tensor"] = bool(self._experimental_disable_per_channel)
        if self._experimental_disable_per_channel_quantization_for_dense_layers:
            options["runtime"] = _PER_TENSOR_DENSE_RUNTIME
        if scheme in _INTERFACE_TYPES:
            options["input_type"], options["output_type"] = types
            if self.representative_dataset is not None:
                options["calibration"] = _samples(self.representative_dataset, saved.signatures or [])
        return options

    def _scheme(self, saved: Saved, ops: set[Any]) -> Scheme | None:
        optimizations = _members(Optimize, self.optimizations, "optimizations")
        if Optimize.EXPERIMENTAL_SPARSITY in optimizations:
            warnings.warn("EXPERIMENTAL_SPARSITY has no effect: weights stay dense", ConversionWarning, stacklevel=4)
        quantizes = bool(optimizations - {Optimize.EXPERIMENTAL_SPARSITY})
        types = {_type_name(dtype, "target_spec.supported_types") for dtype in self.target_spec.supported_types or ()}
        narrowest = min(types, key=lambda name: 2 if name == "bfloat16" else np.dtype(name).itemsize, default="int8")
        needs_integers = bool(ops & {OpsSet.TFLITE_BUILTINS_INT8, _INT16_OPS}) and OpsSet.TFLITE_BUILTINS not in ops
        if OpsSet.TFLITE_BUILTINS_INT8 in ops and needs_integers and narrowest != "int8":
            raise UsageError(f"TFLITE_BUILTINS_INT8 needs int8 among the supported_types, which are {sorted(types)}")
        if quantizes and narrowest == "float16":
            return "f16"
        has_ranges = self.representative_dataset is not None or ((quantizes or needs_integers) and _has_ranges(saved))
        if not has_ranges and (needs_integers or types == {"int8"}):
            raise UsageError("full integer quantization needs a representative_dataset")
        if not quantizes or narrowest not in ("int8", "int16"):
            return None
        return "dynamic" if not has_ranges else "int16x8" if _INT16_OPS in ops else "int8"


def _listed(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _members(kind: type[_Named], given: Any, attribute: str) -> set[Any]:
    """Ours, by the names of any enum's members."""
    items = [given] if isinstance(given, enum.Enum | str) else list(given or ())
    names = [item.name if isinstance(item, enum.Enum) else item for item in items]
    for name in names:
        if name not in kind.__members__:
            raise UsageError(f"{attribute} holds {name!r}, which is none of {', '.join(kind.__members__)}")
    return {kind[name] for name in names}


def _type_name(dtype: Any, attribute: str) -> str:
    try:
        return np.dtype(getattr(dtype, "as_numpy_dtype", dtype)).name
    except TypeError:
        raise UsageError(f"{attribute} holds {dtype!r}, which is not a dtype") from None


def _has_ranges(saved: Saved) -> bool:
    """Whether the model was trained for quantisation."""
    ops = commands.show(saved.path, tags=saved.tags, outputs=saved.outputs)["ops"]
    return any(op.startswith(("FakeQuant", "QuantizeAndDequantize")) for op in ops)


def _samples(dataset: Any, keys: Sequence[str]) -> Iterator[Mapping[str, Any]]:
    """Each sample by the names that calibration has for its inputs."""
    generate = getattr(dataset, "input_gen", dataset)
    if not callable(generate):
        raise UsageError(
            f"representative_dataset must be a function that yields samples, not {type(generate).__name__}"
        )
    count = 0
    for sample in generate():
        scope, inputs = "", sample
        if isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str):
            if keys and sample[0] not in keys:
                raise UnknownNameError(f"a sample is for {sample[0]!r}, but the signatures are {', '.join(keys)}")
            scope, inputs = f"{sample[0]}/" if keys else "", sample[1]
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            inputs = {f"arg{position}": array for position, array in enumerate(arrays)}
        count += 1
        yield {scope + name: np.asarray(array) for name, array in inputs.items()}
    if count == 0:
        raise UsageError("representative_dataset yields no samples")
