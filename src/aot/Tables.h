// The tables of runtime/carried/Library.h, as data in an object.
#pragma once

#include "aot/Platform.h"
#include "codegen/Object.h"
#include "driver/source/Manifest.h"
#include "plan/WeightStore.h"
#include "runtime/carried/Library.h"

namespace tensmith::aot {

/// Those structs, with names in place of addresses.
struct Tables {
  struct Version {
    std::string entry;
    int64_t level, rows;
    /// The message for each status of the entry point, from 1 on.
    std::vector<std::string> faults;
  };

  struct Function {
    std::vector<Version> versions;
    std::vector<runtime::Slot> slots;
    int64_t arguments = 0, slotsOffset = 0;
  };

  std::vector<Function> functions;
  std::vector<runtime::Variable> variables;
};

/// Adds the tables and the weights to an object that has the entry points, and exports the runtime's functions.
void addTables(codegen::ObjectFile& object, const Tables& tables, const plan::WeightStore& weights,
               const Platform& platform, const driver::Manifest& manifest);

/// Adds the section by which a shared library describes itself.
void addManifest(codegen::ObjectFile& object, const driver::Manifest& manifest);

} // namespace tensmith::aot
