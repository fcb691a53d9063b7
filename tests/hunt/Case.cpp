#include "hunt/Case.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "passes/Rewrite.h"

namespace tensmith::hunt {

std::vector<Shape> shapesOf(const Tensors& tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.emplace_back(tensor.shape());
  return shapes;
}

passes::Options Case::passOptions() const {
  return {.rounding = fastRounding ? passes::Rounding::Fast : passes::Rounding::Reference};
}

bool Case::has(llvm::function_ref<bool(mlir::Operation*)> test) const {
  return llvm::any_of(passes::opsIn(entry()), test);
}

void Case::tidy() {
  mlir::func::FuncOp function = entry();
  // In this order an op is seen after all that might use it, and after the ops in its regions.
  std::vector<mlir::Operation*> ops;
  function.getBody().walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) { ops.push_back(op); });
  for (mlir::Operation* op : llvm::reverse(ops))
    if (mlir::isOpTriviallyDead(op)) op->erase();
  function->removeAttr(function.getArgAttrsAttrName());
  function->removeAttr(function.getResAttrsAttrName());
  for (unsigned index = function.front().getNumArguments(); index-- > 0;) {
    if (!function.getArgument(index).use_empty() || function.front().getNumArguments() == 1) continue;
    function.front().eraseArgument(index);
    for (Tensors& run : inputs) run.erase(run.begin() + index);
  }
  passes::updateSignature(function);
  mlir::Builder builder(function);
  for (const unsigned index : llvm::seq(function.getNumArguments()))
    function.setArgAttr(index, hub::kNamesAttribute, builder.getStrArrayAttr({format("x{}", index)}));
  for (const unsigned index : llvm::seq(function.getNumResults()))
    function.setResultAttr(index, hub::kNamesAttribute, builder.getStrArrayAttr({format("y{}", index)}));
}

std::string Case::text() const {
  constexpr int64_t kMostShown = 24;
  std::string text;
  llvm::raw_string_ostream out(text);
  module.get().print(out, mlir::OpPrintingFlags().elideLargeElementsAttrs(kMostShown).elideLargeResourceString(0));
  for (const auto [index, input] : llvm::enumerate(inputs.front())) {
    out << format("// x{} = {}:", index, input.describe());
    for (const int64_t at : llvm::seq(std::min(input.count(), kMostShown)))
      isFloat(input.type()) ? out << llvm::format(" %.9g", input.realAt(at)) : out << ' ' << input.integerAt(at);
    out << (input.count() > kMostShown ? " ...\n" : "\n");
  }
  return fastRounding ? text + "// with --rounding fast\n" : text;
}

Specialized::Specialized(const Case& subject, llvm::function_ref<void(mlir::ModuleOp)> prepare)
    : inputs_(subject.inputs) {
  const passes::OwnedModule selected = passes::select(*subject.module);
  const std::vector<passes::Variable> state = passes::initialState(*selected);
  for (const auto [run, inputs] : llvm::enumerate(inputs_)) {
    if (run > 0 && shapesOf(inputs) == shapesOf(inputs_[run - 1])) {
      modules_.push_back(modules_.back());
      continue;
    }
    const auto shapes =
        llvm::map_to_vector(inputs, [](const Tensor& input) { return passes::Input{Shape(input.shape())}; });
    auto [module, carried] = passes::specialize(*selected, shapes, state);
    prepare(*module);
    modules_.push_back(std::make_shared<passes::OwnedModule>(std::move(module)));
    if (run == 0)
      for (const size_t position : carried) initialState_.push_back(state[position].value);
  }
}

Runs Specialized::run(const reference::Hooks& hooks) const {
  Runs outputs;
  Tensors state = initialState_;
  for (const auto [inputs, module] : llvm::zip(inputs_, modules_)) {
    Tensors arguments = inputs;
    llvm::append_range(arguments, state);
    // The entry itself may be what the hook compiles.
    const mlir::func::FuncOp entry = passes::entryOf(**module);
    const std::optional<Tensors> whole = hooks.call ? hooks.call(entry, arguments) : std::nullopt;
    const Tensors results = whole ? *whole : reference::run(entry, arguments, hooks);
    state = llvm::ArrayRef(results).take_back(state.size()).vec();
    outputs.push_back(llvm::ArrayRef(results).drop_back(state.size()).vec());
  }
  return outputs;
}

} // namespace tensmith::hunt
