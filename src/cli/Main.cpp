// The tensmith program. Whatever goes wrong becomes a line on stderr and an exit status.
#include "cli/ProgressLine.h"
#include "cli/commands/Commands.h"
#include "driver/convert/Legalize.h"
#include "passes/Opt.h"

#include <llvm/Support/ErrorHandling.h>

#include <unistd.h>

#include <csignal>

namespace tensmith::cli {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"show", "Describe a model: signatures, ops, weights and arithmetic", declareShow},
    {"run", "Run a model on inputs from files", declareRun},
    {"bench", "Time a model, on made-up values for inputs not given", declareBench},
    {"compile", "Compile a model to an object and a header, or to a shared library", declareCompile},
    {"compare", "Compare compiled code with the interpreter, or two models, layer by layer", declareCompare},
    {"convert", "Write a model in another format, and check the result", declareConvert},
    {"grad", "Write a model that computes gradients by inputs or weights", declareGrad},
    {"tflite_convert", "Convert to TFLite, with the flags of TensorFlow's tool", declareTfliteConvert},
    {"ops", "List the supported ops", declareOps},
    {"opt", "Run passes on MLIR text, as mlir-opt does", nullptr},
    {"tfcompile", "Compile a GraphDef, with the flags and the configuration of TensorFlow's tool", declareTfcompile},
    {"saved_model_cli", "Compile a SavedModel, with the flags of that tool's aot_compile_cpu", declareSavedModelCli},
});

/// Safe in a signal handler, and without memory.
[[noreturn]] void stop(const char* prefix, const char* message) {
  ProgressLine::erase();
  for (const llvm::StringRef part : {prefix, message, "\n"})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  _exit(kBadData);
}

/// Faults of the program itself, such as SIGSEGV, stay signals: they must not pass for a diagnosis.
void turnSignalsIntoErrors() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, [](int) { stop("error: ", "a file was cut short or became unreadable while it was in use"); });
  llvm::install_fatal_error_handler([](void*, const char* reason, bool) { stop("error: LLVM gave up: ", reason); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { stop("error: ", "out of memory"); });
}

int dispatch(int argc, char** argv) {
  if (argc > 1 && llvm::StringRef(argv[1]) == "opt") {
    std::string name = "tensmith opt";
    argv[1] = name.data();
    mlir::DialectRegistry registry;
    driver::registerEdgeDialects(registry);
    driver::registerLegalizations();
    return passes::runOpt(argc - 1, argv + 1, registry);
  }
  const ProgressLine progress;
  const int status = runCommand(kCommands, argc, argv);
  flushOutput();
  return status;
}

} // namespace
} // namespace tensmith::cli

extern "C" int tensmith_main(int argc, char** argv) {
  using namespace tensmith::cli;
  turnSignalsIntoErrors();
  try {
    return dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    stop("error: ", "out of memory");
  } catch (const std::exception& error) {
    llvm::outs().flush();
    const auto lines = llvm::map_range(llvm::split(error.what(), '\n'), printable);
    stop("error: ", llvm::join(llvm::to_vector(lines), "\n").c_str());
  }
}
