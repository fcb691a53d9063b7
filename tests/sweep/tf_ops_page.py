"""Writes the lists of docs/tensorflow-ops.md: `./dev python test tests/sweep/tf_ops_page.py`.

The names come from the importer's tables. Whether an op is compiled is what `tensmith show` says of the sweep's cases.
"""

import re
import tempfile
from pathlib import Path

from ops_page import GENERATED, HERE, Collector, report, section, swept_cases
from tf_harness import CASES_IN_A_GRAPH, build_graph

PAGE = HERE.parents[1] / "docs" / "tensorflow-ops.md"
PLAIN_TYPES = ["float32", "int32", "bool"]
# These shape the graph, or hold its state. Whether they compile depends on the ops around them.
STRUCTURAL = re.compile(
    r"^((Host)?Const$|Placeholder|(Ref)?Identity|NoOp|(Stateless)?(If|While|Case)|BatchFunction|SymbolicGradient|TensorArray)"
    r"|^(Optional|Var|Assign|Resource|Apply|CountUpTo|DisableCopyOnRead|Rng|InitializeTableFromTextFile|Save|Restore)"
    r"|Call(Module)?$|TensorList|Variable|^Scatter(?!Nd$|NdNon)"
)


class PlainCollector(Collector):
    """Takes each op in the types that compile, too, and leaves out the cases that have nothing to compute."""

    def _case(self, family, point):
        case = super()._case(family, point)
        return case if case and any(want.shape.num_elements() for want in case.expected) else None

    def check_all(self, *families):
        narrowed = [
            (family, {**grid, "dtype": plain})
            for family, grid in families
            if (plain := [dtype for dtype in grid.get("dtype", []) if dtype in PLAIN_TYPES]) and plain != grid["dtype"]
        ]
        super().check_all(*families, *narrowed)


def verdicts(cases):
    """For each case, its ops, whether it computes on inputs, and whether it leaves the interpreter no work."""
    for case in cases:
        case.fixed = True
    graph, inputs, outputs = build_graph(cases)
    with tempfile.NamedTemporaryFile(suffix=".pb") as file:
        Path(file.name).write_bytes(graph.as_graph_def().SerializeToString())
        shown = report("show", file.name, *[f"--output={name}" for names in outputs for name in names])
    interpreted = shown["signatures"][0].get("interpreted")
    if interpreted is None and len(cases) > 1:
        # Some case cannot be prepared until the value of an input is known.
        yield from verdicts(cases[: len(cases) // 2])
        yield from verdicts(cases[len(cases) // 2 :])
        return
    texts = [op for op in graph.get_operations() if op.type == "Const" and op.outputs[0].dtype == "string"]
    for index, case in enumerate(cases):
        scope = f"case{index}/"
        ops = {op.type for op in graph.get_operations() if op.name.startswith(scope)}
        compiles = interpreted is not None and not any(entry["node"].startswith(scope) for entry in interpreted)
        has_several = any(want.shape.num_elements() > 1 for want in case.expected)
        has_text = any(op.name.startswith(scope) for op in texts)
        yield ops, has_several and not has_text and any(name.startswith(scope) for name in inputs), compiles


def current_page():
    cases = swept_cases(PlainCollector(HERE, full=False, seed=0, only=""), "tf_sweep")
    groups = [[case for case in cases if case.retired]]
    cases = [case for case in cases if not case.retired]
    groups += [cases[start : start + CASES_IN_A_GRAPH] for start in range(0, len(cases), CASES_IN_A_GRAPH)]
    seen = {}
    for ops, computes, compiles in (verdict for group in groups for verdict in verdicts(group)):
        for op in ops:
            seen.setdefault(op, []).append((computes, compiles))
    supported = set(report("ops")["tensorflow"])
    structural = {op for op in supported if STRUCTURAL.search(op)}
    if unswept := supported - structural - set(seen):
        raise AssertionError(f"the sweep has no case of {', '.join(sorted(unswept))}")
    # A case without inputs, with one element or with constant strings may fold away. Where an op has only such cases,
    # all of them must compile.
    compiled = {op for op in supported - structural if (max if max(seen[op])[0] else min)(seen[op])[1]}
    sections = {
        "Compiled": compiled,
        "Interpreted": supported - structural - compiled,
        "Structure and state": structural,
    }
    return GENERATED.sub("".join(section(*entry) for entry in sections.items()) + "\n", PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
