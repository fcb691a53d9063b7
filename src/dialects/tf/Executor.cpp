#include "dialects/tf/Executor.h"

#include "dialects/hub/TableOp.h"
#include "dialects/tf/ResultNames.h"
#include "support/Error.h"

#include <mlir/IR/DialectImplementation.h>

namespace tensmith::tf {
namespace {

using mlir::failure;
using mlir::OpAsmParser;
using mlir::OpAsmPrinter;
using mlir::Operation;
using mlir::OperationState;
using mlir::ParseResult;
using mlir::Type;
using Operands = llvm::SmallVector<OpAsmParser::UnresolvedOperand>;
using Types = llvm::SmallVector<Type>;

constexpr int64_t kUsualParallelIterations = 10;

Type scalarOf(mlir::MLIRContext* context, unsigned bits) {
  return mlir::RankedTensorType::get({}, mlir::IntegerType::get(context, bits));
}

// Terminators, graphs and islands.

ParseResult parseTerminator(OpAsmParser& parser, OperationState& state) {
  Operands operands;
  Types types;
  return failure(parser.parseOptionalAttrDict(state.attributes) || parser.parseOperandList(operands) ||
                 (!operands.empty() && parser.parseColonTypeList(types)) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void printTerminator(Operation* op, OpAsmPrinter& printer) {
  if (op->getNumOperands() != 0) printer << ' ' << op->getOperands() << " : " << op->getOperandTypes();
  printer.printOptionalAttrDict(op->getAttrs());
}

TableOp terminator(llvm::StringRef name, llvm::SmallVector<llvm::StringRef, 2> parents) {
  const auto check = [parents = std::move(parents)](Operation* op) {
    if (llvm::none_of(parents, [&](llvm::StringRef parent) { return is(op->getParentOp(), parent); }))
      fail("it must end a {}", parents.front());
  };
  return {.name = name.str(), .check = check, .parse = parseTerminator, .print = printTerminator, .isTerminator = true};
}

/// A terminator without operands may be left out. The op's results are the tensors that the terminator takes.
ParseResult parseBody(OpAsmParser& parser, OperationState& state, llvm::StringRef end) {
  mlir::Region& region = *state.addRegion();
  if (parser.parseRegion(region)) return failure();
  mlir::Block& block = region.empty() ? region.emplaceBlock() : region.front();
  if (block.empty() || !block.back().hasTrait<mlir::OpTrait::IsTerminator>()) {
    mlir::OpBuilder builder(parser.getContext());
    builder.setInsertionPointToEnd(&block);
    createStructural(builder, state.location, end, {});
  }
  for (const mlir::Value value : block.back().getOperands())
    if (!isControl(value)) state.addTypes(value.getType());
  return parser.parseOptionalAttrDict(state.attributes);
}

void printBody(Operation* op, OpAsmPrinter& printer) {
  printer << ' ';
  printer.printRegion(op->getRegion(0));
  printer.printOptionalAttrDict(op->getAttrs());
}

void checkResults(Operation* op, llvm::StringRef end, mlir::ValueRange values) {
  const mlir::TypeRange results(values);
  if (op->getNumRegions() != 1) fail("it takes 1 region, but has {}", op->getNumRegions());
  mlir::ValueRange given = checkBody(op->getRegion(0), end).back().getOperands();
  while (end == kFetch && !given.empty() && isControl(given.back())) given = given.drop_back();
  if (given.size() != results.size()) fail("it has {} results, but its body gives {}", results.size(), given.size());
  for (const auto [value, type] : llvm::zip(given, results))
    if (!mlir::isa<mlir::TensorType>(type) || !mlir::isa<mlir::TensorType>(value.getType()) ||
        plainElementOf(value.getType()) != plainElementOf(type))
      fail("it has a result of type {}, but its body gives {}", type, value.getType());
}

void checkGraph(Operation* op) {
  if (op->getNumOperands() != 0) fail("it takes no operands");
  checkResults(op, kFetch, op->getResults());
  for (Operation& node : bodyOf(op))
    if (node.getDialect() != op->getDialect() || is(&node, kGraph))
      fail("it holds only nodes, so {} must be in an island", node.getName());
}

ParseResult parseIsland(OpAsmParser& parser, OperationState& state) {
  const Type control = ControlType::get(parser.getContext());
  Operands controls;
  if (parser.parseOperandList(controls, OpAsmParser::Delimiter::OptionalParen)) return failure();
  if (mlir::succeeded(parser.parseOptionalKeyword("wraps"))) {
    mlir::Block& block = state.addRegion()->emplaceBlock();
    Operation* wrapped = parser.parseGenericOperation(&block, block.begin());
    if (wrapped == nullptr) return failure();
    state.location = wrapped->getLoc();
    state.addTypes(wrapped->getResultTypes());
    mlir::OpBuilder builder(parser.getContext());
    builder.setInsertionPointToEnd(&block);
    createStructural(builder, state.location, kYield, wrapped->getResults());
  } else if (parseBody(parser, state, kYield)) {
    return failure();
  }
  state.addTypes(control);
  // After the body, which may define a name that was not known yet.
  return failure(parser.resolveOperands(controls, control, state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void printIsland(Operation* op, OpAsmPrinter& printer) {
  if (op->getNumOperands() != 0) printer << '(' << op->getOperands() << ')';
  Operation* wrapped = wrappedBy(op);
  // The short form has room for one location.
  if (wrapped == nullptr || wrapped->getLoc() != op->getLoc() || !op->getAttrs().empty()) return printBody(op, printer);
  printer << " wraps ";
  printer.printGenericOp(wrapped);
}

/// Throws unless the node is in a graph, and takes and gives that many tensors before its controls.
void checkNode(Operation* op, size_t inputs, size_t outputs) {
  if (!is(op->getParentOp(), kGraph)) fail("it must be directly in a {}", kGraph);
  const mlir::ValueRange operands = op->getOperands().drop_front(is(op, kSink) && op->getNumOperands() != 0 ? 1 : 0);
  if (operands.size() < inputs || dataIn(operands).size() != inputs ||
      !llvm::all_of(operands.drop_front(inputs), isControl))
    fail("it takes {} tensors, and then only controls", inputs);
  const size_t others = is(op, kSink) ? 0 : is(op, kSource) ? 2 : 1;
  if (op->getNumResults() != outputs + others || dataIn(op->getResults().take_front(outputs)).size() != outputs ||
      (others != 0 && !isControl(controlOf(op))))
    fail("it gives {} tensors{}", outputs, others == 0 ? "" : ", and lastly a control");
  if (!is(op, kIsland) && op->getNumRegions() != 0) fail("it takes no regions");
}

void checkIsland(Operation* op) {
  checkNode(op, 0, dataIn(op->getResults()).size());
  checkResults(op, kYield, op->getResults().drop_back());
}

// Control-flow nodes. The short form of each has one type, which stands for those of all its tensors.

mlir::FunctionType shortFormOf(llvm::StringRef name, Type data, int64_t branches) {
  mlir::MLIRContext* context = data.getContext();
  Types inputs(name == kSource ? 0 : name == kMerge ? 2 : 1, data);
  Types outputs(name == kSink ? 0 : name == kSwitch ? 2 : name == kSwitchN ? branches : 1, data);
  if (name == kSwitch || name == kSwitchN) inputs.push_back(scalarOf(context, name == kSwitch ? 1 : 32));
  if (name == kMerge) outputs.push_back(scalarOf(context, 32));
  if (name == kSource) outputs.push_back(TokenType::get(context));
  if (name != kSink) outputs.push_back(ControlType::get(context));
  return mlir::FunctionType::get(context, inputs, outputs);
}

ParseResult parseFrame(OpAsmParser& parser, OperationState& state) {
  mlir::Builder& builder = parser.getBuilder();
  std::string frame;
  int64_t iterations = kUsualParallelIterations;
  if (parser.parseKeyword("frame") || parser.parseString(&frame) ||
      (mlir::succeeded(parser.parseOptionalKeyword("parallel_iterations")) && parser.parseInteger(iterations)))
    return failure();
  state.addAttribute("frame_name", builder.getStringAttr(frame));
  state.addAttribute("parallel_iterations", builder.getI64IntegerAttr(iterations));
  state.addAttribute("is_constant", builder.getBoolAttr(mlir::succeeded(parser.parseOptionalKeyword("constant"))));
  return mlir::success();
}

ParseResult parseNode(OpAsmParser& parser, OperationState& state) {
  const llvm::StringRef name = state.name.getStringRef();
  Operands token, operands, controls;
  uint16_t branches = 0;
  Type type;
  if (name == kSink && (parser.parseOperandList(token, 1, OpAsmParser::Delimiter::Square) ||
                        parser.resolveOperands(token, TokenType::get(parser.getContext()), state.operands)))
    return failure();
  if (parser.parseOperandList(operands) || (name == kEnter && parseFrame(parser, state))) return failure();
  if (name == kSwitchN) {
    if (parser.parseKeyword("of") || parser.parseInteger(branches) ||
        parser.parseOperandList(controls, OpAsmParser::Delimiter::OptionalParen))
      return failure();
    operands.append(controls);
    state.addAttribute("num_outs", parser.getBuilder().getI64IntegerAttr(branches));
  }
  if (parser.parseColonType(type)) return failure();
  auto signature = mlir::dyn_cast<mlir::FunctionType>(type);
  if (!signature) signature = shortFormOf(name, type, branches);
  Types inputs(signature.getInputs());
  if (inputs.size() < operands.size()) inputs.resize(operands.size(), ControlType::get(parser.getContext()));
  state.addTypes(signature.getResults());
  return failure(parser.resolveOperands(operands, inputs, parser.getNameLoc(), state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void printNode(Operation* op, OpAsmPrinter& printer) {
  const llvm::StringRef name = op->getName().getStringRef();
  mlir::ValueRange operands = op->getOperands();
  if (name == kSink) {
    printer << " [" << operands.front() << ']';
    operands = operands.drop_front();
  }
  const int64_t branches = static_cast<int64_t>(op->getNumResults()) - 1;
  if (name == kSwitchN) {
    printer << ' ' << operands.take_front(2) << " of " << branches;
    if (operands.size() > 2) printer << " (" << operands.drop_front(2) << ')';
  } else if (!operands.empty()) {
    printer << ' ' << operands;
  }
  if (name == kEnter) {
    printer << " frame " << op->getAttr("frame_name");
    auto iterations = op->getAttrOfType<mlir::IntegerAttr>("parallel_iterations");
    if (iterations && iterations.getValue() != kUsualParallelIterations)
      printer << " parallel_iterations " << iterations.getValue().getSExtValue();
    if (isConstantEnter(op)) printer << " constant";
  }
  const Type data = (name == kSink ? operands.front() : op->getResult(0)).getType();
  const mlir::FunctionType usual = shortFormOf(name, data, branches);
  printer << " : ";
  if (llvm::equal(mlir::ValueRange(dataIn(operands)).getTypes(), usual.getInputs()) &&
      llvm::equal(op->getResultTypes(), usual.getResults()))
    printer << data;
  else
    printer.printFunctionalType(operands.getTypes(), op->getResultTypes());
  printer.printOptionalAttrDict(op->getAttrs(), {"frame_name", "parallel_iterations", "is_constant", "num_outs"});
}

void checkMerge(Operation* op) { checkNode(op, std::max<size_t>(dataIn(op->getOperands()).size(), 1), 2); }
void checkSwitchN(Operation* op) { checkNode(op, 2, std::max<size_t>(dataIn(op->getResults()).size(), 1)); }

void checkEnter(Operation* op) {
  checkNode(op, 1, 1);
  if (!op->hasAttrOfType<mlir::StringAttr>("frame_name")) fail("it needs the string 'frame_name'");
}

void checkSource(Operation* op) {
  checkNode(op, 0, 1);
  if (!mlir::isa<TokenType>(op->getResult(1).getType()) || !op->getResult(1).hasOneUse() || !is(sinkOf(op), kSink))
    fail("its token must go to one {}", kSink);
}

void checkSink(Operation* op) {
  checkNode(op, 1, 0);
  Operation* source = op->getOperand(0).getDefiningOp();
  if (!is(source, kSource) || !mlir::isa<TokenType>(op->getOperand(0).getType()))
    fail("its token must come from a {}", kSource);
}

template <size_t Inputs, size_t Outputs>
void checkArity(Operation* op) {
  checkNode(op, Inputs, Outputs);
}

ParseResult parseTrigger(OpAsmParser& parser, OperationState& state) {
  Operands controls;
  state.addTypes(ControlType::get(parser.getContext()));
  return failure(parser.parseOperandList(controls) ||
                 parser.resolveOperands(controls, state.types[0], state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void printTrigger(Operation* op, OpAsmPrinter& printer) {
  if (op->getNumOperands() != 0) printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs());
}

// tf_device.

void checkDevice(Operation* op) {
  if ((is(op, kLaunch) || is(op, kLaunchFunc)) && !op->hasAttrOfType<mlir::StringAttr>("device"))
    fail("it needs the string 'device'");
}

void checkCluster(Operation* op) {
  checkDevice(op);
  checkResults(op, kReturn, op->getResults());
}

void checkOutlined(Operation* op) {
  checkDevice(op);
  if (!op->hasAttrOfType<mlir::FlatSymbolRefAttr>("func")) fail("it needs the symbol 'func'");
}

} // namespace

ExecutorDialect::ExecutorDialect(mlir::MLIRContext* context)
    : Dialect(getDialectNamespace(), context, mlir::TypeID::get<ExecutorDialect>()) {
  addTypes<ControlType, TokenType>();
  const auto parseGraph = [](OpAsmParser& parser, OperationState& state) { return parseBody(parser, state, kFetch); };
  registerTableOp(*this, {.name = "graph", .check = checkGraph, .parse = parseGraph, .print = printBody});
  registerTableOp(*this, {.name = "island", .check = checkIsland, .parse = parseIsland, .print = printIsland});
  registerTableOp(*this, terminator("fetch", {kGraph}));
  registerTableOp(*this, terminator("yield", {kIsland}));
  registerTableOp(*this,
                  {.name = "ControlTrigger", .check = checkArity<0, 0>, .parse = parseTrigger, .print = printTrigger});
  const std::pair<llvm::StringRef, void (*)(Operation*)> nodes[] = {
      {kSwitch, checkArity<2, 2>}, {kSwitchN, checkSwitchN},      {kMerge, checkMerge},   {kEnter, checkEnter},
      {kExit, checkArity<1, 1>},   {kLoopCond, checkArity<1, 1>}, {kSource, checkSource}, {kSink, checkSink}};
  for (const auto& [name, check] : nodes)
    registerTableOp(*this,
                    {.name = name.split('.').second.str(), .check = check, .parse = parseNode, .print = printNode});
  nameResults(*this);
}

Type ExecutorDialect::parseType(mlir::DialectAsmParser& parser) const {
  if (mlir::succeeded(parser.parseOptionalKeyword("token"))) return TokenType::get(getContext());
  return parser.parseKeyword("control") ? Type() : ControlType::get(getContext());
}

void ExecutorDialect::printType(Type type, mlir::DialectAsmPrinter& printer) const {
  printer << (mlir::isa<TokenType>(type) ? "token" : "control");
}

DeviceDialect::DeviceDialect(mlir::MLIRContext* context)
    : Dialect(getDialectNamespace(), context, mlir::TypeID::get<DeviceDialect>()) {
  for (const char* name : {"cluster", "launch"}) registerTableOp(*this, {.name = name, .check = checkCluster});
  for (const char* name : {"cluster_func", "launch_func"})
    registerTableOp(*this, {.name = name, .check = checkOutlined});
  registerTableOp(*this, terminator("return", {kCluster, kLaunch}));
}

llvm::SmallVector<mlir::Value> dataIn(mlir::ValueRange values) {
  return llvm::filter_to_vector(values, [](mlir::Value value) { return mlir::isa<mlir::TensorType>(value.getType()); });
}

bool isConstantEnter(Operation* op) {
  const auto constant = op->getAttrOfType<mlir::BoolAttr>("is_constant");
  return is(op, kEnter) && constant && constant.getValue();
}

Operation* wrappedBy(Operation* island) {
  if (!is(island, kIsland)) return nullptr;
  mlir::Block& body = bodyOf(island);
  const bool wraps = llvm::hasNItems(body, 2) && llvm::equal(body.front().getResults(), body.back().getOperands());
  return wraps ? &body.front() : nullptr;
}

Operation* graphOf(mlir::func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || !llvm::hasNItems(function.front(), 2)) return nullptr;
  Operation* graph = &function.front().front();
  return is(graph, kGraph) && llvm::equal(graph->getResults(), function.front().back().getOperands()) ? graph : nullptr;
}

bool isUncut(mlir::func::FuncOp function) {
  return function && function.getName() == "main" && function.getNumArguments() == 0 && function.getNumResults() == 0 &&
         !function->hasAttr(kEntryAttribute) && graphOf(function) != nullptr;
}

Operation* createStructural(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef name,
                            mlir::ValueRange operands, mlir::TypeRange results, bool hasBody) {
  OperationState state(location, name, operands, results);
  if (hasBody) state.addRegion()->emplaceBlock();
  return builder.create(state);
}

Operation* wrapInIsland(mlir::OpBuilder& builder, Operation* op, mlir::ValueRange controls) {
  Types results(op->getResultTypes());
  results.push_back(ControlType::get(op->getContext()));
  Operation* island = createStructural(builder, op->getLoc(), kIsland, controls, results, true);
  op->replaceAllUsesWith(island->getResults().drop_back());
  op->moveBefore(&bodyOf(island), bodyOf(island).end());
  auto inside = mlir::OpBuilder::atBlockEnd(&bodyOf(island));
  createStructural(inside, op->getLoc(), kYield, op->getResults());
  return island;
}

mlir::Block& checkBody(mlir::Region& region, llvm::StringRef terminator, size_t arguments) {
  if (!region.hasOneBlock() || region.front().empty() || !is(&region.front().back(), terminator))
    fail("its region {} must be one block that ends in {}", region.getRegionNumber(), terminator);
  if (region.getNumArguments() != arguments)
    fail("its region {} must take {} arguments, but takes {}", region.getRegionNumber(), arguments,
         region.getNumArguments());
  return region.front();
}

} // namespace tensmith::tf
