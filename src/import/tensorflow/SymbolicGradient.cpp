// The gradient of a function, as that function and a request that passes::expandGradients works out.
#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"
#include "import/Gradients.h"
#include "import/Layout.h"
#include "import/tensorflow/Importer.h"

namespace tensmith::import::flow {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

Bindings call(Site site, FuncOp function, llvm::ArrayRef<Binding> arguments, size_t results) {
  if (!function.getBody().hasOneBlock() || function.getNumArguments() != arguments.size() ||
      function.getNumResults() != results)
    fail("'{}' must have a body that takes {} inputs and gives {} outputs", function.getName(), arguments.size(),
         results);
  return site.node.importer().inlineBody(site.node, function.getBody(), arguments);
}

/// Makes the ops after `watched` take it for the variable, which they read or, if it is frozen, hold as a constant.
void readVariableAs(Value watched, llvm::StringRef name) {
  for (Operation* outer = watched.getDefiningOp()->getNextNode(); outer != nullptr; outer = outer->getNextNode())
    outer->walk([&](Operation* op) {
      if (auto assign = mlir::dyn_cast<hub::AssignOp>(op); assign && assign.getVariable() == name)
        unsupported("its function assigns the variable '{}'", name);
      auto read = mlir::dyn_cast<hub::ReadOp>(op);
      if (read ? read.getVariable() == name : op->getLoc() == hub::nodeLocation(op->getContext(), name, "Variable"))
        op->replaceAllUsesWith(mlir::ValueRange(watched));
    });
}

/// The inputs are those of the function and then the gradients of its outputs. There is a result for each of the first.
Bindings importSymbolicGradient(Site site) {
  Node& node = site.node;
  Importer& importer = node.importer();
  const size_t count = node.source()->getNumResults();
  if (count > site.operands.size()) fail("it has {} outputs, but only {} inputs", count, site.operands.size());
  if (tf::signatureOf(tf::calleeOf(node.option("f"))) != nullptr)
    unsupported("it differentiates an op, not a function");
  const FuncOp function = importer.structure().functionNamed(node.option("f"));
  if (const mlir::Attribute own = function->getAttr(tf::kGradientAttribute))
    return call(site, importer.structure().functionNamed(own), site.operands, count);

  Values xs;
  Bindings arguments(site.operands.take_front(count));
  llvm::SmallVector<std::pair<Value, std::string>> variables;
  for (auto [argument, type] : llvm::zip(arguments, node.source()->getOperandTypes())) {
    if (!argument.is(Form::Kind::Tensor) || !hub::hasRank(argument.value()))
      unsupported("its inputs must be tensors of known rank");
    if (tf::typeName(type) == "resource") {
      const std::string name = importer.resourceOf(argument.value());
      variables.emplace_back(xs.emplace_back(watch(node, importer.read(node, name))), name);
    } else {
      // Integers may be sizes, which must stay in sight.
      xs.push_back(isInteger(hub::dtypeOf(argument.value())) ? argument.value() : watch(node, argument.value()));
      argument = Binding::of(xs.back());
    }
  }
  Values ys, seeds;
  for (const auto [y, seed] :
       llvm::zip(call(site, function, arguments, site.operands.size() - count), site.operands.drop_front(count))) {
    if (!y.is(Form::Kind::Tensor) || !hub::hasRank(y.value())) unsupported("its function is not supported");
    if (!isFloat(hub::dtypeOf(y.value()))) continue;
    ys.push_back(y.value());
    seeds.push_back(broadcastLike(node, seed.value(), y.value()));
  }
  for (const auto& [watched, name] : variables) readVariableAs(watched, name);
  return llvm::map_to_vector<2>(askForGradients(node, xs, ys, seeds).getResults(),
                                [](Value x) { return Binding::of(x); });
}

constexpr SiteRow kRows[] = {{"SymbolicGradient", importSymbolicGradient}};

} // namespace

llvm::ArrayRef<SiteRow> gradientOps() { return kRows; }

} // namespace tensmith::import::flow
