#include "driver/run/Model.h"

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

llvm::SmallVector<void*> addressesOf(const Tensors& tensors) {
  return llvm::map_to_vector(tensors, [](const Tensor& tensor) -> void* { return tensor.data(); });
}

bool liesWithin(const Tensor& part, const Tensor& whole) {
  return part.data() == whole.data() ||
         (std::less()(whole.data(), part.data()) && std::less()(part.data(), whole.data() + whole.byteSize()));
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

std::vector<NamedTensor> Model::savedState() {
  const Library* library = compiler_.source().library();
  return library != nullptr ? library->savedState() : state_.saved();
}

void Model::restoreState(llvm::ArrayRef<NamedTensor> values) {
  Library* library = compiler_.source().library();
  library != nullptr ? library->restoreState(values) : state_.restore(values);
}

Function::Function(Model& model, Selection selection) : model_(model), selection_(std::move(selection)) {
  Compiler& compiler = model.compiler();
  if (const Library* library = compiler.source().library()) {
    if (compiler.options().engine != Engine::Jit || compiler.options().profile) library->refuse();
    signature_ = library->signatureOf(selection_);
    return;
  }
  const bool resizes = std::exchange(selection_.resizes, false) && compiler.source().formatName() == "tflite";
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
  if (resizes) {
    statedInputs_ = signature_.inputs;
    for (Port& input : signature_.inputs) input.shape.reset();
  }
  decidingInputs_ = std::move(outline.decidingInputs);
  importsEachShape_ = outline.importsEachShape;
  std::vector<unsigned> whole = decidingInputs_;
  std::erase_if(whole, [&](unsigned position) { return outline.decidingEntries[position] != 0; });
  variants_.emplace(
      compiler, Variants::Origin{.module = [this](llvm::ArrayRef<passes::Input> inputs) { return selected(inputs); },
                                 .decidingInputs = whole,
                                 .hasDecidingEntries = whole != decidingInputs_,
                                 .dependsOnInputs = importsEachShape_ || resizes,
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

Tensors Function::accept(Tensors inputs) const {
  for (size_t index = 0; index < std::min(inputs.size(), signature_.inputs.size()); ++index)
    if (!inputs[index]) inputs[index] = defaultOf(index);
  return signature_.accept(std::move(inputs));
}

std::vector<Port> Function::prepare(Tensors inputs, llvm::ArrayRef<unsigned> blank) {
  std::vector<Port> outputs = signature_.outputs;
  if (!variants_) {
    const Call call(*this, std::move(inputs));
    for (auto [port, output] : llvm::zip(outputs, call.outputs())) port.shape = Shape(output.shape());
  } else if (const std::shared_ptr<Variant> variant = variants_->select(accept(std::move(inputs)), blank)) {
    for (auto [port, result] : llvm::zip(outputs, variant->resultTypes())) port.shape = result.shape;
  }
  return outputs;
}

HeldModule Function::selected(llvm::ArrayRef<passes::Input> inputs) {
  Source& source = model_.compiler().source();
  const auto isStated = [](const Port& port, const passes::Input& input) { return port.admits(input.shape); };
  if (statedInputs_ && !std::ranges::equal(*statedInputs_, inputs, isStated)) {
    Request resized = withInputs({selection_.signature, selection_.outputs}, signature_, inputs);
    resized.resizes = true;
    return source.select(resized);
  }
  if (!importsEachShape_) return selected_ ? selected_ : selected_ = source.select(selection_);
  selected_ = nullptr;
  return source.select(withInputs(selection_, signature_, inputs));
}

Call::Call(Function& function, Tensors inputs)
    : function_(function), state_(function.model_.state()), inputs_(function.accept(std::move(inputs))),
      reshapings_(state_.reshapings()) {
  if (function.variants_) {
    select();
    return;
  }
  outputs_ = library_.emplace(*function.model_.compiler().source().library(), function.selection_, inputs_).outputs();
  llvm::transform(outputs_, std::back_inserter(outputTypes_.emplace()), TensorType::of);
  ignoresValues_ = true;
}

void Call::select() {
  std::shared_ptr<Variant> variant = function_.variants_->select(inputs_);
  reshapings_ = state_.reshapings();
  if (variant == variant_) return;
  variant_ = std::move(variant);
  outputs_.clear();
  outputTypes_.reset();
  if (const loader::Executable* whole = variant_->whole())
    outputTypes_ = llvm::ArrayRef(whole->interface().results).take_front(function_.signature().outputs.size());
  ignoresValues_ = outputTypes_ && function_.variants_->latestIgnoresValues();
}

void Call::run(int64_t times) {
  if (library_) return library_->run(times);
  for (; times > 0; --times) {
    // The values of the inputs and the shapes of the variables may have changed since the last run.
    select();
    if (!outputTypes_) {
      runInterpreted();
      continue;
    }
    while (outputs_.size() < outputTypes_->size()) outputs_.push_back(allocate((*outputTypes_)[outputs_.size()]));
    if (runWhole(addressesOf(inputs_), addressesOf(outputs_))) return variant_->whole()->repeat(times - 1);
  }
}

void Call::runOn(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs) {
  if (library_) return library_->runOn(inputs, outputs);
  runWhole(inputs, outputs);
}

bool Call::runWhole(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs) {
  loader::Executable& executable = *variant_->whole();
  const loader::Interface& interface = executable.interface();
  const llvm::MutableArrayRef<void*> arguments = executable.arguments(), results = executable.results();
  size_t argument = 0, result = 0;
  for (void* input : inputs) arguments[argument++] = input;
  for (void* output : outputs) results[result++] = output;
  std::vector<std::pair<size_t, Tensor>> replaced;
  for (const size_t variable : variant_->variables()) {
    if (interface.carriedBy[argument] != loader::Interface::kNotCarried) {
      arguments[argument] = results[result] = state_.writable(variable).data();
    } else {
      arguments[argument] = state_.read(variable).data();
      results[result] = replaced.emplace_back(variable, allocate(interface.results[result])).second.data();
    }
    ++argument;
    ++result;
  }
  executable.repeat(1);
  for (auto& [variable, value] : replaced) state_.assign(variable, std::move(value));
  return replaced.empty();
}

void Call::runInterpreted() {
  llvm::SmallVector<Tensor, 4> arguments(inputs_.begin(), inputs_.end());
  for (const size_t variable : variant_->variables()) arguments.push_back(state_.read(variable));
  Tensors results = variant_->call(arguments);
  const size_t outputCount = function_.signature().outputs.size();
  for (const auto [variable, value] : llvm::zip(variant_->variables(), llvm::drop_begin(results, outputCount))) {
    // The caller may refill an input, which must not change the state.
    const bool isInput = llvm::any_of(inputs_, [&](const Tensor& input) { return liesWithin(value, input); });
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
