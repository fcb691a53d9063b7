// Constants, calls, branches and loops. Functions are inlined, so that each use is imported for its own shapes.
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/tf/Dialect.h"
#include "import/tensorflow/Dimensions.h"
#include "import/tensorflow/Importer.h"
#include "import/tensorflow/Lists.h"

#include "support/TensorLimits.h"
#include <llvm/ADT/ScopeExit.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;
using Kind = Form::Kind;

//===--- Joining paths ---===//

Layout covering(const Layout& a, const Layout& b) {
  if (a.is(Kind::Unknown) || b.is(Kind::Unknown)) return a.is(Kind::Unknown) ? a : b;
  if (a.form.isList() != b.form.isList()) unsupported("a value is a list on one path and a tensor on another");
  if (a.form.isList()) return coveringList(a, b);
  if (hub::dtypeOf(a.types[0]) != hub::dtypeOf(b.types[0]))
    fail("a value is {} on one path and {} on another", nameOf(hub::dtypeOf(a.types[0])),
         nameOf(hub::dtypeOf(b.types[0])));
  return {a.form, {hub::coveringType(a.types[0], b.types[0])}};
}

/// The tensors of `binding` in a layout that covers its own, unless one of the two is unknown.
Values conform(hub::Builder& builder, const Binding& binding, const Layout& layout,
               llvm::ArrayRef<Size> itemShape = {}) {
  if (!binding.is(Kind::Unknown) && !layout.is(Kind::Unknown))
    return layout.form.isList() ? conformList(builder, binding, layout, itemShape).values : binding.values;
  if (Layout::of(binding).types == layout.types) return binding.values;
  auto bridge = hub::OpaqueOp::create(builder.ir, builder.location, layout.types, binding.values, "Identity", nullptr);
  bridge->setAttr(hub::kPendingAttribute, builder.ir.getUnitAttr());
  bridge->setAttr(hub::kEffectsAttribute, builder.ir.getBoolAttr(false));
  return bridge.getOutputs();
}

/// Takes the tensors of one binding from the front of `values`.
Binding take(const Layout& layout, mlir::ValueRange& values) {
  Binding binding{layout.form, values.take_front(layout.types.size())};
  values = values.drop_front(layout.types.size());
  return binding;
}

/// A scalar is true unless it is zero or the empty string, and any other tensor unless it is empty.
Value truthOf(hub::Builder& builder, const Binding& condition) {
  const Value value = condition.value();
  const DType type = hub::dtypeOf(value);
  if (type == DType::Bool && (!hub::hasRank(value) || hub::rankOf(value) == 0)) return value;
  if (condition.is(Kind::Unknown))
    return conform(builder, condition, {{}, {mlir::RankedTensorType::get({}, builder.type(DType::Bool))}}).front();
  const Value number =
      hub::rankOf(value) == 0 ? value : builder.reshape(product(dimensionsOf(builder, value)).vector(builder), {});
  return builder.map(Fn::NotEqual, {number, builder.constant(Tensor(hub::dtypeOf(number), {}))});
}

//===--- Branches ---===//

using Path = llvm::function_ref<Bindings(hub::Builder&)>;

