"""Models in the hub's text."""

import numpy as np


def tensor(shape, element="f32"):
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def constant(name, values, element="f32"):
    type_ = tensor(values.shape, element)
    return f'{name} = hub.constant dense<"0x{values.tobytes().hex()}"> : {type_} -> {type_}'


def function(inputs, body, outputs, name="main"):
    """Each input and output is its value, its type and its name."""
    arguments = ", ".join(f'{value}: {type_} {{hub.names = ["{key}"]}}' for value, type_, key in inputs)
    results = ", ".join(f'{type_} {{hub.names = ["{key}"]}}' for _, type_, key in outputs)
    values, types = (", ".join(output[field] for output in outputs) for field in (0, 1))
    return f"func.func @{name}({arguments}) -> ({results}) {{\n{body}\nreturn {values} : {types}\n}}\n"


WEIGHTS = np.random.default_rng(1).standard_normal((96, 64), np.float32)


def dense(name="main", then=""):
    """y = x WEIGHTS^T for any batch, and then perhaps a function of that."""
    x, y = tensor(("?", 64)), tensor(("?", 96))
    body = f"{constant('%w', WEIGHTS)}\n%y = hub.dense %x, %w : ({x}, {tensor(WEIGHTS.shape)}) -> {y}"
    if then:
        body += f"\n%z = hub.map {then} %y : ({y}) -> {y}"
    return function([("%x", x, "x")], body, [("%z" if then else "%y", y, "y")], name)


# add(x) adds x to the variable and returns it; peek() only returns it. It starts as [10, 20].
COUNTER = """
module attributes {hub.initializer = @start, hub.default_entry = @add} {
  hub.variable @total : tensor<2xi32>
  func.func private @start() {
    %first = hub.constant dense<[10, 20]> : tensor<2xi32> -> tensor<2xi32>
    hub.assign @total = %first : tensor<2xi32>
    return
  }
  func.func @add(%x: tensor<2xi32> {hub.names = ["x"]}) -> (tensor<2xi32> {hub.names = ["sum"]}) {
    %old = hub.read @total : tensor<2xi32>
    %new = hub.map Add %old, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    hub.assign @total = %new : tensor<2xi32>
    return %new : tensor<2xi32>
  }
  func.func @peek() -> (tensor<2xi32> {hub.names = ["sum"]}) {
    %now = hub.read @total : tensor<2xi32>
    return %now : tensor<2xi32>
  }
}
"""

# Row `index` of the 3x2 table [[0, 1], [2, 3], [4, 5]].
LOOKUP = function(
    [("%i", tensor((), "i32"), "index")],
    constant("%t", np.arange(6, dtype=np.float32).reshape(3, 2))
    + "\n%y = hub.gather %t, %i {axis = 0} : (tensor<3x2xf32>, tensor<i32>) -> tensor<2xf32>"
    + ' loc("rows"("GATHER"))',
    [("%y", tensor((2,)), "row")],
)


def network(side=12):
    """A float classifier of square images: convolution, depthwise convolution, pool, dense and softmax."""
    random = np.random.default_rng(2)
    lines = []

    def weights(name, *shape):
        lines.append(constant(name, random.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)))
        return tensor(shape)

    def window(stride):
        lists = f"strides = array<i64: {stride}, {stride}>, dilations = array<i64: 1, 1>, pads = array<i64>"
        return f"{lists}, padding = #hub.padding<Same>"

    x, wide, small, flat, y = (
        tensor(("?", *shape)) for shape in [(side, side, 3), (side, side, 10), (side // 2, side // 2, 10), (10,), (5,)]
    )
    lines.append(f"%a = hub.conv %x, %w1 {{{window(1)}}} : ({x}, {weights('%w1', 10, 3, 3, 3)}) -> {wide}")
    lines.append(f"%b = hub.map Tanh %a : ({wide}) -> {wide}")
    lines.append(
        f"%c = hub.conv %b, %w2 {{{window(2)}, groups = 10}} : ({wide}, {weights('%w2', 10, 3, 3, 1)}) -> {small}"
    )
    lines.append(f"%d = hub.reduce Mean %c {{axes = array<i64: 1, 2>}} : ({small}) -> {flat}")
    lines.append(f"%e = hub.dense %d, %w3 : ({flat}, {weights('%w3', 5, 10)}) -> {y}")
    lines.append(f"%y = hub.softmax %e {{beta = 4.0 : f32}} : ({y}) -> {y}")
    return function([("%x", x, "image")], "\n".join(lines), [("%y", y, "scores"), ("%c", small, "features")])
