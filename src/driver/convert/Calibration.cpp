#include "driver/convert/Calibration.h"

#include "reference/Evaluator.h"
#include "support/Decimal.h"
#include "support/Error.h"

#include <filesystem>

namespace tensmith::driver {
namespace {

namespace fs = std::filesystem;
using Array = Calibration::Array;

/// Those under the signature's key, or else those under no signature's.
std::vector<Array> arraysOf(llvm::ArrayRef<Array> all, const std::string& key, llvm::ArrayRef<std::string> keys) {
  std::vector<Array> own, common;
  for (const Array& array : all) {
    const auto isUnder = [&](const std::string& folder) { return array.name.starts_with(folder + "/"); };
    if (isUnder(key)) own.push_back({array.name.substr(key.size() + 1), array.origin, array.tensor});
    if (llvm::none_of(keys, isUnder)) common.push_back(array);
  }
  return own.empty() ? common : own;
}

std::vector<Array> arraysFor(llvm::ArrayRef<Array> arrays, const Signature& signature, size_t input) {
  std::vector<std::string> names = signature.inputs[input].names;
  names.push_back(format("arg{}", input));
  if (signature.inputs.size() > 1) names.push_back(format("arr_{}", input));
  std::vector<Array> found;
  for (const Array& array : arrays)
    if (llvm::any_of(names, [&](const std::string& name) {
          return array.name == name || array.name.starts_with(name + "/") || array.name.ends_with("/" + name);
        }))
      found.push_back(array);
  return found.empty() && signature.inputs.size() == 1 ? arrays.vec() : found;
}

/// NumPy's default types are wider than a model's, so floats and integers are narrowed if they fit.
Tensor inTypeOf(const Port& port, const Array& array) {
  const Tensor& given = array.tensor;
  const bool alike = (isFloat(given.type()) && isFloat(port.type)) || (isInteger(given.type()) && isInteger(port.type));
  if (given.type() != port.type && !alike)
    fail("{} holds {}, but input '{}' takes {}; give the samples as the float model takes them", array.origin,
         nameOf(given.type()), port.name(), nameOf(port.type));
  if (!alike) return given;
  const Tensor converted = reference::convert(given, port.type);
  const auto complain = [&](int64_t index) {
    Shape position;
    for (const auto [stride, size] : llvm::zip(denseStrides(given.shape()), given.shape()))
      position.push_back(index / stride % size);
    const double value = given.realAt(index);
    fail("{} holds {} at [{:$[, ]}], but calibration needs finite {}", array.origin,
         std::isnan(value) ? "NaN" : decimal(value), llvm::iterator_range(position), nameOf(port.type));
  };
  for (int64_t index = 0; index < given.count(); ++index)
    if (isFloat(port.type) ? !std::isfinite(converted.realAt(index))
                           : converted.integerAt(index) != given.integerAt(index))
      complain(index);
  return converted;
}

/// The shape of each sample in an array. A free first dimension is a batch of one if one array holds all samples.
std::optional<Shape> sampleShape(const Port& port, ShapeRef given, bool isOnly) {
  if (!port.shape) return Shape(isOnly && !given.empty() ? given.drop_front() : given);
  const ShapeRef wanted = *port.shape;
  Shape shape(given);
  if (given.size() == wanted.size() + 1) {
    shape.erase(shape.begin());
  } else if (given.size() + 1 == wanted.size()) {
    shape.insert(shape.begin(), 1);
  } else if (given.size() == wanted.size() && given.size() > 1) {
    if (wanted[0] == kFree && isOnly) shape[0] = 1;
    if (wanted[0] > 0 && given[0] % wanted[0] == 0) shape[0] = wanted[0];
  }
  return port.admits(shape) ? std::optional(shape) : std::nullopt;
}

void appendSamples(const Port& port, const Array& array, bool isOnly, Tensors& samples) {
  if (array.tensor.count() == 0) fail("{} is empty: it is {}", array.origin, array.tensor.describe());
  const std::optional<Shape> shape = sampleShape(port, array.tensor.shape(), isOnly);
  if (!shape)
    fail("{} is {}, but input '{}' is {}; give one sample of that shape, or several along a first axis", array.origin,
         array.tensor.describe(), port.name(), port.describe());
  const auto all = std::make_shared<const Tensor>(inTypeOf(port, array));
  const int64_t count = elementCount(*shape);
  for (int64_t first = 0; first < all->count(); first += count)
    samples.push_back(port.type == DType::String
                          ? Tensor::of<std::string>(*shape, all->values<std::string>().slice(first, count))
                          : Tensor::over(port.type, *shape,
                                         all->bytes().slice(first * sizeOf(port.type), count * sizeOf(port.type)),
                                         all));
}

} // namespace

void Calibration::readFile(const std::string& path, const std::string& name) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  if (!isNpz(*file)) return arrays_.push_back({name, format("the calibration file '{}'", path), readNpy(*file)});
  for (const auto& [key, tensor] : readNpz(*file))
    arrays_.push_back({name.empty() ? key : format("{}/{}", name, key),
                       format("the calibration array '{}' in '{}'", key, path), tensor});
}

void Calibration::read(const std::string& path) {
  const size_t before = arrays_.size();
  std::error_code error;
  if (fs::is_directory(path, error)) {
    std::vector<std::string> files;
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error))
      if (const fs::path& file = entry->path();
          (file.extension() == ".npy" || file.extension() == ".npz") && !file.filename().string().starts_with("."))
        files.push_back(file);
    if (error) fail("cannot read the folder '{}': {}", path, error.message());
    // A model with state sees the samples in the order of their numbers.
    llvm::sort(files, [](llvm::StringRef a, llvm::StringRef b) { return a.compare_numeric(b) < 0; });
    for (const std::string& file : files) readFile(file, fs::path(file).lexically_relative(path).replace_extension());
  } else {
    readFile(path, "");
  }
  if (arrays_.size() == before) fail("'{}' holds no calibration data: there is no .npy array in it", path);
}

void Calibration::add(llvm::ArrayRef<NamedTensor> arrays) {
  for (const auto& [name, tensor] : arrays)
    arrays_.push_back({name, format("the calibration array '{}'", name), tensor});
}

std::vector<Tensors> Calibration::samplesFor(const Signature& signature, llvm::ArrayRef<std::string> keys) const {
  const std::vector<Array> arrays = arraysOf(arrays_, signature.key, keys);
  std::vector<Tensors> runs(1);
  for (const auto [input, port] : llvm::enumerate(signature.inputs)) {
    const std::vector<Array> own = arraysFor(arrays, signature, input);
    if (own.empty())
      fail("the calibration data has nothing for input '{}' of '{}'; name an array or a folder '{}{}'", port.name(),
           signature.key, keys.size() > 1 ? signature.key + "/" : "", port.name());
    Tensors samples;
    for (const Array& array : own) appendSamples(port, array, own.size() == 1, samples);
    if (input == 0) runs.resize(samples.size());
    if (samples.size() != runs.size())
      fail("the calibration data has {} samples for input '{}', but {} for '{}'", runs.size(),
           signature.inputs[0].name(), samples.size(), port.name());
    for (auto [run, sample] : llvm::zip(runs, samples)) run.push_back(sample);
  }
  return runs;
}

} // namespace tensmith::driver
