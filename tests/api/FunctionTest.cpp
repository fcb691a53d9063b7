// Loading, running, state and commands through the C API.
#include "api/Handles.h"
#include "support/TemporaryFolder.h"

#include <fstream>

namespace {
thread_local int64_t allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace tensmith::api::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Floats kStep = {1, 2};

TEST(Ports, TellNamesTypesAndShapes) {
  const FunctionHandle function = functionOf(load(pathOf("affine")), {{"output", "sum"}, {"output", "y"}});
  const tensmith_port& input = *tensmith_function_input(function.get(), 0);
  EXPECT_THAT(std::vector<std::string>(input.names, input.names + input.name_count), ElementsAre("x", "features=0"));
  EXPECT_STREQ(tensmith_dtype_name(input.dtype), "float32");
  EXPECT_THAT(shapeOf(input), ElementsAre(TENSMITH_FREE, 3));
  EXPECT_EQ(tensmith_function_input(function.get(), 1), nullptr);
  size_t position = 0;
  check(tensmith_function_find_output(function.get(), "y", &position));
  EXPECT_EQ(position, 1);
  EXPECT_THAT(tensmith_function_find_input(function.get(), "z", &position), FailsWith(TENSMITH_ERROR_NAME, "'x'"));
  EXPECT_THAT(run(function, {view(kRows.data(), {2, 3})}), ElementsAre(7.5, -0.25, -0.5, -0.75));
}

TEST(Errors, HaveTheirKinds) {
  tensmith_model* none = nullptr;
  EXPECT_THAT(tensmith_model_load("absent", nullptr, &none), FailsWith(TENSMITH_ERROR_FILE, "absent"));
  EXPECT_THAT(tensmith_model_load(nullptr, nullptr, &none), FailsWith(TENSMITH_ERROR_USAGE, "'path'"));
  EXPECT_THAT(tensmith_model_load_memory("\1\2", 2, nullptr, &none), FailsWith(TENSMITH_ERROR_MODEL, "not a model"));
  for (const Flags& flags : {Flags{{"threads", "0"}}, Flags{{"threads", ""}}, Flags{{"threads", nullptr}}})
    EXPECT_THAT(tensmith_model_load(pathOf("affine").c_str(), optionsOf(flags).get(), &none),
                FailsWith(TENSMITH_ERROR_USAGE, "threads"));
  EXPECT_THAT(tensmith_model_load(pathOf("affine").c_str(), optionsOf({{"help", nullptr}}).get(), &none),
              FailsWith(TENSMITH_ERROR_USAGE, "help"));

  const ModelHandle model = load(pathOf("indexing"));
  tensmith_function* absent = nullptr;
  for (const char* flag : {"signature", "output", "input"})
    EXPECT_THAT(tensmith_function_create(model.get(), optionsOf({{"signature", "gather"}, {flag, "z"}}).get(), &absent),
                FailsWith(TENSMITH_ERROR_NAME, "'z'"));
  const FunctionHandle gather = functionOf(model, {{"signature", "gather"}});
  const int32_t indices[] = {0, 6};
  tensmith_tensor output{};
  const auto attempt = [&](tensmith_tensor first, size_t count = 2) {
    const tensmith_tensor inputs[] = {first, view(indices, {2}, TENSMITH_INT32)};
    return tensmith_function_run(gather.get(), inputs, count, &output, 1);
  };
  EXPECT_THAT(attempt(view(kRows.data(), {6})), FailsWith(TENSMITH_ERROR_RUN, "'pick'"));
  EXPECT_THAT(attempt(view(kRows.data(), {6}), 1), FailsWith(TENSMITH_ERROR_USAGE, "takes 2 inputs"));
  EXPECT_THAT(attempt(view(kRows.data(), {5})), FailsWith(TENSMITH_ERROR_SHAPE, "must be float32 6"));
  EXPECT_THAT(attempt(view(kRows.data(), {-6})), FailsWith(TENSMITH_ERROR_SHAPE, "-6"));
  EXPECT_THAT(attempt(view(kRows.data(), {6}, TENSMITH_INT32)), FailsWith(TENSMITH_ERROR_TYPE, "given int32 6"));
  EXPECT_THAT(attempt(view(nullptr, {6})), FailsWith(TENSMITH_ERROR_USAGE, "NULL"));
  EXPECT_THAT(attempt({TENSMITH_FLOAT32, TENSMITH_FREE}), FailsWith(TENSMITH_ERROR_USAGE, "missing"));
  EXPECT_THAT(attempt({TENSMITH_FLOAT32, 17}), FailsWith(TENSMITH_ERROR_SHAPE, "17"));
  tensmith_tensor_release(&output);
}

TEST(Runs, AllocateNothingWhenShapesRepeat) {
  const FunctionHandle add = functionOf(load(pathOf("counter")));
  const tensmith_tensor input = view(kStep.data(), {2});
  tensmith_tensor output{};
  check(tensmith_function_run(add.get(), &input, 1, &output, 1));
  const void* first = output.data;
  const int64_t before = allocations;
  check(tensmith_function_run(add.get(), &input, 1, &output, 1));
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(output.data, first);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 64, 0);
  EXPECT_THAT(floatsOf(output), ElementsAre(12, 24));
  tensmith_tensor_release(&output);
}

