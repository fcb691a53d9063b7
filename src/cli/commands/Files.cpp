// From the flags that name inputs and outputs to tensors, and back.
#include "cli/Embedding.h"
#include "cli/commands/Commands.h"
#include "support/AtomicFile.h"

namespace tensmith::cli {
namespace {

std::vector<NamedTensor> readInput(const Arguments::Input& input) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(input.path);
  if (input.name.empty()) return readNpz(*file);
  if (!isNpz(*file)) return {{input.name, readNpy(*file)}};
  const std::vector<NamedTensor> arrays = readNpz(*file);
  std::vector<std::string> names;
  for (const auto& [name, tensor] : arrays) {
    if (name == input.name || arrays.size() == 1) return {{input.name, tensor}};
    names.push_back(format("'{}'", name));
  }
  fail("'{}' has no array '{}'; it holds {}", input.path, input.name, names.empty() ? "none" : llvm::join(names, ", "));
}

} // namespace

driver::Selection selectionOf(const Arguments& arguments) {
  driver::Selection selection{arguments.signature, arguments.outputs};
  for (const Arguments::Input& input : arguments.inputs) {
    if (!input.name.empty())
      selection.feeds.push_back({input.name});
    else
      for (const NamedTensor& array : readInput(input)) selection.feeds.push_back({array.name});
  }
  if (Embedding::current != nullptr)
    for (const NamedTensor& array : Embedding::current->inputs) selection.feeds.push_back({array.name});
  for (const auto& [name, shape] : shapesOf(arguments)) selection.feeds.push_back({name, shape});
  return selection;
}

std::vector<driver::NamedShape> shapesOf(const Arguments& arguments) {
  std::vector<driver::NamedShape> shapes;
  shapes.reserve(arguments.shapes.size());
  for (const auto& [name, sizes] : arguments.shapes) shapes.push_back({name, Shape(ShapeRef(sizes))});
  return shapes;
}

std::vector<NamedTensor> readNamedInputs(const Arguments& arguments) {
  std::vector<NamedTensor> given;
  if (Embedding::current != nullptr) given = Embedding::current->inputs;
  for (const Arguments::Input& input : arguments.inputs) llvm::append_range(given, readInput(input));
  return given;
}

driver::Tensors readInputs(const Arguments& arguments, const driver::Signature& signature) {
  return signature.arrange(readNamedInputs(arguments));
}

driver::Tensors readOrSampleInputs(const Arguments& arguments, const driver::Function& function) {
  return driver::withSamples(function, readInputs(arguments, function.signature()), shapesOf(arguments));
}

bool writeOutputs(const Arguments& arguments, const driver::Signature& signature, const driver::Tensors& outputs) {
  if (!arguments.outputFolder.empty()) {
    makeFolder(arguments.outputFolder);
    for (const auto [index, tensor] : llvm::enumerate(outputs))
      writeNpy(format("{}/out_{}.npy", arguments.outputFolder, index), tensor);
  }
  if (!arguments.outputArchive.empty()) {
    std::vector<NamedTensor> arrays;
    llvm::StringSet<> taken;
    for (const auto [index, port, tensor] : llvm::enumerate(signature.outputs, outputs))
      arrays.push_back({taken.insert(port.name()).second ? port.name() : format("result{}", index), tensor});
    writeNpz(arguments.outputArchive, arrays);
  }
  return !arguments.outputFolder.empty() || !arguments.outputArchive.empty();
}

} // namespace tensmith::cli
