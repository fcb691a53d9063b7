#include "import/tensorflow/Table.h"

#include "import/Import.h"
#include "import/tensorflow/Importer.h"

#include <set>

namespace tensmith::import::flow {

Family arrayOps();
Family cellOps();
Family checkOps();
Family contractionOps();
Family diagonalOps();
Family exampleOps();
Family fakeQuantOps();
Family imageOps();
Family indexingOps();
Family layerOps();
Family mathOps();
Family numericOps();
Family poolOps();
Family quantizedOps();
Family raggedOps();
Family randomOps();
Family reductionOps();
Family segmentOps();
Family sparseOps();
Family stringOps();
Family tableOps();
Family variableOps();
Family xlaCallOps();

namespace {

const std::map<llvm::StringRef, const OpRow*>& rowsByName() {
  static const auto rows = [] {
    std::map<llvm::StringRef, const OpRow*> byName;
    for (const auto family :
         {arrayOps,     cellOps,    checkOps,  contractionOps, diagonalOps, exampleOps,   fakeQuantOps, imageOps,
          indexingOps,  layerOps,   mathOps,   numericOps,     poolOps,     quantizedOps, raggedOps,    randomOps,
          reductionOps, segmentOps, sparseOps, stringOps,      tableOps,    variableOps,  xlaCallOps})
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
  std::set<std::string> all(names.begin(), names.end());
  for (const auto family : {flow::controlOps, flow::gradientOps, flow::listOps})
    for (const flow::SiteRow& row : family()) all.emplace(row.name);
  for (const llvm::StringRef name : flow::forwardingOps()) all.emplace(name);
  return {all.begin(), all.end()};
}

} // namespace tensmith::import
