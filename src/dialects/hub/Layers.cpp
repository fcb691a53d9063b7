#include "dialects/hub/Layers.h"

#include "dialects/hub/Nodes.h"

#include <llvm/ADT/StringSet.h>

namespace tensmith::hub {
namespace {

void addNodeNames(mlir::Location location, std::vector<std::string>& names) {
  if (auto fused = mlir::dyn_cast<mlir::FusedLoc>(location))
    for (const mlir::Location part : fused.getLocations()) addNodeNames(part, names);
  else if (const llvm::StringRef name = nodeName(location); !name.empty())
    names.push_back(name.str());
}

} // namespace

std::vector<std::string> layersOf(llvm::ArrayRef<mlir::Operation*> ops) {
  std::vector<std::string> names;
  for (mlir::Operation* op : ops) {
    const size_t known = names.size();
    addNodeNames(op->getLoc(), names);
    if (names.size() > known) continue;
    if (const auto line = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>())
      names.push_back(format("line {}", line.getLine()));
  }
  llvm::StringSet<> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

} // namespace tensmith::hub
