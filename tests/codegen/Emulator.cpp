#include "codegen/Emulator.h"

#include "support/AtomicFile.h"
#include "support/MappedFile.h"
#include "support/TemporaryFolder.h"

#include <llvm/Support/Program.h>

#include <cstring>

namespace tensmith::codegen {
namespace {

void execute(llvm::ArrayRef<llvm::StringRef> command, llvm::ArrayRef<std::optional<llvm::StringRef>> streams = {}) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(command[0]);
  if (!path || llvm::sys::ExecuteAndWait(*path, command, std::nullopt, streams) != 0)
    throw std::runtime_error("this command failed: " + llvm::join(command, " "));
}

/// See guest/Runner.c.
class Image {
public:
  Image(int64_t pointers, int64_t wordBytes) : wordBytes_(wordBytes) {
    reserve(wordBytes * (2 + pointers));
    setWord(1, pointers);
  }

  /// Whatever the program does not write first is poison.
  int64_t reserve(int64_t count, std::byte filler = std::byte{0xff}) {
    const int64_t offset = std::ssize(bytes);
    bytes.resize(offset + roundUp(count, runtime::kRegionAlignment), filler);
    setWord(0, std::ssize(bytes));
    return offset;
  }

  void put(int64_t offset, const Tensor& tensor) { llvm::copy(tensor.bytes(), bytes.begin() + offset); }
  void setPointer(int64_t index, int64_t offset) { setWord(2 + index, offset); }

  std::vector<std::byte> bytes;

private:
  void setWord(int64_t index, int64_t value) { std::memcpy(bytes.data() + wordBytes_ * index, &value, wordBytes_); }

  int64_t wordBytes_;
};

/// Links the object, and gives the command that runs it.
std::vector<std::string> prepare(const std::string& object, const Target& target, const TemporaryFolder& folder) {
  const std::string tools = TENSMITH_LLVM_BIN, guest = TENSMITH_GUEST, linked = folder / "program";
  if (target.architecture == Architecture::Wasm) {
    execute({tools + "/wasm-ld", "--no-entry", "--export=tensmith_entry", object, "-o", linked});
    return {"node", guest + "/runner.mjs", linked};
  }
  const std::string architecture = llvm::StringRef(target.triple).split('-').first.str();
  const std::string runner = folder / (architecture + ".o");
  if (!std::filesystem::exists(runner))
    execute({tools + "/clang", "--target=" + target.triple, "-O1", "-ffreestanding", "-c", guest + "/Runner.c", "-o",
             runner});
  execute({tools + "/ld.lld", runner, object, "-o", linked});
  if (target.architecture == Architecture::AArch64) return {"qemu-aarch64", "-cpu", "max", linked};
  return {"qemu-" + architecture, linked};
}

} // namespace

std::vector<Tensor> emulate(const Program& program, const Target& target, const loader::Interface& interface,
                            llvm::ArrayRef<Tensor> arguments) {
  const int64_t firstArgument = sizeof(runtime::Frame) / sizeof(void*);
  const int64_t firstResult = firstArgument + std::ssize(arguments);
  Image image(firstResult + std::ssize(interface.results), target.pointerBytes);
  const int64_t weights = image.reserve(program.weightBytes, std::byte{0});
  for (const WeightChunk& chunk : program.weights) image.put(weights + chunk.offset, chunk.data);
  image.setPointer(0, weights);
  image.setPointer(1, image.reserve(program.arenaBytes));
  image.setPointer(2, target.pointerBytes * (2 + firstArgument));
  image.setPointer(3, target.pointerBytes * (2 + firstResult));
  std::vector<Tensor> results;
  std::vector<int64_t> places;
  for (const TensorType& type : interface.results) {
    places.push_back(image.reserve(results.emplace_back(type.type, type.shape).byteSize()));
    image.setPointer(firstResult + std::ssize(places) - 1, places.back());
  }
  for (int64_t index = 0; index < std::ssize(arguments); ++index) {
    const int64_t carrier = interface.carriedBy[index];
    const int64_t place = carrier >= 0 ? places[carrier] : image.reserve(arguments[index].byteSize());
    image.put(place, arguments[index]);
    image.setPointer(firstArgument + index, place);
  }

  static const TemporaryFolder folder;
  const std::string object = folder / "program.o", before = folder / "before", after = folder / "after";
  writeFile(object, program.object);
  writeFile(before, image.bytes);
  std::filesystem::remove(after);
  execute(llvm::to_vector_of<llvm::StringRef>(prepare(object, target, folder)), {before, after, std::nullopt});

  const auto output = MappedFile::open(after);
  if (const int status = static_cast<int>(output->bytes()[0])) throw Error(program.faults.at(status - 1));
  for (auto [result, place] : llvm::zip(results, places))
    llvm::copy(output->bytes().slice(place, result.byteSize()), result.data());
  return results;
}

} // namespace tensmith::codegen
