#include "export/tensorflow/Export.h"

#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tf/Version.h"
#include "export/Backwards.h"
#include "export/tensorflow/Writer.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"

#include <mlir/IR/Iterators.h>

namespace tensmith::exporter {
namespace flow {
namespace {

using mlir::func::FuncOp;
using passes::opsIn;

constexpr llvm::StringLiteral kResponseNormalization = "LOCAL_RESPONSE_NORMALIZATION";

bool isResponseNormalization(hub::CompositeOp op) {
  const Value input = op.getSourceOp() == kResponseNormalization ? op.getOperand(0) : Value();
  return input && hub::elementTypeOf(input).isF32() && hub::hasRank(input) && hub::rankOf(input) == 4;
}

/// The composites that are one op of TensorFlow's become opaque, so that lowering leaves them whole.
void sealComposites(mlir::ModuleOp module) {
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(module)) {
    const bool normalizes = isResponseNormalization(op);
    if (!normalizes && !needsTensorFlow(op)) continue;
    mlir::OpBuilder ir(op);
    mlir::NamedAttrList options(op.getOptions());
    if (normalizes) options.set("depth_radius", options.erase("radius"));
    auto sealed = hub::OpaqueOp::create(ir, op.getLoc(), op.getResultTypes(), op.getInputs(),
                                        normalizes ? ir.getStringAttr("LRN") : op.getSourceOpAttr(), nullptr);
    sealed->setAttr(hub::kOptionsAttribute, options.getDictionary(op.getContext()));
    op->replaceAllUsesWith(sealed);
    op.erase();
  }
}

/// A variable may still be declared with a quantised type, of which it holds the integers.
mlir::TensorType inTensorflow(mlir::Type type) {
  auto tensor = mlir::cast<mlir::TensorType>(type);
  if (mlir::isa<tf::ResourceType, tf::StringType>(tensor.getElementType())) return tensor;
  return mlir::cast<mlir::TensorType>(tensor.clone(tf::typeFor(hub::dtypeOf(type), type.getContext())));
}

class Exporter {
public:
  Exporter(mlir::ModuleOp module, llvm::ArrayRef<passes::Variable> state)
      : module_(module), symbols_(module), initial_(passes::valuesByName(state)),
        writer_(mlir::OpBuilder(module.getContext()), module.getLoc()) {}

  void run() {
    const auto functions = llvm::to_vector(module_.getOps<FuncOp>());
    for (FuncOp function : functions) {
      declareVariables(function);
      // A test becomes a scalar while it is still a hub value.
      function.walk([&](Operation* op) {
        if (auto loop = mlir::dyn_cast<hub::WhileOp>(op)) makeScalar(&loop.getCondition().front().back());
        if (mlir::isa<hub::IfOp>(op)) makeScalar(op);
      });
      lowerBackwards(function.front(), refusals_, [this](Operation* op) { return write(op); });
    }
    refusals_.raise("TensorFlow");
    for (hub::VariableOp variable : opsIn<hub::VariableOp>(module_)) variable.erase();
    for (FuncOp function : functions) {
      function.walk([this](Operation* op) { finish(op); });
      nameNodes(function);
      namePorts(function);
    }
  }

private:
  void moveTo(Operation* op) {
    writer_.ir.setInsertionPoint(op);
    writer_.location = op->getLoc();
  }

  void makeScalar(Operation* reader) {
    moveTo(reader);
    reader->setOperand(0, writer_.scalar(reader->getOperand(0)));
  }

  /// A GraphDef has no initialiser, so a function gives a value to each of its variables that has none yet.
  void declareVariables(FuncOp function) {
    for (const mlir::StringAttr name : passes::variablesUsedIn(function)) {
      const mlir::TensorType held = inTensorflow(symbols_.lookup<hub::VariableOp>(name).getType());
      mlir::MLIRContext* context = name.getContext();
      moveTo(&function.front().front());
      writer_.location = hub::nodeLocation(context, name, "VarHandleOp");
      const Value handle = handles_[name] =
          writer_.op("VarHandleOp", {}, mlir::RankedTensorType::get({}, tf::ResourceType::get(context, held)),
                     {writer_.text("container", ""), writer_.text("shared_name", name)});
      writer_.location = writer_.ir.getUnknownLoc();
      const Value hasValue =
          writer_.op("VarIsInitializedOp", handle, mlir::RankedTensorType::get({}, writer_.type(DType::Bool)));
      auto branch = hub::IfOp::create(writer_.ir, writer_.location, mlir::TypeRange(), hasValue);
      writer_.fillRegion(branch.getThenBranch(), {}, [](mlir::ValueRange) { return Values(); });
      writer_.fillRegion(branch.getElseBranch(), {}, [&](mlir::ValueRange) {
        return writer_.ops("AssignVariableOp", {handle, writer_.constant(initial_.at(name))}, {});
      });
    }
  }

  Values write(Operation* op) {
    moveTo(op);
    if (auto read = mlir::dyn_cast<hub::ReadOp>(op))
      return writer_.ops("ReadVariableOp", handles_.at(read.getVariableAttr().getAttr()), read.getType());
    if (auto assign = mlir::dyn_cast<hub::AssignOp>(op))
      return writer_.ops("AssignVariableOp", {handles_.at(assign.getVariableAttr().getAttr()), assign.getValue()}, {});
    if (auto check = mlir::dyn_cast<hub::CheckOp>(op)) {
      const Value all = writer_.reduce(Reduce::Min, writer_.reshape(check.getCondition(), kFree), 0, false);
      const auto type = mlir::RankedTensorType::get({}, writer_.type(DType::String));
      const Value message = hub::ConstantOp::create(writer_.ir, op->getLoc(), type,
                                                    mlir::DenseElementsAttr::get(type, check.getMessage()));
      return writer_.ops("Assert", {all, message}, {});
    }
    if (const Value wide = withWideSums(writer_, op)) return {wide};
    Values results;
    for (const auto family : {writeMap, writeLayout, writeLayer, writeSearch})
      if (results.empty()) results = family(writer_, op);
    if (results.size() != op->getNumResults()) unsupported("no op does that");
    return results;
  }

