#include "aot/Compile.h"

#include "aot/Forms.h"
#include "aot/Linker.h"
#include "aot/Tables.h"
#include "aot/Weights.h"
#include "dialects/hub/Types.h"
#include "plan/Arena.h"
#include "plan/Tiling.h"
#include "support/Limits.h"
#include "support/Stage.h"

namespace tensmith::aot {
namespace {

using driver::Manifest;

/// A batch goes this many samples at a time where that saves fetching the weights for each.
constexpr int64_t kManySamples = 12;

/// A sample's multiply-adds for each byte of weights, below which the time goes on fetching them.
bool isBoundByWeights(const codegen::Program& program, int64_t operations) {
  return operations < 4 * program.weightBytes;
}

class ObjectBuilder {
public:
  ObjectBuilder(driver::Model& model, const CompileOptions& options)
      : model_(model), options_(options), platform_(Platform::of(options.platform)), object_(platform_.base),
        store_(plan::alignmentFor(platform_.levels.front().target), plan::widestPanel(platform_.levels.back().target)) {
    if (!options.soname.empty() && !platform_.isElf)
      fail("a shared library must be ELF, which {} does not use; compile to an object, and link that",
           platform_.base.triple);
    manifest_.prefix = options.prefix;
    manifest_.triple = platform_.base.triple;
    for (const Platform::Level& level : platform_.levels) manifest_.cpus.push_back(level.cpu);
    manifest_.threads = model.compiler().options().threads;
    manifest_.hasPool = manifest_.threads > 1 && platform_.hasPthreads;
    manifest_.alignment = plan::alignmentFor(platform_.levels.front().target);
  }

  Compilation build() {
    for (const std::string& name : options_.firstVariables) indexOf(name);
    for (const driver::Request& request : options_.entries) addEntry(Forms(model_, request));
    for (const Manifest::Buffer& variable : manifest_.variables)
      if (!variable.port.shape) fail("the outputs do not depend on the variable '{}'", variable.port.name());
    for (auto [entry, function, variables] : llvm::zip(manifest_.entries, tables_.functions, variablesOfEntries_))
      addSlots(entry, variables, function);
    for (auto [entry, function] : llvm::zip(manifest_.entries, tables_.functions)) orderInputs(entry, function);
    manifest_.weightBytes = store_.bytes();
    addTables(object_, tables_, store_, platform_, manifest_);
    if (!options_.soname.empty()) addManifest(object_, manifest_);
    Compilation result{withWeights(object_.generate(), store_, platform_), manifest_};
    for (size_t index = 0; index < manifest_.variables.size(); ++index)
      if (!written_.contains(index)) result.readOnlyVariables.push_back(index);
    return result;
  }

private:
  std::string stageFor(int64_t rows) const { return format("entry{}-batch{}", manifest_.entries.size(), rows); }

  /// The form for one sample comes first, so that it decides how the weights are packed.
  void addEntry(const Forms& forms) {
    const Forms::Lowered single = forms.lower(1, stageFor(1));
    Manifest::Entry entry = forms.describe(single);
    Tables::Function& function = tables_.functions.emplace_back();
    const codegen::Program program = addVersions(single, 1, function);
    for (const codegen::KernelSummary& kernel : program.kernels) entry.operations += kernel.operations;
    if (forms.batched() && !options_.platform.compact && !platform_.base.isScalar() &&
        isBoundByWeights(program, entry.operations))
      addVersions(forms.lower(kManySamples, stageFor(kManySamples)), kManySamples, function);
    std::ranges::sort(function.versions, {},
                      [](const Tables::Version& version) { return std::pair(version.level, -version.rows); });

    std::vector<size_t>& variables = variablesOfEntries_.emplace_back();
    for (const auto [index, variable] : llvm::enumerate(single.variables)) {
      const mlir::Value argument = single.function().getArgument(entry.inputs.size() + index);
      variables.push_back(variableFor(variable));
      if (single.function().front().back().getOperand(entry.outputs.size() + index) != argument)
        written_.insert(variables.back());
    }
    manifest_.entries.push_back(std::move(entry));
  }

  /// One for each level. Returns the last.
  codegen::Program addVersions(const Forms::Lowered& lowered, int64_t rows, Tables::Function& function) {
    const driver::Options& settings = model_.compiler().options();
    codegen::Program program;
    for (const auto [index, level] : llvm::enumerate(platform_.levels)) {
      codegen::Options options{.target = level.target, .threads = settings.threads, .disabled = settings.disabled};
      options.dumpFolder =
          model_.compiler().passOptions(format("{}/{}", stageFor(rows), wordFor(level.cpu))).dumpFolder;
      const std::string name = format("entry{}_batch{}_level{}", manifest_.entries.size(), rows, index);
      program = codegen::compileInto(object_, name, store_, lowered.function(), options);
      if (level.target.pointerBytes < 8 && program.arenaBytes > kMaxNearBytes)
        fail("the arena takes {} bytes, but {} can address {}", program.arenaBytes, level.target.triple, kMaxNearBytes);
      function.versions.push_back({name, static_cast<int64_t>(index), rows, program.faults});
      function.slotsOffset = std::max(function.slotsOffset, program.arenaBytes);
    }
    return program;
  }

