// The targets of custom_call that have a meaning outside any one backend: assertions, annotations, and the ops that
// JAX spells as calls when it exports a module.
#include "import/stablehlo/Table.h"

namespace tensmith::import::xla {
namespace {

using hub::Fn;
using mlir::Value;

void require(Node& node, Value condition, const std::string& message) {
  hub::CheckOp::create(node.ir, node.location, condition, message);
}

Value isNan(Node& node, Value value) { return node.map(Fn::NotEqual, {value, value}); }

/// Whether the elements are equal, or within `tolerance` of the largest finite expected one. NaN equals NaN.
Value agrees(Node& node, Value found, Value expected, double tolerance) {
  const Value bothNan = node.map(Fn::And, {isNan(node, found), isNan(node, expected)});
  const Value same = node.map(Fn::Or, {node.map(Fn::Equal, {found, expected}), bothNan});
  const DType type = hub::dtypeOf(found);
  if (tolerance == 0 || !(isFloat(type) || isComplex(type)) || llvm::is_contained(hub::shapeOf(found), 0)) return same;
  const auto widened = [&](Value value) { return node.cast(value, isFloat(type) ? DType::F64 : DType::C128); };
  const auto sizeOf = [&](Value value) { return node.map(isFloat(type) ? Fn::Abs : Fn::Magnitude, value); };
  const Value sizes = sizeOf(widened(expected));
  const Value isFinite = node.map(Fn::Less, {sizes, node.real(HUGE_VAL, DType::F64)});
  const Value largest = node.reduce(hub::Reduce::Max, node.map(Fn::Select, {isFinite, sizes, node.real(0, DType::F64)}),
                                    otherAxes({}, hub::rankOf(sizes)), false);
  const Value error = sizeOf(node.map(Fn::Sub, {widened(found), widened(expected)}));
  const Value allowed = node.map(Fn::Mul, {largest, node.real(tolerance, DType::F64)});
  return node.map(Fn::Or, {same, node.map(Fn::LessEqual, {error, allowed})});
}

void expect(Node& node, bool isExact) {
  const Value found = node.input(0);
  const Value expected = node.input(1);
  if (hub::hasStaticShape(found) && hub::hasStaticShape(expected) && found.getType() != expected.getType())
    fail("it compares {} with {}", found.getType(), expected.getType());
  const double tolerance = isExact ? 0 : sizeOf(hub::dtypeOf(found)) == 2 ? 1e-2 : 1e-4;
  require(node, agrees(node, found, expected, tolerance),
          isExact ? "the values are not those expected"
                  : format("the values differ from those expected by more than {0:e0} of the largest", tolerance));
}

/// An integer among the attributes of the op that a call stands for.
int64_t innerOption(Node& node, llvm::StringRef name, std::optional<int64_t> fallback = {}) {
  const auto options = mlir::dyn_cast_if_present<mlir::DictionaryAttr>(node.option("mhlo.attributes"));
  const auto value = options ? options.getAs<mlir::IntegerAttr>(name) : nullptr;
  if (!value && !fallback) fail("it needs the integer '{}' in mhlo.attributes", name);
  return value ? value.getValue().getSExtValue() : fallback.value_or(0);
}

Values customCall(Node& node) {
  const llvm::StringRef target = node.textOption("call_target_name");
  if (target == "check.expect_eq" || target == "check.expect_close" || target == "check.expect_almost_eq") {
    expect(node, target == "check.expect_eq");
    return {};
  }
  if (target == "shape_assertion") {
    require(node, node.input(), node.textOption("error_message").str());
    return {};
  }
  if (target == "Sharding" || target == "annotate_device_placement" || target == "LayoutConstraint")
    return {node.input()};
  if (target == "mhlo.erf" || target == "mhlo.tan")
    return findRow(target.drop_front(strlen("mhlo.")))->import(node, {});
  if (target == "mhlo.topk")
    return topK(node, node.integer(innerOption(node, "k")), innerOption(node, "largest", 1) != 0);
  if (target == "stablehlo.dynamic_top_k") return topK(node, node.sizeInput(1), true);
  unsupported("it calls '{}', which belongs to another runtime", target);
}

constexpr OpRow kRows[] = {{"custom_call", customCall}};

} // namespace

Family callOps() { return kRows; }

} // namespace tensmith::import::xla
