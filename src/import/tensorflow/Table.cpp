#include "import/tensorflow/Table.h"
#include "import/RowTable.h"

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

const RowTable<OpRow>& table() {
  static const RowTable<OpRow> rows{arrayOps,     cellOps,      checkOps,    contractionOps, diagonalOps,  exampleOps,
                                    fakeQuantOps, imageOps,     indexingOps, layerOps,       mathOps,      numericOps,
                                    poolOps,      quantizedOps, raggedOps,   randomOps,      reductionOps, segmentOps,
                                    sparseOps,    stringOps,    tableOps,    variableOps,    xlaCallOps};
  return rows;
}

} // namespace

const OpRow* findRow(llvm::StringRef kind) { return table().find(kind); }

} // namespace tensmith::import::flow

namespace tensmith::import {

std::vector<std::string> supportedTensorflowOps() {
  const std::vector<std::string> names = flow::table().names();
  std::set<std::string> all(names.begin(), names.end());
  for (const auto family : {flow::controlOps, flow::gradientOps, flow::listOps})
    for (const flow::SiteRow& row : family()) all.emplace(row.name);
  for (const llvm::StringRef name : flow::forwardingOps()) all.emplace(name);
  return {all.begin(), all.end()};
}

} // namespace tensmith::import