Bindings branch(Importer& importer, hub::Builder& builder, Value condition, Path ifTrue, Path ifFalse) {
  if (const Tensor known = evaluateKnown(condition); known && known.count() == 1 && importer.skipsDeadPaths())
    return known.integerAt(0) != 0 ? ifTrue(builder) : ifFalse(builder);

  // The op stands in the block from the start, so that what lies around its regions can be told from within them.
  auto draft = hub::IfOp::create(builder.ir, builder.location, mlir::TypeRange(), condition);
  const auto inside = [&](mlir::Region& region) {
    return hub::Builder(mlir::OpBuilder::atBlockEnd(&region.emplaceBlock()), builder.location);
  };
  std::array<hub::Builder, 2> builders = {inside(draft.getThenBranch()), inside(draft.getElseBranch())};
  Bindings firsts = ifTrue(builders[0]), seconds = ifFalse(builders[1]);
  std::array<Values, 2> yielded;
  llvm::SmallVector<std::optional<Layout>> layouts;
  llvm::SmallVector<mlir::Type> types;
  for (auto [first, second] : llvm::zip_equal(firsts, seconds)) {
    if (first == second) {
      layouts.emplace_back();
      continue;
    }
    first = importer.dereference(builders[0], first);
    second = importer.dereference(builders[1], second);
    const Layout& layout = *layouts.emplace_back(covering(Layout::of(first), Layout::of(second)));
    yielded[0].append(conform(builders[0], first, layout));
    yielded[1].append(conform(builders[1], second, layout));
    types.append(layout.types);
  }
  auto op = hub::IfOp::create(builder.ir, builder.location, types, condition);
  for (auto [region, built, ends, values] : llvm::zip(op->getRegions(), draft->getRegions(), builders, yielded)) {
    hub::YieldOp::create(ends.ir, ends.location, values);
    region.takeBody(built);
  }
  draft.erase();
  hub::inferResultShapes(op);
  mlir::ValueRange outputs = op.getOutputs();
  for (auto [result, layout] : llvm::zip(firsts, layouts))
    if (layout) result = take(*layout, outputs);
  return firsts;
}

Bindings importIf(Site site) {
  Importer& importer = site.node.importer();
  const Nested nested = importer.structure().nestedIn(site.node.source());
  const auto path = [&](size_t index) {
    return [&, index](hub::Builder& builder) {
      return importer.inlineBody(builder, *nested.bodies[index], site.operands.take_back(nested.arguments.size()));
    };
  };
  const Value condition = truthOf(site.node, importer.dereference(site.node, site.operands.front()));
  return branch(importer, site.node, condition, path(0), path(1));
}

/// The branches from `first` up to `last`, halved until one is left. An index outside them all takes the last.
Bindings choose(Site site, const Nested& nested, Value index, hub::Builder& builder, int64_t first, int64_t last) {
  Importer& importer = site.node.importer();
  if (first == last)
    return importer.inlineBody(builder, *nested.bodies[first], site.operands.take_back(nested.arguments.size()));
  const int64_t middle = (first + last + 1) / 2;
  const Value isEarly = builder.map(Fn::And, {builder.map(Fn::GreaterEqual, {index, builder.integer(0)}),
                                              builder.map(Fn::Less, {index, builder.integer(middle)})});
  return branch(
      importer, builder, isEarly,
      [&](hub::Builder& early) { return choose(site, nested, index, early, first, middle - 1); },
      [&](hub::Builder& late) { return choose(site, nested, index, late, middle, last); });
}

Bindings importCase(Site site) {
  Importer& importer = site.node.importer();
  const Nested nested = importer.structure().nestedIn(site.node.source());
  if (nested.bodies.empty()) fail("it has no branches");
  const Value index = site.node.reshape(importer.dereference(site.node, site.operands.front()).value(), {});
  return choose(site, nested, index, site.node, 0, std::ssize(nested.bodies) - 1);
}

//===--- Loops ---===//

/// An op is imported for the shapes that it is given. So the body is imported on the assumption that the carried values
/// keep their first layouts, and again with wider ones until it bears the assumption out.
class Loop {
public:
  explicit Loop(Site site)
      : node_(site.node), importer_(node_.importer()), nested_(importer_.structure().nestedIn(node_.source())),
        initial_(site.operands) {
    for (auto [position, binding] : llvm::enumerate(initial_)) {
      if (importer_.structure().isCarriedUnchanged(node_.source(), position)) continue;
      binding = importer_.dereference(node_, binding);
      carried_.push_back({position, Layout::of(binding)});
    }
  }

