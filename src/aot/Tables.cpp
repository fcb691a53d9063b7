#include "aot/Tables.h"

#include "aot/Weights.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

namespace tensmith::aot {
namespace {

using llvm::Constant;

class TableWriter {
public:
  TableWriter(llvm::Module& module, const Platform& platform)
      : module_(module), context_(module.getContext()), platform_(platform) {}

  void write(const Tables& tables, const plan::WeightStore& weights, const driver::Manifest& manifest) {
    llvm::GlobalVariable* data = declareWeights(module_, weights, platform_);
    data->setAlignment(llvm::Align(manifest.alignment));
    Constant* levels = list(platform_.levels, [&](const Platform::Level& level) {
      return list(level.required,
                  [&](const Feature* feature) { return words({feature->word, feature->mask, statusFor(*feature)}); });
    });
    Constant* functions = list(tables.functions, [&](const Tables::Function& function) { return describe(function); });
    Constant* variables = list(
        tables.variables, [&](const runtime::Variable& variable) { return words({variable.offset, variable.bytes}); });
    Constant* messages = list(messages_, [&](const std::string& message) -> Constant* {
      llvm::GlobalVariable*& text = texts_[message];
      return text != nullptr ? text : text = global(llvm::ConstantDataArray::getString(context_, message), "message");
    });
    global(record({word(manifest.fingerprint()), data, levels, functions, variables, messages}), "tensmith_library")
        ->setLinkage(llvm::GlobalValue::ExternalLinkage);
  }

private:
  llvm::GlobalVariable* global(Constant* content, llvm::StringRef name) {
    return new llvm::GlobalVariable(module_, content->getType(), true, llvm::GlobalValue::InternalLinkage, content,
                                    name);
  }

  Constant* word(int64_t value) const {
    llvm::IntegerType* type = module_.getDataLayout().getIntPtrType(context_);
    return llvm::ConstantInt::get(context_, llvm::APInt(64, value).trunc(type->getBitWidth()));
  }
  Constant* record(llvm::ArrayRef<Constant*> fields) const { return llvm::ConstantStruct::getAnon(context_, fields); }
  Constant* words(ShapeRef values) const {
    return record(llvm::map_to_vector(values, [&](int64_t value) { return word(value); }));
  }

  /// A runtime::List.
  template <class Elements, class Describe>
  Constant* list(const Elements& elements, Describe describe) {
    const llvm::SmallVector<Constant*> described = llvm::map_to_vector(elements, describe);
    return record({described.empty()
                       ? static_cast<Constant*>(llvm::ConstantPointerNull::get(llvm::PointerType::get(context_, 0)))
                       : global(record(described), "table"),
                   word(std::ssize(described))});
  }

  int64_t statusFor(const Feature& feature) {
    const std::string message = format("this processor lacks {}; compile the model with an older --cpu", feature.name);
    if (!llvm::is_contained(messages_, message)) messages_.push_back(message);
    return llvm::find(messages_, message) - messages_.begin();
  }

  Constant* describe(const Tables::Function& function) {
    Constant* versions = list(function.versions, [&](const Tables::Version& version) {
      llvm::Function* entry = module_.getFunction(version.entry);
      entry->setLinkage(llvm::GlobalValue::InternalLinkage);
      const int64_t offset = std::ssize(messages_) - 1;
      llvm::append_range(messages_, version.faults);
      return record({entry, word(version.level), word(version.rows), word(offset)});
    });
    Constant* slots = list(
        function.slots, [&](const runtime::Slot& slot) { return words({slot.buffer, slot.rowBytes, slot.alignment}); });
    return record({versions, slots, word(function.arguments), word(function.slotsOffset)});
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  const Platform& platform_;
  /// Starts with those of runtime::Status.
  std::vector<std::string> messages_{"", "the header and the object come from different compilations",
                                     "an argument, a variable or a result is not set, or not aligned to its elements",
                                     "the arena is not set, or not aligned to 8 bytes"};
  llvm::StringMap<llvm::GlobalVariable*> texts_;
};

} // namespace

void addTables(codegen::ObjectFile& object, const Tables& tables, const plan::WeightStore& weights,
               const Platform& platform, const driver::Manifest& manifest) {
  TableWriter(object.module(), platform).write(tables, weights, manifest);
  std::vector<llvm::StringRef> exports{"invoke", "initialize", "check_cpu", "message"};
  if (manifest.hasPool) llvm::append_values(exports, "pool_start", "pool_run", "pool_stop");
  for (const llvm::StringRef name : exports)
    object.exportFromRuntime("tensmith_" + name.str(), manifest.prefix + "_" + name.str());
}

void addManifest(codegen::ObjectFile& object, const driver::Manifest& manifest) {
  llvm::Module& module = object.module();
  Constant* text = llvm::ConstantDataArray::getString(module.getContext(), manifest.toJson(), false);
  auto* section =
      new llvm::GlobalVariable(module, text->getType(), true, llvm::GlobalValue::InternalLinkage, text, "manifest");
  section->setSection(driver::Manifest::kSection);
}

} // namespace tensmith::aot
