#include "import/tensorflow/Structure.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"

namespace tensmith::import::flow {
namespace {

using llvm::StringRef;
using mlir::Operation;
using mlir::Value;

constexpr llvm::StringLiteral kForwarders[] = {"Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault"};
constexpr llvm::StringLiteral kCalls[] = {"PartitionedCall", "StatefulPartitionedCall", "LegacyCall", "BatchFunction"};
/// By the start of their names.
constexpr llvm::StringLiteral kReaders[] = {
    "ReadVariableOp",        "_ReadVariablesOp", "ResourceGather",  "VariableShape",     "VarIsInitialized",
    "IsVariableInitialized", "LookupTableFind",  "LookupTableSize", "LookupTableExport", "DisableCopyOnRead"};

mlir::ValueRange yieldedBy(mlir::Region& body) { return body.front().back().getOperands(); }

llvm::SmallVector<mlir::Attribute, 2> calleeNamesOf(Operation* op) {
  const StringRef kind = tf::opName(op);
  if (llvm::is_contained(kCalls, kind)) return {op->getAttr("f")};
  if (kind == "While") return {op->getAttr("cond"), op->getAttr("body")};
  if (kind == "If") return {op->getAttr("then_branch"), op->getAttr("else_branch")};
  const auto branches = kind == "Case" ? op->getAttrOfType<mlir::ArrayAttr>("branches") : nullptr;
  return branches ? llvm::to_vector<2>(branches) : llvm::SmallVector<mlir::Attribute, 2>();
}

/// Follows the names of resources through the ops that only pass them on.
class WriteFinder {
public:
  WriteFinder(const Structure& structure, mlir::func::FuncOp function) : structure_(structure) {
    structure.admit(function, budget_);
    visit(function.getBody(), 0);
  }

  llvm::StringSet<> written;

private:
  void visit(mlir::Region& body, size_t depth) {
    hub::checkCallDepth(depth);
    for (Operation& op : body.front().without_terminator()) {
      budget_.spend();
      if (const Nested nested = structure_.nestedIn(&op); !nested.bodies.empty())
        visitNested(&op, nested, depth);
      else
        visitLeaf(&op);
    }
  }

  void pass(mlir::ValueRange from, mlir::ValueRange to) {
    for (auto [source, target] : llvm::zip(from, to)) {
      const std::string name = names_.lookup(source);
      names_[target] = name;
    }
  }

  void visitNested(Operation* op, const Nested& nested, size_t depth) {
    for (mlir::Region* body : nested.bodies) {
      pass(nested.arguments, body->getArguments());
      visit(*body, depth + 1);
    }
    pass(yieldedBy(*nested.bodies.back()), op->getResults());
  }

  void visitLeaf(Operation* op) {
    if (forwardsOperands(op)) return pass(op->getOperands(), op->getResults());
    if (makesResource(op)) names_[op->getResult(0)] = sharedNameOf(op);
    if (!mayWrite(op)) return;
    for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
      const std::string name = names_.lookup(operand);
      if (!name.empty() && (takesReference(op, index) || tf::typeName(operand.getType()) == "resource"))
        written.insert(name);
    }
    if (takesReference(op, 0)) pass(op->getOperand(0), op->getResults());
  }

  const Structure& structure_;
  llvm::DenseMap<Value, std::string> names_;
  hub::InliningBudget budget_;
};

} // namespace

mlir::func::FuncOp Structure::functionNamed(mlir::Attribute callee) const {
  auto function = symbols_.lookup<mlir::func::FuncOp>(tf::calleeOf(callee));
  if (!function) fail("there is no function '{}'", tf::calleeOf(callee));
  return function;
}

