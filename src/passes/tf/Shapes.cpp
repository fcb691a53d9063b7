// Shape inference on tf text. It has no rules of its own: a copy of the module is imported into the hub, and each
// tensor gets the type that covers all those that it had there.
#include "dialects/hub/Types.h"
#include "dialects/tf/Transforms.h"
#include "dialects/tf/transforms/Dataflow.h"
#include "formats/tensorflow/Text.h"
#include "import/tensorflow/Importer.h"
#include "passes/tf/Editor.h"
#include "passes/tf/Rewrites.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::passes {
namespace {

using import::flow::Binding;
using import::flow::Bindings;
using import::flow::hubTypeOf;
using mlir::Operation;
using mlir::Type;
using mlir::Value;
using mlir::func::FuncOp;
using Kind = import::flow::Form::Kind;

/// On an op of the copy: the position of its original in a walk.
constexpr llvm::StringLiteral kSerialAttribute = "_tensmith_serial";

bool holdsData(Type type) {
  return mlir::isa<mlir::TensorType>(type) &&
         !mlir::isa<tf::ResourceType, tf::VariantType>(mlir::getElementTypeOrSelf(type));
}

/// `type` with the sizes that only `other` knows. It stays as it is if the two contradict each other.
Type refined(Type type, Type other) {
  const auto own = mlir::dyn_cast<mlir::TensorType>(type);
  const auto known = mlir::dyn_cast_if_present<mlir::RankedTensorType>(other);
  if (!own || !known || mlir::failed(mlir::verifyCompatibleShape(own, known))) return type;
  Shape shape(known.getShape());
  if (own.hasRank())
    for (auto [size, stated] : llvm::zip(shape, own.getShape())) size = size == kFree ? stated : size;
  return own.clone(shape);
}

/// The shape that a placeholder admits; null for any other op.
Type fedType(Operation* op) {
  if (!tf::opName(op).starts_with("Placeholder") || op->getNumResults() != 1) return {};
  const auto shape = mlir::dyn_cast_if_present<tf::ShapeAttr>(tf::attributeOf(op, "shape"));
  const Type type = op->getResult(0).getType();
  return shape ? refined(type, shape.tensorOf(mlir::getElementTypeOrSelf(type))) : type;
}

/// The types that the tensors of a module have on any path from a function that may be called with anything.
class Survey final : public import::flow::Watcher {
public:
  explicit Survey(mlir::ModuleOp module) : copy_(module.clone()), symbols_(module) {
    const auto all = [](Operation*) { return true; };
    originals_ = opsWhere(module, all);
    for (const auto [serial, op] : llvm::enumerate(opsWhere(*copy_, all)))
      if (!tf::opName(op).empty()) op->setAttr(kSerialAttribute, mlir::Builder(op).getIndexAttr(int64_t(serial)));
    graphdef::normalizeText(*copy_);
    tf::toPlainOps(*copy_);
    if (copy_->getOps<FuncOp>().empty()) return;

    const import::Request request{.variables = {{"*"}}};
    const import::Surroundings surroundings;
    findRoots();
    const mlir::SymbolTable functions(*copy_);
    // Importing may find more.
    for (size_t i = 0; i < roots_.size(); ++i) {
      FuncOp root = functions.lookup<FuncOp>(roots_[i]);
      if (!root || !root.getBody().hasOneBlock()) continue;
      import::flow::Importer importer(root, request, surroundings);
      importer.watch(*this);
      do importRoot(importer, root);
      while (importer.resources().stale());
    }
  }

  /// Null for a value of the module that was not reached.
  Type typeOf(Value value) const { return types_.lookup(value); }

private:
  void addRoots(Operation* user) {
    const auto add = [&](mlir::Attribute callee) {
      roots_.insert(mlir::StringAttr::get(user->getContext(), tf::calleeOf(callee)));
    };
    tf::statedAttributes(user)
        .getDictionary(user->getContext())
        .walk([&](mlir::SymbolRefAttr callee) { add(callee); }, [&](tf::FuncAttr callee) { add(callee); });
  }

  /// Public functions, and those that are not only called.
  void findRoots() {
    const import::flow::Structure structure(*copy_);
    llvm::DenseSet<Operation*> called;
    copy_->walk([&](Operation* op) {
      const auto bodies = hub::atNode(op, [&] { return structure.nestedIn(op).bodies; });
      if (bodies.empty()) addRoots(op);
      for (mlir::Region* body : bodies) called.insert(body->getParentOp());
    });
    for (FuncOp function : copy_->getOps<FuncOp>())
      if (function.isPublic() || !called.contains(function)) roots_.insert(function.getSymNameAttr());
  }

