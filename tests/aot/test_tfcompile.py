"""The stand-ins for tfcompile and saved_model_cli, with programs written for TensorFlow's classes."""

import pytest


def node(name, op, *inputs, **attributes):
    text = "".join(f' input: "{source}"' for source in inputs)
    text += "".join(f' attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items())
    return f'node {{ name: "{name}" op: "{op}"{text} }}\n'


FLOAT = "type: DT_FLOAT"
PAIR = "shape { dim { size: 2 } }"
GRAPH = (
    node("y_hold", "Placeholder", dtype=FLOAT)
    + node("x_hold", "Placeholder", dtype=FLOAT)
    + node("prod", "MatMul", "x_hold", "y_hold", T=FLOAT)
    + node("scale", "VarHandleOp", dtype=FLOAT, shape=PAIR, shared_name='s: "shared/scale"')
    + node("total", "VarHandleOp", dtype=FLOAT, shape=PAIR)
    + node("read_scale", "ReadVariableOp", "scale", dtype=FLOAT)
    + node("add", "AssignAddVariableOp", "total", "read_scale", dtype=FLOAT)
    + node("read_total", "ReadVariableOp", "total", "^add", dtype=FLOAT)
    + node("scaled", "Mul", "prod", "read_total", T=FLOAT)
)
FEEDS = """# Comments are fine.
feed { id { node_name: "x_hold" } shape { dim { size: 2 } dim { size: 3 } } name: "x" }
feed { id { node_name: "y_hold" } shape { dim { size: 3 } dim { size: 2 } } }
"""
FETCH = 'fetch { id { node_name: "prod" } name: "x_y_prod" }\n'
VARIABLES = f"""fetch {{ id {{ node_name: "scaled" }} }}
variable {{ node_name: "total" {PAIR} {FLOAT} }}
variable {{ node_name: "scale" name: "factor" {PAIR} {FLOAT} readonly: true }}
"""


def flags(tensmith, config):
    return [
        "tfcompile",
        f"--graph={tensmith.write('graph.pbtxt', GRAPH)}",
        f"--config={tensmith.write('config.pbtxt', config)}",
        "--cpp_class=foo::bar::Comp",
    ]


@pytest.mark.slow
def test_a_program_for_tfcompile_builds_unchanged(tensmith):
    config = "\ufeff" + (FEEDS + FETCH + VARIABLES).replace("\n", "\r\n")
    files = ["--out_header=gen/comp.h", "--out_function_object=gen/comp.o", "--out_metadata_object=gen/meta.o"]
    tensmith(
        *flags(tensmith, config),
        *files,
        "--entry_point=__xla_comp",
        "--target_triple=x86_64-pc-linux",
        "--gen_name_to_index=true",
    )
    source = """#include <algorithm>
    #include "gen/comp.h"
    int main() {
      using tensorflow::XlaCompiledCpuFunction;
      foo::bar::Comp comp(XlaCompiledCpuFunction::AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS);
      const float args[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, factor[2] = {1, 2};
      std::copy(args, args + 6, comp.arg_x_data());
      std::copy(args + 6, args + 12, comp.arg1_data());
      comp.set_var_factor_data(factor);
      comp.var_total(0) = 9;
      XlaCompiledCpuFunction& base = comp;
      CHECK(base.Run() && comp.error_msg() == "" && comp.result0(0, 0) == 58 && comp.result_x_y_prod(1, 1) == 154);
      CHECK(comp.result1(0, 0) == 580 && comp.result1(1, 1) == 308 && comp.var_total_data()[1] == 2);
      const tensorflow::int32 count = comp.arg0_count();
      CHECK(count == 6 && comp.arg1_size() == 24 && comp.num_args() == 4 && foo::bar::Comp::ArgSize(2) == 8);
      CHECK(comp.LookupArgIndex("x") == 0 && comp.LookupVariableIndex("factor") == 3 && comp.arg_data(3) == factor);
      CHECK(comp.LookupResultIndex("x_y_prod") == 0 && comp.results()[0] == comp.result0_data());
    }"""
    tensmith.check(source, "gen/comp.o", "gen/meta.o", compiler="g++")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (FEEDS, "config.pbtxt: it has no fetch"),
        ("feed { id {", "config.pbtxt:1"),
        (FEEDS + FEEDS + FETCH, "more than one feed is named 'x'"),
        (FEEDS.splitlines()[1] + FETCH, "depend on 'y_hold', which the configuration does not feed"),
        (FEEDS.replace('"x_hold"', '"x_held"') + FETCH, "x_held"),
        (
            FEEDS.replace('name: "x"', "type: DT_INT32") + FETCH,
            "has the feed 'x_hold' as int32 2x3, but it is float32 2x3",
        ),
        (FEEDS + FETCH + 'variable { node_name: "prod" }', "'prod' is not a variable"),
        (
            FEEDS + VARIABLES.replace('"total"', '"total" readonly: true'),
            "'total' as readonly, but the graph assigns it",
        ),
    ],
    ids=range(8),
)
def test_bad_configurations(tensmith, config, cause):
    assert cause in tensmith.error(*flags(tensmith, config))
    assert not (tensmith.folder / "out.h").exists()


def test_fetch_nodes_are_listed(tensmith):
    assert tensmith(*flags(tensmith, FEEDS + FETCH + VARIABLES), "--dump_fetch_nodes") == "prod,scaled"


@pytest.mark.slow
def test_a_program_for_saved_model_cli_builds_unchanged(tensmith):
    import tensorflow as tf

    module = tf.Module()
    module.weights, module.calls = tf.Variable([1.0, 2.0], name="dense/kernel"), tf.Variable(3, name="calls")
    serve = tf.function(lambda x: {"out": x * module.weights, "count": module.calls.assign_add(1)})
    tf.saved_model.save(module, tensmith.folder / "saved", serve.get_concrete_function(tf.TensorSpec([3, 2], name="x")))
    command = ["saved_model_cli", "aot_compile_cpu", "--dir", "saved", "--tag_set", "serve", "--cpp_class", "a::B"]
    tensmith(
        *command, "--output_prefix", "out/net", "--signature_def_key", "serving_default", "--variables_to_feed", "all"
    )
    assert {file.name for file in (tensmith.folder / "out").iterdir()} == {
        "net.h",
        "net.o",
        "net_metadata.o",
        "net_makefile.inc",
    }
    source = """#include "out/net.h"
    int main() {
      a::B net;
      const float kernel[] = {5, 7};
      net.arg_feed_x(2, 1) = 2;
      CHECK(net.Run() && net.result_fetch_out(2, 1) == 4 && net.result_fetch_count() == 4);
      net.set_var_param_dense_kernel_data(kernel);
      net.var_param_calls() = 10;
      CHECK(net.Run() && net.result_fetch_out(2, 1) == 14 && net.var_param_calls() == 11);
      CHECK(net.LookupArgIndex("feed_x") == 0 && net.LookupVariableIndex("param_calls") > 0);
    }"""
    tensmith.check(source, "out/net.o", "out/net_metadata.o")
    tensmith(*command, "--output_prefix", "frozen", "--multithreading", "true")
    header = (tensmith.folder / "frozen.h").read_text()
    assert "dense_kernel" not in header and "A_B_THREADS 4" in header
    assert "'kernel' is not a variable" in tensmith.error(*command, "--output_prefix=x", "--variables_to_feed=kernel")
