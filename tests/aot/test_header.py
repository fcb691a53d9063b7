"""The generated header, from C and from C++."""

import numpy as np
import pytest

from tests.aot import models

ROW_SUMS = "{" + ", ".join(f"{value:.9e}f" for value in models.WEIGHTS.sum(axis=1)[:3]) + "}"
NEAR = "#define NEAR(a, b) ((a) - (b) < 1e-3f && (b) - (a) < 1e-3f)\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c_runs_any_batch_and_needs_nothing_but_the_object(tensmith, compiler):
    tensmith("compile", tensmith.write("dense.mlir", models.dense()), "-o", "net")
    assert tensmith.symbols("net.o", "--undefined-only") <= {"memcpy", "memset"}
    exported = {"Net_invoke", "Net_initialize", "Net_message", "Net_check_cpu"}
    assert tensmith.symbols("net.o", "--extern-only", "--defined-only") == exported
    source = f"""{NEAR}#include "net.h"
    static double arena[NET_ARENA_SIZE / 8];
    static float x[30][NET_ARG0_COUNT], y[30][NET_RESULT0_COUNT];
    int main(void) {{
      const float sums[] = {ROW_SUMS};
      tensmith_context context = {{arena, NULL, NULL, NULL}};
      for (int row = 0; row < 30; ++row) for (int k = 0; k < 64; ++k) x[row][k] = (float)row;
      CHECK(Net_check_cpu() == 0 && NET_STATE_SIZE == 0 && NET_ARG0_SIZE == sizeof x[0]);
      CHECK(Net_run(&context, 0, NULL, NULL) == 0);
      CHECK(Net_run(&context, 29, x[0], y[0]) == 0);
      for (int row = 0; row < 29; ++row) for (int n = 0; n < 3; ++n) CHECK(NEAR(y[row][n], (float)row * sums[n]));
      CHECK(y[29][0] == 0);
      CHECK(strstr(Net_message(Net_run(&context, 1, NULL, y[0])), "not set"));
      context.arena = (char*)arena + 1;
      CHECK(strstr(Net_message(Net_run(&context, 1, x[0], y[0])), "arena"));
      return 0;
    }}"""
    tensmith.check(source, "net.o", compiler=compiler)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_classes_of_several_models_in_one_program(tensmith, compiler):
    tensmith("compile", tensmith.write("a.mlir", models.dense()), "-o", "net", "--class", "app::Net")
    tensmith("compile", tensmith.write("b.mlir", models.COUNTER), "-o", "counter", "--all-signatures")
    tensmith("compile", tensmith.write("c.mlir", models.LOOKUP), "-o", "gen/table_lookup.o")
    source = f"""{NEAR}#include "net.h"
    #include "counter.h"
    #include "gen/table_lookup.h"
    static void batches() {{
      const float sums[] = {ROW_SUMS};
      app::Net net;
      CHECK(net.batch() == 1 && net.arg0_count() == 64 && net.result_y_size() == 96 * 4);
      CHECK(net.set_batch(14) && net.arg_x_count() == 14 * 64 && net.arg_size(0) == 14 * 64 * 4);
      for (size_t k = 0; k < 64; ++k) net.arg_x(13, k) = 2;
      CHECK(net.Run() && net.error_msg().empty() && NEAR(net.result0(13, 2), 2 * sums[2]) && net.result_y(12, 2) == 0);
      CHECK(!net.set_batch(~size_t() / 8) && net.batch() == 14);
      static char memory[app::Net::MemoryBytes(2) + 1];
      app::Net placed(memory + 1, sizeof memory - 1, app::Net::AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS, 2);
      CHECK(placed.Run() && !placed.set_batch(3) && placed.set_batch(1));
      app::Net cramped(memory, 100);
      CHECK(!cramped.Run() && cramped.error_msg().find("memory") != std::string::npos);
    }}
    static void state() {{
      Counter first, second;
      Counter_peek peek;
      first.arg0(1) = 5;
      CHECK(first.Run() && first.Run() && first.result_sum(1) == 30 && first.var_total(1) == 30);
      CHECK(second.Run() && second.result_sum(1) == 20);
      CHECK(peek.ShareState(first) && peek.Run() && peek.result0(1) == 30);
      first.ResetState();
      CHECK(peek.Run() && peek.result0(0) == 10 && peek.result0(1) == 20);
      CHECK(Counter::kNumArgs == 2 && Counter_add::kNumVariables == 1 && Counter::kStateSize >= 8);
      CHECK(first.LookupArgIndex("x") == 0 && first.LookupVariableIndex("total") == 1);
      CHECK(first.LookupResultIndex(std::string("sum")) == 0 && first.LookupArgIndex("xx") == -1);
      CHECK(!strcmp(first.GetVariableName(0), "total") && !first.GetArgName(1));

      Counter bare(Counter::AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY);
      const int32_t x[] = {{1, 2}};
      int32_t total[] = {{100, 200}}, sum[2];
      CHECK(!bare.arg0_data() && !bare.Run() && bare.error_msg().find("not set") != std::string::npos);
      bare.set_arg_x_data(x);
      bare.set_var_total_data(total);
      bare.set_result_sum_data(sum);
      CHECK(bare.Run() && total[1] == 202 && sum[0] == 101);
    }}
    static void faults() {{
      TableLookup lookup;
      lookup.arg_index() = 3;
      CHECK(!lookup.Run() && lookup.error_msg().find("'rows' (GATHER): an index is out of range") != std::string::npos);
      lookup.arg_index() = 2;
      CHECK(lookup.Run() && lookup.result_row(1) == 5 && lookup.error_msg().empty());
    }}
    int main() {{ batches(); state(); faults(); }}"""
    tensmith.build(source, "net.o", "counter.o", "gen/table_lookup.o", compiler=compiler)
    tensmith.tool("./program")


