// The table of formats, and the table of the dialects that they are read into.
#include "dialects/stablehlo/Bytecode.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "driver/source/Library.h"
#include "driver/source/Lookup.h"
#include "driver/source/MlirText.h"
#include "driver/source/Source.h"
#include "driver/source/Tensorflow.h"
#include "formats/keras/Reader.h"
#include "formats/savedmodel/Folder.h"
#include "formats/tensorflow/Reader.h"
#include "formats/tflite/Reader.h"
#include "import/Import.h"
#include "import/tflite/Variation.h"
#include "support/Error.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

namespace tensmith::driver {
namespace {

using passes::OwnedModule;
using Read = OwnedModule (*)(Source& source);

/// A dialect whose modules are imported whole, whatever is asked of them.
struct Dialect {
  llvm::StringLiteral name;
  OwnedModule (*import)(mlir::ModuleOp edge);
};

constexpr Dialect kHub{"hub", [](mlir::ModuleOp hub) { return OwnedModule(hub.clone()); }};
/// A module is of the first of these of which it has an op.
constexpr Dialect kDialects[] = {
    {"tfl", import::fromTflite},
    {"stablehlo", import::fromStablehlo},
    {"mhlo", import::fromStablehlo},
};

class WholeModel final : public Frontend {
public:
  WholeModel(Source& source, Read read, OwnedModule edge, const Dialect& dialect)
      : source_(source), read_(read), edge_(source.hold(std::move(edge))), dialect_(dialect) {}

  llvm::StringRef dialect() const override { return dialect_.name; }
  OwnedModule edge(const Request&) override { return edge_ ? OwnedModule(edge_->get().clone()) : read_(source_); }
  bool importsApart(const Request& request) override { return dialect() == "tfl" && import::variesTflite(request); }
  OwnedModule import(const Request& request) override {
    if (importsApart(request)) {
      const HeldModule varied = source_.hold(edge({}));
      import::varyTflite(varied->get(), request);
      return dialect_.import(varied->get());
    }
    if (read_ == nullptr) return dialect_.import(edge_->get());
    // The edge module is let go with those of its constants that the hub does not share.
    const HeldModule whole = edge_ ? std::move(edge_) : source_.hold(edge({}));
    return dialect_.import(whole->get());
  }

private:
  Source& source_;
  Read read_;
  HeldModule edge_;
  const Dialect& dialect_;
};

llvm::StringSet<> dialectsIn(mlir::ModuleOp module) {
  llvm::StringSet<> used;
  module.walk([&](mlir::Operation* op) { used.insert(op->getName().getDialectNamespace()); });
  // A TFLite model need not have any op.
  if (module->hasAttr(tfl::kSignaturesAttribute)) used.insert("tfl");
  // Nor need an export to StableHLO, which alone spells state so.
  for (auto function : module.getOps<mlir::func::FuncOp>())
    for (const unsigned index : llvm::seq(function.getNumArguments()))
      if (function.getArgAttr(index, hlo::kInitialValueAttribute) && !used.contains(hlo::kMhlo))
        used.insert(hlo::kStablehlo);
  return used;
}

/// `fallback` is the dialect of a module whose ops do not tell. `read` gives the module again, unless it is null.
std::unique_ptr<Frontend> frontendFor(Source& source, OwnedModule edge, Read read, const Dialect* fallback) {
  llvm::StringSet<> used = dialectsIn(*edge);
  if (used.contains(hlo::kChlo) && !used.contains(hlo::kMhlo)) used.insert(hlo::kStablehlo);
  const Dialect* found = llvm::find_if(kDialects, [&](const Dialect& row) { return used.contains(row.name); });
  if (found == std::end(kDialects) && (used.contains("tf") || used.contains("tf_executor")))
    return openTensorflowText(source, std::move(edge));
  return std::make_unique<WholeModel>(source, read, std::move(edge), found == std::end(kDialects) ? *fallback : *found);
}

/// Opens a format that is read into one module.
template <Read read, const Dialect* fallback = &kHub>
std::unique_ptr<Frontend> openWith(Source& source) {
  return frontendFor(source, read(source), read, fallback);
}

OwnedModule readTflite(Source& source) { return tflite::read(source.files().front(), source.context()); }

OwnedModule readText(Source& source) {
  OwnedModule module = parseMlirText(source.files().front(), source.context());
  try {
    normalizeTflText(*module);
  } catch (const Error& error) {
    fail("{}: {}", source.file().path(), error.what());
  }
  return module;
}

OwnedModule readKeras(Source& source) { return import::fromKeras(keras::read(source.files()), source.context()); }

OwnedModule readBytecode(Source& source) {
  try {
    return hlo::readPortable(source.file().text(), &source.context());
  } catch (const Error& error) {
    fail("{}: {}", source.file().path(), error.what());
  }
}

/// A file is of the first format that recognises it.
constexpr Format kFormats[] = {
    {"tflite", [](const MappedFile& file) { return tflite::isTflite(file.bytes()); }, openWith<readTflite, kDialects>},
    {"stablehlo", [](const MappedFile& file) { return hlo::isBytecode(file.text()); }, openWith<readBytecode>},
    {"keras", keras::isKeras, openWith<readKeras>,
     [](const MappedFile& file, const std::string&) { return keras::companionsOf(file); }},
    {Library::kFormat, Library::recognizes, Library::open},
    {"saved_model", savedmodel::recognizes, openSavedModel, savedmodel::companionsOf, /*takesTags=*/true},
    {"graphdef", graphdef::Graph::recognizes, openGraphDef},
    {"mlir", isMlirText, openWith<readText>},
};

} // namespace

std::unique_ptr<Frontend> openModule(Source& source, mlir::ModuleOp module) {
  return frontendFor(source, module.clone(), nullptr, &kHub);
}

const Format& formatOf(const MappedFile& file) {
  for (const Format& candidate : kFormats)
    if (candidate.recognizes(file)) return candidate;
  const auto names = llvm::map_range(kFormats, [](const Format& known) { return known.name; });
  const llvm::StringRef seems = describeStranger(file);
  fail("'{}' ({} bytes) is not a model: {}", file.path(), file.bytes().size(),
       seems.empty() ? "its content is in none of the formats " + llvm::join(llvm::to_vector(names), ", ")
                     : seems.str());
}

void registerEdgeDialects(mlir::DialectRegistry& registry) {
  // LiteRT's passes make constants of the arith dialect.
  registry.insert<tfl::TflDialect, mlir::arith::ArithDialect>();
  hlo::registerDialects(registry);
  tf::registerDialects(registry);
}

} // namespace tensmith::driver
