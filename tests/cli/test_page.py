"""The page of `show --html` and `bench --html`: its facts, and what a browser makes of them."""

import html
import itertools
import json
import re
import subprocess

import numpy as np
import pytest

ROWS = np.float32([[1, 2, 3], [-4, 0, 1], [0, 1, 0], [-1, -1, -1]])
VECTOR = "tensor<4x4xf32>"
MARKUP = [
    "</script><script>document.body.dataset.broken = 1</script>",
    "<!--<script>",
    '"\'><img src=x onerror="document.body.dataset.broken = 1">',
    "/*scripts*/ &amp; ${name} `\\ ]]> é 漢",
    "__proto__",
]


def facts_of(page):
    facts = json.loads(re.search(r'<script id="facts" type="application/json">(.*?)</script>', page)[1])
    for node in facts["nodes"]:
        node["name"] = facts["names"][node["name"]]
    for step in (facts["program"] or {}).get("steps", []):
        step["layers"] = [facts["names"][layer] for layer in step["layers"]]
    return facts


def edges_of(facts):
    names = [node["name"] or node["kind"] for node in facts["nodes"]]
    return {
        (names[source], name) for node, name in zip(facts["nodes"], names, strict=True) for source, _ in node["inputs"]
    }


def quoted(name):
    return '"' + "".join(f"\\{byte:02X}" for byte in (name if isinstance(name, bytes) else name.encode())) + '"'


def chain(names, reach=1):
    """Each node multiplies the matrices of the one before it and of one further back."""
    first = quoted(names[0])
    lines = [f"func.func @main(%0: {VECTOR} {{hub.names = [{first}]}}) -> {VECTOR} {{"]
    for index, name in enumerate(names):
        operands = f"%{index}, %{max(0, index - index % reach)}"
        place = f"loc({quoted(name)}({quoted(name)}))"
        lines.append(f"%{index + 1} = hub.matmul {operands} : ({VECTOR}, {VECTOR}) -> {VECTOR} {place}")
    return "\n".join([*lines, f"return %{len(names)} : {VECTOR} }}"])


def in_browser(tensmith, page, probe):
    """What the function body `probe` returns once the page has drawn itself. Any error in a script fails."""
    catch = "<script>errors = []; addEventListener('error', (event) => errors.push(event.message))</script>"
    report = f"""<script>
      const all = (query) => [...document.querySelectorAll(query)];
      const texts = (query) => all(query).map((element) => element.textContent);
      const find = (text) => Object.assign(byId("search"), {{ value: text }}).dispatchEvent(new Event("input"));
      try {{ result = (() => {{ {probe} }})(); }} catch (error) {{ result = errors.push(error.stack); }}
      document.body.replaceChildren(html("output", {{}}, JSON.stringify([errors, result])));
    </script>"""
    path = tensmith.folder / "probed.html"
    path.write_text(page.replace("<title>", catch + "<title>", 1) + report)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    settings = [f"--user-data-dir={tensmith.folder / 'browser'}", "--window-size=1440,900", "--dump-dom"]
    done = subprocess.run([*browser, *settings, path.as_uri()], capture_output=True, text=True, timeout=300, check=True)
    errors, result = json.loads(html.unescape(re.search(r"<output>(.*)</output>", done.stdout)[1]))
    assert errors == []
    return result


def test_the_page_goes_to_a_file_or_to_standard_output(tensmith):
    page = tensmith("show", "affine.mlir", "--html")
    assert page.startswith("<!doctype html>")
    assert not re.search(r"https?:|\bsrc=|@import|url\(|<link", page)
    assert tensmith("show", "--html", "affine.mlir") == page
    assert tensmith("show", "affine.mlir", "--html", "a.html") == tensmith("show", "affine.mlir")
    assert (tensmith.folder / "a.html").read_text() == page
    assert "needs the name of a file" in tensmith.error("show", "affine.mlir", "--html", "--json", status=2)
    assert "absent/a.html" in tensmith.error("show", "affine.mlir", "--html", "absent/a.html")


