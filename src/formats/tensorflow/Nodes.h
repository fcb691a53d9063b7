// One NodeDef as an op: its attributes, and the types that its signature gives its tensors.
#pragma once

#include "dialects/tf/Dialect.h"
#include "formats/tensorflow/Graph.pb.h"
#include "formats/tensorflow/Values.h"

namespace tensmith::graphdef {

/// On an op, a function or the module: the fields of its message that we do not know, still encoded.
inline constexpr llvm::StringLiteral kUnknownFieldsAttribute = "tf.unknown_fields";
/// On an unknown op in a function: how the others name each of its results, as `output:index`.
inline constexpr llvm::StringLiteral kOutputNamesAttribute = "tf.output_names";
/// On a control-flow node that passes on a reference, such as RefSwitch.
inline constexpr llvm::StringLiteral kReferenceAttribute = "tf.reference";
/// On a node of a file that we wrote: pairs of one of its outputs and that output's place among the graph's.
inline constexpr llvm::StringLiteral kResultsAttribute = "_tensmith_results";

/// A tensor as an input or a user names it: `node`, `node:1`, in a function `node:output:1`, or `^node`.
struct Endpoint {
  llvm::StringRef node;
  /// What follows the first colon.
  llvm::StringRef output;
  bool isControl = false;

  static Endpoint parse(llvm::StringRef text);
  /// Outside functions. Throws if it is not a number.
  int64_t port() const;
};

/// The endpoint's port. Throws unless it is one of that many outputs.
int64_t checkedPort(const Endpoint& endpoint, size_t outputs);
/// `node`, or `node:port` past the first output.
std::string tensorName(llvm::StringRef node, int64_t port);

/// A hub::nodeLocation with the line that made the node, which errors then show.
mlir::Location locationAt(llvm::StringRef name, llvm::StringRef kind, mlir::FileLineColLoc line);

struct Port {
  /// The input or output that it belongs to, and its place there.
  llvm::StringRef name;
  int64_t index;
  mlir::Type element;
};

/// Null if it has none of that name.
const proto::AttrValue* findAttribute(const proto::NodeDef& node, llvm::StringRef name);
/// A port for each tensor of `arguments`, which are the inputs or the outputs of `signature`.
llvm::SmallVector<Port> portsOf(const proto::NodeDef& node, const tf::Signature& signature,
                                llvm::ArrayRef<tf::Argument> arguments, mlir::MLIRContext* context);

/// Those that are empty, or that we cannot read and the op does not need, are left out.
mlir::NamedAttrList readAttributes(const google::protobuf::RepeatedPtrField<proto::AttrEntry>& entries,
                                   llvm::StringRef prefix, const tf::Signature* signature, mlir::MLIRContext* context,
                                   const Owner& owner);
mlir::NamedAttrList readAttributes(const proto::NodeDef& node, mlir::MLIRContext* context, const Owner& owner);
void keepUnknownFields(const google::protobuf::Message& message, mlir::NamedAttrList& attributes,
                       mlir::MLIRContext* context);

/// Builds the tf op for a node of `kind`, and checks it. Results are unranked unless their attributes say more.
mlir::Operation* buildLeaf(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef kind,
                           mlir::ValueRange operands, llvm::ArrayRef<Port> outputs, mlir::NamedAttrList attributes);

} // namespace tensmith::graphdef
