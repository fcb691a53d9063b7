#include "cli/commands/Report.h"

#include "cli/Embedding.h"

namespace tensmith::cli {

void print(llvm::StringRef text) {
  if (Embedding::current != nullptr)
    Embedding::current->report += text;
  else
    llvm::outs() << text;
}

void printWarning(llvm::StringRef text) {
  if (Embedding::current != nullptr)
    Embedding::current->warnings += printable(text) + '\n';
  else
    llvm::errs() << "warning: " << printable(text) << '\n';
}

void flushOutput() {
  llvm::outs().flush();
  if (const std::error_code error = llvm::outs().error()) fail("cannot write to standard output: {}", error.message());
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print(int indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_)
    for (auto [width, cell] : llvm::zip(widths, row)) width = std::max(width, cell.size());
  for (const auto& row : rows_) {
    std::string line(indent, ' ');
    for (const auto [alignment, width, cell] : llvm::zip(alignments_, widths, row)) {
      const std::string padding(width - cell.size(), ' ');
      line.append(alignment == 'r' ? padding + cell : cell + padding).append("  ");
    }
    printLine("{}", llvm::StringRef(line).rtrim());
  }
}

std::string quantity(double value, llvm::StringRef unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return format("{} {}{}", decimal(value, 3), kPrefixes[prefix], unit);
}

std::string counted(int64_t count, llvm::StringRef noun) {
  return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(llvm::StringRef text) {
  const bool valid = json::isUTF8(text);
  std::string shown;
  for (const char byte : text)
    if (llvm::isPrint(byte) || (valid && !llvm::isASCII(byte)))
      shown += byte;
    else
      shown += format("\\x{:x-2}", static_cast<unsigned>(static_cast<uint8_t>(byte)));
  return shown;
}

std::string describe(const driver::Quantization& quantization) {
  const auto [scale, zeroPoint] = quantization;
  if (zeroPoint == 0) return format("{} * stored", decimal(scale));
  return format("{} * (stored {} {})", decimal(scale), zeroPoint < 0 ? "+" : "-", std::abs(zeroPoint));
}

std::string describe(llvm::ArrayRef<driver::Profile::InterpretedOp> ops) {
  if (ops.empty()) return "nothing";
  llvm::MapVector<llvm::StringRef, int64_t> kinds;
  for (const auto& op : ops) ++kinds[op.kind];
  std::vector<std::string> listed;
  for (const auto& [kind, count] : kinds) listed.push_back(format("{} {}", count, printable(kind)));
  return llvm::join(listed, ", ");
}

json::Value jsonText(llvm::StringRef text) { return json::isUTF8(text) ? text.str() : json::fixUTF8(text); }
json::Value jsonNumber(double value) { return std::isfinite(value) ? json::Value(value) : nullptr; }

json::Object jsonOp(const driver::Profile::InterpretedOp& op) {
  return json::Object{{"op", jsonText(op.kind)}, {"node", jsonText(op.node)}};
}

void printJson(const json::Value& value) { printLine("{:2}", value); }

} // namespace tensmith::cli
