"""Writes src/dialects/tf/OpTable.txt from the op registry of the installed TensorFlow.

./dev python test scripts/list_tf_ops.py > src/dialects/tf/OpTable.txt
"""

import re
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session

HEADER = """\
# The signatures of TensorFlow's ops, listed by scripts/list_tf_ops.py. OpTable.h explains the columns.
# name | inputs | outputs | attributes | effects
"""
# Input pipelines, clusters of machines and boosted trees have no place in a model that runs here.
LEFT_OUT = re.compile(r"Dataset|TPU|Tpu|^Xla.*Sparse|^Collective|^Nccl|^BoostedTrees|^Experimental|feed|^Sdca")
# Ops that Python has no function for, but that tools write into graphs.
UNEXPORTED = re.compile(
    r"^_(Fused(Conv2D|MatMul|BatchNormEx|DepthwiseConv2dNative)|SwitchN|Arg|Retval)$|^Xla|^AudioMicro|^HostConst$"
)


def quoted(text: bytes) -> str:
    plain = set(range(32, 127)) - set(b'"\\;|')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:02X}" for byte in text) + '"'


def real(value: float) -> str:
    special = {"inf": "0x7F800000", "-inf": "0xFF800000"}
    return special.get(str(value), f"{value:.8e}") + " : f32"


def shape(value: Any) -> str:
    sizes = "*" if value.unknown_rank else "x".join("?" if dim.size < 0 else str(dim.size) for dim in value.dim)
    return f"#tf_type.shape<{sizes}>"


def type_name(code: int) -> str:
    return str(tf.as_dtype(code).name)


def spelled(value: Any) -> str | None:
    """A default as an MLIR attribute, but with types by name; None for a tensor or a function."""
    spellings: dict[str, Any] = {"s": quoted, "i": str, "f": real, "b": lambda b: str(b).lower(), "shape": shape}
    spellings["type"] = lambda code: type_name(code) if code else None
    field = value.WhichOneof("value")
    if field == "list":
        return "[" + ", ".join(spell(v) for name, spell in spellings.items() for v in getattr(value.list, name)) + "]"
    return spellings[field](getattr(value, field)) if field in spellings else None


def argument(arg: Any) -> str:
    repeat = f"{arg.number_attr}*" if arg.number_attr else ""
    return f"{arg.name}:{'&' * arg.is_ref}{repeat}{arg.type_attr or arg.type_list_attr or type_name(arg.type)}"


def attribute(attr: Any) -> str:
    kind = re.sub(r"list\((\w+)\)", r"\1s", attr.type)
    default = f"={spelled(attr.default_value) or ''}" if attr.HasField("default_value") else ""
    return f"{attr.name}:{kind}{default}"


def row(op: Any) -> str:
    effects = op.is_stateful or any(arg.is_ref or arg.type == tf.resource.as_datatype_enum for arg in op.input_arg)
    columns = [
        op.name,
        " ".join(map(argument, op.input_arg)),
        " ".join(map(argument, op.output_arg)),
        "; ".join(map(attribute, op.attr)),
    ]
    return " | ".join(columns + ["effects"] * effects).rstrip() + "\n"


def table() -> str:
    ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    known = [op for op in ops if hasattr(tf.raw_ops, op.name) or UNEXPORTED.search(op.name)]
    return HEADER + "".join(sorted(row(op) for op in known if not LEFT_OUT.search(op.name)))


if __name__ == "__main__":
    print(table(), end="")
