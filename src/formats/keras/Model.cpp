#include "formats/keras/Model.h"

namespace tensmith::keras {

int64_t Layer::spatialRank() const {
  for (const int64_t rank : {1, 2, 3})
    if (llvm::StringRef(kind).contains(std::to_string(rank) + "D")) return rank;
  return 0;
}

std::string Layer::family() const {
  std::string name = kind;
  if (const int64_t rank = spatialRank()) name[name.find(std::to_string(rank) + "D")] = 'N';
  return name;
}

llvm::StringRef Layer::policy() const {
  const Object& type = config["dtype"];
  if (!type.isDictionary()) return type.textOr("float32");
  // A quantised policy has a mode instead of a name.
  return type["config"]["name"].textOr("quantized");
}

std::string squashed(llvm::StringRef name) {
  std::string letters = name.lower();
  std::erase(letters, '_');
  return letters;
}

} // namespace tensmith::keras
