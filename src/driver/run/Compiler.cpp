#include "driver/run/Compiler.h"

#include "support/AtomicFile.h"
#include "support/Error.h"

namespace tensmith::codegen {

// In this namespace, so that the transfer of a list finds it.
static void transfer(driver::Archive& archive, KernelSummary& kernel) {
  auto& [name, layers, operations, integer] = kernel;
  archive(name, layers, operations, integer);
}

} // namespace tensmith::codegen

namespace tensmith::plan {

static void transfer(driver::Archive& archive, ArenaUse& use) {
  auto& [offset, bytes, first, last, users] = use;
  archive(offset, bytes, first, last, users);
}

} // namespace tensmith::plan

namespace tensmith::driver {

/// All of a cached program but its weights.
struct Compiler::Record {
  codegen::Program program;
  loader::Interface interface;
  std::vector<size_t> variables;

  friend void transfer(Archive& archive, Record& record) {
    auto& [object, weights, weightBytes, arenaBytes, kernels, faults, arena] = record.program;
    auto& [arguments, results, carriedBy] = record.interface;
    archive(object, weightBytes, arenaBytes, kernels, faults, arena, arguments, results, carriedBy, record.variables);
  }
};

namespace {

Options checked(Options options) {
  if (options.threads < 1 || options.threads > kMaxThreads)
    fail("the number of threads must be from 1 to {}, but is {}", kMaxThreads, options.threads);
  const std::vector<std::string> names = optimizationNames();
  for (const std::string& name : options.disabled)
    if (!llvm::is_contained(names, name))
      fail("there is no optimisation '{}'; there are {}", name, llvm::join(names, ", "));
  return options;
}

Target targetFor(const std::string& cpu) {
  if (cpu.empty()) return Target::host();
  Target target = Target::named("", cpu);
  if (const std::string missing = target.missingOnHost(); !missing.empty())
    fail("code for '{}' cannot run on this processor, which lacks {}", cpu, missing);
  return target;
}

} // namespace

std::vector<std::string> optimizationNames() {
  std::set<std::string> names;
  for (const llvm::StringRef name : passes::optimizationNames()) names.insert(name.str());
  for (const llvm::StringRef name : codegen::optimizationNames()) names.insert(name.str());
  return {names.begin(), names.end()};
}

Compiler::Compiler(const std::string& path, Options options)
    : options_(checked(std::move(options))), source_(path, options_.loading) {
  start();
}

Compiler::Compiler(mlir::ModuleOp module, Options options) : options_(checked(std::move(options))), source_(module) {
  options_.cache = false;
  start();
}

void Compiler::start() {
  codegen_ = {.target = targetFor(options_.cpu),
              .threads = options_.threads,
              .profile = options_.profile,
              .disabled = options_.disabled};
  if (options_.engine != Engine::Jit || source_.library() != nullptr) return;
  loading_ = {std::make_shared<runtime::ThreadPool>(options_.threads), options_.guarded};
  // A dump needs every step to be taken.
  if (!options_.cache || !options_.dumpFolder.empty()) return;
  cache_ = Cache::fromEnvironment();
  key_ = Digest::of(compilerBuild(), source_.digest(), target().key(), options_.threads, options_.fastRounding,
                    options_.fold, options_.profile, llvm::join(options_.disabled, " "));
}

passes::Options Compiler::passOptions(llvm::StringRef stage) const {
  return {.rounding = options_.fastRounding ? passes::Rounding::Fast : passes::Rounding::Reference,
          .fold = options_.fold,
          .disabled = options_.disabled,
          .verify = options_.guarded,
          .dumpFolder = dumpFolderFor(stage)};
}

Compiled Compiler::load(const Digest& key) {
  std::optional<Cache::Entry> entry = cache_.load(key, options_.guarded);
  if (!entry) return {};
  ++loaded_;
  return link(Archive::decode<Record>(entry->record), std::move(entry->payload));
}

Compiled Compiler::compile(const Digest& key, mlir::func::FuncOp function, std::vector<size_t> variables,
                           llvm::StringRef stage) {
  codegen::Options options = codegen_;
  options.dumpFolder = dumpFolderFor(stage);
  Record record{codegen::compile(function, options), loader::Interface::of(function), std::move(variables)};
  ++compiled_;
  source_.evictFiles();
  const loader::Region weights =
      loader::placeWeights(std::move(record.program.weights), record.program.weightBytes, options_.guarded);
  const Cache::Entry entry{cache_.enabled() ? Archive::encode(record) : "", weights};
  // Linking comes first, so that code which cannot be loaded is not kept.
  Compiled compiled = link(std::move(record), weights);
  cache_.store(key, entry);
  return compiled;
}

Compiled Compiler::link(Record record, loader::Region weights) {
  // Signatures and shapes for which the weights are packed alike share one copy of them.
  std::erase_if(linked_, [](const auto& earlier) { return earlier.expired(); });
  for (const auto& earlier : linked_)
    if (const loader::Region other = earlier.lock()->weights(); other.bytes() == weights.bytes()) {
      weights = other;
      break;
    }
  auto executable =
      std::make_shared<loader::Executable>(record.program, std::move(weights), std::move(record.interface), loading_);
  linked_.push_back(executable);
  return {std::move(executable), std::move(record.variables)};
}

std::string Compiler::dumpFolderFor(llvm::StringRef stage) const {
  if (options_.dumpFolder.empty()) return "";
  const std::string folder = stage.empty() ? options_.dumpFolder : format("{}/{}", options_.dumpFolder, stage);
  makeFolder(folder);
  return folder;
}

} // namespace tensmith::driver
