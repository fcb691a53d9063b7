#include "fuzz/Targets.h"

#include "dialects/hub/Parsing.h"
#include "dialects/tf/Dialect.h"
#include "driver/source/Manifest.h"
#include "formats/keras/Reader.h"
#include "formats/keras/Weights.h"
#include "formats/savedmodel/Checkpoint.h"
#include "formats/savedmodel/SortedTable.h"
#include "formats/tensorflow/Config.h"
#include "fuzz/Exercise.h"
#include "fuzz/Mutations.h"
#include "fuzz/Parts.h"
#include "import/Import.h"

#include <llvm/Support/xxhash.h>

namespace tensmith::fuzz {
namespace {

using driver::File;
using llvm::StringRef;

/// The main file of a SavedModel comes first.
std::vector<File> filesOf(const Parts& parts) {
  std::vector<File> files;
  for (const auto& [name, content] : parts)
    files.insert(name.starts_with("saved_model.") ? files.begin() : files.end(), fileOf(content, name));
  return files;
}

void runModel(StringRef input) {
  driver::Source source(hasParts(input) ? filesOf(splitParts(input)) : std::vector{fileOf(input)}, sharedContext());
  exercise(source);
}

/// Reading HDF5 takes a process of its own, and many inputs have the same weights.
const keras::Hdf5& weightsIn(StringRef bytes) {
  static std::map<uint64_t, keras::Hdf5> known;
  return known.try_emplace(llvm::xxh3_64bits(bytes), bytes, nullptr).first->second;
}

/// The members of a .keras archive as parts.
void runKeras(StringRef input) {
  Parts parts = splitParts(input);
  keras::Model model = keras::readLayers(parts["config.json"], parts["metadata.json"]);
  keras::readWeightsByClass(weightsIn(parts["model.weights.h5"]), model);
  const passes::OwnedModule module = import::fromKeras(model, sharedContext());
  driver::Source source(*module);
  exercise(source);
}

/// Reads each tensor whole, and by each line of the part "slices".
void runCheckpoint(StringRef input) {
  Parts parts = splitParts(input);
  const std::string slices = "\n" + parts["slices"];
  mlir::MLIRContext& context = sharedContext();
  tf::loadDialects(context);
  savedmodel::Checkpoint checkpoint(savedmodel::Folder(filesOf(parts)), "variables/variables", context);
  for (const auto& entry : savedmodel::readSortedTable(parts["variables/variables.index"]))
    for (const StringRef slice : llvm::split(slices, '\n')) {
      try {
        checkpoint.read(entry.first(), slice);
      } catch (const Error&) {
        if (slice.empty()) break;
      }
    }
}

/// The first line names the pass, and the rest is a module.
void runPass(StringRef input) {
  const auto [pass, text] = input.split('\n');
  exercisePass(*parseModule(*fileOf(text), sharedContext()), pass);
}

void runNpy(StringRef input) {
  const File file = fileOf(input);
  if (isNpz(*file))
    readNpz(*file);
  else
    encodeNpy(readNpy(*file));
}

/// A library, or the JSON that it carries. None of its code is loaded.
void runManifest(StringRef input) {
  if (!input.starts_with("{")) return runModel(input);
  const driver::Manifest manifest = driver::Manifest::fromJson(input);
  if (driver::Manifest::fromJson(manifest.toJson()).fingerprint() != manifest.fingerprint())
    throw std::logic_error("a manifest changes when it is written and read again");
}

void mutateText(std::string& input, Mutator& mutator) { mutator.mutateTokens(input); }
void mutateBytes(std::string& input, Mutator& mutator) { mutator.mutateBytes(input); }

constexpr Target kTargets[] = {
    {"tflite", runModel, mutateTflite},
    {"graphdef", runModel, mutateGraphDef},
    {"savedmodel", runModel, mutateSavedModel},
    {"checkpoint", runCheckpoint, mutateCheckpoint},
    {"keras", runKeras, mutateKeras},
    {"hdf5", runModel, mutateBytes},
    {"mlir", runModel, mutateText},
    {"stablehlo", runModel, mutateText},
    {"bytecode", runModel, mutateBytes},
    {"opt", runPass, mutatePassAndText},
    {"npy", runNpy, mutateNpy},
    {"config", [](StringRef input) { graphdef::Config::read(*fileOf(input)); }, mutateConfig},
    {"manifest", runManifest, mutateJson},
};

} // namespace

llvm::ArrayRef<Target> targets() { return kTargets; }

const Target& targetNamed(StringRef name) {
  const Target* found = std::ranges::find(kTargets, name, &Target::name);
  if (found == std::end(kTargets))
    fail("there is no target '{}'; there are {}", name,
         llvm::join(llvm::map_to_vector(kTargets, std::mem_fn(&Target::name)), ", "));
  return *found;
}

} // namespace tensmith::fuzz
