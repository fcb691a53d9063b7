"""Each limit of docs/limits.md, at its edge and past it, in a program that has 1 GB of address space."""

import io
import json
import re
import zipfile

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.slow

GIGABYTE = 1 << 30
T = "tensor<f32>"
COMMANDS = [
    ["bench", "--seconds=0"],
    ["bench", "--seconds=0", "--engine=reference"],
    ["compare"],
    ["compile", "-o", "out"],
    ["convert", "-o", "out.tflite"],
    ["grad", "--of=result0", "--wrt=arg0", "-o", "out.mlir"],
]
RUNS = COMMANDS[:2]


@pytest.fixture
def capped(tensmith):
    command = tensmith.command
    tensmith.command = lambda *words, **inputs: ["prlimit", f"--as={GIGABYTE}", *command(*words, **inputs)]
    return tensmith


def function(name, body, result="%y", given=T, returned=T):
    head = "func.func" if name == "main" else "func.func private"
    return f"{head} @{name}(%x: {given}) -> {returned} {{\n{body}\nreturn {result} : {returned}\n}}\n"


NEGATIONS = {
    "hub": f"hub.map Neg %x : ({T}) -> {T}",
    "stablehlo": f"stablehlo.negate %x : {T}",
    "tf": f'"tf.Neg"(%x) : ({T}) -> {T}',
}


def calls(dialect, depth, width):
    """Each function calls the next `width` times, and the last one negates."""

    def call(callee, value):
        if dialect == "tf":
            return f'"tf.PartitionedCall"({value}) {{f = @{callee}}} : ({T}) -> {T}'
        return f"call @{callee}({value}) : ({T}) -> {T}"

    names = ["main", *(f"f{level}" for level in range(depth))]
    values = ["%x", *(f"%v{index}" for index in range(width))]
    text = function(names[-1], f"%y = {NEGATIONS[dialect]}")
    for name, callee in zip(names, names[1:], strict=False):  # noqa: RUF007
        text += function(
            name, "\n".join(f"{values[i + 1]} = {call(callee, values[i])}" for i in range(width)), values[-1]
        )
    return text


def graphdef_calls(depth, width):
    def nodes(field, source, callee, count, suffix):
        names = [f"n{index}" for index in range(count)]
        inputs = [source, *(name + suffix for name in names)]
        attribute = 'attr { key: "T" value { type: DT_FLOAT } }' if callee == "Neg" else ""
        lines = [
            f'{field} {{ name: "{n}" op: "{callee}" input: "{i}" {attribute} }}'
            for n, i in zip(names, inputs, strict=False)
        ]
        return "\n".join(lines), inputs[-1]

    text = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\n'
    text += nodes("node", "x", "f0", 1, "")[0] + "\nlibrary {"
    for level in range(depth):
        last = level == depth - 1
        body, result = nodes("node_def", "x", "Neg" if last else f"f{level + 1}", 1 if last else width, ":y:0")
        ports = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
        text += f'function {{ signature {{ name: "f{level}" {ports} }} {body} ret {{ key: "y" value: "{result}" }} }}\n'
    return text + "}"


def calling(tensmith, form, depth, width):
    return tensmith.write("model", graphdef_calls(depth, width) if form == "graphdef" else calls(form, depth, width))


@pytest.mark.parametrize("form", [*NEGATIONS, "graphdef"])
def test_call_depth(capped, form):
    assert capped.outputs(calling(capped, form, 64, 1), arg0=np.float32(2)) == [-2]
    for depth in (65, 3000):
        message = capped.error("run", calling(capped, form, depth, 1), arg0=np.float32(2))
        assert f"nest {depth} deep, past the limit of 64" in message


@pytest.mark.parametrize("form", [*NEGATIONS, "graphdef"])
def test_inlining_is_counted_before_it_is_done(capped, form):
    assert capped.outputs(calling(capped, form, 8, 2), arg0=np.float32(2)) == [2]
    for verb, *flags in COMMANDS[1:4]:
        message = capped.error(verb, calling(capped, form, 21, 2), *flags)
        assert re.search(r"has [36]\d{6} ops, which is past the limit of 2097152", message)


