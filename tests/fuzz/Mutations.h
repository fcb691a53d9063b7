// How the input of each format is changed: decoded, mutated, and encoded with its sizes and checksums put right.
#pragma once

#include "fuzz/Mutator.h"

namespace tensmith::fuzz {

void mutateTflite(std::string& input, Mutator& mutator);
void mutateGraphDef(std::string& input, Mutator& mutator);
void mutateConfig(std::string& input, Mutator& mutator);
void mutateJson(std::string& input, Mutator& mutator);
void mutateNpy(std::string& input, Mutator& mutator);
/// A line that names a pass, and then a module.
void mutatePassAndText(std::string& input, Mutator& mutator);
/// These take Parts.
void mutateSavedModel(std::string& input, Mutator& mutator);
void mutateCheckpoint(std::string& input, Mutator& mutator);
void mutateKeras(std::string& input, Mutator& mutator);

} // namespace tensmith::fuzz
