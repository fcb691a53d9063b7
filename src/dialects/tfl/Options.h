// Between the options of ops, as files store them, and attributes.
//
// Integers become i64, floats f32, enumerators their names, byte vectors strings, and other vectors dense arrays.
#pragma once

#include "dialects/tfl/OpTable.h"

#include <flatbuffers/flatbuffers.h>
#include <mlir/IR/BuiltinAttributes.h>

namespace tensmith::tfl {

/// The value of one of an operator's two unions of options.
struct StoredOptions {
  int tag;
  const flatbuffers::Table* table;
};

/// Every scalar option of the op, and each string or vector that is there. As in TFLite, a table of another op counts
/// as absent. Throws if `verifier` finds a field outside the file.
mlir::DictionaryAttr readOptions(const Builtin& builtin, StoredOptions first, StoredOptions second,
                                 flatbuffers::Verifier& verifier, mlir::MLIRContext* context);

/// The value that each scalar option has if a file leaves it out.
mlir::DictionaryAttr defaultOptions(const Builtin& builtin, mlir::MLIRContext* context);

/// Where an operator keeps the table of its row.
struct OptionsSlot {
  /// 0 for an op without options.
  int tag = 0;
  bool inSecondUnion = false;
};

OptionsSlot slotOf(const Builtin& builtin);
/// The table of an op whose attributes pass checkOptions.
flatbuffers::uoffset_t writeOptions(const Builtin& builtin, mlir::DictionaryAttr attributes,
                                    flatbuffers::FlatBufferBuilder& out);

/// Throws unless the attributes without a dialect prefix are the op's options, with the right types.
void checkOptions(const Builtin& builtin, mlir::DictionaryAttr attributes);

/// The serialised NodeDef in the options of a Flex op. Throws if they are damaged.
std::string readFlexNode(llvm::ArrayRef<uint8_t> bytes);
/// A flexbuffer map, in which custom and composite ops keep their options; its vectors are arrays. Throws if it is
/// damaged.
mlir::DictionaryAttr readFlexOptions(llvm::ArrayRef<uint8_t> bytes, mlir::MLIRContext* context);

/// Its inverse. Types become their names; an attribute that has no such form is left out.
std::string writeFlexOptions(mlir::DictionaryAttr options);

} // namespace tensmith::tfl
