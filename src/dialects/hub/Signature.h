// How a hub module names its entry points and their inputs and outputs.
//
// Each entry point is a public func.func whose symbol is its signature key. Other functions are private.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace tensmith::hub {

/// On an argument or a result: an array of strings, each a name that users may give. The first is the one shown.
inline constexpr llvm::StringLiteral kNamesAttribute = "hub.names";
/// On the module: the symbol of the function that runs when no signature is asked for.
inline constexpr llvm::StringLiteral kDefaultEntryAttribute = "hub.default_entry";
/// On the module, optionally: the symbol of a private function without arguments or results that sets up variables.
inline constexpr llvm::StringLiteral kInitializerAttribute = "hub.initializer";
/// On an argument: the index of the result that is its value in the next run. The two may share one buffer.
inline constexpr llvm::StringLiteral kCarriedAttribute = "hub.carried_by";
/// On an argument, a unit: some op can only be imported once the value of this input is known.
inline constexpr llvm::StringLiteral kWantedAttribute = "hub.value_wanted";
/// On a variable, a unit: a signature that is not in this module assigns it.
inline constexpr llvm::StringLiteral kChangesAttribute = "hub.changes";
/// On an opaque op, a unit: it could be imported if more were known of the inputs. It has no reason if it only follows
/// another opaque op.
inline constexpr llvm::StringLiteral kPendingAttribute = "hub.pending";
/// On an opaque op, a string: the name under which its result can be fed.
inline constexpr llvm::StringLiteral kFeedAttribute = "hub.feed";
/// On an opaque op, a bool: whether it must run even if nothing uses its results. Without it, that is not known.
inline constexpr llvm::StringLiteral kEffectsAttribute = "hub.effects";
/// On an opaque op, a dictionary: the attributes of its source op.
inline constexpr llvm::StringLiteral kOptionsAttribute = "hub.options";

} // namespace tensmith::hub
