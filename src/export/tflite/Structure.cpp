// Variables, and the ops that stand for an op of the source: composites, routines and opaque ops.
#include "dialects/hub/Nodes.h"
#include "dialects/hub/RoutineOps.h"
#include "dialects/hub/Routines.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "export/Expansions.h"
#include "export/tflite/Export.h"
#include "export/tflite/Lowering.h"

#include <llvm/ADT/StringSwitch.h>

namespace tensmith::exporter::lite {
namespace {

constexpr llvm::StringLiteral kDetectionName = "TFLite_Detection_PostProcess";

Value handleOf(Lowering& lowering, llvm::StringRef variable) {
  const auto type = mlir::RankedTensorType::get({}, tfl::OtherType::get(lowering.ir.getContext(), "RESOURCE"));
  return lowering.builtin("VAR_HANDLE", {}, type, {{"container", ""}, {"shared_name", variable}});
}

Value lowerRead(Lowering& lowering, hub::ReadOp op) {
  return lowering.builtin("READ_VARIABLE", handleOf(lowering, op.getVariable()), op.getType());
}

Values lowerAssign(Lowering& lowering, hub::AssignOp op) {
  return lowering.builtins("ASSIGN_VARIABLE", {handleOf(lowering, op.getVariable()), op.getValue()}, {});
}

Values lowerCheck(Lowering& lowering, hub::CheckOp op) {
  if (hub::nodeKind(op.getLoc()) == "Const")
    lowering.warn(format("the input '{}' is ignored: {}", hub::nodeName(op.getLoc()).str(), op.getMessage().str()));
  else
    lowering.warn("assertions are left out, since no builtin makes them");
  return {};
}

Values custom(Lowering& lowering, mlir::Operation* op, llvm::StringRef code, llvm::StringRef bytes) {
  mlir::OperationState state(lowering.location, "tfl.custom", op->getOperands(), op->getResultTypes());
  state.addAttribute(tfl::kCustomCodeAttribute, lowering.ir.getStringAttr(code));
  state.addAttribute(tfl::kCustomOptionsAttribute, lowering.ir.getStringAttr(bytes));
  return lowering.ir.create(state)->getResults();
}

//===--- Composites ---===//

bool hasOptionsOf(const tfl::Builtin& builtin, mlir::DictionaryAttr options) {
  try {
    tfl::checkOptions(builtin, options);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// The types that the builtin of a composite's name takes; none if there is no such builtin.
Types typesOf(llvm::StringRef name) {
  return llvm::StringSwitch<Types>(name)
      .Cases({"FAKE_QUANT", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION"}, kF32)
      .Case("L2_NORMALIZATION", kF32 | kQ8 | kQU8)
      .Cases({"ADD", "SUB"}, kQ16)
      .Case(kDetectionName, kF32 | kQ8 | kQU8)
      .Default(0);
}

Values lowerComposite(Lowering& lowering, hub::CompositeOp op) {
  const llvm::StringRef name = op.getSourceOp();
  if (op.getNumOperands() > 0 && holds(op.getOperand(0), typesOf(name))) {
    if (name == kDetectionName) return custom(lowering, op, name, tfl::writeFlexOptions(op.getOptions()));
    if (lowering.runtime.has(name) && hasOptionsOf(*tfl::findBuiltin("tfl." + name.lower()), op.getOptions())) {
      std::vector<Option> options;
      for (const mlir::NamedAttribute option : op.getOptions())
        options.push_back({option.getName(), option.getValue()});
      // The activation of a sum follows its composite.
      if (name == "ADD" || name == "SUB") options.push_back({"fused_activation_function", "NONE"});
      return lowering.builtins(name, Values(op.getInputs()), op.getResultTypes(), options);
    }
  }
  if (needsTensorFlow(op)) return lowering.foreign(name, op.getOptions(), op, "no builtin does that");
  mlir::Block& body = op.getDecomposition().front();
  mlir::IRMapping copies;
  copies.map(body.getArguments(), op.getInputs());
  for (mlir::Operation& inner : body.without_terminator()) lowering.ir.clone(inner, copies);
  return llvm::map_to_vector(body.back().getOperands(), [&](Value result) { return copies.lookupOrDefault(result); });
}

//===--- Routines ---===//

/// The builtin pads its results to the limit.
Values suppress(Lowering& lowering, hub::RoutineOp op) {
  const mlir::Type i32 = lowering.type(DType::I32);
  const auto scalar = [&](unsigned index) { return lowering.reshape(op.getOperand(index), {}); };
  auto padded = lowering.makeAll<hub::SuppressOp>({i32, lowering.type(DType::F32), i32}, op.getOperand(0),
                                                  op.getOperand(1), scalar(2), scalar(3), scalar(4), scalar(5));
  Values results(padded->getResults());
  if (hub::RoutineOptions(op.getOptions()).flag("pad_to_max_output_size")) return results;
  const Size count = import::entriesOf(lowering, padded.getCount()).front();
  for (Value& list : llvm::drop_end(results)) list = import::dynamicSlice(lowering, list, Size(0), count);
  return results;
}

/// Counts the sorted entries that come before each value.
Value bound(Lowering& lowering, hub::RoutineOp op, Fn before) {
  const int64_t last = hub::rankOf(op.getOperand(1));
  const Value sorted = import::insertAxes(lowering, op.getOperand(0), last - 1);
  const Value passed = lowering.map(before, {sorted, import::insertAxes(lowering, op.getOperand(1), last)});
  return lowering.reduce(hub::Reduce::Sum, lowering.cast(passed, hub::dtypeOf(op.getResult(0))), last, false);
}

/// Null unless RFFT2D takes the lengths.
Value realTransform(Lowering& lowering, hub::RoutineOp op) {
  Shape lengths = hub::knownEntries(op.getOperand(1)).value_or(Shape());
  const auto isPowerOfTwo = [](int64_t length) { return length > 0 && llvm::isPowerOf2_64(length); };
  if (lengths.empty() || lengths.size() > 2 || !llvm::all_of(lengths, isPowerOfTwo) || !holds(op.getOperand(0), kF32))
    return {};
  const auto transform = [&](Value input) {
    return lowering.make<hub::RfftOp>(lowering.type(DType::C64), input, lowering.indices(lengths));
  };
  if (lengths.size() == 2) return transform(op.getOperand(0));
  lengths.insert(lengths.begin(), 1);
  const int64_t axis = hub::rankOf(op.getOperand(0)) - 1;
  return import::removeAxes(lowering, transform(import::insertAxes(lowering, op.getOperand(0), axis)), axis);
}

Values lowerRoutine(Lowering& lowering, hub::RoutineOp op) {
  const llvm::StringRef name = op.getRoutine();
  if (name == "NonMaxSuppressionV5")
    return holds(op.getOperand(0), kF32) ? suppress(lowering, op) : lowering.inOtherType(op, op.getOperand(0), kF32);
  if (name == "LowerBound" || name == "UpperBound")
    return {bound(lowering, op, name == "LowerBound" ? Fn::Less : Fn::LessEqual)};
  if (name == "SortOrder" && op.getNumOperands() == 1 && holds(op.getOperand(0), kNumbers))
    return {ascendingOrder(lowering, op.getOperand(0), hub::elementTypeOf(op.getResult(0)))};
  if (name == "RealFourier")
    if (const Value spectrum = realTransform(lowering, op)) return {spectrum};
  if (!name.ends_with("Fourier")) return lowering.foreign(name, op.getOptions(), op, "no builtin does that");
  if (op.getNumOperands() == 2) op.setOperand(1, lowering.narrowed(op.getOperand(1)));
  return lowering.foreign(transformName(op), {}, op, "only real transforms of powers of two have a builtin");
}

Values lowerOpaque(Lowering& lowering, hub::OpaqueOp op) {
  if (auto bytes = op->getAttrOfType<mlir::StringAttr>(tfl::kCustomOptionsAttribute))
    return custom(lowering, op, op.getSourceOp(), bytes);
  const auto attributes = op->getAttrOfType<mlir::DictionaryAttr>("hub.options");
  if (!attributes) unsupported("{}", op.getReason().value_or("it is not supported"));
  return lowering.foreign(op.getSourceOp(), attributes, op, op.getReason().value_or("it is not supported"));
}

} // namespace

Values Lowering::foreign(llvm::StringRef name, mlir::DictionaryAttr attributes, mlir::Operation* op,
                         llvm::StringRef reason) {
  const bool isOpaque = mlir::isa<hub::OpaqueOp>(op);
  const bool isKnown = isTensorFlowOp(name);
  if (isKnown && options.allowFlex && !runtime.isMicro()) {
    warn("Flex ops need a runtime with TensorFlow's kernels");
    return custom(*this, op, "Flex" + name.str(), flexOptions(name, attributes, op));
  }
  if (!isKnown && !isOpaque) unsupported("{}", reason);
  if (!options.allowCustomOps)
    unsupported("{}; {} writes it as a {} op", reason,
                isKnown && !runtime.isMicro() ? "--allow-flex" : "--allow-custom-ops",
                isKnown && !runtime.isMicro() ? "Flex" : "custom");
  return custom(*this, op, name, tfl::writeFlexOptions(attributes ? attributes : ir.getDictionaryAttr({})));
}

std::vector<Rule> structureRules() {
  return {rule<lowerRead>(),      rule<lowerAssign>(),  rule<lowerCheck>(),
          rule<lowerComposite>(), rule<lowerRoutine>(), rule<lowerOpaque>()};
}

} // namespace tensmith::exporter::lite

namespace tensmith::exporter {

bool isTfliteOp(hub::CompositeOp composite) {
  return lite::typesOf(composite.getSourceOp()) != 0 || needsTensorFlow(composite);
}

} // namespace tensmith::exporter
