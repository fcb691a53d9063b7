// Puts the packed weights into an object. Large ones go past LLVM, which would copy them three times, into a section
// that linkers keep apart from the code, so that they may pass 2 GB.
#pragma once

#include "aot/Platform.h"
#include "plan/WeightStore.h"

namespace llvm {
class GlobalVariable;
class Module;
} // namespace llvm

namespace tensmith::aot {

/// Throws if the platform's objects cannot hold so many bytes.
llvm::GlobalVariable* declareWeights(llvm::Module& module, const plan::WeightStore& weights, const Platform& platform);
/// The object that was generated from that module, with any weights that were left out.
std::string withWeights(std::string object, const plan::WeightStore& weights, const Platform& platform);

} // namespace tensmith::aot
