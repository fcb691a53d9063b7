#include "passes/Groups.h"

#include "passes/Rewrite.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

/// What `op` uses from outside itself, in its regions too.
llvm::SetVector<Value> inputsOf(Operation* op) {
  llvm::SetVector<Value> inputs;
  op->walk<mlir::WalkOrder::PreOrder>([&](Operation* inner) {
    for (const Value operand : inner->getOperands())
      if (!op->isAncestor(Value(operand).getParentBlock()->getParentOp())) inputs.insert(operand);
  });
  return inputs;
}

} // namespace

std::vector<Group> groupOps(mlir::Block& block, int kinds, llvm::function_ref<int(Operation*)> kindOf) {
  llvm::DenseMap<Operation*, int> turns;
  std::map<int, Group> byTurn;
  int lastEffect = 0;
  for (Operation& op : block.without_terminator()) {
    if (mlir::isa<hub::ConstantOp>(op)) continue;
    const bool hasEffect = !mlir::isMemoryEffectFree(&op);
    int turn = hasEffect ? lastEffect : 0;
    for (const Value input : inputsOf(&op)) turn = std::max(turn, turns.lookup(input.getDefiningOp()));
    const int kind = kindOf(&op);
    while (turn % kinds != kind) ++turn;
    if (hasEffect) lastEffect = turn;
    turns[&op] = turn;
    byTurn.try_emplace(turn, Group{kind}).first->second.ops.push_back(&op);
  }
  std::vector<Group> groups;
  for (Group& group : llvm::make_second_range(byTurn)) {
    for (Operation* op : group.ops) op->moveBefore(&block.back());
    groups.push_back(std::move(group));
  }
  return groups;
}

mlir::func::FuncOp outline(llvm::ArrayRef<Operation*> ops, llvm::StringRef name, mlir::SymbolTable& symbols) {
  mlir::OpBuilder caller(ops.front()->getContext());
  caller.setInsertionPointAfter(ops.back());
  const mlir::Location location = caller.getUnknownLoc();
  auto function = mlir::func::FuncOp::create(location, name, caller.getFunctionType({}, {}));
  function.setPrivate();
  symbols.insert(function);
  mlir::Block* body = function.addEntryBlock();
  for (Operation* op : ops) op->moveBefore(body, body->end());
  const auto isInside = [&](mlir::OpOperand& use) { return function->isAncestor(use.getOwner()); };

  mlir::OpBuilder top = mlir::OpBuilder::atBlockBegin(body);
  Values arguments;
  Values results;
  // Many groups may share an input, so its uses are not searched.
  llvm::MapVector<Value, Value> inside;
  for (Operation* op : ops) {
    op->walk<mlir::WalkOrder::PreOrder>([&](Operation* inner) {
      for (mlir::OpOperand& use : inner->getOpOperands()) {
        Value input = use.get();
        if (function->isAncestor(input.getParentBlock()->getParentOp())) continue;
        Value& own = inside[input];
        if (!own && input.getDefiningOp<hub::ConstantOp>()) own = top.clone(*input.getDefiningOp())->getResult(0);
        if (!own) own = body->addArgument(arguments.emplace_back(input).getType(), input.getLoc());
        use.set(own);
      }
    });
    for (const Value result : op->getResults())
      if (!llvm::all_of(result.getUses(), isInside)) results.push_back(result);
  }
  for (const Value input : llvm::make_first_range(inside))
    if (auto constant = input.getDefiningOp<hub::ConstantOp>()) eraseIfDead(constant);
  mlir::OpBuilder end = mlir::OpBuilder::atBlockEnd(body);
  mlir::func::ReturnOp::create(end, location, results);
  updateSignature(function);
  auto call = mlir::func::CallOp::create(caller, location, function, arguments);
  for (auto [result, returned] : llvm::zip(results, call.getResults()))
    result.replaceUsesWithIf(returned, std::not_fn(isInside));
  return function;
}

} // namespace tensmith::passes