  Bindings import() {
    if (importer_.skipsDeadPaths())
      if (const std::optional<Bindings> known = knownResults()) return *known;
    for (;;) {
      Values starts;
      llvm::SmallVector<mlir::Type> types;
      for (const Carried& value : carried_) {
        starts.append(conform(node_, initial_[value.position], value.layout, value.itemShape));
        types.append(value.layout.types);
      }
      auto op = hub::WhileOp::create(node_.ir, node_.location, types, starts);
      const auto enter = [&](mlir::Region& region) {
        region.emplaceBlock().addArguments(types, llvm::SmallVector<mlir::Location>(types.size(), node_.location));
        return hub::Builder(mlir::OpBuilder::atBlockEnd(&region.front()), node_.location);
      };
      hub::Builder body = enter(op.getBody());
      Bindings next = importer_.inlineBody(body, *nested_.bodies[1], bind(op.getBody().getArguments()));
      for (const Carried& value : carried_) next[value.position] = importer_.dereference(body, next[value.position]);
      if (widen(op, next)) {
        op.erase();
        continue;
      }
      Values yielded;
      for (const Carried& value : carried_) yielded.append(conform(body, next[value.position], value.layout));
      hub::YieldOp::create(body.ir, body.location, yielded);
      hub::Builder head = enter(op.getCondition());
      hub::YieldOp::create(head.ir, head.location, test(head, bind(op.getCondition().getArguments())));
      hub::inferResultShapes(op);
      Bindings results = bind(op.getOutputs());
      for (const Carried& value : carried_)
        if (next[value.position].is(Kind::Unknown))
          results[value.position] = Binding::of(results[value.position].value(), Kind::Unknown);
      return results;
    }
  }

private:
  struct Carried {
    size_t position;
    Layout layout;
    /// For a list that starts blank and that is given items of one shape with free dimensions: that shape.
    Sizes itemShape;
  };

  Value test(hub::Builder& builder, llvm::ArrayRef<Binding> values) {
    return truthOf(builder,
                   importer_.dereference(builder, importer_.inlineBody(builder, *nested_.bodies[0], values).front()));
  }

  /// The results of a loop that never runs, whose body need not fit its values: it may read the first item of an empty
  /// list. Or those of a short one over known integers, as which tf.norm inverts a permutation.
  std::optional<Bindings> knownResults() {
    constexpr int kMostTurns = 16;
    auto scratch = hub::IfOp::create(node_.ir, node_.location, mlir::TypeRange(), node_.integer(0, DType::Bool));
    mlir::Block& block = scratch.getThenBranch().emplaceBlock();
    const llvm::scope_exit leave([&] { scratch.erase(); });
    hub::Builder builder(mlir::OpBuilder::atBlockEnd(&block), node_.location);
    Bindings values = initial_;
    for (int turn = 0; turn <= kMostTurns; ++turn) {
      const Tensor goesOn = evaluateKnown(test(builder, values));
      const bool isPure = llvm::all_of(block, [](mlir::Operation& op) { return mlir::isMemoryEffectFree(&op); });
      if (!isPure || !goesOn || goesOn.count() != 1) break;
      if (goesOn.integerAt(0) == 0) return values;
      if (!foldIntegers(values)) break;
      const Bindings next = importer_.inlineBody(builder, *nested_.bodies[1], values);
      for (const Carried& value : carried_) values[value.position] = next[value.position];
      if (!foldIntegers(values)) break;
    }
    return std::nullopt;
  }

  /// Makes the values that change constants before the loop. False unless all are known integers.
  bool foldIntegers(Bindings& values) {
    for (const Carried& value : carried_) {
      Binding& binding = values[value.position];
      if (binding.is(Kind::Unknown) || binding.is(Kind::Reference)) return false;
      for (Value& part : binding.values) {
        const Tensor known = isInteger(hub::dtypeOf(part)) ? evaluateKnown(part) : Tensor();
        if (!known) return false;
        part = node_.constant(known);
      }
    }
    return true;
  }

  /// All values of the loop, with those that change taken from `values`.
  Bindings bind(mlir::ValueRange values) const {
    Bindings bindings = initial_;
    for (const Carried& value : carried_) bindings[value.position] = take(value.layout, values);
    return bindings;
  }

  /// Whether a layout had to change. A value that becomes unknown keeps its layout: the loop cannot run anyway.
  bool widen(hub::WhileOp op, const Bindings& next) {
    llvm::DenseMap<Value, Value> successors;
    const Bindings arguments = bind(op.getBody().getArguments());
    for (const Carried& value : carried_) successors[arguments[value.position].value()] = next[value.position].value();
    bool changed = false;
    for (Carried& value : carried_) {
      const Binding& made = next[value.position];
      if (made.is(Kind::Unknown)) continue;
      Layout wider = covering(value.layout, Layout::of(made));
      if (value.layout.is(Kind::BlankList) && made.is(Kind::DenseList) && wider.is(Kind::RaggedList)) {
        value.itemShape = itemShapeBefore(op, successors, made.value());
        if (!value.itemShape.empty()) wider = {made.form, {wider.types[0]}};
        wider.form.uniform = !value.itemShape.empty();
      }
      changed |= std::exchange(value.layout, wider) != wider;
    }
    return changed;
  }

