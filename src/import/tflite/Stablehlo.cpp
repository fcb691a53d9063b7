// The StableHLO ops that a TFLite file can hold, and the two builtins that converters make of their windows.
#include "import/General.h"
#include "import/Sizes.h"
#include "import/tflite/Importer.h"
#include "import/tflite/Table.h"

#include <llvm/ADT/StringSwitch.h>

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// Runs `Import` if the op's tensors are plain and have fixed shapes, as StableHLO's attributes assume.
template <Value (*Import)(Node&)>
void fixed(Node& node) {
  if (node.resultCount() != 1) unsupported("it has {} outputs", node.resultCount());
  if (llvm::any_of(node.inputs(), hub::isQuantized)) unsupported("it has quantised inputs");
  if (!llvm::all_of(node.inputs(), hub::hasStaticShape)) unsupported("its inputs have free dimensions");
  node.setResult(Import(node));
}

ShapeRef resultShape(Node& node) {
  if (!node.declaredType().hasStaticShape()) unsupported("its output has free dimensions");
  return node.declaredType().getShape();
}

//===--- Elements ---===//

/// For bools, sums and maxima are an or, and products and minima an and.
template <Reduce Kind>
Value combination(Node& node) {
  return combine(node, Kind, node.input(0), node.input(1));
}

template <Fn Function>
Value function(Node& node) {
  return node.map(Function, node.inputs());
}

Value convert(Node& node) { return node.cast(node.input(), hub::dtypeOf(node.element())); }

Value clamp(Node& node) {
  return node.map(Fn::Minimum, {node.map(Fn::Maximum, {node.input(1), node.input(0)}), node.input(2)});
}

Value cubeRoot(Node& node) {
  const Value root =
      node.map(Fn::Pow, {node.map(Fn::Abs, node.input()), node.real(1.0 / 3, hub::dtypeOf(node.input()))});
  return node.map(Fn::Mul, {node.map(Fn::Sign, node.input()), root});
}

/// A count outside the width shifts every bit out.
Value shiftLeft(Node& node) {
  const Value shifted = function<Fn::ShiftLeft>(node);
  const DType type = hub::dtypeOf(shifted);
  const Value count = node.input(1);
  const Value fits = node.map(Fn::Equal, {count, node.clamp(count, 0, static_cast<double>(8 * sizeOf(type) - 1))});
  return node.map(Fn::Select, {fits, shifted, node.integer(0, type)});
}

Value compare(Node& node) {
  if (node.textOption("compare_type") == "FLOAT_TOTAL_ORDER") unsupported("it compares in the total order of floats");
  const Fn fn = llvm::StringSwitch<Fn>(node.textOption("comparison_direction"))
                    .Case("EQ", Fn::Equal)
                    .Case("NE", Fn::NotEqual)
                    .Case("GE", Fn::GreaterEqual)
                    .Case("GT", Fn::Greater)
                    .Case("LE", Fn::LessEqual)
                    .Default(Fn::Less);
  return node.map(fn, node.inputs());
}

//===--- Layout ---===//

Value reshape(Node& node) { return node.reshape(node.input(), resultShape(node)); }
Value transpose(Node& node) { return node.transpose(node.input(), node.listOption("permutation")); }
Value concatenate(Node& node) { return node.concat(node.inputs(), node.intOption("dimension")); }

Value broadcast(Node& node) {
  return broadcastInDim(node, node.input(), node.listOption("broadcast_dimensions"), resultShape(node));
}

Value count(Node& node) {
  const ShapeRef shape = resultShape(node);
  const int64_t axis = normalizeAxis(node.intOption("iota_dimension"), std::ssize(shape));
  return node.broadcast(iota(node, shape[axis], hub::dtypeOf(node.element()), axis, std::ssize(shape)), shape);
}

Value slice(Node& node) {
  return node.slice(node.input(), node.listOption("start_indices"), node.listOption("limit_indices"),
                    node.listOption("strides"));
}

/// The scalar inputs from `first` on, as one vector.
Value startsFrom(Node& node, size_t first) {
  Sizes starts;
  for (size_t index = first; index < node.inputCount(); ++index)
    starts.append(entriesOf(node, node.integerInput(index)));
  return toVector(node, starts);
}

Value dynamicSlice(Node& node) {
  const Shape size = node.listOption("slice_sizes");
  const Value wanted = node.indices(size);
  const Value last = node.map(Fn::Sub, {node.indices(hub::shapeOf(node.inputOfRank(0, std::ssize(size)))), wanted});
  const Value start = node.map(Fn::Clamp, {startsFrom(node, 1), node.integer(0, DType::I64), last});
  return node.make<hub::DynamicSliceOp>(node.element(), node.input(), start, wanted);
}

