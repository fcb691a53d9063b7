#include "import/tensorflow/Table.h"

#include "import/Import.h"

namespace tensmith::import::flow {

Family arrayOps();
Family checkOps();
Family contractionOps();
Family diagonalOps();
Family fakeQuantOps();
Family indexingOps();
Family layerOps();
Family mathOps();
Family poolOps();
Family reductionOps();

namespace {

const std::map<llvm::StringRef, const OpRow*>& rowsByName() {
  static const auto rows = [] {
    std::map<llvm::StringRef, const OpRow*> byName;
    for (const auto family : {
             arrayOps,
             checkOps,
             contractionOps,
             diagonalOps,
             fakeQuantOps,
             indexingOps,
             layerOps,
             mathOps,
             poolOps,
             reductionOps,
         })
      for (const OpRow& row : family()) byName[row.name] = &row;
    return byName;
  }();
  return rows;
}

} // namespace

const OpRow* findRow(llvm::StringRef kind) {
  const auto found = rowsByName().find(kind);
  return found == rowsByName().end() ? nullptr : found->second;
}

} // namespace tensmith::import::flow

namespace tensmith::import {

std::vector<std::string> supportedTensorflowOps() {
  const auto names = llvm::make_first_range(flow::rowsByName());
  return {names.begin(), names.end()};
}

} // namespace tensmith::import
