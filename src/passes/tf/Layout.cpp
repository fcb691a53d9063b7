// Layout assignment and the moving of transposes. All are one step: an op is made to work on its tensors with their
// axes in another order, between transposes, which then merge with their neighbours.
#include "import/Layout.h"
#include "dialects/hub/Types.h"
#include "passes/tf/Editor.h"
#include "passes/tf/Rewrites.h"
#include "support/Error.h"

#include <mlir/IR/TypeUtilities.h>

#include <numeric>

namespace tensmith::passes {
namespace {

using llvm::StringRef;
using mlir::Operation;
using mlir::Value;

enum class Kind : uint8_t {
  /// Its operands broadcast.
  Elementwise,
  /// Operands name its axes.
  Axial,
  /// Likewise, but it drops those axes unless it has `keep_dims`.
  Reduction,
  /// It has a `data_format`, which a passing transpose may change.
  Formatted,
  /// It has one that only layout assignment changes.
  Convolution,
};

/// What an operand is to the order of axes: a tensor that has them, a row for each, a list of some, or nothing.
constexpr char kTensor = 'x', kRows = 'r', kAxes = 'a', kOther = '-';
constexpr unsigned kAll = ~0U;

struct Row {
  /// Between spaces.
  llvm::StringLiteral ops;
  Kind kind;
  /// The role of each operand. The first is repeated if there are more operands.
  llvm::StringLiteral roles = "x";
  /// How many of its first results have the axes.
  unsigned results = 1;
};

constexpr Row kTable[] = {
    {"Abs Acos Acosh Add AddN AddV2 Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cast Ceil ClipByValue "
     "Cos Cosh Div DivNoNan Elu EluGrad Equal Erf Erfc Exp Expm1 FakeQuantWithMinMaxArgs Floor FloorDiv FloorMod "
     "Greater GreaterEqual Identity Inv Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad Less LessEqual Log Log1p "
     "LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Neg NotEqual OnesLike Pow RealDiv Reciprocal "
     "ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad Rint Round Rsqrt RsqrtGrad SelectV2 Selu SeluGrad Sigmoid "
     "SigmoidGrad Sign Sin Sinh Snapshot Softplus SoftplusGrad Softsign SoftsignGrad Sqrt SqrtGrad Square "
     "SquaredDifference StopGradient Sub Tan Tanh TanhGrad TruncateDiv TruncateMod Xdivy Xlog1py Xlogy ZerosLike",
     Kind::Elementwise},
    {"Pad MirrorPad Tile", Kind::Axial, "xr"},
    {"PadV2", Kind::Axial, "xr-"},
    {"Slice", Kind::Axial, "xrr"},
    {"ConcatV2 ReverseV2", Kind::Axial, "xa"},
    {"Split", Kind::Axial, "ax", kAll},
    {"SplitV", Kind::Axial, "x-a", kAll},
    {"All Any Max Mean Min Prod Sum", Kind::Reduction, "xa"},
    {"AvgPool AvgPool3D MaxPool MaxPool3D DepthToSpace SpaceToDepth", Kind::Formatted},
    {"MaxPoolGrad MaxPool3DGrad MaxPoolGradGrad MaxPool3DGradGrad", Kind::Formatted, "xxx"},
    {"MaxPoolV2", Kind::Formatted, "xrr"},
    {"MaxPoolGradV2 MaxPoolGradGradV2", Kind::Formatted, "xxxrr"},
    {"AvgPoolGrad AvgPool3DGrad", Kind::Formatted, "rx"},
    {"BiasAdd", Kind::Formatted, "x-"},
    {"BiasAddGrad", Kind::Formatted, "x", 0},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", Kind::Formatted, "x----"},
    {"FusedBatchNormGrad FusedBatchNormGradV2", Kind::Formatted, "xx---"},
    {"FusedBatchNormGradV3", Kind::Formatted, "xx----"},
    {"Conv2D Conv3D DepthwiseConv2dNative", Kind::Convolution, "x-"},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", Kind::Convolution, "r-x"},
    {"Conv2DBackpropInputV2", Kind::Convolution, "x-x"},
    {"Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
     Kind::Convolution, "x-x", 0},
};

const Row* rowOf(Operation* op) {
  static const auto rows = [] {
    llvm::StringMap<const Row*> byName;
    for (const Row& row : kTable)
      for (const StringRef name : llvm::split(row.ops, ' ')) byName[name] = &row;
    return byName;
  }();
  return rows.lookup(tf::opName(op));
}

/// By its type, or else by the transpose that gives it.
std::optional<int64_t> knownRank(Value value) {
  if (hub::hasRank(value)) return hub::rankOf(value);
  const std::optional<Shape> order = permutationOf(value.getDefiningOp());
  return order ? std::optional(std::ssize(*order)) : std::nullopt;
}

/// Merges a transpose with the one before it, or with an earlier twin.
void simplify(Operation* transpose) {
  const std::optional<Shape> order = permutationOf(transpose);
  if (!order) return;
  replaceValue(transpose->getResult(0), Editor(transpose).transpose(transpose->getOperand(0), *order));
  eraseIfUnused(transpose->getResult(0));
}

/// An op that has a row.
class Site {
public:
  explicit Site(Operation* op) : op_(op), row_(*rowOf(op)) {}

