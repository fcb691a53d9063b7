#include "loader/LinkedObject.h"

#include "support/Error.h"

#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ObjectFile.h>

#include <dlfcn.h>

namespace tensmith::loader {
namespace {

uint64_t addressInProcess(const std::string& name) {
  return reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name.c_str()));
}

/// Reserves one block for all sections, which keeps them within reach of 32-bit relative addresses.
class ProcessMemory : public llvm::SectionMemoryManager {
public:
  ProcessMemory() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}
  uint64_t getSymbolAddress(const std::string& name) override { return addressInProcess(name); }
};

template <class T>
T valueOf(llvm::Expected<T> expected) {
  if (!expected) fail("the compiled object is malformed: {}", llvm::toString(expected.takeError()));
  return std::move(*expected);
}

/// RuntimeDyld aborts the process on a symbol that it cannot find.
void checkImports(const llvm::object::ObjectFile& file) {
  for (const llvm::object::SymbolRef& symbol : file.symbols()) {
    if ((valueOf(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) == 0) continue;
    const std::string name = valueOf(symbol.getName()).str();
    if (!name.empty() && name != "_GLOBAL_OFFSET_TABLE_" && addressInProcess(name) == 0)
      fail("the compiled object calls '{}', which no loaded library defines", name);
  }
}

} // namespace

LinkedObject::LinkedObject(llvm::StringRef object, llvm::StringRef entrySymbol)
    : memory_(std::make_unique<ProcessMemory>()) {
  const auto file = valueOf(llvm::object::ObjectFile::createObjectFile({object, "object"}));
  checkImports(*file);
  llvm::RuntimeDyld linker(*memory_, *memory_);
  linker.loadObject(*file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) fail("cannot link the compiled object: {}", linker.getErrorString());
  if (std::string reason; memory_->finalizeMemory(&reason))
    fail("cannot make the compiled code executable: {}", reason);
  entry_ = linker.getSymbolLocalAddress(entrySymbol);
  if (entry_ == nullptr) fail("the compiled object does not define '{}'", entrySymbol);
}

LinkedObject::~LinkedObject() = default;

} // namespace tensmith::loader
