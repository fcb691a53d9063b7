// The activations that a recurrent op can name, and the elementwise ops that each stands for.
#pragma once

#include "dialects/hub/Builder.h"

namespace tensmith::hub {

/// Throws unless `name` is linear, tanh, sigmoid, relu, relu6 or relu_n1_to_1.
void checkActivation(llvm::StringRef name);

mlir::Value activate(Builder& builder, llvm::StringRef name, mlir::Value input);

struct Activated {
  llvm::StringRef name;
  mlir::Value input;
};

/// The inverse of activate(). A value that no other activation computes is `linear` of itself.
Activated activationOf(mlir::Value value);

} // namespace tensmith::hub
