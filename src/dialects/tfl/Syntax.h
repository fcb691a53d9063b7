// The syntax that only LiteRT's converter prints. formats/tflite/Text.h turns what it parses to into our form.
#pragma once

#include <mlir/IR/OpImplementation.h>

namespace tensmith::tfl {

/// `tfl.add %a, %b {...} : T`, or `tfl.add(%a, %b) <{...}> : (T, U) -> V`.
mlir::ParseResult parseShortForm(mlir::OpAsmParser& parser, mlir::OperationState& state);

/// The ops that are no builtins: its constants, its absent value and its terminator.
void registerLiteRtOps(mlir::Dialect& dialect);

} // namespace tensmith::tfl
