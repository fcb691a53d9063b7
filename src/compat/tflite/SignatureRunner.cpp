// A subgraph whose inputs and outputs go by the names of a signature.
#include "compat/tflite/Interpreter.h"

#include <tensorflow/lite/c/c_api_experimental.h>

#include <algorithm>
#include <string_view>
#include <utility>

using namespace tensmith::lite;

namespace {

/// Inputs or outputs, in the order of their names.
class Ports {
public:
  /// Without `names`, they have those of their tensors.
  Ports(const char* role, Subgraph& graph, std::span<const int> indices, const char* const* names) : role_(role) {
    for (const int index : indices)
      ports_.push_back({names != nullptr ? names[ports_.size()] : graph.tensor(index)->name, graph.tensor(index)});
    std::ranges::sort(ports_, {}, &Port::name);
  }

  size_t count() const { return ports_.size(); }
  const char* nameAt(int32_t position) const {
    return position >= 0 && std::cmp_less(position, ports_.size()) ? ports_[position].name.c_str() : nullptr;
  }

  Tensor* named(const char* name) const {
    const std::string_view wanted = name != nullptr ? name : "";
    if (const auto found = std::ranges::find(ports_, wanted, &Port::name); found != ports_.end()) return found->tensor;
    std::string known;
    for (const Port& port : ports_) known += (known.empty() ? "'" : ", '") + port.name + "'";
    throw Failure("the signature has no " + std::string(role_) + " '" + std::string(wanted) + "'; it has " +
                  (known.empty() ? "none" : known));
  }

private:
  struct Port {
    std::string name;
    Tensor* tensor;
  };

  const char* role_;
  std::vector<Port> ports_;
};

/// Null for the first subgraph of a model without signatures.
const tensmith_tflite_signature* findSignature(const tensmith_tflite& file, const char* key) {
  std::string known;
  for (const tensmith_tflite_signature* signature : std::span(file.signatures, file.signature_count)) {
    if (key == nullptr || std::string_view(key) == signature->key) return signature;
    known += (known.empty() ? "'" : ", '") + std::string(signature->key) + "'";
  }
  if (key == nullptr) return nullptr;
  throw Failure("the model has no signature '" + std::string(key) + "'; it has " + (known.empty() ? "none" : known));
}

} // namespace

struct TfLiteSignatureRunner {
  const TfLiteInterpreter& interpreter;
  Subgraph& graph;
  Ports inputs, outputs;

  const Reporter& reporter() const { return interpreter.options.reporter; }
};

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->file->signature_count);
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t position) {
  const bool exists = position >= 0 && position < TfLiteInterpreterGetSignatureCount(interpreter);
  return exists ? interpreter->file->signatures[position]->key : nullptr;
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter, const char* key) {
  return interpreter->options.reporter.make([&] {
    const tensmith_tflite_signature* signature = findSignature(*interpreter->file, key);
    Subgraph& graph = interpreter->subgraph(signature != nullptr ? signature->subgraph : 0);
    if (signature == nullptr)
      return new TfLiteSignatureRunner{
          *interpreter, graph, {"input", graph, graph.inputs(), nullptr}, {"output", graph, graph.outputs(), nullptr}};
    return new TfLiteSignatureRunner{
        *interpreter,
        graph,
        {"input", graph, {signature->inputs, signature->input_count}, signature->input_names},
        {"output", graph, {signature->outputs, signature->output_count}, signature->output_names}};
  });
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) { return runner->inputs.count(); }
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) { return runner->outputs.count(); }

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t position) {
  return runner->inputs.nameAt(position);
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t position) {
  return runner->outputs.nameAt(position);
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name) {
  return runner->reporter().make([&] { return runner->inputs.named(name); });
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner, const char* name) {
  return runner->reporter().make([&] { return runner->outputs.named(name); });
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name, const int* dims,
                                                    int32_t rank) {
  return runner->reporter().attempt(
      [&] { runner->graph.resize(*runner->inputs.named(name), dimsAt(dims, rank), /*strict=*/true); });
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner) {
  return runner->reporter().attempt([&] { runner->graph.allocate(); });
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner) {
  return runner->reporter().attempt([&] { runner->graph.invoke(); });
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner) {
  return TfLiteInterpreterCancel(&runner->interpreter);
}
