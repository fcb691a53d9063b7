"""Runs StableHLO text in XLA. JAX is imported only when it is needed."""

import re

import numpy as np


def with_fixed_inputs(text, inputs):
    """XLA compiles a module with free dimensions once a caller's shapes have been carried through it."""
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import func, stablehlo

    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        inner = ir.SymbolTable(module.operation)["main"]
        inner.sym_name, inner.sym_visibility = ir.StringAttr.get("inner"), ir.StringAttr.get("private")
        fixed = [
            ir.RankedTensorType.get(x.shape, t.element_type) for x, t in zip(inputs, inner.type.inputs, strict=True)
        ]
        main = func.FuncOp("main", (fixed, inner.type.results), ip=ir.InsertionPoint(module.body))
        with ir.InsertionPoint(main.add_entry_block()):
            arguments = map(stablehlo.convert, inner.type.inputs, main.arguments)
            func.ReturnOp(func.CallOp(inner, list(arguments)).results)
        return str(mlir.refine_polymorphic_shapes(module))


def compiled(text, inputs):
    """A function of a list of arrays with the shapes of `inputs`."""
    import jax
    from jax.extend.backend import get_backend

    if re.search(r"tensor<[0-9x]*\?", text):
        text = with_fixed_inputs(text, inputs)
    executable = get_backend().compile_and_load(text, jax.devices())
    return lambda arrays: [np.asarray(result) for result in executable.execute([jax.device_put(x) for x in arrays])]


def carried_state(text):
    """The types of the model's own inputs, and the first value of each variable that follows them."""
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir

    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        main = ir.SymbolTable(module.operation)["main"]
        dtypes = {str(make()): dtype for dtype, make in mlir._dtype_to_ir_type.items() if dtype.itemsize}
        types, state = [], []
        for tensor, attributes in zip(main.type.inputs, map(ir.DictAttr, main.arg_attrs), strict=True):
            if "hub.initial_value" not in attributes:
                types.append(dtypes[str(tensor.element_type)])
                continue
            first = attributes["hub.initial_value"]
            body = f"%0 = stablehlo.constant {first}\nreturn %0 : {first.type}"
            state += compiled(f"func.func @main() -> {first.type} {{\n{body}\n}}", [])([])
        return types, state
