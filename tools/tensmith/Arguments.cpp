#include "Arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <iostream>

namespace tensmith::cli {
namespace {

using Text = const std::string&;

/// A NAME may hold '=' itself, so it ends at the last one.
std::pair<std::string, std::string> splitAssignment(Text text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

template <class Number>
bool parseNumber(Text text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

Arguments::Input parseInput(Text text) {
  auto [name, path] = splitAssignment(text);
  if (path.empty() || (name.empty() && !text.ends_with(".npz")))
    throw CLI::ValidationError("expected NAME=FILE.npy or FILE.npz, but found '" + text + "'");
  return {name, path};
}

Arguments::InputShape parseShape(Text text) {
  const auto [name, sizes] = splitAssignment(text);
  Arguments::InputShape shape{name};
  bool valid = !name.empty();
  for (size_t start = 0; valid && sizes != "scalar" && start <= sizes.size();) {
    const size_t end = std::min(sizes.find('x', start), sizes.size());
    valid = parseNumber(sizes.substr(start, end - start), shape.sizes.emplace_back()) && shape.sizes.back() >= 0;
    start = end + 1;
  }
  if (!valid) throw CLI::ValidationError("expected NAME=1x224x224x3 or NAME=scalar, but found '" + text + "'");
  return shape;
}

/// The flags of one command.
class Flags {
public:
  Flags(CLI::App& program, Arguments& arguments, Command command, Text name, Text description)
      : app_(*program.add_subcommand(name, description)), arguments_(arguments) {
    app_.callback([&arguments, command] { arguments.command = command; });
  }

  CLI::Option* flag(Text name, bool& value, Text help) { return app_.add_flag(name, value, help); }
  CLI::Option* text(Text name, Text placeholder, std::string& value, Text help) {
    return app_.add_option(name, value, help)->type_name(placeholder);
  }

  /// Calls `take` for each occurrence.
  CLI::Option* each(Text name, Text placeholder, const std::function<void(std::string)>& take, Text help) {
    return app_.add_option(name)->description(help)->type_name(placeholder)->take_all()->each(take);
  }

  template <class Number>
  CLI::Option* number(Text name, Text placeholder, Number& value, int64_t least, int64_t most, Text help) {
    const auto take = [&value, least, most](Text given) {
      if (!parseNumber(given, value) || !(value >= static_cast<Number>(least) && value <= static_cast<Number>(most)))
        throw CLI::ValidationError("expected a number from " + std::to_string(least) + " to " + std::to_string(most) +
                                   ", but found '" + given + "'");
    };
    return each(name, placeholder, take, help);
  }

  /// Tells `take` whether the second of two words was chosen.
  void either(Text name, Text first, Text second, const std::function<void(bool)>& take, Text help) {
    const auto choose = [=](Text given) {
      if (given != first && given != second)
        throw CLI::ValidationError("expected " + first + " or " + second + ", but found '" + given + "'");
      take(given == second);
    };
    each(name, first + "|" + second, choose, help + " (default: " + first + ")");
  }

  void model() {
    text("MODEL", "", arguments_.model, "A .tflite file, or MLIR text in the hub dialect")->required();
    text("--signature", "KEY", arguments_.signature, "The entry point (default: serving_default, else the first)");
    each(
        "--output", "NAME", [&all = arguments_.outputs](Text name) { all.push_back(name); },
        "An output or an inner tensor to compute; repeat it for several");
  }

  void inputs() {
    each(
        "--input", "NAME=FILE", [&all = arguments_.inputs](Text given) { all.push_back(parseInput(given)); },
        "An input from a .npy file; or FILE.npz alone, for all that it holds");
  }

  void shapes() {
    each(
        "--shape", "NAME=SHAPE", [&all = arguments_.shapes](Text given) { all.push_back(parseShape(given)); },
        "The shape of an input, as 1x224x224x3 or scalar (default: 1 for each free dimension)");
  }

  void outputFiles() {
    text("--output-dir", "DIR", arguments_.outputFolder, "Write the outputs as DIR/out_0.npy, DIR/out_1.npy, ...");
    text("--output-file", "FILE.npz", arguments_.outputArchive, "Write the outputs to one archive, by name");
  }

  void json() { flag("--json", arguments_.json, "Print JSON"); }

  void lowering() {
    driver::Options& options = arguments_.options;
    either(
        "--rounding", "reference", "fast", [&options](bool fast) { options.fastRounding = fast; },
        "How quantised ops rescale");
    app_.add_flag_callback("--no-fold", [&options] { options.fold = false; }, "Fold only what decides a shape");
    std::string known;
    for (Text name : driver::optimizationNames()) known += (known.empty() ? "" : ", ") + name;
    const auto disable = [&options, known](Text name) {
      if (std::ranges::count(driver::optimizationNames(), name) == 0)
        throw CLI::ValidationError("there is no optimisation '" + name + "'; there are " + known);
      options.disabled.insert(name);
    };
    each("--disable", "NAME", disable, "Switch off an optimisation: " + known);
    text("--dump", "DIR", options.dumpFolder, "Write the IR after each pass, the plan and the assembly to DIR");
  }

  void execution() {
    driver::Options& options = arguments_.options;
    const auto setEngine = [&options](bool reference) {
      options.engine = reference ? driver::Engine::Reference : driver::Engine::Jit;
    };
    either("--engine", "jit", "reference", setEngine, "Compiled code, or the plain interpreter");
    number("--threads", "N", options.threads, 1, driver::kMaxThreads, "The threads of compiled code (default: 1)");
    text("--cpu", "NAME", options.cpu, "Generate code for this processor, such as x86-64-v3 (default: the host)");
    app_.add_flag_callback(
        "--no-cache", [&options] { options.cache = false; }, "Neither read nor write the disk cache");
    flag("--guarded", options.guarded, "Verify each pass, and run between guard pages on poisoned memory")
        ->envname("TENSMITH_GUARDED");
    lowering();
  }

private:
  CLI::App& app_;
  Arguments& arguments_;
};

void declareCommands(CLI::App& program, Arguments& arguments) {
  Flags show(program, arguments, Command::Show, "show", "Describe a model: signatures, ops, weights and arithmetic");
  show.model();
  show.shapes();
  show.flag("--tensors", arguments.tensors, "List the inner tensors too");
  show.json();
  show.lowering();

  Flags run(program, arguments, Command::Run, "run", "Run a model on inputs from files");
  run.model();
  run.inputs();
  run.outputFiles();
  run.number("--repeat", "N", arguments.repeat, 1, 1'000'000'000, "Run N times, keeping state, for the last outputs");
  run.execution();

  Flags bench(program, arguments, Command::Bench, "bench", "Time a model, on made-up values for inputs not given");
  bench.model();
  bench.inputs();
  bench.shapes();
  bench.outputFiles();
  bench.json();
  bench.flag("--serve", arguments.serve, "Time a batch of runs for each count that is read from standard input")
      ->excludes(bench.number("--seconds", "S", arguments.seconds, 0, 86'400, "How long to keep running (default: 1)"),
                 bench.flag("--profile", arguments.options.profile, "List the time of each kernel and interpreted op"));
  bench.execution();

  Flags compare(program, arguments, Command::Compare, "compare",
                "Compare compiled code with the interpreter, or two models, layer by layer");
  compare.model();
  compare.text("OTHER", "", arguments.otherModel, "A second model (default: MODEL in the interpreter)");
  compare.inputs();
  compare.shapes();
  compare.number("--tolerance", "T", arguments.tolerance, 0, 1'000'000,
                 "The error allowed in floats, as a share of the tensor's largest value (default: 1e-4)");
  compare.flag("--check", arguments.check, "Exit with status 1 if anything differs by more");
  compare.json();
  compare.execution();

  Flags(program, arguments, Command::Ops, "ops", "List the supported TFLite ops").json();
  // Only for the help: main() gives this command's arguments to MLIR.
  program.add_subcommand("opt", "Run passes on MLIR text, as mlir-opt does");
}

} // namespace

std::variant<Arguments, int> parseArguments(int argc, char** argv) {
  CLI::App program("Tensmith compiles TensorFlow-family models to native code, and runs them.", "tensmith");
  program.set_version_flag("--version", "tensmith " TENSMITH_VERSION);
  program.require_subcommand(1);
  Arguments arguments;
  declareCommands(program, arguments);
  try {
    program.parse(argc, argv);
    return arguments;
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    if (!program.get_subcommands().empty())
      std::cerr << "error: " << error.what() << "\nSee 'tensmith " << program.get_subcommands()[0]->get_name()
                << " --help'.\n";
    else
      std::cerr << "error: " << (argc > 1 ? "'" + std::string(argv[1]) + "' is not a command" : "a command is needed")
                << "\n\n"
                << program.help();
    return kBadUsage;
  }
}

} // namespace tensmith::cli