def test_free_dimensions_get_the_sizes_that_are_asked_for(tensmith):
    facts = facts_of(tensmith("show", "affine.mlir", "--shape=x=7x3", "--html"))
    shapes = [tensor["shape"] for node in facts["nodes"] for tensor in node["outputs"]]
    assert len(shapes) > 1
    assert all(shape.startswith("7x") for shape in shapes)
    assert facts_of(tensmith("show", "affine.mlir", "--html", x=np.ones((7, 3), np.float32))) == facts


def test_show_tells_compiled_interpreted_and_deferred_nodes_apart(tensmith):
    facts = facts_of(tensmith("show", "positives.mlir", "--html"))
    assert edges_of(facts) >= {("x", "sum"), ("sum", "mask"), ("mask", "rows"), ("x", "kept"), ("rows", "kept")}
    steps = facts["program"]["steps"]
    assert [(step["layers"], "interpreted" in step) for step in steps] == [(["sum", "mask"], False), (["rows"], True)]
    assert {facts["names"][layer] for layer in facts["program"]["deferred"]} >= {"kept", "y"}


def test_live_buffers_do_not_overlap_and_the_cache_keeps_them(tensmith):
    tensmith.write("chain.mlir", chain([f"n{index}" for index in range(12)], reach=4))
    programs = []
    for cached in (False, True):
        report = tensmith.json("bench", "chain.mlir", "--seconds=0", "--html", "page.html")
        programs.append(facts_of((tensmith.folder / "page.html").read_text())["program"])
        assert report["cached"] == cached
        assert [step["seconds"] * 1e3 for step in programs[-1]["steps"]] == pytest.approx(
            [k["ms"] for k in report["kernels"]]
        )
    buffers = programs[0]["buffers"]
    assert buffers == programs[1]["buffers"]
    assert len(buffers) >= 11
    assert max(buffer["offset"] + buffer["bytes"] for buffer in buffers) <= report["arena_bytes"] < 11 * 64
    assert all((buffer["first"], buffer["last"]) == (buffer["users"][0], buffer["users"][-1]) for buffer in buffers)
    for a, b in itertools.combinations(buffers, 2):
        at_once = a["first"] <= b["last"] and b["first"] <= a["last"]
        assert not (at_once and a["offset"] < b["offset"] + b["bytes"] and b["offset"] < a["offset"] + a["bytes"])


@pytest.mark.slow
def test_a_library_has_no_page(tensmith):
    tensmith("compile", "loop.mlir", "-o", "loop.so")
    assert "holds no graph" in tensmith.error("show", "loop.so", "--html")


@pytest.mark.slow
def test_names_stay_text(tensmith):
    names = [*MARKUP, b"bad \xff\xc3 bytes\n\x00"]
    model = tensmith.write("<b>&'\".mlir", chain(names))
    probe = """
      const shown = ops.map((node) => (select(node), texts("#details h2, #details .name")));
      find("<!--");
      const traces = [all("img, b").length, all("script").length, document.body.dataset];
      return [shown, texts("#matches, #title"), texts("#graph text"), ...traces];
    """
    shown, heads, labels, strays, scripts, marks = in_browser(
        tensmith, tensmith("bench", model, "--seconds=0", "--html"), probe
    )
    assert shown == [[name, name] for name in [*MARKUP, r"bad \xff\xc3 bytes\x0a\x00"]]
    assert heads == [model, "1/1"]
    assert "<!--<script>" in labels
    assert (strays, scripts, marks) == (0, 4, {})


@pytest.mark.slow
def test_the_views_follow_each_other(tensmith):
    probe = """
      const click = (view, x, y) => {
        const { left, top } = view.getBoundingClientRect();
        view.dispatchEvent(new MouseEvent("click", { clientX: left + x, clientY: top + y }));
        return [texts("#details h2")[0], texts(".marked .note:not(.figure)"), all("#timeline .outline").length];
      };
      const { camera, view } = graphView;
      const mask = ops.find((node) => node.name === "mask");
      const onNode = click(view, camera.x + camera.scale * (mask.x + 20), camera.y + camera.scale * (mask.y + 20));
      const onNothing = click(view, 1, 1);
      all("#kernels .row").at(-1).click();
      const fromRow = [...selection.nodes].map((node) => node.name);
      view.dispatchEvent(new WheelEvent("wheel", { deltaY: -100 }));
      return [onNode, onNothing, fromRow, graphView.camera.scale > camera.scale, texts("#legend span")];
    """
    page = tensmith("bench", "positives.mlir", "--profile", "--seconds=0", "--html", x=ROWS)
    on_node, on_nothing, from_row, zoomed, legend = in_browser(tensmith, page, probe)
    assert on_node == ["GREATER", ["SUM + GREATER"], 1]
    assert on_nothing == ["The model", [], 0]
    assert (from_row, zoomed) == (["rows"], True)
    assert {"interpreted", "fused"} <= set(legend)


