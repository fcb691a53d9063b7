// The command line, parsed.
#pragma once

#include "driver/Options.h"

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tensmith::cli {

inline constexpr int kBadData = 1;
inline constexpr int kBadUsage = 2;

enum class Command : uint8_t { Show, Run, Bench, Compare, Ops };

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

  Command command = Command::Show;
  std::string model;
  std::string otherModel;
  driver::Options options;
  std::string signature;
  std::vector<std::string> outputs;
  std::vector<Input> inputs;
  std::vector<InputShape> shapes;
  std::string outputFolder;
  std::string outputArchive;
  bool json = false;
  bool tensors = false;
  int64_t repeat = 1;
  double seconds = 1;
  bool serve = false;
  double tolerance = 1e-4;
  bool check = false;
};

/// The arguments, or else the exit status after printing help or a usage error.
std::variant<Arguments, int> parseArguments(int argc, char** argv);

} // namespace tensmith::cli
