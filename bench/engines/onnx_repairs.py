"""What a user of ONNX Runtime would mend in tf2onnx's output. No repair changes what the model computes."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper


def replace_unknown_ops(model: onnx.ModelProto) -> None:
    """tf2onnx passes GELU through as TFL_GELU or, from a SavedModel, with an Erfc; ONNX has neither."""
    nodes = []
    for node in model.graph.node:
        if node.op_type == "TFL_GELU":
            approximate = any(attribute.name == "approximate" and attribute.i for attribute in node.attribute)
            kind = "FastGelu" if approximate else "Gelu"
            nodes.append(helper.make_node(kind, node.input, node.output, domain="com.microsoft"))
        elif node.op_type == "Erfc":
            one, erf = f"{node.output[0]}/one", f"{node.output[0]}/erf"
            model.graph.initializer.append(numpy_helper.from_array(np.array(1, np.float32), one))
            nodes += [helper.make_node("Erf", node.input, [erf]), helper.make_node("Sub", [one, erf], node.output)]
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def unsign_activations(model: onnx.ModelProto) -> None:
    """The fast integer kernels want uint8 activations, and ONNX Runtime converts only those that have one reader."""
    graph = model.graph
    constants = {constant.name: constant for constant in graph.initializer}
    outputs = {output.name for output in graph.output}
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    for node in graph.node:
        if node.op_type != "QuantizeLinear" or node.output[0] in outputs:
            continue
        group = [node, *readers[node.output[0]]]
        if any(reader.op_type != "DequantizeLinear" for reader in group[1:]):
            continue
        zero_points = [constants.get(member.input[2]) if len(member.input) > 2 else None for member in group]
        signed = [point for point in zero_points if point is not None and point.data_type == onnx.TensorProto.INT8]
        if len(signed) < len(group):
            continue
        for member, zero_point in zip(group, signed, strict=True):
            member.input[2] = f"{member.output[0]}/unsigned_zero_point"
            shifted = (numpy_helper.to_array(zero_point).astype(np.int16) + 128).astype(np.uint8)
            graph.initializer.append(numpy_helper.from_array(np.asarray(shifted), member.input[2]))
    del graph.value_info[:]