class Engines : public testing::TestWithParam<const char*> {
protected:
  ModelHandle model(const std::string& name) { return load(pathOf(name), {{"engine", GetParam()}}); }
};
INSTANTIATE_TEST_SUITE_P(, Engines, testing::Values("jit", "reference"));

TEST_P(Engines, UseTheCallersMemoryAtAnyAlignment) {
  const FunctionHandle function = functionOf(model("affine"));
  for (const auto [from, to] : {std::pair(0, 32), {1, 32}, {0, 35}, {0, 32}, {0, 0}, {8, 4}, {0, 32}}) {
    alignas(8) char memory[64];
    std::memcpy(memory + from, kRows.data(), 24);
    const tensmith_tensor input = view(memory + from, {2, 3});
    tensmith_tensor output = view(memory + to, {2, 2});
    check(tensmith_function_run(function.get(), &input, 1, &output, 1));
    EXPECT_EQ(output.data, memory + to);
    EXPECT_EQ(floatsOf(output), kAffineRows) << from << " " << to;
  }
  Floats room(4);
  const tensmith_tensor input = view(kRows.data(), {2, 3});
  tensmith_tensor small = view(room.data(), {1, 2});
  EXPECT_THAT(tensmith_function_run(function.get(), &input, 1, &small, 1),
              FailsWith(TENSMITH_ERROR_SHAPE, "is float32 2x2, but is given room for float32 1x2"));
  EXPECT_THAT(room, ElementsAre(0, 0, 0, 0));
}

TEST_P(Engines, TakeAnOutputAsTheNextInput) {
  const FunctionHandle twice = functionOf(loadBytes(R"(func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
    %y = hub.concat %x, %x {axis = 0} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    return %y : tensor<?xf32>
  })",
                                                    {{"engine", GetParam()}}));
  tensmith_tensor value = view(nullptr, {2});
  check(tensmith_tensor_allocate(&value));
  std::memcpy(value.data, kStep.data(), 8);
  for (int round = 0; round < 2; ++round) check(tensmith_function_run(twice.get(), &value, 1, &value, 1));
  EXPECT_THAT(floatsOf(value), ElementsAre(1, 2, 1, 2, 1, 2, 1, 2));
  tensmith_tensor_release(&value);
}

TEST_P(Engines, KeepNoInputAsState) {
  const ModelHandle store = loadBytes(R"(module {
    hub.variable @last : tensor<2xf32>
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %old = hub.read @last : tensor<2xf32>
      hub.assign @last = %x : tensor<2xf32>
      return %old : tensor<2xf32>
    }
  })",
                                      {{"engine", GetParam()}});
  const FunctionHandle swap = functionOf(store);
  Floats value = {1, 2};
  run(swap, {view(value.data(), {2})});
  value = {3, 4};
  EXPECT_THAT(run(swap, {view(value.data(), {2})}), ElementsAre(1, 2));
}