def branches(name, depth, innermost):
    body = f"%y = {innermost}"
    for level in range(depth):
        inner = body.replace("%y = ", f"%v{level} = ", 1)
        regions = f"{{\n{inner}\nhub.yield %v{level} : {T}\n}}, {{ hub.yield %x : {T} }}"
        body = f"%y = hub.if(%c) : (tensor<i1>) -> {T} {regions}"
    return function(name, f"%c = hub.map Equal %x, %x : ({T}, {T}) -> tensor<i1>\n{body}")


def test_branches_and_calls_nest_together(capped):
    def model(inner):
        return capped.write(
            "model", branches("main", 32, f"func.call @f(%x) : ({T}) -> {T}") + branches("f", inner, NEGATIONS["hub"])
        )

    assert capped.outputs(model(31), arg0=np.float32(2)) == [-2]
    assert "nest 65 deep, past the limit of 64" in capped.error("compile", model(32), "-o", "out")


def with_attribute(definitions, value):
    return definitions + function("main", "", "%x").replace("{\n", f"attributes {{note = {value}}} {{\n", 1)


def aliases(sigil, first, pattern, count):
    lines = [f"{sigil}a{n + 1} = {pattern.replace('@', f'{sigil}a{n}')}\n" for n in range(count)]
    return with_attribute(f"{sigil}a0 = {first}\n" + "".join(lines), f"{sigil}a{count}")


NESTED = {
    "arrays": lambda depth: with_attribute("", "[" * depth + "]" * depth),
    "types": lambda depth: with_attribute("", "tuple<" * depth + ">" * depth),
    "aliases of arrays": lambda depth: aliases("#", "1", "[@]", depth),
    "aliases of types": lambda depth: aliases("!", "i1", "tuple<@>", depth),
    "tracebacks": lambda depth: aliases("#", "loc(unknown)", "loc(callsite(unknown at @))", depth),
}


@pytest.mark.parametrize("text", NESTED.values(), ids=NESTED)
def test_nesting_of_mlir_text(capped, text):
    # The function's attributes are the first level.
    assert capped.outputs(capped.write("model", text(199)), arg0=np.float32(2)) == [2]
    assert "nest deeper than the limit of 200" in capped.error("show", capped.write("model", text(200)))
    assert "nest deeper than the limit of 200" in capped.error("opt", capped.write("model", text(50_000)))


def test_aliases_that_double(capped):
    assert capped("show", capped.write("model", aliases("!", "i1", "tuple<@, @>", 15)))
    message = capped.error("show", capped.write("model", aliases("!", "i1", "tuple<@, @>", 60)))
    assert "an alias stands for 131070 others, past the limit of 65536" in message


def test_nesting_of_protobuf_text(capped):
    nested = 'attr { key: "a" value { func { ' * 10_000 + "} } }" * 10_000
    assert "limit of 100" in capped.error("show", capped.write("model", f'node {{ name: "x" op: "NoOp" {nested} }}'))


def taking(form, shape):
    """A model that negates an input of this shape."""
    if form == "graphdef":
        sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
        floats = "value { type: DT_FLOAT }"
        return f"""node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" {floats} }}
                           attr {{ key: "shape" value {{ shape {{ {sizes} }} }} }} }}
                   node {{ name: "y" op: "Neg" input: "x" attr {{ key: "T" {floats} }} }}"""
    return function("main", f"%y = {NEGATIONS[form]}").replace("<f32>", f"<{'x'.join(map(str, shape))}xf32>")