  void importRoot(import::flow::Importer& importer, FuncOp root) {
    const mlir::Location location = root.getLoc();
    mlir::OwningOpRef<mlir::ModuleOp> scratch = mlir::ModuleOp::create(location);
    auto ir = mlir::OpBuilder::atBlockEnd(scratch->getBody());
    mlir::Block* block = FuncOp::create(ir, location, "root", ir.getFunctionType({}, {})).addEntryBlock();
    import::flow::Resources& resources = importer.resources();
    resources.startRound(*scratch, block);
    resources.startEntry();
    hub::Builder builder(mlir::OpBuilder::atBlockEnd(block), location);
    Bindings arguments;
    for (const auto [position, type] : llvm::enumerate(root.getArgumentTypes())) {
      const mlir::TensorType held =
          mlir::isa<tf::ResourceType>(mlir::getElementTypeOrSelf(type)) ? tf::subtypeOf(type) : nullptr;
      if (!held || !holdsData(held)) {
        arguments.push_back(anything(builder, type));
        continue;
      }
      const std::string name = format("argument {}", position);
      resources.declare(name, name, hubTypeOf(held));
      arguments.push_back(Binding::of(resources.handle(builder, name)));
    }
    importer.inlineBody(builder, root.getBody(), arguments);
  }

  /// A value of which only the type is known.
  static Binding anything(hub::Builder& builder, Type type) {
    const bool isTensor = mlir::isa<mlir::TensorType>(type);
    const Type own = isTensor ? hubTypeOf(type) : mlir::UnrankedTensorType::get(builder.type(DType::I32));
    auto op = hub::OpaqueOp::create(builder.ir, builder.location, mlir::TypeRange(own), mlir::ValueRange(),
                                    "Placeholder", nullptr);
    return Binding::of(op->getResult(0), holdsData(type) ? Kind::Tensor : Kind::Unknown);
  }

  Operation* originalOf(Operation* op) const {
    const auto serial = op->getAttrOfType<mlir::IntegerAttr>(kSerialAttribute);
    return serial ? originals_[serial.getInt()] : nullptr;
  }

  /// Without a binding, the value may have any shape.
  void note(Value value, const Binding* binding = nullptr) {
    if (!holdsData(value.getType())) return;
    const Type seen = binding != nullptr && binding->is(Kind::Tensor)
                          ? binding->value().getType()
                          : mlir::UnrankedTensorType::get(mlir::getElementTypeOrSelf(value));
    Type& type = types_[value];
    type = type ? hub::coveringType(type, seen) : seen;
  }

  void enter(mlir::Region& body, llvm::ArrayRef<Binding> arguments) override {
    auto function = mlir::dyn_cast<FuncOp>(body.getParentOp());
    Operation* original = function ? symbols_.lookup(function.getName()) : originalOf(body.getParentOp());
    if (original == nullptr || body.getRegionNumber() >= original->getNumRegions()) return;
    const auto own = original->getRegion(body.getRegionNumber()).getArguments();
    if (own.size() != arguments.size()) return;
    for (const auto [argument, binding] : llvm::zip(own, arguments)) note(argument, &binding);
  }

  Bindings step(hub::Builder& builder, Operation* op, llvm::function_ref<Bindings()> import) override {
    Bindings results;
    try {
      results = fedType(op) ? Bindings{anything(builder, fedType(op))} : import();
    } catch (const Error&) {
      // An op whose operands do not fit it fails only if it runs.
      giveUp(op);
      for (const Type type : op->getResultTypes()) results.push_back(anything(builder, type));
    }
    Operation* original = originalOf(op);
    for (auto [index, type, binding] : llvm::enumerate(op->getResultTypes(), results)) {
      if (holdsData(type) && (binding.is(Kind::Tensor) || binding.is(Kind::Unknown))) {
        const Type known = binding.is(Kind::Tensor) ? refined(type, binding.value().getType()) : type;
        if (binding.is(Kind::Unknown) || refined(binding.value().getType(), known) != binding.value().getType())
          binding = anything(builder, known);
      }
      // The size of the last result of a batch normalisation depends on the device.
      const bool isScratch = tf::opName(op) == "FusedBatchNormV3" && index == 5;
      if (original != nullptr && index < original->getNumResults() && !isScratch)
        note(original->getResult(index), &binding);
    }
    return results;
  }

  /// What the op runs was not seen with all the values that it may get.
  void giveUp(Operation* op) override {
    op->walk([&](Operation* inner) {
      addRoots(inner);
      Operation* original = originalOf(inner);
      if (original == nullptr) return;
      for (mlir::Region& region : original->getRegions())
        for (const Value argument : region.getArguments()) note(argument);
      if (inner == op) return;
      for (const Value result : original->getResults()) note(result);
    });
  }