TEST_P(Engines, FollowTheValuesThatDecideShapes) {
  const FunctionHandle function = functionOf(model("indexing"), {{"signature", "reshape"}});
  int32_t shape[] = {2, 3};
  tensmith_tensor inputs[] = {view(nullptr, {6}), view(nullptr, {2}, TENSMITH_INT32)}, output{};
  const auto prepared = [&] {
    check(tensmith_function_prepare(function.get(), inputs, 2, &output, 1));
    return shapeOf(output);
  };
  EXPECT_EQ(prepared()[0], TENSMITH_FREE);
  inputs[1].data = shape;
  EXPECT_THAT(prepared(), ElementsAre(2, 1));
  EXPECT_EQ(output.data, nullptr);
  EXPECT_THAT(run(function, {view(kRows.data(), {6}), inputs[1]}), ElementsAre(3, 0));
  std::swap(shape[0], shape[1]);
  EXPECT_THAT(run(function, {view(kRows.data(), {6}), inputs[1]}), ElementsAre(1, 2, 0));
  inputs[1].data = nullptr;
  EXPECT_EQ(prepared()[0], TENSMITH_FREE);
}

TEST_P(Engines, GiveShapesThatDependOnData) {
  const FunctionHandle function = functionOf(model("positives"));
  Floats rows(12, -1);
  EXPECT_THAT(run(function, {view(rows.data(), {4, 3})}), ElementsAre());
  rows[0] = 3;
  EXPECT_THAT(run(function, {view(rows.data(), {4, 3})}), ElementsAre(-2, -3.5));
}

TEST_P(Engines, PassStrings) {
  const FunctionHandle peek = functionOf(model("counter"), {{"signature", "peek"}});
  const tensmith_bytes tag{"a\0b", 3};
  const tensmith_tensor input = view(&tag, {}, TENSMITH_STRING);
  tensmith_tensor outputs[2] = {};
  check(tensmith_function_run(peek.get(), &input, 1, outputs, 2));
  const tensmith_bytes echo = *static_cast<tensmith_bytes*>(outputs[1].data);
  EXPECT_EQ(std::string(echo.data, echo.size + 1), std::string("a\0b", 4));
  for (tensmith_tensor& output : outputs) tensmith_tensor_release(&output);
}

TEST_P(Engines, SaveRestoreAndResetState) {
  const ModelHandle first = model("counter");
  const FunctionHandle add = functionOf(first), append = functionOf(first, {{"signature", "append"}});
  run(add, {view(kStep.data(), {2})});
  run(append, {view(kStep.data(), {1})});
  tensmith_bytes saved, packed;
  check(tensmith_model_save_state(first.get(), &saved));
  check(tensmith_model_pack(first.get(), &packed));
  std::string state = take(saved);
  EXPECT_THAT(run(add, {view(kStep.data(), {2})}), ElementsAre(12, 24));

  const ModelHandle second = loadBytes(take(packed));
  for (const ModelHandle& each : {first, second}) {
    check(tensmith_model_restore_state(each.get(), state.data(), state.size()));
    EXPECT_THAT(run(functionOf(each), {view(kStep.data(), {2})}), ElementsAre(12, 24));
    EXPECT_THAT(run(functionOf(each, {{"signature", "append"}}), {view(&kStep[1], {1})}), ElementsAre(-1, 1, 2));
  }
  check(tensmith_model_reset_state(first.get()));
  EXPECT_THAT(run(add, {view(kStep.data(), {2})}), ElementsAre(11, 22));
  EXPECT_THAT(run(append, {view(kStep.data(), {1})}), ElementsAre(-1, 1));
  state.back() ^= 1;
  EXPECT_THAT(tensmith_model_restore_state(first.get(), state.data(), state.size()),
              FailsWith(TENSMITH_ERROR_MODEL, "damaged"));
}

TEST(Runs, NoticeThatAnotherFunctionHasReshapedTheState) {
  const ModelHandle model = loadBytes(R"(module {
    hub.variable @held : tensor<?xf32>
    func.func @put(%x: tensor<?xf32>) -> tensor<?xf32> {
      hub.assign @held = %x : tensor<?xf32>
      return %x : tensor<?xf32>
    }
    func.func @get() -> tensor<?xf32> {
      %held = hub.read @held : tensor<?xf32>
      return %held : tensor<?xf32>
    }
  })");
  const FunctionHandle put = functionOf(model, {{"signature", "put"}}), get = functionOf(model, {{"signature", "get"}});
  for (const int64_t count : {1, 1, 3, 1}) {
    run(put, {view(kRows.data(), {count})});
    EXPECT_EQ(run(get, {}), Floats(kRows.begin(), kRows.begin() + count));
  }
}

