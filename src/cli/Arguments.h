// The flags that several commands share.
#pragma once

#include "cli/Flags.h"
#include "driver/source/Options.h"

namespace tensmith::cli {

struct Arguments {
  struct Input {
    /// Empty for an archive that names its arrays itself.
    std::string name;
    std::string path;
  };
  struct InputShape {
    std::string name;
    std::vector<int64_t> sizes;
  };

  std::string model;
  driver::Options options;
  std::string signature;
  std::vector<std::string> outputs;
  std::vector<Input> inputs;
  std::vector<InputShape> shapes;
  std::string outputFolder;
  std::string outputArchive;
  bool json = false;

  /// MODEL, --signature and --output.
  /// With `several`, --signature may be repeated, and goes there.
  void declareModel(Flags& flags, std::vector<std::string>* several = nullptr);
  /// --tags and --checkpoint, which declareModel includes.
  void declareLoading(Flags& flags);
  void declareInputs(Flags& flags);
  /// `otherwise` says what becomes of a free dimension.
  void declareShapes(Flags& flags, Text otherwise = "1 for each free dimension");
  void declareOutputFiles(Flags& flags);
  void declareJson(Flags& flags);
  void declareThreads(Flags& flags);
  /// What decides the hub's form: --rounding, --no-fold, --disable and --dump.
  void declareLowering(Flags& flags);
  /// Those of declareLowering, and what decides how a model runs here.
  void declareExecution(Flags& flags);
};

/// NAME=VALUE. A name may hold '=' itself, so it ends at the last one. It is empty if there is none.
std::pair<std::string, std::string> splitAssignment(Text text);

} // namespace tensmith::cli
