#include "codegen/Sweep.h"

#include "codegen/Emulator.h"
#include "codegen/Targets.h"
#include "dialects/hub/Signature.h"
#include "reference/Interpreter.h"

namespace tensmith::codegen {
namespace {

/// The ops that lead to a value, as far as a message has room.
std::string describe(Value value, int depth = 3) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || depth == 0 || op->getNumRegions() > 0 || mlir::isa<hub::ConstantOp>(op)) return {};
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << describe(op->getOperand(0), depth - 1) << "\n  ";
  op->print(stream, mlir::OpPrintingFlags().assumeVerified().useLocalScope());
  return text;
}

std::string differenceOf(const Tensor& found, const Tensor& wanted, double tolerance, bool elementwise) {
  double largest = 0;
  for (int64_t index = 0; index < wanted.count(); ++index)
    if (std::isfinite(wanted.realAt(index))) largest = std::max(largest, std::abs(wanted.realAt(index)));
  for (int64_t index = 0; index < wanted.count(); ++index) {
    const double x = found.realAt(index);
    const double y = wanted.realAt(index);
    // Denormals are flushed.
    const double allowed = tolerance * (elementwise ? std::abs(y) : largest) + 0x1p-124;
    const bool same = !isFloat(wanted.type()) ? found.integerAt(index) == wanted.integerAt(index)
                      : std::isfinite(y)      ? std::abs(x - y) <= allowed
                                              : x == y || (std::isnan(x) && std::isnan(y));
    if (!same) return format("element {} of {} is {:e8}, but should be {:e8}", index, wanted.describe(), x, y);
  }
  return {};
}

} // namespace

INSTANTIATE_TEST_SUITE_P(On, Sweep, testing::ValuesIn(kTargets), [](const auto& info) { return info.param; });

Sweep::Sweep() : b(mlir::OpBuilder(&context_), mlir::UnknownLoc::get(&context_)) {
  context_.loadDialect<hub::HubDialect>();
  module_ = mlir::ModuleOp::create(b.location);
  b.ir.setInsertionPointToStart(module_->getBody());
  function_ = mlir::func::FuncOp::create(b.ir, b.location, "main", b.ir.getFunctionType({}, {}));
  b.ir.setInsertionPointToStart(function_.addEntryBlock());
}

void Sweep::SetUp() {
  Target& target = options.target = targetNamed(GetParam());
  if (target.architecture != Architecture::X86 || target.missingOnHost().empty()) return;
  if (Target::host().architecture != Architecture::X86) GTEST_SKIP() << "x86 code does not run here";
  onlyCompiled_ = std::exchange(target, onHostInstructions(target));
}

Tensor Sweep::random(DType type, ShapeRef shape, std::optional<std::pair<double, double>> bounds) {
  if (isFloat(type)) {
    std::uniform_real_distribution<double> draw(bounds ? bounds->first : -1, bounds ? bounds->second : 1);
    std::vector<double> values(elementCount(shape));
    for (double& value : values) value = draw(generator_);
    return Tensor::ofReals(type, shape, values);
  }
  std::uniform_int_distribution<int64_t> draw(bounds ? static_cast<int64_t>(bounds->first) : minimumOf(type),
                                              bounds ? static_cast<int64_t>(bounds->second) : maximumOf(type));
  std::vector<int64_t> values(elementCount(shape));
  for (int64_t& value : values) value = generator_() % 8 > 0 ? draw(generator_) : pick({draw.min(), draw.max()});
  return Tensor::ofIntegers(type, shape, values);
}

Value Sweep::input(const Tensor& value) {
  arguments_.push_back(value);
  return function_.front().addArgument(mlir::RankedTensorType::get(value.shape(), b.type(value.type())), b.location);
}

void Sweep::expect(Value result, double tolerance, bool elementwise) {
  expectations_.push_back({result, tolerance, elementwise});
}

void Sweep::carry(Value argument) {
  carried_.emplace_back(mlir::cast<mlir::BlockArgument>(argument).getArgNumber(), std::ssize(expectations_));
}

void Sweep::fill(mlir::Region& region, mlir::ValueRange arguments,
                 llvm::function_ref<llvm::SmallVector<Value>(mlir::ValueRange)> body) {
  const mlir::OpBuilder::InsertionGuard guard(b.ir);
  mlir::Block* block = b.ir.createBlock(&region);
  for (const Value argument : arguments) block->addArgument(argument.getType(), b.location);
  hub::YieldOp::create(b.ir, b.location, body(block->getArguments()));
}

void Sweep::finishFunction() {
  if (function_.getNumResults() > 0) return;
  const auto results = llvm::map_to_vector(expectations_, [](const Expectation& one) { return one.value; });
  mlir::func::ReturnOp::create(b.ir, b.location, results);
  function_.setType(b.ir.getFunctionType(function_.front().getArgumentTypes(), mlir::ValueRange(results).getTypes()));
  for (const auto& [argument, result] : carried_)
    function_.setArgAttr(argument, hub::kCarriedAttribute, b.ir.getI64IntegerAttr(result));
  if (mlir::failed(mlir::verify(*module_))) throw std::logic_error("the test's function is not valid");
  for (mlir::Operation& op : function_.front().without_terminator())
    if (!isCompilable(&op)) throw std::logic_error("not compilable: " + describe(op.getResult(0)));
}

std::vector<Tensor> Sweep::runCompiled(const Program& program) {
  const loader::Interface interface = loader::Interface::of(function_);
  if (!options.target.missingOnHost().empty()) return emulate(program, options.target, interface, arguments_);
  const auto pool = options.threads > 1 ? std::make_shared<runtime::ThreadPool>(options.threads) : nullptr;
  return loader::Executable(program, interface, {.pool = pool, .guarded = true}).call(arguments_);
}

Program Sweep::check() {
  finishFunction();
  if (onlyCompiled_) EXPECT_FALSE(compile(function_, {.target = *std::exchange(onlyCompiled_, {})}).object.empty());
  Program program = compile(function_, options);
  results = runCompiled(program);
  const std::vector<Tensor> wanted = reference::run(function_, arguments_);
  EXPECT_FALSE(wanted.empty());
  for (const auto& [one, found, right] : llvm::zip_equal(expectations_, results, wanted))
    EXPECT_EQ(differenceOf(found, right, one.tolerance, one.elementwise), "") << describe(one.value);
  return program;
}

std::string Sweep::fault() {
  finishFunction();
  try {
    runCompiled(compile(function_, options));
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

bool hasKernel(const Program& program, llvm::StringRef part) {
  return llvm::any_of(program.kernels,
                      [&](const KernelSummary& kernel) { return llvm::StringRef(kernel.name).contains(part); });
}

} // namespace tensmith::codegen
