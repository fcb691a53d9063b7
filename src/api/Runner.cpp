#include "api/Runner.h"

#include "api/Isolation.h"
#include "support/ErrorKinds.h"

namespace tensmith::api {
namespace {

bool isLeftOut(const tensmith_tensor& input) { return input.rank == TENSMITH_FREE; }

bool overlaps(const void* data, size_t bytes, const tensmith_tensor& output) {
  const auto start = reinterpret_cast<uintptr_t>(data), other = reinterpret_cast<uintptr_t>(output.data);
  return other != 0 && other < start + bytes && start < other + extentOf(output);
}

bool overlapsAny(const void* data, size_t bytes, Runner::Outputs outputs) {
  return llvm::any_of(outputs, [&](const tensmith_tensor& output) { return overlaps(data, bytes, output); });
}

/// Runs `work`, whose errors are those of the data.
template <class Work>
void running(Work work) {
  try {
    work();
  } catch (const Error& error) {
    throw Failure(TENSMITH_ERROR_RUN, error.what());
  }
}

} // namespace

Runner::Buffer Runner::Buffer::of(const TensorType& type) {
  const auto element = static_cast<size_t>(sizeOf(type.type));
  return {type, elementCount(type.shape) * element, element - 1};
}

void Runner::prepare(Inputs inputs, Outputs outputs) {
  checkCounts(inputs, outputs);
  driver::Tensors tensors;
  std::vector<unsigned> blank;
  for (const tensmith_tensor& input : inputs) {
    if (isLeftOut(input) || input.data != nullptr) {
      tensors.push_back(isLeftOut(input) ? Tensor() : borrow(input));
      continue;
    }
    const auto [type, shape] = typeOf(input);
    if (elementCount(shape) != 0) blank.push_back(tensors.size());
    tensors.emplace_back(type, shape);
  }
  for (auto [port, output] : llvm::zip(function_.prepare(std::move(tensors), blank), outputs))
    describe(output, port.type, port.shape);
}

void Runner::run(Inputs inputs, Outputs outputs) {
  const DefaultFloatMode mode;
  checkCounts(inputs, outputs);
  if (repeats(inputs, outputs)) return runInPlace(outputs);
  startCall(inputs, outputs);
  canWriteInPlace(outputs) ? runInPlace(outputs) : runAndCopy(outputs);
}

void Runner::checkCounts(Inputs inputs, Outputs outputs) const {
  const driver::Signature& signature = function_.signature();
  if (inputs.size() != signature.inputs.size())
    misuse("'{}' takes {} inputs, but is given {}", signature.key, signature.inputs.size(), inputs.size());
  if (outputs.size() != signature.outputs.size())
    misuse("'{}' gives {} outputs, but has room for {}", signature.key, signature.outputs.size(), outputs.size());
}

bool Runner::repeats(Inputs inputs, Outputs outputs) {
  if (!call_ || !call_->servesAnyValues()) return false;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const tensmith_tensor& input = inputs[position];
    const Buffer& buffer = inputs_[position];
    if (!hasType(input, buffer.type.type, buffer.type.shape) || input.data == nullptr ||
        !buffer.isAlignedAt(input.data) || overlapsAny(input.data, buffer.bytes, outputs))
      return false;
    inputAddresses_[position] = input.data;
  }
  return canWriteInPlace(outputs);
}

void Runner::startCall(Inputs inputs, Outputs outputs) {
  driver::Tensors tensors;
  tensors.reserve(inputs.size());
  for (const tensmith_tensor& input : inputs) {
    Tensor& tensor = tensors.emplace_back(isLeftOut(input) ? Tensor() : borrow(input));
    if (overlapsAny(tensor.data(), tensor.byteSize(), outputs)) tensor = tensor.clone();
  }
  call_.emplace(function_, std::move(tensors));
  if (!call_->outputTypes()) return;
  inputs_.clear();
  inputAddresses_.clear();
  for (const Tensor& input : call_->inputs()) {
    inputs_.push_back(Buffer::of(TensorType::of(input)));
    inputAddresses_.push_back(input.data());
  }
  outputs_.clear();
  for (const TensorType& type : *call_->outputTypes()) outputs_.push_back(Buffer::of(type));
  outputAddresses_.resize(outputs_.size());
}

bool Runner::canWriteInPlace(Outputs outputs) const {
  if (!call_->outputTypes()) return false;
  for (size_t position = 0; position < outputs.size(); ++position)
    if (!outputs_[position].isAlignedAt(outputs[position].data)) return false;
  return true;
}

void Runner::runInPlace(Outputs outputs) {
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Buffer& buffer = outputs_[position];
    if (!makeRoom(outputs[position], buffer.type.type, buffer.type.shape, buffer.bytes))
      refuseOutput(position, buffer.type, outputs[position]);
    outputAddresses_[position] = outputs[position].data;
  }
  running([&] { call_->runOn(inputAddresses_, outputAddresses_); });
}

void Runner::runAndCopy(Outputs outputs) {
  const PlainLocale locale;
  running([&] { call_->run(); });
  for (auto [position, result, output] : llvm::enumerate(call_->outputs(), outputs))
    if (!deliver(result, output)) refuseOutput(position, TensorType::of(result), output);
  call_.reset();
}

void Runner::refuseOutput(size_t position, const TensorType& result, const tensmith_tensor& given) const {
  const std::string& name = function_.signature().outputs[position].name();
  if (result.type == DType::String) misuse("output '{}' holds strings, so its data must be NULL or owned", name);
  const TensorType room = typeOf(given);
  throw Failure(room.type == result.type ? TENSMITH_ERROR_SHAPE : TENSMITH_ERROR_TYPE,
                format("output '{}' is {}, but is given room for {}", name, result.describe(), room.describe()));
}

} // namespace tensmith::api
