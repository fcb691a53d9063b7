// tensmith compile
#include "cli/commands/Compiling.h"
#include "cli/commands/Quantizing.h"
#include "driver/convert/Convert.h"
#include "support/AtomicFile.h"

#include <llvm/Support/Path.h>

#include <list>

namespace tensmith::cli {
namespace {

struct CompileArguments : Arguments {
  std::string path;
  std::string className;
  std::vector<std::string> signatures;
  bool allSignatures = false;
  aot::PlatformOptions platform;
  driver::QuantizeOptions quantization;
};

/// With the values of --input.
driver::Request requestOf(const CompileArguments& arguments) {
  driver::Request request{.outputs = arguments.outputs};
  for (const auto& [name, tensor] : readNamedInputs(arguments))
    request.feeds.push_back({.name = name, .value = tensor});
  for (const auto& [name, shape] : shapesOf(arguments)) request.feeds.push_back({name, shape});
  return request;
}

/// The signatures of `entries` as one quantised module, with the shapes that all of their entries have. The entries
/// are then for that module.
driver::HeldModule quantize(driver::Model& model, std::vector<driver::Request>& entries,
                            driver::QuantizeOptions options) {
  std::vector<driver::Request> signatures;
  for (driver::Request& entry : entries) {
    if (signatures.empty() || signatures.back().signature != entry.signature) signatures.push_back(entry);
    for (auto [common, feed] : llvm::zip(signatures.back().feeds, entry.feeds)) {
      if (common.shape && common.shape->size() != feed.shape->size()) common.shape.reset();
      for (size_t axis = 0; common.shape && axis < common.shape->size(); ++axis)
        if ((*common.shape)[axis] != (*feed.shape)[axis]) (*common.shape)[axis] = kFree;
    }
    entry.outputs.clear();
  }
  driver::HeldModule module =
      driver::prepare(model, signatures, [](hub::CompositeOp op) { return op.getSourceOp() == "FAKE_QUANT"; });
  options.threads = 1;
  printQuantization(driver::quantize(module->get(), options));
  return module;
}

void report(const aot::Compilation& done, const std::string& binary, const std::string& header) {
  const driver::Manifest& manifest = done.manifest;
  const auto bytes = [](int64_t count) { return quantity(static_cast<double>(count), "B"); };
  int64_t state = 0;
  for (const driver::Manifest::Buffer& variable : manifest.variables) state += variable.bytes();
  printLine("wrote {} and {} for {} ({})", printable(binary), printable(header), manifest.triple,
            llvm::join(manifest.cpus, ", "));
  printLine("{} of weights, {} of arena, {} of state", bytes(manifest.weightBytes),
            bytes(std::ranges::max(manifest.entries, {}, &driver::Manifest::Entry::arenaBytes).arenaBytes),
            bytes(state));
}

void compile(const CompileArguments& arguments) {
  llvm::StringRef stem = arguments.path;
  const bool shared = stem.consume_back(".so");
  if (!shared) stem.consume_back(".o");
  if (stem.empty() || stem.ends_with("/")) throw UsageError("-o needs the name of a file, such as net or net.so");
  const aot::ClassName name =
      arguments.className.empty() ? aot::ClassName::forPath(stem) : parseClassName(arguments.className);
  checkPlatform(arguments.platform);
  checkQuantization(arguments.quantization);

  driver::Options settings = arguments.options;
  settings.cache = false;
  driver::Model model(arguments.model, settings);
  aot::CompileOptions options{
      .entries = aot::entriesFor(
          model, arguments.allSignatures ? model.compiler().source().signatures() : arguments.signatures,
          requestOf(arguments)),
      .platform = arguments.platform,
      .prefix = name.prefix(),
      .soname = shared ? llvm::sys::path::filename(arguments.path).str() : ""};
  driver::HeldModule module;
  std::optional<driver::Model> quantized;
  if (arguments.quantization.recipe.scheme != passes::Scheme::None) {
    module = quantize(model, options.entries, arguments.quantization);
    quantized.emplace(module->get(), settings);
  }
  const aot::Compilation done = aot::compile(quantized ? *quantized : model, options);
  const std::string binary = stem.str() + (shared ? ".so" : ".o"), header = stem.str() + ".h";
  writeFiles({{binary, done.binary}, {header, aot::headerFor(done.manifest, {name})}});
  report(done, binary, header);
}

} // namespace

aot::ClassName parseClassName(Text text) {
  return checkUsage([&] { return aot::ClassName::parse(text); });
}

void checkPlatform(const aot::PlatformOptions& options) {
  checkUsage([&] { aot::Platform::of(options); });
}

void writeFiles(llvm::ArrayRef<std::pair<std::string, llvm::StringRef>> files) {
  std::list<AtomicFile> pending;
  for (const auto& [path, content] : files) {
    if (llvm::sys::path::has_parent_path(path)) makeFolder(llvm::sys::path::parent_path(path).str());
    pending.emplace_back(path).write(content);
  }
  for (AtomicFile& file : pending) file.commit();
}

Action declareCompile(Flags& flags) {
  auto& arguments = flags.keep<CompileArguments>();
  aot::PlatformOptions& platform = arguments.platform;
  arguments.declareModel(flags, &arguments.signatures);
  flags.flag("--all-signatures", arguments.allSignatures, "Compile every signature");
  flags.text("-o", "PATH", arguments.path, "Write PATH.o and PATH.h; or a shared library, if PATH ends in .so")
      .required();
  flags.text("--class", "NAME", arguments.className, "The C++ class, as in app::Net (default: after PATH)");
  arguments.declareShapes(flags, "the model's own, with a free batch; repeat it for several");
  arguments.declareInputs(flags);
  flags.text("--target", "TRIPLE", platform.target,
             "The system, as a triple, or android, darwin-arm64, ios, windows or wasm32 (default: this one)");
  const auto addCpus = [&platform](Text list) {
    for (const llvm::StringRef cpu : llvm::split(list, ',')) platform.cpus.push_back(cpu.str());
  };
  flags.each(
      "--cpu", "NAME,...", addCpus,
      "The processors; of several, a run takes the best that it can (default: this one, or the oldest of a --target)");
  flags.text("--features", "LIST", platform.features, "Changes to the processor's features, as in +avx2,-fma");
  flags.either("--optimize", "speed", "size", [&platform](bool size) { platform.compact = size; }, "What counts most");
  arguments.declareThreads(flags);
  flags.flag("--no-cache", [] {}, "Has no effect: compile never uses the cache");
  declareQuantization(flags, arguments.quantization);
  arguments.declareLowering(flags);
  flags.examples(
      {"tensmith compile model.tflite -o net --class app::Net",
       "tensmith compile saved_model -o net.so --cpu x86-64,x86-64-v3,x86-64-v4",
       "tensmith compile model.tflite -o net --target thumbv7em-none-eabihf --cpu cortex-m4 --optimize size"});
  return [&arguments] { compile(arguments); };
}

} // namespace tensmith::cli