  Kind kind() const { return row_.kind; }
  bool hasFormat() const { return kind() >= Kind::Formatted; }
  bool hasChannelsFirst() const { return textAttribute(op_, "data_format").starts_with("NC"); }
  bool dropsAxes() const {
    return kind() == Kind::Reduction &&
           tf::attributeOf(op_, "keep_dims") != mlir::BoolAttr::get(op_->getContext(), true);
  }

  llvm::SmallVector<Value> tensors() const {
    llvm::SmallVector<Value> values;
    for (mlir::OpOperand& operand : op_->getOpOperands())
      if (roleOf(operand) == kTensor) values.push_back(operand.get());
    return values;
  }
  mlir::ResultRange results() const { return op_->getResults().take_front(row_.results); }

  /// The order that turns the op's data format into the other one; empty if there is none.
  Shape otherFormat() const {
    const StringRef name = textAttribute(op_, "data_format");
    if (!llvm::is_contained({"NHWC", "NCHW", "NDHWC", "NCDHW"}, name)) return {};
    const int64_t rank = isBias() ? knownRank(op_->getOperand(0)).value_or(0) : std::ssize(name);
    if (rank != 4 && rank != 5) return {};
    Shape order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, hasChannelsFirst() ? order.begin() + 2 : order.end() - 1, order.end());
    return order;
  }

  bool canReorder(ShapeRef order) const {
    const int64_t rank = std::ssize(order);
    if (rank == 0 || (hasFormat() && order != ShapeRef(otherFormat()))) return false;
    const auto hasOtherRank = [&](Value result) { return hub::hasRank(result) && hub::rankOf(result) != rank; };
    if (!dropsAxes() && llvm::any_of(results(), hasOtherRank)) return false;
    return llvm::all_of(op_->getOpOperands(), [&](mlir::OpOperand& operand) { return fits(operand, rank); });
  }

  /// Afterwards the op's axis i is what was its axis `order[i]`.
  void reorder(ShapeRef order) {
    const Shape resultOrder = orderOfResults(order);
    Editor editor(op_);
    const llvm::SmallSetVector<Value, 4> old(op_->operand_begin(), op_->operand_end());
    for (mlir::OpOperand& operand : op_->getOpOperands()) operand.set(reordered(editor, operand, order));
    if (hasFormat()) switchFormat(order);
    op_->removeAttr("_output_shapes");
    editor.ir.setInsertionPointAfter(op_);
    for (Value result : results()) restore(editor, result, resultOrder);
    // One that another still uses goes with that one.
    for (const Value unused : llvm::filter_to_vector(old, [](Value value) { return value.use_empty(); }))
      eraseIfUnused(unused);
  }

private:
  bool isBias() const { return tf::opName(op_).starts_with("BiasAdd"); }

  char roleOf(mlir::OpOperand& operand) const {
    const int64_t repeats = op_->getNumOperands() - std::ssize(row_.roles);
    return row_.roles[std::max<int64_t>(operand.getOperandNumber() - repeats, 0)];
  }

