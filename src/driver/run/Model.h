// Loads a model and runs it: the interface that the command line is built on.
//
//   Model model("net.tflite");
//   Function classify(model);
//   Tensors outputs = classify({image});
//
// Everything here throws an Error for a bad model or bad data. A model with its functions serves one thread at a time.
#pragma once

#include "driver/run/Variant.h"
#include "driver/source/Library.h"

namespace tensmith::driver {

/// A file with the state that its signatures share. It must outlive its functions.
class Model {
public:
  /// Only tells the format. The file is parsed when something is needed that the cache does not have.
  explicit Model(const std::string& path, Options options = {}) : compiler_(path, std::move(options)) {}
  /// A hub module whose context outlives the model. See Source.
  explicit Model(mlir::ModuleOp module, Options options = {}) : compiler_(module, std::move(options)) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// Gives every variable the value that it had before the first run.
  void resetState();
  /// See State.
  std::vector<NamedTensor> savedState();
  void restoreState(llvm::ArrayRef<NamedTensor> values);

  Compiler& compiler() { return compiler_; }
  State& state() { return state_; }

private:
  Compiler compiler_;
  State state_{compiler_};
};

/// What to run. Of its feeds, only the names count. If it resizes, the inputs may have any shapes.
using Selection = Request;

/// `request` with a feed for each input of its signature.
Request withInputs(Request request, const Signature& signature, llvm::ArrayRef<passes::Input> inputs);

/// A signature with a choice of outputs. It is compiled for each set of input shapes that it meets.
class Function {
public:
  /// Throws for unknown names, and if an op that the outputs need is not supported.
  explicit Function(Model& model, Selection selection = {});
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  const Signature& signature() const { return signature_; }
  /// Whether the input's value, and not only its shape, selects the compiled code.
  bool decidesShape(size_t input) const { return llvm::is_contained(decidingInputs_, input); }

  /// The value that a fed node of a graph has there; absent unless that is a constant.
  Tensor defaultOf(size_t input) const;

  /// Compiles for these inputs, and tells what a run would give. See Variants::select for `blank`; without the values
  /// that it needs, it tells what the signature does.
  std::vector<Port> prepare(Tensors inputs, llvm::ArrayRef<unsigned> blank);
  /// One run, whose outputs later runs leave alone.
  Tensors operator()(Tensors inputs);

private:
  friend class Call;
  /// With defaults for the absent ones; see Signature::accept.
  Tensors accept(Tensors inputs) const;
  /// For these inputs, if the source imports each request.
  HeldModule selected(llvm::ArrayRef<passes::Input> inputs);

  Model& model_;
  Selection selection_;
  HeldModule selected_;
  Signature signature_;
  bool importsEachShape_ = false;
  /// Only if the selection resizes: the inputs as the model states them.
  std::optional<std::vector<Port>> statedInputs_;
  std::vector<unsigned> decidingInputs_;
  std::optional<Variants> variants_;
};

/// A function that is ready to run on given inputs, any number of times.
class Call {
public:
  /// Checks the inputs, and compiles for them. An absent one takes its default, if it has one.
  /// The function must outlive the call.
  Call(Function& function, Tensors inputs);

  /// Each run goes on from the state that the last one left. After a run that fails, that state is unspecified.
  void run(int64_t times = 1);
  /// Of the last run. The next may write over them.
  const Tensors& outputs() const { return outputs_; }

  /// As the model takes them.
  const Tensors& inputs() const { return inputs_; }

  /// Present if all is compiled, so that runOn() can be used.
  const std::optional<std::vector<TensorType>>& outputTypes() const { return outputTypes_; }
  /// Whether runOn() can be used with any values of these inputs' shapes, and the present state.
  bool servesAnyValues() const { return ignoresValues_ && reshapings_ == state_.reshapings(); }
  /// One run on other memory, for which see runtime::Frame. It allocates nothing unless a variable needs it.
  void runOn(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs);

  Profile profile() const;
  void clearTimes();

private:
  void select();
  /// Returns whether the state stayed in the buffers that the run was given.
  bool runWhole(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs);
  void runInterpreted();

  Function& function_;
  State& state_;
  Tensors inputs_;
  Tensors outputs_;
  std::optional<std::vector<TensorType>> outputTypes_;
  bool ignoresValues_ = false;
  /// State::reshapings when the variant was selected.
  int64_t reshapings_;
  /// One of these two is present.
  std::shared_ptr<Variant> variant_;
  std::optional<Library::Call> library_;
};

} // namespace tensmith::driver
