// Linking, regions, faults, profiles and the guards.
#include "loader/Executable.h"

#include "loader/Assembled.h"
#include "support/Error.h"

#include <gmock/gmock.h>

namespace tensmith::loader {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Interface oneFloat() { return {.arguments = {{DType::F32, {1}}}, .results = {{DType::F32, {1}}}}; }
Tensor number(float value) { return Tensor::of<float>({1}, {value}); }
float callWith(Executable& executable, float value) { return executable.call(number(value))[0].values<float>()[0]; }

TEST(Executable, ReachesWeightsConstantsAndLibm) {
  codegen::Program program = assemble(R"(
      %x = load float, ptr %argument
      %address = getelementptr i8, ptr %weights, i64 400000
      %w = load float, ptr %address
      %root = call float @cbrtf(float %x)
      %product = fmul float %root, %w
      %sum = fadd float %product, 1.25
      store float %sum, ptr %result
      ret i32 0)",
                                      "declare float @cbrtf(float)");
  program.weights = {{400000, number(10)}};
  program.weightBytes = 400004;
  for (const bool guarded : {false, true}) {
    Executable executable(program, oneFloat(), {.guarded = guarded});
    EXPECT_FLOAT_EQ(callWith(executable, 27), 31.25);
  }
}

TEST(Executable, ReportsFaultsAndWrongTensors) {
  codegen::Program program = assemble("ret i32 2");
  program.faults = {"first", "index out of range"};
  Executable executable(program, oneFloat());
  EXPECT_THAT([&] { callWith(executable, 0); }, ThrowsMessage<Error>(testing::StrEq("index out of range")));
  EXPECT_THAT([&] { executable.call(Tensor(DType::F32, {2})); }, ThrowsMessage<Error>(HasSubstr("float32 2")));
}

TEST(Executable, RefusesBadObjects) {
  const codegen::Program program = assemble("call void @absent()\n ret i32 0", "declare void @absent()");
  EXPECT_THAT([&] { Executable(program, oneFloat()); }, ThrowsMessage<Error>(HasSubstr("'absent'")));
  EXPECT_THAT([&] { Executable({.object = "text"}, {}); }, ThrowsMessage<Error>(HasSubstr("malformed")));
}

TEST(Executable, CarriesStateInPlace) {
  const codegen::Program program = assemble(R"(
      %x = load float, ptr %result
      %next = fadd float %x, 1.0
      store float %next, ptr %argument
      ret i32 0)");
  Interface interface = oneFloat();
  interface.carriedBy = {0};
  for (const bool guarded : {false, true}) {
    Executable executable(program, interface, {.guarded = guarded});
    const Tensor state = number(5);
    EXPECT_EQ(executable.call(state)[0].realAt(0), 6);
    EXPECT_EQ(state.realAt(0), 5);
    executable.run(state, state);
    executable.repeat(3);
    EXPECT_EQ(state.realAt(0), 9);
    EXPECT_THROW(executable.run(state, number(0)), Error);
  }
}

TEST(Executable, CountsKernelCalls) {
  codegen::Program program = assemble(R"(
      %all = load [8 x ptr], ptr %frame
      %done = extractvalue [8 x ptr] %all, 6
      %profiler = extractvalue [8 x ptr] %all, 7
      call void %done(ptr %profiler, i64 0)
      call void %done(ptr %profiler, i64 1)
      call void %done(ptr %profiler, i64 1)
      ret i32 0)");
  program.kernels.resize(2);
  Executable executable(program, oneFloat());
  callWith(executable, 0);
  callWith(executable, 0);
  EXPECT_EQ(executable.times()[0].calls, 2);
  EXPECT_EQ(executable.times()[1].calls, 4);
  executable.clearTimes();
  EXPECT_EQ(executable.times()[1].calls, 0);
}

/// Copies one float from `source` plus `from` bytes to `target` plus `to` bytes, under the guards.
float copyGuarded(const char* source, int from, const char* target, int to) {
  codegen::Program program = assemble(format(R"(
      %source = getelementptr i8, ptr %{}, i64 {}
      %target = getelementptr i8, ptr %{}, i64 {}
      %x = load float, ptr %source
      store float %x, ptr %target
      ret i32 0)",
                                             source, from, target, to));
  program.arenaBytes = 8;
  Executable executable(program, oneFloat(), {.guarded = true});
  return callWith(executable, 3);
}

TEST(GuardsDeathTest, CatchStrayAccesses) {
  EXPECT_EQ(copyGuarded("argument", 0, "result", 0), 3);
  EXPECT_TRUE(std::isnan(copyGuarded("arena", 4, "result", 0)));
  EXPECT_TRUE(std::isnan(copyGuarded("argument", 0, "arena", 0)));
  EXPECT_THAT([] { copyGuarded("argument", 0, "arena", 8); }, ThrowsMessage<Error>(HasSubstr("outside its arena")));
  EXPECT_THAT([] { copyGuarded("argument", 0, "result", -4); }, ThrowsMessage<Error>(HasSubstr("outside result 0")));
  EXPECT_DEATH(copyGuarded("argument", 4, "result", 0), "");
  EXPECT_DEATH(copyGuarded("argument", 0, "result", 4), "");
  EXPECT_DEATH(copyGuarded("arena", 0, "argument", 0), "");
}

} // namespace
} // namespace tensmith::loader
