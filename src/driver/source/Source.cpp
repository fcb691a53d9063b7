#include "driver/source/Source.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "driver/source/Library.h"
#include "driver/source/Lookup.h"
#include "driver/source/Signature.h"
#include "support/Stage.h"

#include <llvm/Support/Path.h>

namespace tensmith::driver {
namespace {

/// A file is hashed in pieces, so that a large one never lies in memory whole.
constexpr size_t kDigestPieceBytes = size_t{16} << 20;

Digest digestOf(const Request& request) {
  Digest digest = Digest::of(request.signature, request.outputs);
  for (const auto& [name, shape, value, isAssumed] : request.feeds)
    digest = Digest::of(digest, name, shape, value, isAssumed);
  for (const Feed& variable : request.variables) digest = Digest::of(digest, variable.name, variable.shape);
  return digest;
}

constexpr Format kInMemory{"module", nullptr, nullptr};

} // namespace

Source::Source(mlir::ModuleOp module)
    : files_{MappedFile::copyOf({}, "module")}, format_(kInMemory), borrowedContext_(module.getContext()) {
  frontend_ = openModule(*this, module);
}

Source::Source(const std::string& path, Loading loading)
    : files_(loading.files.empty() ? std::vector{openModel(path)} : loading.files), loading_(std::move(loading)),
      format_(formatOf(file())) {
  if (!format_.takesTags && (!loading_.tags.empty() || !loading_.checkpoint.empty()))
    fail("'{}' is not a SavedModel, so it has no tags and takes no checkpoint", path);
  if (format_.companions != nullptr && loading_.files.empty())
    llvm::append_range(files_, format_.companions(file(), loading_.checkpoint));
}

Source::Source(std::vector<File> files, mlir::MLIRContext& context)
    : files_(std::move(files)), format_(formatOf(file())), borrowedContext_(&context) {}

Digest Source::digest() {
  if (digest_) return *digest_;
  Digest digest = Digest::of(loading_.tags, loading_.checkpoint);
  for (const File& part : files_) {
    if (part != files_.front()) digest = Digest::of(digest, llvm::sys::path::filename(part->path()).str());
    for (llvm::StringRef rest = part->text(); !rest.empty(); rest = rest.substr(kDigestPieceBytes)) {
      digest = Digest::of(digest, Digest::ofBytes(rest.take_front(kDigestPieceBytes)));
      part->evict();
    }
  }
  return digest_.emplace(digest);
}

Library* Source::library() { return format_.name == Library::kFormat ? &static_cast<Library&>(frontend()) : nullptr; }

std::vector<std::string> Source::signatures() {
  std::vector<std::string> keys = frontend().separateSignatures();
  if (!keys.empty()) return keys;
  mlir::ModuleOp whole = module()->get();
  const auto preferred = whole->getAttrOfType<mlir::FlatSymbolRefAttr>(hub::kDefaultEntryAttribute);
  for (mlir::func::FuncOp function : whole.getOps<mlir::func::FuncOp>())
    if (function.isPublic())
      keys.insert(preferred && preferred.getValue() == function.getName() ? keys.begin() : keys.end(),
                  function.getName().str());
  return keys;
}

HeldModule Source::module(const Request& request) {
  const Digest key = frontend().importsApart(request) ? digestOf(request) : Digest();
  if (!module_ || key != moduleKey_) {
    const Stage stage("reading the model");
    module_ = hold(frontend().import(request));
    moduleKey_ = key;
  }
  return module_;
}

HeldModule Source::select(const Request& request) {
  return hold(passes::select(module(request)->get(), request.signature, request.outputs));
}

HeldModule Source::selectAheadOfTime(Request request) {
  for (;;) {
    HeldModule selected = select(request);
    if (!passes::hasPendingOps(selected->get())) return selected;
    mlir::func::FuncOp entry = passes::entryOf(selected->get());
    const Signature signature = Signature::of(entry);
    const size_t fed = request.feeds.size();
    // Sizes may stay free if the ops can do without them.
    std::vector<unsigned> positions = passes::shapeDecidingInputs(entry);
    const auto isFree = [&](unsigned position) { return !entry.getArgAttr(position, hub::kWantedAttribute); };
    if (!llvm::all_of(positions, isFree)) std::erase_if(positions, isFree);
    for (const unsigned position : positions) {
      const Port& port = signature.inputs[position];
      const auto isFixed = [&](const Feed& feed) { return feed.name == port.name() && feed.value; };
      if (const Tensor own = defaultOf(port.names.back());
          own && port.admits(own.shape()) && llvm::none_of(request.feeds, isFixed))
        request.feeds.push_back({port.name(), Shape(own.shape()), own, /*isAssumed=*/true});
    }
    if (request.feeds.size() == fed) return selected;
  }
}

mlir::MLIRContext& Source::context() {
  if (borrowedContext_ != nullptr) return *borrowedContext_;
  if (!context_) {
    mlir::DialectRegistry registry;
    registerEdgeDialects(registry);
    context_ = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
    context_->loadDialect<hub::HubDialect>();
  }
  return *context_;
}

Frontend& Source::frontend() {
  if (!frontend_) frontend_ = format_.open(*this);
  return *frontend_;
}

HeldModule Source::hold(passes::OwnedModule module) {
  std::erase_if(held_, [](const auto& earlier) { return earlier.expired(); });
  HeldModule held = std::make_shared<const passes::OwnedModule>(std::move(module));
  held_.push_back(held);
  return held;
}

void Source::releaseDeadWeights() {
  if (borrowedContext_ != nullptr) return;
  llvm::SmallVector<mlir::Operation*> roots;
  for (const auto& weak : held_)
    if (const HeldModule module = weak.lock()) roots.push_back(module->get());
  if (!roots.empty()) hub::releaseDeadBlobs(roots);
  evictFiles();
}

void Source::evictFiles() const {
  for (const File& part : files_) part->evict();
}

} // namespace tensmith::driver