def keras_archive(tensmith, config):
    stream = io.BytesIO()

    h5py.File(stream, "w").close()
    with zipfile.ZipFile(tensmith.folder / "model", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.6.0"}')
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("model.weights.h5", stream.getvalue())
    return "model"


def sequential(shape, *layers):
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": shape}}
    return {"class_name": "Sequential", "config": {"name": "model", "layers": [first, *layers]}}


def model_taking(tensmith, form, shape):
    if form == "keras":
        return keras_archive(
            tensmith, sequential(shape, {"module": "keras.layers", "class_name": "ReLU", "config": {}})
        )
    return tensmith.write("model", taking(form, shape))


FORMS = [*NEGATIONS, "graphdef", "keras"]


@pytest.mark.parametrize("form", FORMS)
def test_rank(capped, form):
    assert capped.outputs(model_taking(capped, form, [1] * 16), arg0=np.ones([1] * 16, "float32"))[0].ndim == 16
    assert re.search("17.* limit .*16", capped.error("compile", model_taking(capped, form, [1] * 17), "-o", "out"))


@pytest.mark.parametrize("form", FORMS)
def test_tensor_bytes(capped, form):
    """At the limit, a model compiles on a machine that could not run it."""
    capped("compile", model_taking(capped, form, [1 << 17, 1 << 16]), "-o", "out")
    assert f"of {1 << 35} bytes: " in capped.error("bench", "model")
    model_taking(capped, form, [1 << 17, (1 << 16) + 1])
    for verb, *flags in COMMANDS if form == "hub" else COMMANDS[:1]:
        assert "has 34360262656 bytes, which is past the limit of 34359738368" in capped.error(verb, "model", *flags)


def test_a_stated_shape_past_the_limit(capped):
    for verb, *flags in (COMMANDS[0], *COMMANDS[3:5]):
        message = capped.error(verb, capped.identity("f32"), *flags, "--shape=arg0=100000x100000")
        assert "has 40000000000 bytes, which is past the limit of 34359738368" in message


def square_sum(side):
    """The sum of the outer product of a vector of x, which must be stored."""
    row, square = f"tensor<{side}x1xf32>", f"tensor<{side}x{side}xf32>"
    body = f"""%shape = hub.constant dense<[{side}, 1]> : tensor<2xi64> -> tensor<2xi64>
        %v = hub.broadcast %x, %shape : ({T}, tensor<2xi64>) -> {row}
        %p = hub.dense %v, %v : ({row}, {row}) -> {square}
        %y = hub.reduce Sum %p {{axes = array<i64: 0, 1>}} : ({square}) -> {T}"""
    return function("main", body)


@pytest.mark.parametrize("command", RUNS, ids=["arena", "tensor"])
def test_memory(capped, command):
    message = capped.error(command[0], capped.write("model", square_sum(20_000)), *command[1:])
    assert re.search(
        rf"out of memory for .* of (16|32)00\d{{6}} bytes: \d+ are in use, and the limit is {GIGABYTE} ", message
    )


def test_memory_without_a_cap(tensmith):
    """No machine has these 32 TB, though Linux might promise them."""
    big = "tensor<8589934592xf32>"
    lines = ["%shape = hub.constant dense<8589934592> : tensor<1xi64> -> tensor<1xi64>"]
    lines.append(f"%y = hub.broadcast %x, %shape : ({T}, tensor<1xi64>) -> {big}")
    types = ", ".join([big] * 1000)
    text = f"func.func @main(%x: {T}) -> ({types}) {{ {' '.join(lines)} return {', '.join(['%y'] * 1000)} : {types} }}"
    message = tensmith.error("run", tensmith.write("model", text), arg0=np.float32(1))
    assert re.search(rf"of {1000 << 35} bytes: .* the limit is \d+ \(this (machine|container)'s memory\)", message)


def test_an_arena_for_a_small_address_space(capped):
    message = capped.error("compile", capped.write("model", square_sum(30_000)), "-o", "out", "--target=wasm32")
    assert re.search(r"the arena takes 3600\d{6} bytes, but .* can address 2080374784", message)


def test_constants_that_expand(capped):
    big = "tensor<1000000000xf32>"
    body = f"%w = hub.constant dense<1.0> : {big} -> {big}\n%y = hub.map Add %x, %w : ({T}, {big}) -> {big}"
    capped.write("model", function("main", body, returned=big))
    for verb, *flags in COMMANDS[:5]:
        assert re.search(f"of 4000000000 bytes: .* the limit is {GIGABYTE} ", capped.error(verb, "model", *flags))


def test_folding_leaves_large_results_to_the_run(capped):
    """The constant would take 1.6 GB."""
    text = square_sum(20_000).replace(
        "%v = hub.broadcast %x,", f"%one = hub.constant dense<1.0> : {T} -> {T}\n%v = hub.broadcast %one,"
    )
    capped("compile", capped.write("model", text), "-o", "out")
    assert (capped.folder / "out.o").stat().st_size < 1_000_000


def inflated(file, member, size):
    """Makes a zip's directory claim that a member unpacks to `size` bytes."""
    content = bytearray(file.read_bytes())
    entry = content.rindex(member.encode()) - 46
    content[entry + 24 : entry + 28] = size.to_bytes(4, "little")
    file.write_bytes(content)


def test_zips_are_weighed_before_they_are_unpacked(capped):
    np.savez_compressed(capped.folder / "x.npz", arg0=np.zeros(1000, "float32"))
    inflated(capped.folder / "x.npz", "arg0.npy", 3_000_000_000)
    expected = f"of 3000000000 bytes: .* the limit is {GIGABYTE} "
    assert re.search(expected, capped.error("run", capped.identity("f32"), "--input=x.npz"))
    inflated(capped.folder / keras_archive(capped, sequential([1])), "model.weights.h5", 3_000_000_000)
    assert re.search(expected, capped.error("show", "model"))
    inflated(capped.folder / "model", "config.json", (256 << 20) + 1)
    assert "its 268435457 bytes are past the limit of 268435456" in capped.error("show", "model")


def test_the_size_of_an_array_file(capped):
    with (capped.folder / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": ((1 << 33) + 1,)})
    message = capped.error("run", capped.identity("f32"), "--input=arg0=x.npy")
    assert "its shape 8589934593 is past the limit of 34359738368 bytes" in message


def test_wrappers_that_double(capped):
    layer = {"module": "keras.layers", "class_name": "LSTM", "config": {"units": 1}}
    for _ in range(60):
        layer = {"module": "keras.layers", "class_name": "Bidirectional", "config": {"name": "both", "layer": layer}}
    assert "'both' lies within another" in capped.error("show", keras_archive(capped, sequential([1, 1, 1], layer)))


def test_the_length_of_a_list(capped):
    unpack = 'node { name: "u" op: "Unpack" input: "x" attr { key: "T" value { type: DT_FLOAT } }'
    unpack += ' attr { key: "num" value { i: 65537 } } }'
    message = capped.error("show", capped.write("model", taking("graphdef", [65537]) + unpack))
    assert "must be a number from 0 to 65536, but is 65537" in message


def test_attempts_are_counted_for_each_loop(capped):
    """Inference starts again on each of these loops, since it makes its vector longer."""
    free = "tensor<?xf32>"
    loop = f"""%v{{next}} = hub.while(%x) : (tensor<1xf32>) -> {free} {{{{
        ^bb0(%a: {free}):
          hub.yield %no : tensor<i1>
        }}}}, {{{{
        ^bb0(%a: {free}):
          %b = hub.concat %a, %v{{last}} {{{{axis = 0}}}} : ({free}, {free}) -> {free}
          hub.yield %b : {free}
        }}}}\n"""
    body = "%no = hub.constant dense<false> : tensor<i1> -> tensor<i1>\n"
    body += f"%v0 = hub.map Neg %x : (tensor<1xf32>) -> {free}\n"
    body += "".join(loop.format(last=index, next=index + 1) for index in range(4100))
    capped.write("model", function("main", body, "%v4100", "tensor<1xf32>", free))
    assert capped("opt", "model", "--fold", "-o", "folded.mlir") == ""


def counting(depth):
    """Nested loops of 16 turns over constants, which run while the model is read."""
    number = "tensor<i32>"
    body = ""
    for level in range(depth):
        body = f"""%r{level} = "tf.WhileRegion"(%zero) ({{
            ^bb0(%i{level}: {number}):
              %more = "tf.Less"(%i{level}, %last) : ({number}, {number}) -> tensor<i1>
              "tf.Yield"(%more) : (tensor<i1>) -> ()
            }}, {{
            ^bb0(%i{level}: {number}):
              {body}
              %n{level} = "tf.AddV2"(%i{level}, %one) : ({number}, {number}) -> {number}
              "tf.Yield"(%n{level}) : ({number}) -> ()
            }}) {{is_stateless = true}} : ({number}) -> {number}"""
    constants = [
        f'%{name} = "tf.Const"() {{value = dense<{value}> : {number}}} : () -> {number}'
        for name, value in (("zero", 0), ("one", 1), ("last", 16))
    ]
    return function("main", "\n".join([*constants, body]), f"%r{depth - 1}", returned=number)


def test_unrolling(capped):
    assert capped.outputs(capped.write("model", counting(2)), arg0=np.float32(0)) == [16]
    assert re.search(r"past the limit of 50\d{4} ops read", capped.error("run", capped.write("model", counting(12))))


def test_the_size_of_a_protocol_buffer(tensmith):
    with (tensmith.folder / "model").open("wb") as file:
        file.write(b"\x0a\x03\x0a\x01x")
        file.truncate(1 << 31)
    assert "has 2147483648 bytes, but a protocol buffer holds at most 2147483647" in tensmith.error("show", "model")
