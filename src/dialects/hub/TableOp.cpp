#include "dialects/hub/TableOp.h"

#include "support/Error.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace tensmith {
namespace {

using mlir::Attribute;
using mlir::DictionaryAttr;
using mlir::LogicalResult;
using mlir::OpaqueProperties;
using mlir::Operation;
using mlir::OperationName;
using EmitError = llvm::function_ref<mlir::InFlightDiagnostic()>;

struct NoEffects : mlir::MemoryEffectOpInterface::FallbackModel<NoEffects> {
  static void getEffects(Operation*, llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>&) {}
};

/// The properties of an op are one dictionary, which is null if there are none.
DictionaryAttr& stored(OpaqueProperties properties) { return *properties.as<DictionaryAttr*>(); }

struct Serializable : mlir::BytecodeOpInterface::FallbackModel<Serializable> {
  static LogicalResult readProperties(mlir::DialectBytecodeReader& reader, mlir::OperationState& state) {
    return reader.readOptionalAttribute(state.propertiesAttr);
  }
  static void writeProperties(Operation* op, mlir::DialectBytecodeWriter& writer) {
    writer.writeOptionalAttribute(stored(op->getPropertiesStorage()));
  }
};

class Definition : private mlir::SelfOwningTypeID, public OperationName::Impl {
public:
  Definition(mlir::Dialect& owner, TableOp row)
      : Impl(mlir::StringAttr::get(owner.getContext(), owner.getNamespace() + "." + row.name), &owner,
             SelfOwningTypeID::getTypeID(), mlir::detail::InterfaceMap()),
        row_(std::move(row)) {
    if (!row_.hasOwnEncoding) getInterfaceMap().insertModels<Serializable>();
    if (row_.isPure) getInterfaceMap().insertModels<NoEffects>();
  }

  bool hasTrait(mlir::TypeID trait) override {
    return row_.isTerminator && trait == mlir::TypeID::get<mlir::OpTrait::IsTerminator>();
  }

  LogicalResult verifyInvariants(Operation* op) override {
    try {
      if (row_.isTerminator && (op->getBlock() == nullptr || op != &op->getBlock()->back()))
        fail("must be the last op of its block");
      if (row_.check) row_.check(op);
      return mlir::success();
    } catch (const Error& error) {
      return op->emitOpError(error.what());
    }
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [this](mlir::OpAsmParser& parser, mlir::OperationState& state) -> mlir::ParseResult {
      if (row_.parse) return row_.parse(parser, state);
      return parser.emitError(parser.getNameLoc(), "has only the generic form");
    };
  }

  void printAssembly(Operation* op, mlir::OpAsmPrinter& printer, llvm::StringRef) override {
    if (!row_.print) return printer.printGenericOp(op);
    printer << op->getName().getStringRef();
    row_.print(op, printer);
  }

  std::optional<Attribute> getInherentAttr(Operation* op, llvm::StringRef key) override {
    const DictionaryAttr properties = stored(op->getPropertiesStorage());
    if (const Attribute value = properties ? properties.get(key) : Attribute()) return value;
    return row_.isProperty && row_.isProperty(key) ? std::optional(Attribute()) : std::nullopt;
  }

  void setInherentAttr(Operation* op, mlir::StringAttr key, Attribute value) override {
    DictionaryAttr& properties = stored(op->getPropertiesStorage());
    mlir::NamedAttrList list(properties);
    if (value)
      list.set(key, value);
    else
      list.erase(key);
    properties = list.empty() ? DictionaryAttr() : list.getDictionary(key.getContext());
  }

  void populateInherentAttrs(Operation* op, mlir::NamedAttrList& attributes) override {
    if (const DictionaryAttr properties = stored(op->getPropertiesStorage()))
      for (const mlir::NamedAttribute property : properties) attributes.set(property.getName(), property.getValue());
  }

  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties properties, Attribute value,
                                      EmitError emitError) override {
    const auto given = mlir::dyn_cast<DictionaryAttr>(value);
    if (!given)
      return emitError ? LogicalResult(emitError() << "the properties must be a dictionary") : mlir::failure();
    mlir::NamedAttrList list(stored(properties));
    for (const mlir::NamedAttribute property : given) list.set(property.getName(), property.getValue());
    if (!list.empty()) stored(properties) = list.getDictionary(value.getContext());
    return mlir::success();
  }

  int getOpPropertyByteSize() override { return sizeof(DictionaryAttr); }
  void initProperties(OperationName, OpaqueProperties storage, OpaqueProperties initial) override {
    stored(storage) = initial ? stored(initial) : DictionaryAttr();
  }
  Attribute getPropertiesAsAttr(Operation* op) override { return stored(op->getPropertiesStorage()); }
  void copyProperties(OpaqueProperties to, OpaqueProperties from) override { stored(to) = stored(from); }
  bool compareProperties(OpaqueProperties a, OpaqueProperties b) override { return stored(a) == stored(b); }
  llvm::hash_code hashProperties(OpaqueProperties properties) override { return mlir::hash_value(stored(properties)); }

  // A row has none of these.
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  void populateDefaultAttrs(const OperationName&, mlir::NamedAttrList&) override {}
  void getCanonicalizationPatterns(mlir::RewritePatternSet&, mlir::MLIRContext*) override {}
  LogicalResult verifyRegionInvariants(Operation*) override { return mlir::success(); }
  LogicalResult verifyInherentAttrs(OperationName, mlir::NamedAttrList&, EmitError) override { return mlir::success(); }
  LogicalResult foldHook(Operation*, llvm::ArrayRef<Attribute>, llvm::SmallVectorImpl<mlir::OpFoldResult>&) override {
    return mlir::failure();
  }

private:
  TableOp row_;
};

} // namespace

void registerTableOp(mlir::Dialect& dialect, TableOp row) {
  mlir::RegisteredOperationName::insert(std::make_unique<Definition>(dialect, std::move(row)), {});
}

} // namespace tensmith
