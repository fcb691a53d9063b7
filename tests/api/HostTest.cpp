// The library as a guest: threads, forks, signals, stacks, files and floating-point modes are the host's.
#include "api/Handles.h"
#include "api/Model.h"
#include "support/TemporaryFolder.h"

#include <sys/wait.h>

#include <cfenv>
#include <csignal>
#include <fstream>
#include <future>

namespace tensmith::api::test {
namespace {

using testing::ElementsAre;

/// Enough work for two threads, with weights that are too many for a file to be read and not mapped.
std::string layerText() {
  std::string ones;
  for (int count = 0; count < 256 * 256; ++count) ones += "0000803F";
  return format(R"(func.func @main(%x: tensor<64x256xf32>) -> tensor<64x256xf32> {{
    %w = hub.constant dense<"0x{}"> : tensor<256x256xf32> -> tensor<256x256xf32>
    %y = hub.dense %x, %w : (tensor<64x256xf32>, tensor<256x256xf32>) -> tensor<64x256xf32>
    return %y : tensor<64x256xf32>
  })",
                ones);
}

bool layerIsRight(const FunctionHandle& layer) {
  const Floats ones(64 * 256, 1);
  return run(layer, {view(ones.data(), {64, 256})}) == Floats(64 * 256, 256);
}

void inParallel(int threads, const std::function<void(int)>& work) {
  std::vector<std::future<void>> done;
  done.reserve(threads);
  for (int index = 0; index < threads; ++index) done.push_back(std::async(std::launch::async, work, index));
  for (std::future<void>& each : done) each.get();
}

/// Whether `work` returns true in a child, within half a minute.
bool holdsInChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::string contentOf(const std::string& path) { return MappedFile::open(path)->text().str(); }

TEST(Threads, CompileLinkAndRunDifferentModelsAtOnce) {
  const TemporaryFolder folder;
  inParallel(4, [&](int index) {
    const std::string library = folder / format("{}.so", index);
    const ModelHandle model = load(pathOf("affine"));
    if (index % 2 == 0) check(tensmith_compile(model.get(), library.c_str(), nullptr, nullptr, nullptr));
    EXPECT_EQ(run(functionOf(index % 2 == 0 ? load(library) : model), {view(kRows.data(), {2, 3})}), kAffineRows);
  });
}

TEST(Threads, TakeTurnsOnOneModel) {
  const ModelHandle model = load(pathOf("counter"));
  const FunctionHandle shared = functionOf(model);
  const Floats step = {1, 0};
  inParallel(4, [&](int index) {
    const FunctionHandle add = index < 2 ? shared : functionOf(model);
    for (int round = 0; round < 2000; ++round) run(add, {view(step.data(), {2})});
  });
  EXPECT_THAT(run(shared, {view(step.data(), {2})}), ElementsAre(8011, 20));
}

