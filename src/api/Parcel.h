// A model's files, or its state, as bytes that may be stored or sent to another machine.
#pragma once

#include "driver/source/Frontend.h"
#include "driver/source/Options.h"
#include "support/Npy.h"

namespace tensmith::api {

/// A copy of `bytes`, which messages call `name`.
driver::File fileOf(llvm::StringRef bytes, const std::string& name);

std::string packModel(const driver::Loading& loading);
bool isPackedModel(llvm::StringRef bytes);
/// Throws if the bytes are damaged.
driver::Loading unpackModel(llvm::StringRef bytes);

std::string packState(llvm::ArrayRef<NamedTensor> variables);
/// Throws unless the bytes are those of packState.
std::vector<NamedTensor> unpackState(llvm::StringRef bytes);

} // namespace tensmith::api
