#include "aot/Weights.h"

#include "support/Error.h"
#include "support/Limits.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ELF.h>

namespace tensmith::aot {
namespace {

/// x86-64's ABI has this section for read-only data that code reaches by 64-bit addresses.
constexpr llvm::StringLiteral kFarSection = ".lrodata";
constexpr int64_t kFarFromBytes = int64_t{128} << 20;

bool lieFar(const plan::WeightStore& weights, const Platform& platform) {
  return weights.bytes() > kFarFromBytes && platform.isElf && platform.base.architecture == Architecture::X86 &&
         platform.base.pointerBytes == 8;
}

} // namespace

llvm::GlobalVariable* declareWeights(llvm::Module& module, const plan::WeightStore& weights, const Platform& platform) {
  const bool far = lieFar(weights, platform);
  if (!far && weights.bytes() > kMaxNearBytes)
    fail("the weights take {} bytes, past the limit of {} for {}; only ELF objects for x86-64 hold more",
         weights.bytes(), kMaxNearBytes, platform.base.triple);
  llvm::Constant* content =
      llvm::ConstantDataArray::getString(module.getContext(), far ? "-" : weights.content(), false);
  auto* global = new llvm::GlobalVariable(module, content->getType(), true, llvm::GlobalValue::InternalLinkage, content,
                                          "weights");
  if (far) {
    global->setSection(kFarSection);
    global->setCodeModel(llvm::CodeModel::Large);
    global->setExternallyInitialized(true);
  }
  return global;
}

std::string withWeights(std::string object, const plan::WeightStore& weights, const Platform& platform) {
  if (!lieFar(weights, platform)) return object;
  using File = llvm::object::ELF64LEFile;
  const File file = llvm::cantFail(File::create(object));
  const auto sections = llvm::cantFail(file.sections());
  auto* section = const_cast<File::Elf_Shdr*>(llvm::find_if(sections, [&](const File::Elf_Shdr& header) {
    return llvm::cantFail(file.getSectionName(header)) == kFarSection;
  }));
  const uint64_t start = llvm::alignTo(object.size(), section->sh_addralign);
  section->sh_offset = start;
  section->sh_size = weights.bytes();
  object.resize(start);
  return weights.content(object);
}

} // namespace tensmith::aot
