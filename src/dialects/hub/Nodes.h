// Locations that name the node of the user's model which an op came from, and errors that speak of that node.
#pragma once

#include "support/Error.h"

#include <mlir/IR/Location.h>
#include <mlir/IR/Operation.h>

namespace tensmith::hub {

/// An Error that already names its node.
class NodeError : public Error {
public:
  using Error::Error;
};

/// The location of every op made for the source node `name`, whose op is `kind` ("CONV_2D").
mlir::Location nodeLocation(mlir::MLIRContext* context, llvm::StringRef name, llvm::StringRef kind);

/// Empty if the location names no node.
llvm::StringRef nodeName(mlir::Location location);
llvm::StringRef nodeKind(mlir::Location location);

/// "node 'head/conv' (CONV_2D)", or the op's own name if it has no source node.
std::string describeNode(mlir::Operation* op);

/// Runs `work`, and puts the op's node before the message of any Error that it throws.
template <class Work>
decltype(auto) atNode(mlir::Operation* op, Work&& work) {
  try {
    return work();
  } catch (const NodeError&) {
    throw;
  } catch (const Error& error) {
    throw NodeError(describeNode(op) + ": " + error.what());
  }
}

} // namespace tensmith::hub
