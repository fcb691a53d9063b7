#include "dialects/hub/Prototype.h"

#include "dialects/hub/Functions.h"
#include "support/DTypeNames.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

using llvm::StringRef;
using Term = Prototype::Term;

std::vector<Term> parseTerms(StringRef list) {
  std::vector<Term> terms;
  for (StringRef text : llvm::split(list.rtrim('+'), ", ")) {
    Term& term = terms.emplace_back();
    if (text.contains(' ')) std::tie(term.name, text) = text.split(' ');
    term.type = text.take_front(text.find_first_of("[{"));
    term.text = text.drop_front(term.type.size());
    term.byEntries = term.text.starts_with('{');
    term.text.drop_front().drop_back().split(term.axes, ',', -1, /*KeepEmpty=*/false);
  }
  return terms;
}

bool isRun(StringRef axis) { return axis.starts_with('*'); }
bool isLetter(StringRef axis) { return llvm::isAlpha(axis.front()); }

/// The size that a number, `?` or a letter stands for so far.
int64_t sizeOfAxis(StringRef axis, Bindings& bindings) {
  if (isLetter(axis)) return bindings.size(axis.front());
  int64_t number = 0;
  return llvm::to_integer(axis, number) ? number : kFree;
}

MaybeShape shapeOfTerm(const Term& term, Bindings& bindings) {
  Shape shape;
  for (const StringRef axis : term.axes) {
    if (!isRun(axis))
      shape.push_back(sizeOfAxis(axis, bindings));
    else if (const MaybeShape& run = bindings.run(axis.back()))
      llvm::append_range(shape, *run);
    else
      return std::nullopt;
  }
  return shape;
}

/// Makes `held` as exact as `found`, unless they disagree.
bool merge(int64_t& held, int64_t found) {
  if (held == kFree) held = found;
  return found == kFree || found == held;
}

bool bindShape(const Term& term, ShapeRef shape, Bindings& bindings) {
  const bool hasRun = llvm::any_of(term.axes, isRun);
  const int64_t runLength = std::ssize(shape) - std::ssize(term.axes) + 1;
  if (hasRun ? runLength < 0 : runLength != 1) return false;
  for (const StringRef axis : term.axes) {
    if (isRun(axis)) {
      MaybeShape& run = bindings.run(axis.back());
      if (!run) run = Shape(runLength, kFree);
      if (std::ssize(*run) != runLength) return false;
      for (int64_t& size : *run)
        if (!merge(size, shape.consume_front())) return false;
      continue;
    }
    int64_t size = sizeOfAxis(axis, bindings);
    if (!merge(size, shape.consume_front())) return false;
    if (isLetter(axis)) bindings.size(axis.front()) = size;
  }
  return true;
}

/// " ([*,n,k] with * = 2, n = 3)".
std::string describeKnown(const Term& term, Bindings& bindings) {
  std::vector<std::string> known;
  for (const StringRef axis : term.axes) {
    if (isRun(axis) && bindings.run(axis.back()))
      known.push_back(format("{} = [{}]", axis, llvm::iterator_range(*bindings.run(axis.back()))));
    else if (isLetter(axis) && bindings.size(axis.front()) != kFree)
      known.push_back(format("{} = {}", axis, bindings.size(axis.front())));
  }
  known.erase(llvm::unique(known), known.end());
  return term.text.str() + (known.empty() ? "" : " with " + llvm::join(known, ", "));
}

void matchShape(const Term& term, mlir::Value value, const Operands& operands, StringRef role, Bindings& bindings) {
  const MaybeShape shape = term.byEntries ? operands.entries(value, role) : operands.shape(value);
  if (!shape) return;
  for (const int64_t size : *shape)
    if (size != kFree && size < 0) fail("{} must not be negative, but holds {}", role, size);
  if (!bindShape(term, *shape, bindings))
    fail("{} must have the {} {}, but has {}", role, term.byEntries ? "entries" : "shape",
         describeKnown(term, bindings), toString(*shape));
}

void matchType(const Term& term, mlir::Value value, StringRef role, Bindings& bindings) {
  if (term.type == "_") return;
  if (term.type.size() > 1) return checkElementType(value, *findDType(term.type), role);
  const char letter = term.type.front();
  if (letter == 'F') checkDomain(value, kFloats | kComplex, role);
  if (letter == 'R' || letter == 'S') checkDomain(value, kIntegers | kFloats, role);
  if (letter >= 'I' && letter <= 'K') checkIntegers(value, role);
  std::optional<DType>& type = bindings.type(letter);
  if (!type) type = dtypeOf(value);
  checkElementType(value, *type, role);
}

} // namespace

Prototype::Prototype(StringRef text) {
  const auto [operands, results] = text.split(" -> ");
  operands_ = parseTerms(operands);
  results_ = parseTerms(results);
  repeats_ = operands.ends_with('+');
}

Bindings Prototype::match(mlir::Operation* op, const Operands& operands) const {
  if (repeats_ ? op->getNumOperands() < operands_.size() : op->getNumOperands() != operands_.size())
    fail("expected {}{} operands, but found {}", repeats_ ? "at least " : "", operands_.size(), op->getNumOperands());
  Bindings bindings;
  for (const auto [index, value] : llvm::enumerate(op->getOperands())) {
    const Term& term = operandAt(index);
    const std::string role = "'" + term.name.str() + "'";
    matchType(term, value, role, bindings);
    matchShape(term, value, operands, role, bindings);
  }
  for (const auto [term, value] : llvm::zip(results_, op->getResults())) matchType(term, value, "a result", bindings);
  return bindings;
}

ResultShapes Prototype::resultShapes(Bindings& bindings) const {
  return llvm::map_to_vector<1>(results_, [&](const Term& term) { return shapeOfTerm(term, bindings); });
}

llvm::SmallVector<DType> Prototype::resultTypes(mlir::ValueRange operands) const {
  return llvm::map_to_vector(results_, [&](const Term& result) {
    for (const auto [term, value] : llvm::zip(operands_, operands))
      if (term.type == result.type) return dtypeOf(value);
    return findDType(result.type).value_or(DType::I32);
  });
}

} // namespace tensmith::hub