Value updateSlice(Node& node) {
  return node.make<hub::UpdateSliceOp>(node.element(), node.input(0), node.input(1), startsFrom(node, 2));
}

Value pad(Node& node) {
  return padGeneral(node, node.input(0), node.input(1), node.listOption("edge_padding_low"),
                    node.listOption("edge_padding_high"), node.listOption("interior_padding"));
}

/// The gaps between elements for these dilations.
Shape gapsOf(Shape dilations) {
  for (int64_t& step : dilations) step = std::max<int64_t>(step, 0) - 1;
  return dilations;
}

Value dilate(Node& node) {
  const Shape none(hub::rankOf(node.input()), 0);
  return padGeneral(node, node.input(0), node.input(2), none, none, gapsOf(node.knownIntegers(1)));
}

//===--- Reductions, products and indexing ---===//

/// What the subgraph that an option names does with its two inputs; nullopt if it returns the second.
std::optional<Reduce> combinerOf(Node& node, llvm::StringRef option) {
  mlir::func::FuncOp body = node.importer().subgraph(node.intOption(option));
  if (body.getNumArguments() != 2 || body.getNumResults() != 1) unsupported("it combines several tensors at once");
  const Value result = body.front().getTerminator()->getOperand(0);
  if (result == body.getArgument(1)) return std::nullopt;
  mlir::Operation* op = result.getDefiningOp();
  if (op != nullptr && std::ranges::is_permutation(llvm::to_vector(op->getOperands()), Values(body.getArguments()))) {
    const auto activation = op->getAttrOfType<mlir::StringAttr>("fused_activation_function");
    llvm::StringRef name = op->getName().stripDialect();
    name.consume_front("stablehlo_");
    name.consume_front("logical_");
    const bool bools = hub::dtypeOf(node.input()) == DType::Bool;
    if (activation && activation != "NONE") unsupported("it combines elements through an activation");
    if (name == "maximum" || (bools && (name == "or" || name == "add"))) return Reduce::Max;
    if (name == "minimum" || (bools && (name == "and" || name == "multiply"))) return Reduce::Min;
    if (name == "add") return Reduce::Sum;
    if (name == "mul" || name == "multiply") return Reduce::Product;
  }
  unsupported("it combines elements by something other than a sum, a product, a maximum or a minimum");
}

Reduce reductionOf(Node& node) {
  const std::optional<Reduce> kind = combinerOf(node, "body_subgraph_index");
  if (!kind) unsupported("it keeps the last element that it sees");
  return *kind;
}

Value withInitialValue(Node& node, Reduce kind, Value reduced) {
  return combine(node, kind, node.reshape(node.input(1), {}), reduced);
}

Value reduce(Node& node) {
  Shape axes = node.listOption("dimensions");
  llvm::sort(axes);
  const Reduce kind = reductionOf(node);
  return withInitialValue(node, kind, node.reduce(kind, node.input(), axes, false));
}

Value reduceWindow(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const auto steps = [&](llvm::StringRef name) {
    return node.listOption(name).empty() ? Shape(rank, 1) : node.listOption(name);
  };
  Shape pairs = node.listOption("padding");
  if (pairs.empty()) pairs.assign(2 * rank, 0);
  std::array<Shape, 2> edges;
  for (auto [index, amount] : llvm::enumerate(pairs)) edges[index % 2].push_back(amount);
  const Value padded =
      padGeneral(node, node.input(0), node.input(1), edges[0], edges[1], gapsOf(steps("base_dilations")));
  const Reduce kind = reductionOf(node);
  return withInitialValue(node, kind,
                          reduceWindows(node, kind, padded, node.listOption("window_dimensions"),
                                        steps("window_strides"), steps("window_dilations")));
}

Value builtinReduceWindow(Node& node) {
  const llvm::StringRef name = node.textOption("reduce_function");
  if (name == "UNSUPPORTED") unsupported("it names no function");
  const Reduce kind = llvm::StringSwitch<Reduce>(name)
                          .Case("ADD", Reduce::Sum)
                          .Case("MUL", Reduce::Product)
                          .Cases({"MAXIMUM", "ANY"}, Reduce::Max)
                          .Default(Reduce::Min);
  return withInitialValue(
      node, kind,
      reduceWindows(node, kind, node.input(), node.knownIntegers(2), node.knownIntegers(3), node.knownIntegers(4)));
}