def test_state_in_c(tensmith):
    tensmith(
        "compile", tensmith.write("m.mlir", models.COUNTER), "-o", "counter", "--signature=peek", "--signature=add"
    )
    source = """#include "counter.h"
    static double arena[COUNTER_ARENA_SIZE / 8], state[COUNTER_STATE_SIZE / 8];
    int main(void) {
      const tensmith_context context = {arena, state, NULL, NULL};
      const int32_t x[COUNTER_ADD_ARG0_COUNT] = {1, 2};
      int32_t sum[2];
      Counter_reset(state);
      CHECK(Counter_run_add(&context, x, sum) == 0 && sum[1] == 22);
      CHECK(Counter_run(&context, sum) == 0 && sum[0] == 11);
      CHECK(((int32_t*)((char*)state + COUNTER_VAR0_OFFSET))[1] == 22);
      return 0;
    }"""
    tensmith.check(source, "counter.o", compiler="clang")


@pytest.mark.slow
def test_odd_names_stay_text(tensmith):
    names = ["a/b:0", "a_b_0", "A_b_0", "class", "*/ #error", r"q\22\5C??/\0A", "data", "x", "x_data", "", r"\C3\A9\FF"]
    scalar = models.tensor(())
    ports = [(f"%v{index}", scalar, name) for index, name in enumerate(names)]
    tensmith("compile", tensmith.write("m.mlir", models.function(ports, "", ports)), "-o", "3 it's-é")
    (tensmith.folder / "3 it's-é.h").rename(tensmith.folder / "odd.h")
    source = r"""#include "odd.h"
    int main() {
      Model3ItS net;
      float* byName[] = {net.arg_a_b_0_data(), net.arg_a_b_0_2_data(), net.arg_A_b_0_3_data(), net.arg_class_data(),
                         net.arg_error_data(), net.arg_q_data(), net.arg_data_2_data(), net.arg_x_data(),
                         net.arg_x_data_2_data(), net.arg9_data(), net.arg_unnamed_data()};
      for (size_t index = 0; index < 11; ++index) CHECK(byName[index] == net.arg_data(index));
      CHECK(net.LookupArgIndex("*/ #error") == 4 && net.LookupResultIndex("q\"\\?\?/\n") == 5);
      CHECK(net.LookupArgIndex("\xC3\xA9\xFF") == 10 && net.LookupArgIndex("") == -1);
      net.arg_class() = 7;
      CHECK(net.Run() && net.result_class() == 7);
    }"""
    tensmith.check(source, "3 it's-é.o")
    tensmith.check('#include "odd.h"\nint main(void) { return 0; }', compiler="gcc")


