#include "compat/tflite/Interpreter.h"

#include <tensorflow/lite/c/c_api_experimental.h>

#include <algorithm>
#include <utility>

using namespace tensmith::lite;

namespace {

constexpr int32_t kMostThreads = 256;
constexpr uintptr_t kCustomAlignment = 64;

int indexAt(std::span<const int> indices, int32_t position) {
  return position >= 0 && std::cmp_less(position, indices.size()) ? indices[position] : -1;
}

int32_t countOf(std::span<const int> indices) { return static_cast<int32_t>(indices.size()); }

} // namespace

Dims tensmith::lite::dimsAt(const int* sizes, int32_t rank) {
  if (rank < 0 || (rank > 0 && sizes == nullptr))
    throw Failure("a shape of rank " + std::to_string(rank) + (rank < 0 ? " is given" : " is given no sizes"));
  return {sizes, static_cast<size_t>(rank)};
}

TfLiteInterpreter::TfLiteInterpreter(const TfLiteModel& source, const TfLiteInterpreterOptions& options)
    : options(options) {
  const std::string threads =
      std::to_string(std::clamp(std::max(options.threads, options.delegateThreads), 1, kMostThreads));
  tensmith_model* opened = nullptr;
  check(tensmith_model_reopen(source.handle.get(), optionsOf({{"threads", threads.c_str()}}).get(), &opened));
  model.reset(opened);
  check(tensmith_model_tflite(opened, &file));
  subgraphs.resize(file->subgraph_count);
  subgraph(0);
}

Subgraph& TfLiteInterpreter::subgraph(size_t index) const {
  if (!subgraphs[index]) subgraphs[index] = std::make_unique<Subgraph>(*model, *file->subgraphs[index]);
  return *subgraphs[index];
}

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model, const TfLiteInterpreterOptions* options) {
  if (model == nullptr) return nullptr;
  const TfLiteInterpreterOptions chosen = options != nullptr ? *options : TfLiteInterpreterOptions();
  return chosen.reporter.make([&] { return new TfLiteInterpreter(*model, chosen); });
}

TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel* model,
                                                          const TfLiteInterpreterOptions* options) {
  return TfLiteInterpreterCreate(model, options);
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return countOf(interpreter->primary().inputs());
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return countOf(interpreter->primary().outputs());
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return countOf(interpreter->primary().variables());
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->primary().inputs().data();
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->primary().outputs().data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position) {
  return indexAt(interpreter->primary().inputs(), position);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position) {
  return indexAt(interpreter->primary().outputs(), position);
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  return interpreter->primary().tensor(index);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetInputTensorIndex(interpreter, position));
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter, int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetOutputTensorIndex(interpreter, position));
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter, int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, indexAt(interpreter->primary().variables(), position));
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t position, const int* dims,
                                                int32_t rank) {
  return interpreter->options.reporter.attempt([&] {
    Subgraph& graph = interpreter->primary();
    Tensor* input = graph.tensor(indexAt(graph.inputs(), position));
    if (input == nullptr)
      throw Failure("there is no input " + std::to_string(position) + ", only " +
                    std::to_string(graph.inputs().size()) + " of them");
    graph.resize(*input, dimsAt(dims, rank), /*strict=*/false);
  });
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter, int index,
                                                           const TfLiteCustomAllocation* allocation, int64_t flags) {
  return interpreter->options.reporter.attempt([&] {
    if (allocation == nullptr || allocation->data == nullptr) throw Failure("the custom allocation has no memory");
    if ((flags & kTfLiteCustomAllocationFlagsSkipAlignCheck) == 0 &&
        reinterpret_cast<uintptr_t>(allocation->data) % kCustomAlignment != 0)
      throw Failure("the custom allocation is not aligned to " + std::to_string(kCustomAlignment) + " bytes");
    interpreter->primary().useMemory(index, *allocation);
  });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] { interpreter->primary().allocate(); });
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] { interpreter->primary().invoke(); });
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt(
      [&] { check(tensmith_tflite_reset_variables(interpreter->model.get())); });
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return interpreter->options.cancellable ? kTfLiteOk : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter*, TfLiteDelegate*) { return kTfLiteOk; }
void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter*, bool) {}