  /// Replaces what is left of the hub: its types, constants, loops and branches. Inner ops come first.
  void finish(Operation* op) {
    for (mlir::Region& region : op->getRegions())
      for (Value argument : region.getArguments()) argument.setType(inTensorflow(argument.getType()));
    for (Value result : op->getResults()) result.setType(inTensorflow(result.getType()));
    if (!mlir::isa<hub::HubDialect>(op->getDialect())) return;
    moveTo(op);
    if (auto constant = mlir::dyn_cast<hub::ConstantOp>(op)) {
      if (!op->use_empty())
        constant.replaceAllUsesWith(tf::createConstant(writer_.ir, op->getLoc(), hub::toTensor(constant.getValue())));
    } else if (mlir::isa<hub::YieldOp>(op)) {
      tf::create(writer_.ir, op->getLoc(), "Yield", op->getOperands(), {});
    } else {
      const bool isLoop = mlir::isa<hub::WhileOp>(op);
      const mlir::ValueRange like =
          isLoop ? mlir::ValueRange(op->getRegion(1).getArguments()) : mlir::ValueRange(op->getResults());
      Operation* control = tf::create(writer_.ir, op->getLoc(), isLoop ? "WhileRegion" : "IfRegion", op->getOperands(),
                                      like.getTypes(), {}, 2);
      bool hasEffects = false;
      for (auto [region, source] : llvm::zip(control->getRegions(), op->getRegions())) {
        region.takeBody(source);
        hasEffects =
            hasEffects || llvm::any_of(llvm::make_pointer_range(region.front().without_terminator()), tf::hasEffects);
      }
      control->setAttr("is_stateless", writer_.ir.getBoolAttr(!hasEffects));
      if (isLoop) control->setAttr("shape_invariant", writer_.ir.getUnitAttr());
      op->replaceAllUsesWith(control);
    }
    op->erase();
  }

  /// The last op that stands for a source node takes its name, and the others a name under it.
  static void nameNodes(FuncOp function) {
    llvm::StringSet<> taken;
    function.walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>([&](Operation* op) {
      const llvm::StringRef kind = tf::opName(op), name = lastNodeName(op->getLoc());
      if (kind.empty() || kind == "Yield" || name.empty()) return;
      op->setLoc(hub::nodeLocation(op->getContext(), taken.insert(name).second ? name.str() : (name + "/" + kind).str(),
                                   kind));
    });
  }

  static void namePorts(FuncOp function) {
    const auto namesOf = [](mlir::ArrayAttr ports, unsigned count, llvm::StringRef stem) {
      std::vector<std::string> names;
      for (unsigned index = 0; index < count; ++index) {
        auto all = ports ? mlir::cast<mlir::DictionaryAttr>(ports[index]).getAs<mlir::ArrayAttr>(hub::kNamesAttribute)
                         : nullptr;
        auto first = all && !all.empty() ? mlir::dyn_cast<mlir::StringAttr>(all[0]) : nullptr;
        // Commas part the names.
        std::ranges::replace(
            names.emplace_back(first && !first.empty() ? first.str() : stem.str() + std::to_string(index)), ',', '_');
      }
      return names;
    };
    tf::setEntryNames(function, namesOf(function.getArgAttrsAttr(), function.getNumArguments(), "arg"),
                      namesOf(function.getResAttrsAttr(), function.getNumResults(), "result"));
    function.removeArgAttrsAttr();
    function.removeResAttrsAttr();
    passes::updateSignature(function);
  }

  mlir::ModuleOp module_;
  mlir::SymbolTable symbols_;
  llvm::StringMap<Tensor> initial_;
  Writer writer_;
  Refusals refusals_;
  /// Those of the function that is being written.
  llvm::DenseMap<mlir::StringAttr, Value> handles_;
};

} // namespace
} // namespace flow

bool staysWholeForTensorflow(hub::CompositeOp composite) {
  // Lowering to integers knows some quantised composites by name.
  return flow::isResponseNormalization(composite) || needsTensorFlow(composite) || hub::hasQuantizedTypes(composite);
}

void toTensorflow(mlir::ModuleOp module, const passes::Options& options) {
  mlir::MLIRContext* context = module.getContext();
  tf::loadDialects(*context);
  const std::vector<passes::Variable> state = passes::initialState(module, options);
  module->removeAttr(hub::kInitializerAttribute);
  for (flow::FuncOp function : llvm::make_early_inc_range(module.getOps<flow::FuncOp>()))
    if (!function.isPublic()) function.erase();
  flow::sealComposites(module);
  passes::Options lowering = options;
  lowering.disabled.insert({"skip-unread", "expand-fourier", "merge-lookups"});
  lowering.dumpFolder.clear();
  passes::lowerForExecution(module, lowering);
  flow::Exporter(module, state).run();

  // TensorFlow's passes want to know which release a module is for.
  mlir::Builder builder(context);
  const mlir::NamedAttribute producer("producer", builder.getI32IntegerAttr(tf::kProducer));
  module->setAttrs(builder.getDictionaryAttr({{tf::kVersionsAttribute, builder.getDictionaryAttr(producer)}}));
}

} // namespace tensmith::exporter
