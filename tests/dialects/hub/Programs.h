// A test fixture for hub programs written as text, and tensors to run them on.
#pragma once

#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <gmock/gmock.h>
#include <mlir/Parser/Parser.h>

#include <random>

namespace tensmith {

class ProgramTest : public testing::Test {
protected:
  ProgramTest() { context.loadDialect<hub::HubDialect>(); }

  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef text) {
    auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    if (!module) fail("the test's program is not valid");
    return module;
  }

  /// Floats in [-4, 4), integers that fit a byte, or bools.
  Tensor randomTensor(DType type, ShapeRef shape) {
    std::vector<double> values(elementCount(shape));
    const int64_t low = isSigned(type) ? -128 : 0;
    for (double& value : values)
      value = isFloat(type)
                  ? static_cast<double>(random() % 8192) / 1024 - 4
                  : static_cast<double>(low + static_cast<int64_t>(random() % (type == DType::Bool ? 2 : 256)));
    return Tensor::ofReals(type, shape, values);
  }

  std::vector<Tensor> randomArguments(mlir::func::FuncOp function) {
    std::vector<Tensor> tensors;
    for (const mlir::Value argument : function.getArguments())
      tensors.push_back(randomTensor(hub::dtypeOf(argument), hub::shapeOf(argument)));
    return tensors;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::mt19937 random{1};
};

inline std::vector<double> realsOf(const Tensor& tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) values[i] = tensor.realAt(i);
  return values;
}

inline std::string textOf(mlir::Operation* op) {
  std::string text;
  llvm::raw_string_ostream(text) << *op;
  return text;
}

/// Matches a callable that throws an Error whose message contains `text`.
inline auto failsWith(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

} // namespace tensmith