Nested Structure::nestedIn(Operation* op) const {
  const StringRef kind = tf::opName(op);
  Nested nested{.isLoop = kind == "While" || kind == "WhileRegion"};
  if (nested.isLoop || llvm::is_contained(kCalls, kind)) nested.arguments = op->getOperands();
  if (kind == "If" || kind == "Case") nested.arguments = op->getOperands().drop_front();

  for (const mlir::Attribute name : calleeNamesOf(op)) nested.bodies.push_back(&functionNamed(name).getBody());
  if (kind == "WhileRegion" || kind == "IfRegion" || kind == "CaseRegion")
    for (mlir::Region& region : op->getRegions()) nested.bodies.push_back(&region);

  for (const auto [position, body] : llvm::enumerate(nested.bodies)) {
    if (!body->hasOneBlock()) fail("what it runs must have a body of one block");
    if (body->getNumArguments() != nested.arguments.size())
      fail("what it runs takes {} inputs, but is given {}", body->getNumArguments(), nested.arguments.size());
    const bool isCondition = nested.isLoop && position == 0;
    if (isCondition ? yieldedBy(*body).empty() : yieldedBy(*body).size() != op->getNumResults())
      fail("what it runs gives {} outputs, but must give {}", yieldedBy(*body).size(),
           isCondition ? 1 : op->getNumResults());
  }
  if (nested.isLoop && (nested.bodies.size() != 2 || op->getNumOperands() != op->getNumResults()))
    fail("a loop needs a condition, a body, and as many outputs as inputs");
  return nested;
}

void Structure::admit(mlir::func::FuncOp function, hub::InliningBudget& budget) const {
  budget.admit(function, [&](Operation* op) {
    hub::Callees callees;
    for (const mlir::Attribute name : calleeNamesOf(op))
      if (auto callee = symbols_.lookup<mlir::func::FuncOp>(tf::calleeOf(name))) callees.push_back(callee);
    return callees;
  });
}

bool Structure::isCarriedUnchanged(Operation* loop, unsigned index) {
  mlir::Region& body = *nestedIn(loop).bodies.back();
  return originOf(yieldedBy(body)[index], 0) == body.getArgument(index);
}

Value Structure::originOf(Value value, size_t depth) {
  if (const Value known = origins_.lookup(value)) return known;
  const Value asked = origins_[value] = value;
  while (Operation* op = depth < kMaxCallDepth ? value.getDefiningOp() : nullptr) {
    const unsigned index = mlir::cast<mlir::OpResult>(value).getResultNumber();
    Value earlier = forwardsOperands(op) && index < op->getNumOperands() ? op->getOperand(index) : Value();
    const Nested nested = nestedIn(op);
    for (mlir::Region* body : llvm::drop_begin(nested.bodies, nested.isLoop ? 1 : 0)) {
      auto argument = mlir::dyn_cast<mlir::BlockArgument>(originOf(yieldedBy(*body)[index], depth + 1));
      const bool passed =
          argument && argument.getParentRegion() == body && (!nested.isLoop || argument.getArgNumber() == index);
      if (!passed || (earlier && earlier != nested.arguments[argument.getArgNumber()])) return origins_[asked] = value;
      earlier = nested.arguments[argument.getArgNumber()];
    }
    if (!earlier) break;
    value = earlier;
  }
  return origins_[asked] = value;
}

llvm::StringSet<> Structure::resourcesWrittenBy(mlir::func::FuncOp function) const {
  return WriteFinder(*this, function).written;
}

llvm::ArrayRef<llvm::StringLiteral> forwardingOps() { return kForwarders; }
bool forwardsOperands(Operation* op) { return llvm::is_contained(kForwarders, tf::opName(op)); }

bool takesReference(Operation* op, unsigned operand) {
  // References come before any list, so their positions in the signature are those of the operands.
  const tf::Signature* signature = tf::signatureOf(tf::opName(op));
  return signature != nullptr && operand < signature->inputs.size() && signature->inputs[operand].isReference;
}

bool mayWrite(Operation* op) {
  return llvm::none_of(kReaders, [&](StringRef reader) { return tf::opName(op).starts_with(reader); });
}

bool makesResource(Operation* op) {
  return op->getNumResults() == 1 && !tf::opName(op).empty() && tf::attributeOf(op, "shared_name");
}

std::string sharedNameOf(Operation* op) {
  const auto text = [&](StringRef key) {
    const auto value = op->getAttrOfType<mlir::StringAttr>(key);
    return value ? value.getValue() : "";
  };
  // TensorFlow gives this name to a resource that nothing else shares.
  constexpr llvm::StringLiteral kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  StringRef name = text("shared_name");
  if (name.empty() || name == kAnonymous) name = hub::nodeName(op->getLoc());
  if (name.empty()) return format("{}", op->getLoc());
  return text("container").empty() ? name.str() : format("{}/{}", text("container"), name);
}

} // namespace tensmith::import::flow
