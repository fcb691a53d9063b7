#include "cli/Arguments.h"

#include "cli/Embedding.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <ranges>

namespace tensmith::cli {
namespace {

Arguments::Input parseInput(Text text) {
  auto [name, path] = splitAssignment(text);
  if (path.empty() || (name.empty() && !text.ends_with(".npz")))
    throw UsageError("expected NAME=FILE.npy or FILE.npz, but found '" + text + "'");
  return {name, path};
}

/// Also as Python prints one: (1, 224, 224, 3), [3], (3,) or ().
Arguments::InputShape parseShape(Text text) {
  const auto [name, written] = splitAssignment(text);
  Arguments::InputShape shape{name};
  llvm::StringRef sizes = llvm::StringRef(written).trim();
  const bool isList =
      (sizes.starts_with("(") && sizes.ends_with(")")) || (sizes.starts_with("[") && sizes.ends_with("]"));
  if (isList) sizes = sizes.drop_front().drop_back().trim();
  if (isList && sizes.size() > 1) sizes.consume_back(",");
  llvm::SmallVector<llvm::StringRef> parts;
  if (isList ? !sizes.empty() : sizes != "scalar") sizes.split(parts, sizes.contains(',') ? ',' : 'x');
  bool valid = !name.empty();
  for (llvm::StringRef part : parts) {
    part = part.trim();
    if (part == "?" || part == "-1" || part == "None")
      throw UsageError("'" + text +
                       "' has a free size; give every size, or leave the flag out to keep the model's own");
    // In 1,000 the comma may have been meant to group digits.
    const bool isPadded = part.size() > 1 && part.starts_with("0") && sizes.contains(',');
    valid = valid && !isPadded && parseNumber(part.str(), shape.sizes.emplace_back()) && shape.sizes.back() >= 0;
  }
  if (!valid) throw UsageError("expected NAME=1x224x224x3 or NAME=scalar, but found '" + text + "'");
  return shape;
}

} // namespace

std::pair<std::string, std::string> splitAssignment(Text text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void Arguments::declareModel(Flags& flags, std::vector<std::string>* several) {
  flags.text("MODEL", "", model, "A model in any format that Tensmith reads").required();
  const std::string help = "The entry point (default: serving_default, else the first)";
  if (several == nullptr)
    flags.text("--signature", "KEY", signature, help);
  else
    flags.each(
        "--signature", "KEY", [several](Text key) { several->push_back(key); }, help + "; repeat it for several");
  declareLoading(flags);
  flags.each(
      "--output", "NAME", [this](Text name) { outputs.push_back(name); },
      "An output or an inner tensor to compute; repeat it for several");
}

void Arguments::declareLoading(Flags& flags) {
  if (Embedding::current != nullptr) options.loading = Embedding::current->loading;
  const auto addTags = [this](Text tags) {
    for (const auto tag : std::views::split(tags, ',')) options.loading.tags.emplace_back(tag.begin(), tag.end());
  };
  flags.each("--tags", "A,B", addTags, "The graph of a SavedModel that has several (default: serve)");
  flags.text("--checkpoint", "PREFIX", options.loading.checkpoint,
             "A checkpoint to restore in place of a SavedModel's own");
}

void Arguments::declareInputs(Flags& flags) {
  flags.each(
      "--input", "NAME=FILE", [this](Text given) { inputs.push_back(parseInput(given)); },
      "An input from a .npy file; or FILE.npz alone, for all that it holds");
}

void Arguments::declareShapes(Flags& flags, Text otherwise) {
  flags.each(
      "--shape", "NAME=SHAPE", [this](Text given) { shapes.push_back(parseShape(given)); },
      "The shape of an input, as 1x224x224x3 or scalar (default: " + otherwise + ")");
}

void Arguments::declareOutputFiles(Flags& flags) {
  flags.text("--output-dir", "DIR", outputFolder, "Write the outputs as DIR/out_0.npy, DIR/out_1.npy, ...");
  flags.text("--output-file", "FILE.npz", outputArchive, "Write the outputs to one archive, by name");
}

void Arguments::declareJson(Flags& flags) { flags.flag("--json", json, "Print JSON"); }

void Arguments::declareThreads(Flags& flags) {
  flags.number("--threads", "N", options.threads, 1, driver::kMaxThreads, "The threads of compiled code (default: 1)");
}

void Arguments::declareLowering(Flags& flags) {
  flags.either(
      "--rounding", "reference", "fast", [this](bool fast) { options.fastRounding = fast; },
      "How quantised ops rescale");
  flags.flag("--no-fold", [this] { options.fold = false; }, "Fold only what decides a shape");
  std::string known;
  for (Text name : driver::optimizationNames()) known += (known.empty() ? "" : ", ") + name;
  const auto disable = [this, known](Text name) {
    if (std::ranges::count(driver::optimizationNames(), name) == 0)
      throw UsageError("there is no optimisation '" + name + "'; there are " + known);
    options.disabled.insert(name);
  };
  flags.each("--disable", "NAME", disable, "Switch off an optimisation: " + known);
  flags.text("--dump", "DIR", options.dumpFolder, "Write the IR after each pass, the plan and the assembly to DIR");
}

void Arguments::declareExecution(Flags& flags) {
  const auto setEngine = [this](bool reference) {
    options.engine = reference ? driver::Engine::Reference : driver::Engine::Jit;
  };
  flags.either("--engine", "jit", "reference", setEngine, "Compiled code, or the plain interpreter");
  declareThreads(flags);
  flags.text("--cpu", "NAME", options.cpu, "Generate code for this processor, such as x86-64-v3 (default: the host)");
  flags.flag("--no-cache", [this] { options.cache = false; }, "Neither read nor write the disk cache");
  flags.flag("--guarded", options.guarded, "Verify each pass, and run between guard pages on poisoned memory")
      .fromEnvironment("TENSMITH_GUARDED");
  declareLowering(flags);
}

} // namespace tensmith::cli
