#include "driver/convert/Quantize.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "driver/convert/Calibration.h"
#include "support/Stage.h"

namespace tensmith::driver {
namespace {

using mlir::func::FuncOp;
using Samples = llvm::MapVector<llvm::StringRef, std::vector<Tensors>>;

int64_t weightBytesOf(mlir::ModuleOp module) {
  llvm::DenseSet<mlir::Attribute> seen;
  int64_t bytes = 0;
  module.walk([&](hub::ConstantOp constant) {
    if (seen.insert(constant.getValue()).second) bytes += hub::constantOf(constant).byteSize();
  });
  return bytes;
}

/// Has an entry for each signature, which is empty if there is no calibration data.
Samples samplesOf(mlir::ModuleOp module, const QuantizeOptions& options) {
  Calibration data;
  if (!options.calibration.empty()) data.read(options.calibration);
  data.add(options.samples);
  std::vector<std::string> keys;
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic()) keys.push_back(function.getName().str());
  Samples samples;
  for (const std::string& key : keys) {
    FuncOp function = passes::entryOf(module, key);
    samples[function.getName()] =
        data.empty() ? std::vector<Tensors>() : data.samplesFor(Signature::of(function), keys);
  }
  return samples;
}

void forEachSample(const char* purpose, llvm::ArrayRef<Tensors> samples, llvm::function_ref<void(const Tensors&)> run) {
  Stage stage(purpose, std::ssize(samples));
  for (const auto [index, sample] : llvm::enumerate(samples)) {
    try {
      run(sample);
    } catch (const Error& error) {
      fail("{} on sample {} of {}: {}", purpose, index + 1, samples.size(), error.what());
    }
    ++stage.done;
  }
}

std::vector<Comparison::Row> errorsOf(Function& quantized, Function& original, llvm::ArrayRef<Tensors> samples) {
  std::vector<Comparison::Row> rows;
  for (const Port& port : quantized.signature().outputs) rows.push_back({port.name()});
  forEachSample("measuring", samples, [&](const Tensors& inputs) {
    const Tensors got = quantized(translateInputs(inputs, original.signature(), quantized.signature()));
    for (auto [row, port, tensor, wanted] : llvm::zip(rows, quantized.signature().outputs, got, original(inputs)))
      row.difference.add(differenceOf(tensor, port.quantization, wanted, std::nullopt));
  });
  return rows;
}

std::vector<Comparison::Row> measure(mlir::ModuleOp module, mlir::ModuleOp floats, const Samples& samples,
                                     const QuantizeOptions& options) {
  Model after(module, {.threads = options.threads});
  Model before(floats, {.threads = options.threads});
  std::vector<Comparison::Row> rows;
  for (const auto& [key, given] : samples) {
    std::vector<Comparison::Row> own;
    try {
      Function quantized(after, {key.str()});
      Function original(before, {key.str()});
      own = errorsOf(quantized, original,
                     given.empty()
                         ? std::vector<Tensors>{withSamples(original, Tensors(original.signature().inputs.size()), {})}
                         : given);
    } catch (const Error&) {
      // Not every model runs on made-up inputs, and nothing but the report needs it to.
      if (!given.empty()) throw;
    }
    for (const auto& [name, difference] : own)
      rows.push_back({samples.size() > 1 ? tensmith::format("{}/{}", key, name) : name, difference});
  }
  return rows;
}

} // namespace

QuantizeReport quantize(mlir::ModuleOp module, const QuantizeOptions& options) {
  passes::checkRecipe(options.recipe);
  if (options.recipe.scheme == passes::Scheme::None) return {};
  const Samples samples = samplesOf(module, options);
  QuantizeReport report{.weightBytesBefore = weightBytesOf(module)};
  for (const auto& [key, runs] : samples) report.samples += std::ssize(runs);

  const hub::BlobScope temporaries(module.getContext());
  const passes::OwnedModule floats = options.measure ? module.clone() : mlir::ModuleOp();
  const auto calibrate = [&](mlir::ModuleOp probe, llvm::StringRef key,
                             llvm::function_ref<void(llvm::ArrayRef<Tensor>)> take) {
    const hub::BlobScope probeTemporaries(module.getContext());
    {
      Model model(probe, {.threads = options.threads});
      Function function(model, {key.str()});
      forEachSample("calibrating", samples.find(key)->second, [&](const Tensors& inputs) { take(function(inputs)); });
    }
    probeTemporaries.releaseUnless(module);
  };
  report.floatLayers = passes::quantize(module, options.recipe, report.samples > 0 ? calibrate : passes::Calibrate());
  report.weightBytesAfter = weightBytesOf(module);
  if (options.measure) report.errors = measure(module, *floats, samples, options);
  temporaries.releaseUnless(module);
  return report;
}

} // namespace tensmith::driver