TEST(Threads, NeedLittleStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{128} << 10);
  const auto work = [](void*) -> void* {
    const std::string nested = std::string(190, '[') + std::string(190, ']');
    const ModelHandle model =
        loadBytes("func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> attributes {a = " + nested +
                  "} { return %x : tensor<2xf32> }");
    EXPECT_THAT(run(functionOf(model), {view(kRows.data(), {2})}), ElementsAre(1, 0));
    const Floats rows(12, 1);
    EXPECT_EQ(run(functionOf(load(pathOf("positives"))), {view(rows.data(), {4, 3})}).size(), 8);
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, work, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST(Forks, FindABusyModelReadyAndStartItsThreadsAgain) {
  FunctionHandle layer = functionOf(loadBytes(layerText(), {{"threads", "2"}}));
  ASSERT_TRUE(layerIsRight(layer));
  std::atomic<bool> busy = true;
  inParallel(2, [&](int index) {
    while (index == 1 && busy) EXPECT_TRUE(layerIsRight(layer));
    if (index == 1) return;
    for (const bool runs : {true, false, true})
      EXPECT_TRUE(holdsInChild([&] {
        const bool right = !runs || layerIsRight(layer);
        layer = nullptr;
        return right;
      }));
    busy = false;
  });
}

TEST(Forks, ReadHdf5FromManyThreadsThoughChildrenAreIgnored) {
  const auto complaint = []() -> std::string {
    try {
      functionOf(loadBytes("\x89HDF\r\n\x1a\n" + std::string(999, '\0')));
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  // Only a child that was heard to its end gives the library's own words.
  const std::string alone = complaint();
  EXPECT_THAT(alone,
              testing::AllOf(testing::HasSubstr("HDF5"), testing::Not(testing::HasSubstr("cannot get through"))));
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  inParallel(4, [&](int) { EXPECT_EQ(complaint(), alone); });
  std::signal(SIGCHLD, before);
}

TEST(Files, MayBeCutShortOnceTheyAreLoaded) {
  const TemporaryFolder folder;
  const std::string path = folder / "m.tflite";
  check(tensmith_convert(loadBytes(layerText()).get(), path.c_str(), optionsOf({{"no-verify", nullptr}}).get(), nullptr,
                         nullptr));
  const ModelHandle model = load(path);
  std::ofstream(path).close();
  EXPECT_TRUE(layerIsRight(functionOf(model)));
}

TEST(Host, KeepsItsSignalsAndItsStreams) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < 32; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  const TemporaryFolder folder;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const ModelHandle model = load(pathOf("affine"));
  check(tensmith_compile(model.get(), (folder / "m.so").c_str(), nullptr, nullptr, nullptr));
  check(tensmith_convert(model.get(), (folder / "m.pb").c_str(), nullptr, nullptr, nullptr));
  EXPECT_THROW(functionOf(loadBytes("func.func @main() { nonsense }")), std::runtime_error);
  llvm::outs().flush();
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(handlers(), before);
}

TEST(Host, GetsTheSameCodeAfterALibraryWasLinked) {
  const TemporaryFolder folder;
  const ModelHandle model = loadBytes(layerText());
  const auto compile = [&](const char* name) {
    check(tensmith_compile(model.get(), (folder / name).c_str(), nullptr, nullptr, nullptr));
  };
  compile("m.o");
  const std::string before = contentOf(folder / "m.o");
  compile("m.so");
  compile("m.o");
  EXPECT_TRUE(contentOf(folder / "m.o") == before);
}

TEST(Host, KeepsItsFloatingPointModeWhichChangesNoResult) {
  const std::string text = R"(func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
    %a = hub.constant dense<[1.0, 1.0, 1.0]> : tensor<3xf32> -> tensor<3xf32>
    %b = hub.constant dense<[0.0, 1.0e-9, 0.0]> : tensor<3xf32> -> tensor<3xf32>
    %folded = hub.map Add %a, %b : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %y = hub.map Div %folded, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    return %y : tensor<3xf32>
  })";
  const Floats divisors = {25, 1, 0};
  for (const char* engine : {"jit", "reference"}) {
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO);
    const Floats quotients = run(functionOf(loadBytes(text, {{"engine", engine}})), {view(divisors.data(), {3})});
    const int raised = std::fetestexcept(FE_ALL_EXCEPT);
    const volatile float one = 1, tiny = 1e-9F, sum = one + tiny;
    std::fesetenv(FE_DFL_ENV);
    EXPECT_THAT(quotients, ElementsAre(0.04F, 1, INFINITY)) << engine;
    EXPECT_EQ(raised, 0);
    EXPECT_GT(sum, 1);
  }
}

TEST(Host, SurvivesFatalErrorsOfLlvmWhichEndOnlyTheirModel) {
  const std::pair<tensmith_status, std::function<void(driver::Model&)>> faults[] = {
      {TENSMITH_ERROR_INTERNAL, [](driver::Model&) { llvm::report_fatal_error("cannot select"); }},
      {TENSMITH_ERROR_MEMORY, [](driver::Model&) { llvm::report_bad_alloc_error("no room"); }},
      {TENSMITH_ERROR_MEMORY, [](driver::Model&) { throw std::bad_alloc(); }}};
  // An abandoned model is never freed.
  EXPECT_TRUE(holdsInChild([&] {
    for (const auto& [status, fault] : faults) {
      const ModelHandle model = load(pathOf("affine"));
      const FunctionHandle function = functionOf(model);
      EXPECT_THAT(guard([&] { model->shared->useIsolated(fault); }),
                  FailsWith(status, status == TENSMITH_ERROR_MEMORY ? "out of memory" : "cannot select"));
      EXPECT_THAT(tensmith_model_reset_state(model.get()), FailsWith(TENSMITH_ERROR_INTERNAL, "unusable"));
    }
    EXPECT_EQ(run(functionOf(load(pathOf("affine"))), {view(kRows.data(), {2, 3})}), kAffineRows);
    return !HasFailure();
  }));
}

} // namespace
} // namespace tensmith::api::test