@pytest.mark.slow
def test_nodes_that_are_folded_into_weights_count_as_fused(tensmith):
    lines = [
        f"func.func @main(%0: {VECTOR}) -> {VECTOR} {{",
        f"%w = hub.constant dense<0.5> : {VECTOR} -> {VECTOR}",
        "%c = hub.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32> -> tensor<4xf32>",
        f'%1 = hub.dense %0, %w : ({VECTOR}, {VECTOR}) -> {VECTOR} loc("dense"("MatMul"))',
        f'%2 = hub.map Add %1, %c : ({VECTOR}, tensor<4xf32>) -> {VECTOR} loc("bias"("BiasAdd"))',
        f'%3 = hub.map Mul %2, %c : ({VECTOR}, tensor<4xf32>) -> {VECTOR} loc("scale"("Mul"))',
        f"return %3 : {VECTOR} }}",
    ]
    page = tensmith("show", tensmith.write("folded.mlir", "\n".join(lines)), "--html")
    assert in_browser(tensmith, page, "return texts('#kernels .note:not(.figure)')") == ["MatMul + BiasAdd + Mul"]


LAYOUT_FAULTS = """
  const inside = (a, b) => holds(b, a.x, a.y) && holds(b, a.x + a.width, a.y + a.height);
  const rows = [...groupBy(nodes, (node) => `${node.region} ${node.y}`).values()];
  const collides = (node, i, row) => i > 0 && row[i - 1].x + row[i - 1].width >= node.x;
  const faults = {
    upward: nodes.filter((node) => node.inputs.some((input) => !(input.node.y + input.node.height < node.y))).length,
    overlapping: rows.filter((row) => row.sort((a, b) => a.x - b.x).some(collides)).length,
    outside: nodes.filter((node) => node.region >= 0 && !inside(node, nodes[regions[node.region].owner])).length,
  };
"""
NO_FAULTS = {"upward": 0, "overlapping": 0, "outside": 0}


@pytest.mark.slow
def test_a_loop_holds_its_parts_and_an_unsupported_op_is_marked(tensmith):
    text = (tensmith.folder / "loop.mlir").read_text()
    opaque = '%odd = hub.opaque %last#1 {source_op = "Odd"} : (tensor<1x8xf32>) -> tensor<1x8xf32>\nreturn %odd'
    text = text.replace("return %last#1", opaque).replace("hub.dense %h", "hub.dense %x")
    page = tensmith("show", tensmith.write("odd.mlir", text), "--html")
    assert edges_of(facts_of(page)) >= {("arg0", "line 7"), ("arg0", "step"), ("step", "next"), ("line 7", "line 17")}
    probe = LAYOUT_FAULTS + "return [faults, texts('#graph text'), texts('#obstacle, #details .unsupported')];"
    faults, labels, (obstacle, listed) = in_browser(tensmith, page, probe)
    assert faults == NO_FAULTS
    assert {"condition", "body", "FULLY_CONNECTED"} <= set(labels)
    assert "not supported: Odd" in obstacle
    assert listed.startswith("Odd")


@pytest.mark.slow
def test_a_large_graph_is_laid_out_and_only_what_is_in_view_has_elements(tensmith):
    tensmith.write("large.mlir", chain([f"n{index}" for index in range(3000)], reach=7))
    probe = (
        LAYOUT_FAULTS
        + "find('n2990'); return [faults, all('*').length, texts('#graph text'), texts('.marked .figure')];"
    )
    faults, elements, labels, marked = in_browser(tensmith, tensmith("show", "large.mlir", "--html"), probe)
    assert faults == NO_FAULTS
    assert elements < 4000
    assert "n2990" in labels
    assert marked[0] == "2990"