  mlir::OwningOpRef<mlir::ModuleOp> copy_;
  mlir::SymbolTable symbols_;
  llvm::SmallVector<Operation*> originals_;
  llvm::SetVector<mlir::StringAttr> roots_;
  llvm::DenseMap<Value, Type> types_;
};

/// Brings the types of the ops that only pass values on in line with those values.
class Forwarder {
public:
  explicit Forwarder(mlir::ModuleOp module) : symbols_(module) {
    while (std::exchange(changed_, false)) module.walk([&](Operation* op) { visit(op); });
    module.walk([&](mlir::func::CallOp call) { fit(call); });
    for (FuncOp function : module.getOps<FuncOp>())
      for (mlir::Block& block : function.getBody())
        if (auto end = mlir::dyn_cast<mlir::func::ReturnOp>(block.back())) castOperands(end, function.getResultTypes());
    for (Operation* sink : tf::opsNamed(module, tf::kSink))
      sink->getOperand(0).getDefiningOp()->getResult(0).setType(sink->getOperand(1).getType());
  }

private:
  void refine(Value value, Type other) {
    const Type type = refined(value.getType(), other);
    changed_ |= type != value.getType();
    value.setType(type);
  }

  void refine(mlir::ValueRange values, mlir::TypeRange others) {
    for (const auto [value, other] : llvm::zip(values, others)) refine(value, other);
  }

  void visit(Operation* op) {
    const llvm::StringRef name = op->getName().getStringRef();
    if (auto function = mlir::dyn_cast<FuncOp>(op)) return retype(function);
    if (llvm::is_contained({tf::kGraph, tf::kIsland, tf::kLaunch, tf::kCluster}, name))
      return refine(op->getResults(), tf::bodyOf(op).back().getOperandTypes());
    if (name == tf::kSource) return refine(op->getResult(0), tf::sinkOf(op)->getOperand(1).getType());
    if (name == tf::kMerge) {
      Type covering = op->getOperand(0).getType();
      for (const Value input : tf::dataIn(op->getOperands())) covering = hub::coveringType(covering, input.getType());
      return refine(op->getResult(0), covering);
    }
    if (llvm::is_contained({tf::kSwitch, tf::kSwitchN, tf::kEnter, tf::kExit, tf::kLoopCond}, name) ||
        name == "tf.Identity")
      for (const Value result : op->getResults()) refine(result, op->getOperand(0).getType());
    const bool isOutlined = name == tf::kLaunchFunc || name == tf::kClusterFunc;
    if (isOutlined || mlir::isa<mlir::func::CallOp>(op))
      if (auto callee = symbols_.lookup<FuncOp>(tf::calleeOf(op->getAttr(isOutlined ? "func" : "callee"))))
        refine(op->getResults(), callee.getResultTypes());
  }

  void retype(FuncOp function) {
    if (function.isExternal()) return;
    llvm::SmallVector<Type> results(function.getResultTypes());
    if (function.getBody().hasOneBlock())
      for (auto [type, returned] : llvm::zip(results, function.front().back().getOperandTypes()))
        type = refined(type, returned);
    const auto type = mlir::FunctionType::get(function.getContext(), function.front().getArgumentTypes(), results);
    changed_ |= type != function.getFunctionType();
    function.setType(type);
  }

  /// Unlike TensorFlow's calls, a func.call has exactly the types of its callee.
  void fit(mlir::func::CallOp call) {
    castOperands(call, symbols_.lookup<FuncOp>(call.getCallee()).getArgumentTypes());
  }

  static void castOperands(Operation* op, mlir::TypeRange types) {
    mlir::OpBuilder builder(op);
    for (auto [operand, type] : llvm::zip(op->getOpOperands(), types)) {
      Value value = operand.get();
      if (tf::opName(value.getDefiningOp()) == "Cast" && value.hasOneUse()) value.setType(type);
      operand.set(tf::castTo(builder, value, type));
    }
  }

  mlir::SymbolTable symbols_;
  bool changed_ = true;
};

} // namespace

void inferTfShapes(mlir::ModuleOp module) {
  const Survey survey(module);
  const auto refine = [&](mlir::ValueRange values) {
    for (Value value : values) value.setType(refined(value.getType(), survey.typeOf(value)));
  };
  module.walk([&](Operation* op) {
    refine(op->getResults());
    for (mlir::Region& region : op->getRegions()) refine(region.getArguments());
  });
  const Forwarder forwarder(module);
}

} // namespace tensmith::passes
