// Reads the configuration of tfcompile.
#pragma once

#include "support/MappedFile.h"
#include "support/Tensor.h"

#include <optional>

namespace tensmith::graphdef {

struct Config {
  struct Item {
    std::string node;
    int64_t output = 0;
    /// What the generated class calls it. It may be empty.
    std::string name;
    /// A feed and a variable always have a shape.
    std::optional<Shape> shape;
    std::optional<DType> type;
    bool readOnly = false;
  };

  std::vector<Item> feeds, fetches, variables;

  /// From text or binary. Throws unless something is fetched, and each name and each feed is there only once.
  static Config read(const MappedFile& file);
};

} // namespace tensmith::graphdef