  /// Signatures share the variables that have one name.
  size_t indexOf(const std::string& name) {
    const auto [known, isNew] = variableIndices_.try_emplace(name, manifest_.variables.size());
    if (isNew) manifest_.variables.push_back({{{name}}});
    tables_.variables.resize(manifest_.variables.size());
    return known->second;
  }

  size_t variableFor(const passes::Variable& variable) {
    const size_t index = indexOf(variable.name);
    const Tensor& value = variable.value;
    manifest_.variables[index] = {{{variable.name}, value.type(), Shape(value.shape())}};
    const bool zeros = llvm::all_of(value.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
    tables_.variables[index] = {zeros ? -1 : store_.place(value), value.byteSize()};
    return index;
  }

  /// A caller passes the inputs, all variables and the outputs. An entry point has its variables after its arguments,
  /// and again after its results.
  void addSlots(Manifest::Entry& entry, llvm::ArrayRef<size_t> variables, Tables::Function& function) const {
    const auto add = [&](const Manifest::Buffer& buffer, size_t position) {
      function.slots.push_back({static_cast<intptr_t>(position), buffer.batched ? buffer.bytes() : 0,
                                buffer.bytes() > 0 ? sizeOf(buffer.port.type) : 0});
    };
    const auto addWithVariables = [&](llvm::ArrayRef<Manifest::Buffer> buffers, size_t first) {
      for (const auto [index, buffer] : llvm::enumerate(buffers)) add(buffer, first + index);
      for (const size_t variable : variables) add(manifest_.variables[variable], entry.inputs.size() + variable);
    };
    addWithVariables(entry.inputs, 0);
    function.arguments = std::ssize(function.slots);
    addWithVariables(entry.outputs, entry.inputs.size() + manifest_.variables.size());
    entry.arenaBytes = roundUp(
        function.slotsOffset + std::max<int64_t>(std::ssize(function.slots), 1) * platform_.base.pointerBytes, 8);
  }

  void orderInputs(Manifest::Entry& entry, Tables::Function& function) const {
    for (const auto [position, name] : llvm::enumerate(options_.firstInputs)) {
      driver::Signature signature;
      for (const Manifest::Buffer& input : entry.inputs) signature.inputs.push_back(input.port);
      const auto from = static_cast<intptr_t>(signature.inputNamed(name)), to = static_cast<intptr_t>(position);
      std::swap(entry.inputs[from], entry.inputs[to]);
      for (runtime::Slot& slot : function.slots)
        slot.buffer = slot.buffer == from ? to : slot.buffer == to ? from : slot.buffer;
    }
  }

  driver::Model& model_;
  const CompileOptions& options_;
  Platform platform_;
  codegen::ObjectFile object_;
  plan::WeightStore store_;
  Manifest manifest_;
  Tables tables_;
  llvm::StringMap<size_t> variableIndices_;
  std::vector<std::vector<size_t>> variablesOfEntries_;
  std::set<size_t> written_;
};

/// The feeds, in as many sets as the most repeated input has shapes.
std::vector<std::vector<driver::Feed>> spread(llvm::ArrayRef<driver::Feed> feeds) {
  llvm::MapVector<llvm::StringRef, std::vector<driver::Feed>> shapes;
  std::vector<driver::Feed> others;
  size_t count = 1;
  for (const driver::Feed& feed : feeds) {
    (feed.shape ? shapes[feed.name] : others).push_back(feed);
    if (feed.shape) count = std::max(count, shapes[feed.name].size());
  }
  std::vector<std::vector<driver::Feed>> sets(count, others);
  for (const auto& [name, given] : shapes) {
    if (given.size() != 1 && given.size() != count)
      fail("'{}' is given {} shapes and another input {}; give each input one shape, or as many as the others", name,
           given.size(), count);
    for (auto [index, set] : llvm::enumerate(sets)) set.push_back(given[index % given.size()]);
  }
  return sets;
}

} // namespace

Compilation compile(driver::Model& model, const CompileOptions& options) {
  const Stage stage("compiling");
  // The builder's copy of the weights is gone before the linker makes its own.
  Compilation result = ObjectBuilder(model, options).build();
  if (!options.soname.empty()) result.binary = linkSharedLibrary(std::move(result.binary), options.soname);
  return result;
}

std::vector<driver::Request> entriesFor(driver::Model& model, llvm::ArrayRef<std::string> signatures,
                                        const driver::Request& request) {
  const std::vector<std::string> keys = signatures.empty() ? std::vector{request.signature} : signatures.vec();
  std::vector<driver::Request> entries;
  llvm::StringSet<> used;
  for (const std::string& key : keys) {
    driver::Request own = request;
    own.signature = key;
    if (keys.size() > 1) {
      const auto signature = driver::Signature::of(passes::entryOf(model.compiler().source().select({key})->get()));
      std::erase_if(own.feeds, [&](const driver::Feed& feed) { return !signature.findInput(feed.name); });
    }
    for (const driver::Feed& feed : own.feeds) used.insert(feed.name);
    for (std::vector<driver::Feed>& feeds : spread(own.feeds)) entries.emplace_back(own).feeds = std::move(feeds);
  }
  for (const driver::Feed& feed : request.feeds)
    if (!used.contains(feed.name)) fail("none of the signatures has an input '{}'", feed.name);
  return entries;
}

std::string emptyObject(const PlatformOptions& platform) {
  return codegen::ObjectFile(Platform::of(platform).base).generate();
}

} // namespace tensmith::aot