  /// Empty unless each free dimension of the list's items can be told before the loop.
  Sizes itemShapeBefore(hub::WhileOp op, const llvm::DenseMap<Value, Value>& successors, Value list) {
    Sizes shape;
    for (int64_t axis = 1; axis < hub::rankOf(list); ++axis) {
      const int64_t size = hub::shapeOf(list)[axis];
      const std::optional<Dimension> before =
          size == kFree ? dimensionBefore(op, successors, {list, axis}) : std::nullopt;
      if (size == kFree && !before) return {};
      shape.push_back(before ? dimensionsOf(node_, before->tensor)[before->axis] : size);
    }
    return shape;
  }

  Node& node_;
  Importer& importer_;
  Nested nested_;
  Bindings initial_;
  std::vector<Carried> carried_;
};

//===--- The rest ---===//

Bindings importCall(Site site) {
  Importer& importer = site.node.importer();
  return importer.inlineBody(site.node, *importer.structure().nestedIn(site.node.source()).bodies[0], site.operands);
}

Bindings importConstant(Site site) {
  Node& node = site.node;
  const auto elements = mlir::dyn_cast_if_present<mlir::ElementsAttr>(node.source()->getAttr("value"));
  if (!elements) unsupported("it holds {}", tf::typeName(node.source()->getResult(0).getType()));
  checkTensorLimits(tf::dtypeOf(elements.getElementType()), elements.getShapedType().getShape());
  if (elements.getElementType() != node.element()) return {Binding::of(node.constant(tf::toTensor(elements)))};
  return {Binding::of(hub::ConstantOp::create(node.ir, node.location, elements.getType(), elements))};
}

template <Kind kind>
Bindings importVariable(Site site) {
  Node& node = site.node;
  mlir::Type type = node.source()->getResult(0).getType();
  if (const auto stated = mlir::dyn_cast_if_present<mlir::TypeAttr>(node.option("dtype")))
    type = mlir::UnrankedTensorType::get(stated.getValue());
  const mlir::TensorType held = hubTypeOf(type);
  // An empty shape means any shape for TensorFlow 1's variables.
  std::optional<Shape> shape = node.shapeOption("shape");
  if (node.kind() == "Variable" && shape && shape->empty()) shape.reset();
  const std::string name = sharedNameOf(node.source());
  node.importer().resources().declare(name, hub::nodeName(node.location), shape ? held.clone(*shape) : held);
  return {Binding::of(node.importer().handle(node, name), kind)};
}

constexpr SiteRow kRows[] = {
    {"Const", importConstant},
    {"HostConst", importConstant},
    {"NoOp", [](Site) { return Bindings(); }},
    {"Placeholder", [](Site) -> Bindings { unsupported("nothing feeds it"); }},
    {"VarHandleOp", importVariable<Kind::Tensor>},
    {"Variable", importVariable<Kind::Reference>},
    {"VariableV2", importVariable<Kind::Reference>},
    {"TemporaryVariable", importVariable<Kind::Reference>},
    {"PartitionedCall", importCall},
    {"StatefulPartitionedCall", importCall},
    {"LegacyCall", importCall},
    {"BatchFunction", importCall},
    {"ToBool", [](Site site) -> Bindings { return {Binding::of(truthOf(site.node, site.operands[0]))}; }},
    {"If", importIf},
    {"IfRegion", importIf},
    {"Case", importCase},
    {"CaseRegion", importCase},
    {"While", [](Site site) { return Loop(site).import(); }},
    {"WhileRegion", [](Site site) { return Loop(site).import(); }},
};

} // namespace

llvm::ArrayRef<SiteRow> controlOps() { return kRows; }

} // namespace tensmith::import::flow
