// Ops that pass their input on, and those that check or print it.
#include "import/Gradients.h"
#include "import/tensorflow/Table.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

void passOn(Node& node) { node.setResult(node.input()); }
void ignore(Node&) {}
void importStopGradient(Node& node) { node.setResult(stopGradient(node, node.input())); }

/// The message is made of the constant strings among the data.
void importAssert(Node& node) {
  std::string message = "an assertion failed";
  llvm::StringRef separator = ": ";
  const Values inputs = node.inputs();
  for (const Value data : llvm::drop_begin(inputs))
    if (const Tensor text = evaluateKnown(data); text && text.type() == DType::String)
      for (const std::string& part : text.values<std::string>())
        if (!part.empty()) message += std::exchange(separator, " ").str() + part;
  node.check(node.input(), message);
}

void importCheckNumerics(Node& node) {
  node.check(Expression(node, node.input()).map(Fn::Abs) < HUGE_VAL,
             format("{}: the tensor has NaN or infinite values", node.textOption("message")));
  passOn(node);
}

void importEnsureShape(Node& node) {
  const std::optional<Shape> wanted = node.shapeOption("shape");
  if (!wanted) return passOn(node);
  const ShapeRef shape = hub::shapeOf(node.input());
  if (mlir::failed(mlir::verifyCompatibleShape(shape, *wanted)))
    fail("its input must have the shape {}, but has {}", toString(*wanted), toString(shape));
  Sizes sizes = dimensionsOf(node, node.input());
  bool learns = false;
  for (auto [axis, size, stated] : llvm::enumerate(sizes, *wanted)) {
    if (size.known() || stated == kFree) continue;
    node.check(equal(Expression(node, size.vector(node)), stated),
               format("axis {} must have the size {}", axis, stated));
    size = stated;
    learns = true;
  }
  node.setResult(learns ? reshapeTo(node, node.input(), sizes) : node.input());
}

constexpr OpRow kRows[] = {
    {"Assert", importAssert},
    {"CheckNumerics", importCheckNumerics},
    {"CheckNumericsV2", importCheckNumerics},
    {"Copy", passOn},
    {"CopyHost", passOn},
    {"DebugGradientIdentity", passOn},
    {"DebugIdentity", passOn},
    {"DebugIdentityV2", passOn},
    {"DebugIdentityV3", passOn},
    {"DeepCopy", passOn},
    {"EnsureShape", importEnsureShape},
    {"GuaranteeConst", passOn},
    {"PreventGradient", importStopGradient},
    {"Print", passOn},
    {"PrintV2", ignore},
    {"Snapshot", passOn},
    {"StopGradient", importStopGradient},
};

} // namespace

Family checkOps() { return kRows; }

} // namespace tensmith::import::flow
