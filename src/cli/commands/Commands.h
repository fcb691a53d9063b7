// The commands, and the files that they read and write. Each throws an Error for a bad model or bad data.
#pragma once

#include "cli/Arguments.h"
#include "cli/commands/Report.h"
#include "driver/inspect/Samples.h"

namespace tensmith::cli {

Action declareShow(Flags& flags);
Action declareRun(Flags& flags);
Action declareBench(Flags& flags);
Action declareCompare(Flags& flags);
Action declareConvert(Flags& flags);
Action declareCompile(Flags& flags);
Action declareTfcompile(Flags& flags);
Action declareSavedModelCli(Flags& flags);
Action declareGrad(Flags& flags);
Action declareTfliteConvert(Flags& flags);
Action declareOps(Flags& flags);

/// Returns what `check` does. It looks only at flags, so an Error that it throws becomes a UsageError.
template <class Check>
auto checkUsage(Check check) {
  try {
    return check();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

/// With a feed for each --input, and one with its shape for each --shape.
driver::Selection selectionOf(const Arguments& arguments);
std::vector<driver::NamedShape> shapesOf(const Arguments& arguments);
std::vector<NamedTensor> readNamedInputs(const Arguments& arguments);
/// A tensor for each of the signature's inputs, absent where there is no --input.
driver::Tensors readInputs(const Arguments& arguments, const driver::Signature& signature);
/// As readInputs, with made-up values for the others.
driver::Tensors readOrSampleInputs(const Arguments& arguments, const driver::Function& function);
/// Follows --output-dir and --output-file. Returns whether there is either.
bool writeOutputs(const Arguments& arguments, const driver::Signature& signature, const driver::Tensors& outputs);

} // namespace tensmith::cli
