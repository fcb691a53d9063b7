#include "import/keras/Table.h"

namespace tensmith::import::layers {

const LayerRow* findRow(const keras::Layer& layer) {
  static const llvm::StringMap<const LayerRow*> kRows = [] {
    llvm::StringMap<const LayerRow*> rows;
    for (const Family family :
         {activationLayers(), arrayOps(), attentionLayers(), contractionLayers(), elementwiseOps(), imageLayers(),
          mergingLayers(), normalizationLayers(), recurrentLayers(), structureLayers()})
      for (const LayerRow& row : family)
        for (const llvm::StringRef name : llvm::split(row.families, ' ')) rows[name] = &row;
    return rows;
  }();
  return kRows.lookup(layer.family());
}

} // namespace tensmith::import::layers