Value dot(Node& node) {
  if (isInteger(hub::dtypeOf(node.input())) &&
      !llvm::is_contained({DType::I32, DType::I64}, hub::dtypeOf(node.input())))
    unsupported("its inputs hold {}", nameOf(hub::dtypeOf(node.input())));
  return dotGeneral(
      node, {node.input(0), node.listOption("lhs_batching_dimensions"), node.listOption("lhs_contracting_dimensions")},
      {node.input(1), node.listOption("rhs_batching_dimensions"), node.listOption("rhs_contracting_dimensions")});
}

Value gather(Node& node) {
  const WindowIndexing indexing{node.listOption("offset_dims"), node.listOption("collapsed_slice_dims"),
                                node.listOption("start_index_map"), node.intOption("index_vector_dim")};
  return gatherGeneral(node, node.input(0), node.integerInput(1), indexing, node.listOption("slice_sizes"));
}

Value scatter(Node& node) {
  const WindowIndexing indexing{node.listOption("update_window_dims"), node.listOption("inserted_window_dims"),
                                node.listOption("scatter_dims_to_operand_dims"), node.intOption("index_vector_dim")};
  return scatterGeneral(node, node.input(0), node.integerInput(1), node.input(2), indexing,
                        combinerOf(node, "update_computation_subgraph_index"));
}

constexpr OpRow kRows[] = {
    {"DILATE", fixed<dilate>},
    {"REDUCE_WINDOW", fixed<builtinReduceWindow>},
    {"STABLEHLO_ABS", fixed<function<Fn::Abs>>},
    {"STABLEHLO_ADD", fixed<combination<Reduce::Sum>>},
    {"STABLEHLO_AND", fixed<function<Fn::And>>},
    {"STABLEHLO_BROADCAST_IN_DIM", fixed<broadcast>},
    {"STABLEHLO_CBRT", fixed<cubeRoot>},
    {"STABLEHLO_CLAMP", fixed<clamp>},
    {"STABLEHLO_COMPARE", fixed<compare>},
    {"STABLEHLO_CONCATENATE", fixed<concatenate>},
    {"STABLEHLO_CONVERT", fixed<convert>},
    {"STABLEHLO_COSINE", fixed<function<Fn::Cos>>},
    {"STABLEHLO_DIVIDE", fixed<function<Fn::Div>>},
    {"STABLEHLO_DOT_GENERAL", fixed<dot>},
    {"STABLEHLO_DYNAMIC_SLICE", fixed<dynamicSlice>},
    {"STABLEHLO_DYNAMIC_UPDATE_SLICE", fixed<updateSlice>},
    {"STABLEHLO_EXPONENTIAL", fixed<function<Fn::Exp>>},
    {"STABLEHLO_FLOOR", fixed<function<Fn::Floor>>},
    {"STABLEHLO_GATHER", fixed<gather>},
    {"STABLEHLO_IOTA", fixed<count>},
    {"STABLEHLO_LOG", fixed<function<Fn::Log>>},
    {"STABLEHLO_LOGISTIC", fixed<function<Fn::Logistic>>},
    {"STABLEHLO_MAXIMUM", fixed<combination<Reduce::Max>>},
    {"STABLEHLO_MINIMUM", fixed<combination<Reduce::Min>>},
    {"STABLEHLO_MULTIPLY", fixed<combination<Reduce::Product>>},
    {"STABLEHLO_NEGATE", fixed<function<Fn::Neg>>},
    {"STABLEHLO_OR", fixed<function<Fn::Or>>},
    {"STABLEHLO_PAD", fixed<pad>},
    {"STABLEHLO_POWER", fixed<function<Fn::Pow>>},
    {"STABLEHLO_REDUCE", fixed<reduce>},
    {"STABLEHLO_REDUCE_WINDOW", fixed<reduceWindow>},
    {"STABLEHLO_REMAINDER", fixed<function<Fn::Rem>>},
    {"STABLEHLO_RESHAPE", fixed<reshape>},
    {"STABLEHLO_RSQRT", fixed<function<Fn::Rsqrt>>},
    {"STABLEHLO_SCATTER", fixed<scatter>},
    {"STABLEHLO_SELECT", fixed<function<Fn::Select>>},
    {"STABLEHLO_SHIFT_LEFT", fixed<shiftLeft>},
    {"STABLEHLO_SLICE", fixed<slice>},
    {"STABLEHLO_SUBTRACT", fixed<function<Fn::Sub>>},
    {"STABLEHLO_TANH", fixed<function<Fn::Tanh>>},
    {"STABLEHLO_TRANSPOSE", fixed<transpose>},
};

} // namespace

Family stablehloOps() { return kRows; }

} // namespace tensmith::import::lite
