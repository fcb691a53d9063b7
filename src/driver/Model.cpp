#include "driver/Model.h"

#include "passes/SizeSources.h"

namespace tensmith::driver {
namespace {

/// What must be known of a function before the variant for some inputs can be looked up.
struct Outline {
  Signature signature;
  std::vector<unsigned> decidingInputs;
  std::vector<uint32_t> decidingEntries;
  bool importsEachShape = false;
};

void transfer(Archive& archive, Outline& outline) {
  archive(outline.signature, outline.decidingInputs, outline.decidingEntries, outline.importsEachShape);
}

Tensor allocate(const TensorType& type) { return {type.type, type.shape}; }

Tensors withDefaults(const Function& function, Tensors inputs) {
  for (size_t index = 0; index < std::min(inputs.size(), function.signature().inputs.size()); ++index)
    if (!inputs[index]) inputs[index] = function.defaultOf(index);
  return inputs;
}

} // namespace

Request withInputs(Request request, const Signature& signature, llvm::ArrayRef<passes::Input> inputs) {
  for (const auto [port, input] : llvm::zip(signature.inputs, inputs))
    request.feeds.push_back({port.name(), input.shape, input.value});
  return request;
}

void Model::resetState() {
  state_.reset();
  if (Library* library = compiler_.source().library()) library->resetState();
}

Function::Function(Model& model, Selection selection) : model_(model), selection_(std::move(selection)) {
  Compiler& compiler = model.compiler();
  if (const Library* library = compiler.source().library()) {
    if (compiler.options().engine != Engine::Jit || compiler.options().profile) library->refuse();
    signature_ = library->signatureOf(selection_);
    return;
  }
  const Digest key = Digest::of(compiler.key(), selection_.signature, selection_.outputs);
  std::vector<std::string> fed;
  for (Feed& feed : selection_.feeds) {
    feed = {feed.name};
    fed.push_back(feed.name);
  }
  Outline outline = compiler.cache().remember(Digest::of(key, fed), [&] {
    const HeldModule module = selected({});
    passes::requireKnownOps(module->get());
    const mlir::func::FuncOp entry = passes::entryOf(module->get());
    return Outline{Signature::of(entry), passes::shapeDecidingInputs(entry), passes::decidingEntries(entry),
                   compiler.source().importsEachRequest()};
  });
  signature_ = std::move(outline.signature);
  decidingInputs_ = std::move(outline.decidingInputs);
  importsEachShape_ = outline.importsEachShape;
  std::vector<unsigned> whole = decidingInputs_;
  std::erase_if(whole, [&](unsigned position) { return outline.decidingEntries[position] != 0; });
  variants_.emplace(
      compiler, Variants::Origin{.module = [this](llvm::ArrayRef<passes::Input> inputs) { return selected(inputs); },
                                 .decidingInputs = whole,
                                 .hasDecidingEntries = whole != decidingInputs_,
                                 .dependsOnInputs = importsEachShape_,
                                 .key = Digest::of(key, signature_),
                                 .state = &model.state()});
}

Tensor Function::defaultOf(size_t input) const {
  return importsEachShape_ ? model_.compiler().source().defaultOf(signature_.inputs[input].names.back()) : Tensor();
}

Tensors Function::operator()(Tensors inputs) {
  Call call(*this, std::move(inputs));
  call.run();
  return call.outputs();
}

HeldModule Function::selected(llvm::ArrayRef<passes::Input> inputs) {
  Source& source = model_.compiler().source();
  if (!importsEachShape_) return selected_ ? selected_ : selected_ = source.select(selection_);
  selected_ = nullptr;
  return source.select(withInputs(selection_, signature_, inputs));
}

Call::Call(Function& function, Tensors inputs)
    : function_(function), state_(function.model_.state()),
      inputs_(function.signature().accept(withDefaults(function, std::move(inputs)))) {
  if (Library* library = function.model_.compiler().source().library())
    outputs_ = library_.emplace(*library, function.selection_, inputs_).outputs();
  else
    variant_ = function.variants_->select(inputs_);
}

void Call::run(int64_t times) {
  if (library_) return library_->run(times);
  while (times > 0) {
    // The shapes of the variables may have changed since the last run.
    if (std::shared_ptr<Variant> variant = function_.variants_->select(inputs_); variant != variant_) {
      variant_ = std::move(variant);
      outputs_.clear();
    }
    if (loader::Executable* executable = variant_->whole()) {
      times -= runWhole(*executable, times);
    } else {
      runInterpreted();
      --times;
    }
  }
}

int64_t Call::runWhole(loader::Executable& executable, int64_t times) {
  const loader::Interface& interface = executable.interface();
  const size_t outputCount = function_.signature().outputs.size();
  while (outputs_.size() < outputCount) outputs_.push_back(allocate(interface.results[outputs_.size()]));

  Tensors arguments = inputs_, results = outputs_;
  llvm::SmallVector<std::pair<size_t, Tensor>> replaced;
  for (const size_t variable : variant_->variables()) {
    if (interface.carriedBy[arguments.size()] != loader::Interface::kNotCarried) {
      arguments.push_back(state_.writable(variable));
      results.push_back(arguments.back());
    } else {
      arguments.push_back(state_.read(variable));
      results.push_back(allocate(interface.results[results.size()]));
      replaced.emplace_back(variable, results.back());
    }
  }
  executable.run(arguments, results);
  for (auto& [variable, value] : replaced) state_.assign(variable, std::move(value));
  if (!replaced.empty()) return 1;
  executable.repeat(times - 1);
  return times;
}

void Call::runInterpreted() {
  Tensors arguments = inputs_;
  for (const size_t variable : variant_->variables()) arguments.push_back(state_.read(variable));
  Tensors results = variant_->call(arguments);
  const size_t outputCount = function_.signature().outputs.size();
  for (const auto [variable, value] : llvm::zip(variant_->variables(), llvm::drop_begin(results, outputCount))) {
    // The caller may refill an input, which must not change the state.
    const bool isInput = llvm::any_of(inputs_, [&](const Tensor& input) { return input.data() == value.data(); });
    state_.assign(variable, isInput ? value.clone() : value);
  }
  results.resize(outputCount);
  outputs_ = std::move(results);
}

void Call::clearTimes() {
  if (variant_) variant_->clearTimes();
}

Profile Call::profile() const {
  if (library_) return library_->profile();
  Profile profile;
  variant_->addTo(profile);
  return profile;
}

} // namespace tensmith::driver
