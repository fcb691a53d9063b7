"""Graphs of any size, in the shapes that make compilers slow, and in no particular format."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bench.cases import Array

WIDTH = 8
# A prime, so that an offset which wraps at a power of two reads other values.
PERIOD = 1_000_003


@dataclass(frozen=True)
class Node:
    """Its result is a float32 matrix of one row. A slice takes `width` columns from `start` on."""

    kind: str
    inputs: tuple[int, ...]
    width: int
    # For a dense layer: which of the graph's matrices, each [inputs, outputs].
    matrix: int = -1
    start: int = 0


@dataclass
class Graph:
    """Node 0 is the input."""

    nodes: list[Node]
    matrices: list[Array] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @classmethod
    def taking(cls, width: int = WIDTH) -> "Graph":
        return cls([Node("input", (), width)])

    def append(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def apply(self, kind: str, *inputs: int) -> int:
        """One of tanh, add, multiply and concat."""
        widths = [self.nodes[source].width for source in inputs]
        return self.append(Node(kind, inputs, sum(widths) if kind == "concat" else widths[0]))

    def matrix(self, rows: int, columns: int, gain: float = 1) -> int:
        values = self.rng.standard_normal(min(rows * columns, PERIOD), np.float32) * np.float32(gain / rows**0.5)
        self.matrices.append(np.resize(values, (rows, columns)))
        return len(self.matrices) - 1

    def product(self, source: int, matrix: int) -> int:
        return self.append(Node("dense", (source,), self.matrices[matrix].shape[1], matrix))

    def dense(self, source: int, width: int = WIDTH, gain: float = 1) -> int:
        return self.product(source, self.matrix(self.nodes[source].width, width, gain))

    def giving(self, *outputs: int) -> "Graph":
        self.outputs = list(outputs)
        return self

    def sample(self) -> Array:
        return np.random.default_rng(1).uniform(-1, 1, (1, self.nodes[0].width)).astype(np.float32)

    def evaluate(self, sample: Array) -> list[Array]:
        values = [sample]
        for node in self.nodes[1:]:
            operands = [values[source] for source in node.inputs]
            if node.kind == "dense":
                values.append(operands[0] @ self.matrices[node.matrix])
            elif node.kind == "slice":
                values.append(operands[0][:, node.start : node.start + node.width])
            else:
                values.append(np.hstack(operands) if node.kind == "concat" else getattr(np, node.kind)(*operands))
        return [values[output] for output in self.outputs]


def chain(nodes: int) -> Graph:
    """Pointwise ops, each on the one before. Every second one reads the input too."""
    graph, last = Graph.taking(), 0
    while len(graph.nodes) < nodes:
        last = graph.apply("add", graph.apply("tanh", last), 0)
    return graph.giving(last)


def fan(nodes: int) -> Graph:
    """Layers side by side, whose results are all alive at once. They are summed, and joined by one op."""
    graph = Graph.taking()
    branches = [graph.dense(0) for _ in range(nodes // 3)]
    total, pieces = 0, []
    for branch in reversed(branches):
        total = graph.apply("add", total, branch)
        pieces.append(graph.apply("multiply", total, branch))
    return graph.giving(graph.apply("concat", *pieces))


def residual(nodes: int) -> Graph:
    graph, last = Graph.taking(), 0
    while len(graph.nodes) < nodes:
        last = graph.apply("add", last, graph.dense(graph.apply("tanh", graph.dense(last)), gain=0.01))
    return graph.giving(last)


def layers(nodes: int) -> Graph:
    """Small layers of many widths. Every fourth is joined by the input, so that the values do not fade."""
    graph, last = Graph.taking(), 0
    while len(graph.nodes) < nodes:
        for width in graph.rng.integers(2, 13, 4):
            last = graph.apply("tanh", graph.dense(last, int(width), gain=0.7))
        last = graph.apply("concat", last, 0)
    return graph.giving(last)


def outputs(nodes: int) -> Graph:
    """A chain in which every second node is an output."""
    graph = chain(nodes)
    return graph.giving(*range(2, len(graph.nodes), 2))


def unrolled(steps: int) -> Graph:
    """A gated recurrent layer, written out step by step over shared weights. It gives every step's state."""
    graph = Graph.taking(steps * WIDTH)
    matrices = [graph.matrix(WIDTH, WIDTH, 0.5) for _ in range(4)]
    states: list[int] = []
    for step in range(steps):
        given = graph.append(Node("slice", (0,), WIDTH, start=step * WIDTH))
        state = states[-1] if states else given
        gate, candidate = (
            graph.apply("tanh", graph.apply("add", graph.product(given, first), graph.product(state, second)))
            for first, second in (matrices[:2], matrices[2:])
        )
        states.append(graph.apply("add", graph.apply("multiply", gate, state), candidate))
    return graph.giving(graph.apply("concat", *states))


def heavy(megabytes: int) -> Graph:
    """Nine tenths of the weights are one matrix, between layers that are stored before and after it."""
    graph = Graph.taking()
    side = int((0.9 * megabytes * 1e6 / 4) ** 0.5)
    last = 0
    for width in (side, side, side // 9, WIDTH):
        last = graph.apply("tanh", graph.dense(last, width))
    return graph.giving(last)


SHAPES: dict[str, Callable[[int], Graph]] = {
    shape.__name__: shape for shape in (chain, fan, residual, layers, outputs, unrolled, heavy)
}