TEST(Commands, ConvertToTfliteWhichCanBeResizedAndFetchedByIndex) {
  const TemporaryFolder folder;
  tensmith_bytes report;
  check(tensmith_convert(load(pathOf("affine")).get(), (folder / "m.tflite").c_str(),
                         optionsOf({{"shape", "x=1x3"}}).get(), &report, nullptr));
  EXPECT_THAT(take(report), HasSubstr("checked"));
  const ModelHandle model = load(folder / "m.tflite");
  const tensmith_tflite* file = nullptr;
  check(tensmith_model_tflite(model.get(), &file));
  const tensmith_tflite_subgraph& graph = *file->subgraphs[0];
  EXPECT_STREQ(graph.ops[0]->name, "FULLY_CONNECTED");
  EXPECT_EQ(graph.tensors[graph.ops[0]->inputs[1]]->size, 24);

  const tensmith_tensor rows = view(kRows.data(), {2, 3});
  EXPECT_THROW(run(functionOf(model), {rows}), std::runtime_error);
  const char* last = graph.tensors[graph.outputs[0]]->fetch_name;
  const FunctionHandle resizable =
      functionOf(model, {{"signature", graph.signature}, {"resizable", nullptr}, {"output", last}});
  EXPECT_EQ(run(resizable, {rows}), kAffineRows);
  EXPECT_THAT(run(resizable, {view(kRows.data(), {1, 3})}), ElementsAre(7.5, 0));
  EXPECT_THAT(tensmith_model_tflite(load(pathOf("affine")).get(), &file), FailsWith(TENSMITH_ERROR_MODEL, "TFL3"));
}

TEST(Commands, QuantiseOnTensorsInMemory) {
  const TemporaryFolder folder;
  const auto options = optionsOf({{"quantize", "int8"}, {"input-type", "int8"}});
  const tensmith_tensor samples = view(kRows.data(), {2, 3});
  check(tensmith_options_add_tensor(options.get(), "calibration", "x", &samples));
  check(tensmith_convert(load(pathOf("affine")).get(), (folder / "q.tflite").c_str(), options.get(), nullptr, nullptr));
  const FunctionHandle function = functionOf(load(folder / "q.tflite"));
  EXPECT_NEAR(tensmith_function_input(function.get(), 0)->scale, 3.0 / 255, 1e-3);
}

TEST(Commands, CompileALibraryThatIsReadAnewAtEachLoad) {
  const TemporaryFolder folder;
  const std::string path = folder / "m.so";
  check(tensmith_compile(load(pathOf("affine")).get(), path.c_str(), nullptr, nullptr, nullptr));
  const FunctionHandle affine = functionOf(load(path));
  EXPECT_EQ(run(affine, {view(kRows.data(), {2, 3})}), kAffineRows);
  check(tensmith_compile(load(pathOf("counter")).get(), path.c_str(), nullptr, nullptr, nullptr));
  const FunctionHandle add = functionOf(load(path));
  std::ofstream(path).close();
  run(add, {view(kStep.data(), {2})});
  EXPECT_THAT(run(add, {view(kStep.data(), {2})}), ElementsAre(12, 24));
  EXPECT_EQ(run(affine, {view(kRows.data(), {2, 3})}), kAffineRows);
}

TEST(Commands, ShowWithTheFlagsOfTheProgram) {
  const ModelHandle model = load(pathOf("affine"));
  tensmith_bytes report;
  check(tensmith_show(model.get(), optionsOf({{"json", nullptr}, {"shape", "x=5x3"}}).get(), &report));
  EXPECT_THAT(take(report), HasSubstr("\"flops\": 60"));
  EXPECT_THAT(tensmith_show(model.get(), optionsOf({{"shape", "x"}}).get(), &report),
              FailsWith(TENSMITH_ERROR_USAGE, "--shape"));
}

} // namespace
} // namespace tensmith::api::test
