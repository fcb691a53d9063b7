// Real numbers in messages. `format` would give them two decimal places, whatever their size.
#pragma once

#include <llvm/Support/Format.h>
#include <llvm/Support/raw_ostream.h>

#include <string>

namespace tensmith {

/// "0.125", with up to `digits` significant ones.
inline std::string decimal(double value, int digits = 6) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*g", digits, value);
  return text;
}

} // namespace tensmith
