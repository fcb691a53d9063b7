#include "loader/Executable.h"

#include "dialects/hub/Signature.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"
#include "support/Memory.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>
#include <utility>

namespace tensmith::loader {
namespace {

std::vector<TensorType> typesOf(mlir::TypeRange types) {
  std::vector<TensorType> converted;
  for (const mlir::Type type : types)
    converted.push_back({hub::dtypeOf(type), Shape(mlir::cast<mlir::RankedTensorType>(type).getShape())});
  return converted;
}

int64_t bytesOf(const TensorType& type) { return elementCount(type.shape) * sizeOf(type.type); }

Region guardedBuffer(const TensorType& type) { return Region::guarded(bytesOf(type), sizeOf(type.type)); }

/// Nothing touches the arena and the results until a run, so they are weighed together.
Region arenaFor(const codegen::Program& program, const Interface& interface, bool guarded) {
  int64_t bytes = program.arenaBytes;
  for (const TensorType& result : interface.results) bytes += bytesOf(result);
  requireMemory(bytes, "an arena and outputs");
  return Region::forProgram(program.arenaBytes, guarded);
}

void bindBuffers(const char* role, llvm::ArrayRef<TensorType> types, llvm::ArrayRef<Tensor> tensors,
                 std::vector<void*>& buffers) {
  if (tensors.size() != types.size())
    fail("the compiled code takes {} {}s, but there are {}", types.size(), role, tensors.size());
  for (size_t index = 0; index < types.size(); ++index) {
    if (!types[index].matches(tensors[index]))
      fail("{} {} of the compiled code is {}, but the tensor is {}", role, index, types[index].describe(),
           tensors[index].describe());
    buffers[index] = tensors[index].data();
  }
}

} // namespace

Interface Interface::of(mlir::func::FuncOp function) {
  Interface interface{.arguments = typesOf(function.getArgumentTypes()), .results = typesOf(function.getResultTypes())};
  for (unsigned index = 0; index < function.getNumArguments(); ++index) {
    const auto result = function.getArgAttrOfType<mlir::IntegerAttr>(index, hub::kCarriedAttribute);
    interface.carriedBy.push_back(result ? result.getInt() : kNotCarried);
  }
  return interface;
}

Region placeWeights(std::vector<codegen::WeightChunk> chunks, int64_t bytes, bool guarded) {
  requireMemory(bytes, "packed weights", /*givenBack=*/bytes);
  Region weights = Region::forProgram(bytes, guarded);
  for (codegen::WeightChunk& chunk : chunks) {
    if (chunk.offset < 0 || chunk.data.byteSize() > bytes - chunk.offset)
      fail("{} bytes of weights at {} do not fit a region of {}", chunk.data.byteSize(), chunk.offset, bytes);
    std::memcpy(weights.data() + chunk.offset, chunk.data.data(), chunk.data.byteSize());
    chunk.data = {};
  }
  return weights;
}

Executable::Executable(const codegen::Program& program, Interface interface, const LoadOptions& options)
    : Executable(program, placeWeights(program.weights, program.weightBytes, options.guarded), std::move(interface),
                 options) {}

Executable::Executable(const codegen::Program& program, Region weights, Interface interface, LoadOptions options)
    : interface_(std::move(interface)), options_(std::move(options)), object_(program.object, runtime::kEntrySymbol),
      weights_(std::move(weights)), arena_(arenaFor(program, interface_, options_.guarded)), kernels_(program.kernels),
      arenaUses_(program.arena), faults_(program.faults), arguments_(interface_.arguments.size()),
      results_(interface_.results.size()), times_(kernels_.size()) {
  weights_.makeReadOnly();
  interface_.carriedBy.resize(arguments_.size(), Interface::kNotCarried);

  frame_ = {.weights = weights_.data(),
            .arena = arena_.data(),
            .arguments = arguments_.data(),
            .results = results_.data(),
            .kernelDone = [](void* self, int64_t kernel) { static_cast<Executable*>(self)->kernelDone(kernel); },
            .profiler = this};
  if (!options_.pool) options_.pool = std::make_shared<runtime::ThreadPool>(1);
  options_.pool->serve(frame_);
}

void Executable::run(llvm::ArrayRef<Tensor> arguments, llvm::ArrayRef<Tensor> results) {
  bind(arguments, results);
  repeat(1);
}

std::vector<Tensor> Executable::call(llvm::ArrayRef<Tensor> arguments) {
  std::vector<Tensor> inputs = arguments.vec();
  std::vector<Tensor> results(interface_.results.size());
  for (auto [input, result] : llvm::zip(inputs, interface_.carriedBy))
    if (result != Interface::kNotCarried) results[result] = input = input.clone();
  for (auto [result, type] : llvm::zip(results, interface_.results))
    if (!result) result = Tensor(type.type, type.shape);
  run(inputs, results);
  return results;
}

void Executable::repeat(int64_t count) {
  for (int64_t run = 0; run < count; ++run) options_.guarded ? enterGuarded() : enter(frame_);
}

void Executable::clearTimes() { llvm::fill(times_, KernelTime()); }

void Executable::bind(llvm::ArrayRef<Tensor> arguments, llvm::ArrayRef<Tensor> results) {
  bindBuffers("argument", interface_.arguments, arguments, arguments_);
  bindBuffers("result", interface_.results, results, results_);
  for (const auto [argument, result] : llvm::enumerate(interface_.carriedBy))
    if (result != Interface::kNotCarried && arguments_[argument] != results_[result])
      fail("argument {} of the compiled code is carried by result {}, so they must be one tensor", argument, result);
}

void Executable::enter(const runtime::Frame& frame) {
  if (std::exchange(timed_, false)) kernelStart_ = std::chrono::steady_clock::now();
  const int32_t status = reinterpret_cast<runtime::Entry>(object_.entry())(&frame);
  if (status == 0) return;
  if (status < 0 || std::cmp_greater(status, faults_.size())) fail("the compiled code stopped with status {}", status);
  throw Error(faults_[status - 1]);
}

void Executable::enterGuarded() {
  std::vector<Region> resultCopies;
  std::vector<void*> results;
  for (const TensorType& type : interface_.results) {
    resultCopies.push_back(guardedBuffer(type));
    resultCopies.back().poison();
    results.push_back(resultCopies.back().data());
  }
  std::vector<Region> argumentCopies;
  std::vector<void*> arguments;
  for (const auto [type, buffer, result] : llvm::zip(interface_.arguments, arguments_, interface_.carriedBy)) {
    const bool carried = result != Interface::kNotCarried;
    const Region& copy = argumentCopies.emplace_back(carried ? resultCopies[result] : guardedBuffer(type));
    std::memcpy(copy.data(), buffer, bytesOf(type));
    if (!carried) copy.makeReadOnly();
    arguments.push_back(copy.data());
  }
  arena_.poison();

  runtime::Frame frame = frame_;
  frame.arguments = arguments.data();
  frame.results = results.data();
  enter(frame);

  if (!arena_.marginsIntact()) fail("the compiled code wrote outside its arena of {} bytes", arena_.size());
  for (const auto [index, copy] : llvm::enumerate(resultCopies)) {
    if (!copy.marginsIntact()) fail("the compiled code wrote outside result {}", index);
    std::memcpy(results_[index], copy.data(), bytesOf(interface_.results[index]));
  }
}

void Executable::kernelDone(int64_t kernel) {
  const auto now = std::chrono::steady_clock::now();

  times_[kernel].add(now - std::exchange(kernelStart_, now));
  timed_ = true;
}

} // namespace tensmith::loader