  bool fits(mlir::OpOperand& operand, int64_t rank) const {
    const Value value = operand.get();
    if (roleOf(operand) == kOther) return true;
    if (roleOf(operand) == kTensor) {
      const std::optional<int64_t> own = knownRank(value);
      if (kind() != Kind::Elementwise || op_->getNumOperands() == 1) return own.value_or(rank) == rank;
      return own == rank || (hub::hasStaticShape(value) && own < rank);
    }
    const std::optional<Shape> entries = constantIntegers(value);
    if (roleOf(operand) == kAxes)
      return entries && hub::hasStaticShape(value) &&
             llvm::all_of(*entries, [&](int64_t axis) { return axis >= -rank && axis < rank; });
    return !hub::hasStaticShape(value) || isSpatialOnly(value) ||
           (hub::rankOf(value) != 0 && hub::shapeOf(value).front() == rank);
  }

  /// Conv2DBackpropInput may be given only a height and a width.
  bool isSpatialOnly(Value rows) const {
    return kind() == Kind::Convolution && hub::hasRank(rows) && hub::shapeOf(rows) == ShapeRef{2};
  }

  Value reordered(Editor& editor, mlir::OpOperand& operand, ShapeRef order) const {
    const Value value = operand.get();
    if (roleOf(operand) == kTensor) return reorderedTensor(editor, value, order);
    if (roleOf(operand) == kOther || (roleOf(operand) == kRows && isSpatialOnly(value))) return value;
    std::optional<Shape> entries = hub::hasStaticShape(value) ? constantIntegers(value) : std::nullopt;
    if (!entries)
      return editor.make("GatherV2", {value, editor.vector(order), editor.integers(0, {})}, value.getType());
    if (roleOf(operand) == kRows)
      entries = permutedRows(*entries, order);
    else
      for (int64_t& axis : *entries) axis = import::inverseOf(order)[axis < 0 ? axis + std::ssize(order) : axis];
    return editor.integers(*entries, hub::shapeOf(value), mlir::getElementTypeOrSelf(value));
  }

  static Value reorderedTensor(Editor& editor, Value value, ShapeRef order) {
    if (!hub::hasRank(value) || hub::rankOf(value) == std::ssize(order)) return editor.transpose(value, order);
    Shape shape(hub::shapeOf(value));
    shape.insert(shape.begin(), order.size() - shape.size(), 1);
    const int64_t longAxes = std::ssize(shape) - llvm::count(shape, 1);
    if (longAxes == 0) return value;
    if (longAxes == 1) return editor.reshape(value, permutedRows(shape, order));
    const Value widened = editor.reshape(value, shape);
    const Value result = editor.transpose(widened, order);
    if (result != widened) eraseIfUnused(widened);
    return result;
  }

  Shape orderOfResults(ShapeRef order) const {
    if (!dropsAxes()) return Shape(order);
    Shape dropped = constantIntegers(op_->getOperand(1)).value_or(Shape()), kept, left;
    for (int64_t& axis : dropped) axis += axis < 0 ? std::ssize(order) : 0;
    for (const int64_t axis : order)
      if (!llvm::is_contained(dropped, axis)) kept.push_back(axis);
    for (const int64_t axis : kept) left.push_back(llvm::count_if(kept, [&](int64_t other) { return other < axis; }));
    const Value result = op_->getResult(0);
    if (hub::hasRank(result) && hub::rankOf(result) != std::ssize(left))
      fail("a tf.{} should have a result of rank {}, but has {}", tf::opName(op_), left.size(), hub::rankOf(result));
    return left;
  }

  void switchFormat(ShapeRef order) {
    mlir::Builder builder(op_);
    for (const StringRef name : {"strides", "dilations", "ksize", "explicit_paddings"})
      if (const Shape list = listAttribute(op_, name); !list.empty() && list.size() % order.size() == 0)
        op_->setAttr(name, builder.getI64ArrayAttr(permutedRows(list, order)));
    const StringRef space = order.size() == 4 || isBias() ? "HW" : "DHW";
    op_->setAttr("data_format", builder.getStringAttr(hasChannelsFirst() ? "N" + space + "C" : "NC" + space));
  }

