// What an object that was compiled ahead of time holds, and the functions that it exports under its own prefix.
//
// Every field is as wide as a pointer, so that aot/Tables.cpp can lay these tables out for any target.
#pragma once

#include "runtime/Abi.h"

namespace tensmith::runtime {

template <class Element>
struct List {
  const Element* first;
  intptr_t count;

  const Element* begin() const { return first; }
  const Element* end() const { return first + count; }
};

/// A feature of the processor: it is there if a FeatureWord has any of the bits of `mask`.
struct Requirement {
  intptr_t word;
  uintptr_t mask;
  intptr_t status;
};

/// One compiled form of a function.
struct Version {
  Entry entry;
  /// Its position in Library::levels.
  intptr_t level;
  /// The rows of the batch that a call does.
  intptr_t rows;
  /// Added to what the entry point returns.
  intptr_t statusOffset;
};

/// Where an argument or a result of the entry points lies: in which of the caller's buffers, and how far on for each
/// row of the batch.
struct Slot {
  intptr_t buffer, rowBytes, alignment;
};

struct Function {
  /// For each level, from the most rows down to one.
  List<Version> versions;
  /// The arguments, and then the results.
  List<Slot> slots;
  intptr_t arguments;
  /// Where in the arena the addresses of the slots are kept.
  intptr_t slotsOffset;
};

struct Variable {
  /// In the weights, or -1 for zeros.
  intptr_t offset;
  intptr_t bytes;
};

struct Library {
  /// A hash of all that the header says.
  uintptr_t fingerprint;
  const char* weights;
  /// The processors that there is code for, from the best down.
  List<List<Requirement>> levels;
  List<Function> functions;
  List<Variable> variables;
  /// One for each status.
  List<const char*> messages;
};

/// The statuses that every library has. The others stand for a missing feature or a fault of the model.
enum Status : uint8_t { kSuccess, kWrongHeader, kBadBuffer, kBadArena, kFirstOwnStatus };

inline constexpr uintptr_t kLeastArenaAlignment = 8;

/// As the generated header has it.
struct Context {
  void* arena;
  void* state;
  /// Null to do all the work on the calling thread.
  ParallelFor parallelFor;
  void* pool;
};

} // namespace tensmith::runtime

extern "C" {

extern const tensmith::runtime::Library tensmith_library;

/// Runs a function on `buffers`: its inputs, all variables of the library, and its outputs. Returns a status.
int tensmith_invoke(uintptr_t fingerprint, uintptr_t function, const tensmith::runtime::Context* context,
                    uintptr_t batch, void* const* buffers);
/// Writes the first value of a variable, unless the fingerprint is wrong.
void tensmith_initialize(uintptr_t fingerprint, uintptr_t variable, void* destination);
/// The status that a run would return on account of the processor.
int tensmith_check_cpu();
const char* tensmith_message(int status);
}