@pytest.mark.slow
def test_own_and_borrowed_threads_give_one_thread_s_result(tensmith):
    tensmith.write("m.mlir", models.dense())
    tensmith("compile", "m.mlir", "-o", "one", "--shape=x=200x64")
    tensmith("compile", "m.mlir", "-o", "three", "--shape=x=200x64", "--threads=3")
    needed = tensmith.symbols("three.o", "--undefined-only")
    assert "pthread_create" in needed and all(name.startswith(("mem", "pthread_", "sched_yield")) for name in needed)
    source = """#include "one.h"
    #include "three.h"
    static void backwards(void* calls, tensmith_task task, void* arguments, intptr_t count) {
      for (; count > 0; --count, ++*static_cast<int*>(calls)) task(arguments, count - 1, count);
    }
    int main() {
      One one;
      Three own, borrowing, alone;
      int calls = 0;
      borrowing.set_parallel_for(backwards, &calls);
      alone.set_parallel_for(nullptr, nullptr);
      for (int index = 0; index < One::arg0_count(); ++index) one.arg0_data()[index] = static_cast<float>(index % 17);
      CHECK(one.Run());
      for (Three* net : {&own, &own, &borrowing, &alone}) {
        net->set_arg0_data(one.arg0_data());
        CHECK(net->Run() && !memcmp(net->result0_data(), one.result0_data(), One::result0_size()));
      }
      CHECK(calls > 1);
    }"""
    tensmith.check(source, "one.o", "three.o", flags=["-pthread"])


def test_a_header_of_another_compilation_is_noticed(tensmith):
    tensmith.write("m.mlir", models.dense())
    tensmith("compile", "m.mlir", "-o", "new/net", "--shape=x=100x64")
    tensmith("compile", "m.mlir", "-o", "net", "--shape=x=1x64")
    source = """#include "net.h"
    static double arena[NET_ARENA_SIZE / 8];
    int main(void) {
      const tensmith_context context = {arena, NULL, NULL, NULL};
      float x[NET_ARG0_COUNT] = {0}, y[NET_RESULT0_COUNT];
      return puts(Net_message(Net_run(&context, x, y))) < 0;
    }"""
    assert "different compilations" in tensmith.check(source, "new/net.o", compiler="clang")


def test_quantisation_parameters_are_constants(tensmith):
    byte = "!quant.uniform<i8:f32, 0.1:-3>"
    port = [("%x", models.tensor((2,), byte), "x")]
    tensmith("compile", tensmith.write("m.mlir", models.function(port, "", port)), "-o", "net")
    source = f"""#define TENSMITH_NO_HEAP
    #include "net.h"
    static_assert(Net::arg_x_scale() == {np.float32(0.1):.9e}f && Net::result0_zero_point() == -3, "");
    static_assert(NET_ARG0_SCALE == 0.1f && NET_RESULT0_ZERO_POINT == -3, "");
    static char memory[Net::MemoryBytes()];
    int main() {{
      Net net(memory, sizeof memory);
      net.arg0(1) = -128;
      CHECK(net.Run() && net.result0(1) == -128 && *net.error_msg() == 0);
    }}"""
    tensmith.check(source, "net.o", flags=["-nostdlib++", "-fno-exceptions"])