  /// Gives the users of a result its axes in their old order.
  static void restore(Editor& editor, Value result, ShapeRef order) {
    if (llvm::is_sorted(order)) return;
    const mlir::Type type = result.getType();
    result.setType(permutedType(type, order));
    if (result.use_empty()) return;
    const Value restored = editor.make("Transpose", {result, editor.vector(import::inverseOf(order))}, type);
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
    const auto isTranspose = [&](Operation* user) { return permutationOf(user) && user->getOperand(0) == restored; };
    for (Operation* user : llvm::filter_to_vector(restored.getUsers(), isTranspose)) simplify(user);
  }

  Operation* op_;
  const Row& row_;
};

llvm::SmallVector<Operation*> sitesIn(Operation* function) {
  return opsWhere(function, [](Operation* op) { return rowOf(op) != nullptr; });
}

void mergeTransposes(Operation* function) {
  for (Operation* op : opsWhere(function, [](Operation* op) { return tf::opName(op) == "Transpose"; })) {
    Operation* source = op->getOperand(0).getDefiningOp();
    const std::optional<Shape> order = permutationOf(op);
    if (order && (permutationOf(source) || llvm::is_sorted(*order))) simplify(op);
  }
}

/// The permutation of a transpose that runs as often as `neighbour` does.
std::optional<Shape> permutationBeside(Operation* op, Operation* neighbour) {
  return op != nullptr && op->getBlock() == neighbour->getBlock() ? permutationOf(op) : std::nullopt;
}

/// An op moves past the transposes of its results if all its users are such, and alike.
void hoistOver(Operation* op) {
  Site site(op);
  if (site.hasFormat() || site.dropsAxes() || op->use_empty()) return;
  const std::optional<Shape> order = permutationBeside(*op->user_begin(), op);
  const auto isAlike = [&](mlir::OpOperand& use) {
    return use.getOperandNumber() == 0 && permutationBeside(use.getOwner(), op) == order;
  };
  if (order && llvm::all_of(op->getUses(), isAlike) && site.canReorder(*order)) site.reorder(*order);
}

/// An op moves before the transposes of its operands if the others are constants, or broadcast.
void sinkBelow(Operation* op, bool changesFormats) {
  Site site(op);
  if (site.kind() == Kind::Convolution || (site.hasFormat() && !changesFormats)) return;
  std::optional<Shape> order;
  for (const Value tensor : site.tensors())
    if (std::optional<Shape> own = permutationBeside(tensor.getDefiningOp(), op);
        own && (!order || own->size() > order->size()))
      order = std::move(own);
  const auto follows = [&](Value tensor) {
    return permutationOf(tensor.getDefiningOp()) == order || tf::opName(tensor.getDefiningOp()) == "Const" ||
           (hub::hasRank(tensor) && hub::rankOf(tensor) < std::ssize(*order));
  };
  if (order && llvm::all_of(site.tensors(), follows) && site.canReorder(import::inverseOf(*order)))
    site.reorder(import::inverseOf(*order));
}

} // namespace

void assignLayout(Operation* root, StringRef dataFormat) {
  if (dataFormat.empty()) return;
  if (dataFormat != "NHWC" && dataFormat != "NCHW")
    fail("the data format must be NHWC or NCHW, but is '{}'", dataFormat);
  editFunctions(root, [&](mlir::func::FuncOp function) {
    for (Operation* op : sitesIn(function))
      if (Site site(op); site.hasFormat() && site.hasChannelsFirst() != (dataFormat == "NCHW"))
        if (const Shape order = site.otherFormat(); site.canReorder(order)) site.reorder(order);
  });
}

void hoistTransposes(Operation* root) {
  editFunctions(root, [](mlir::func::FuncOp function) {
    mergeTransposes(function);
    const llvm::SmallVector<Operation*> sites = sitesIn(function);
    for (Operation* op : llvm::reverse(sites)) hoistOver(op);
  });
}

void sinkTransposes(Operation* root, bool changesFormats) {
  editFunctions(root, [&](mlir::func::FuncOp function) {
    mergeTransposes(function);
    for (Operation* op : sitesIn(function)) sinkBelow(op, changesFormats);
  });
}

} // namespace tensmith::passes
