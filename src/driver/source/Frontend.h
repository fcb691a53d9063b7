// The formats that a model may have, and the way from each to the hub.
#pragma once

#include "import/Request.h"
#include "passes/Pipeline.h"
#include "support/MappedFile.h"

#include <mlir/IR/DialectRegistry.h>

namespace tensmith::driver {

class Source;
using import::Feed;
using import::Request;
using File = std::shared_ptr<const MappedFile>;

/// Something that a file says of itself or of a signature, such as its tags.
struct Fact {
  std::string name, value;
};

/// A model that has been read. Whatever it keeps of the context's constants, it keeps through Source::hold.
class Frontend {
public:
  Frontend() = default;
  Frontend(const Frontend&) = delete;
  Frontend& operator=(const Frontend&) = delete;
  virtual ~Frontend() = default;

  /// "tfl", "tf", "stablehlo", "mhlo" or "hub".
  virtual llvm::StringRef dialect() const = 0;
  /// The model in that dialect.
  virtual passes::OwnedModule edge(const Request& request) = 0;
  virtual passes::OwnedModule import(const Request& request) = 0;

  /// If not empty, a module is imported for each request and has only the signature that it names. The first of
  /// these keys is the default.
  virtual std::vector<std::string> separateSignatures() { return {}; }
  /// Whether import() gives this request a module of its own.
  virtual bool importsApart(const Request&) { return !separateSignatures().empty(); }
  /// What an input, by its tensor's own name, would hold if it were not fed; absent unless that is a constant.
  virtual Tensor defaultOf(llvm::StringRef /*input*/) { return {}; }
  /// Of the file if `signature` is empty.
  virtual std::vector<Fact> facts(llvm::StringRef /*signature*/) { return {}; }
};

struct Format {
  llvm::StringLiteral name;
  bool (*recognizes)(const MappedFile& file);
  std::unique_ptr<Frontend> (*open)(Source& source);
  /// The other files that belong to the model, if there can be any.
  std::vector<File> (*companions)(const MappedFile& file, const std::string& checkpoint) = nullptr;
  /// Whether Loading's tags and checkpoint mean anything to it.
  bool takesTags = false;
};

/// For a copy of a module in any of the dialects.
std::unique_ptr<Frontend> openModule(Source& source, mlir::ModuleOp module);

/// Throws unless the file's content is that of a known format.
const Format& formatOf(const MappedFile& file);

/// Every dialect that a model's text may use, besides the hub.
void registerEdgeDialects(mlir::DialectRegistry& registry);

} // namespace tensmith::driver
