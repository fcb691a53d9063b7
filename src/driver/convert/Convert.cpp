#include "driver/convert/Convert.h"

#include "driver/convert/Outputs.h"
#include "driver/convert/SelfCheck.h"
#include "support/Stage.h"

#include <filesystem>

namespace tensmith::driver {
namespace {

/// The one that was asked for, and then those of the other signatures unless it chooses.
std::vector<Request> requestsFor(Source& source, const ConvertOptions& options) {
  const Request& asked = options.request;
  std::vector<Request> requests{asked};
  for (const std::string& key : options.otherSignatures)
    if (!llvm::is_contained(llvm::map_range(requests, std::mem_fn(&Request::signature)), key))
      requests.push_back({key});
  if (!asked.signature.empty() || !asked.outputs.empty()) return requests;
  std::vector<std::string> keys = source.signatures();
  // Keras saves its one signature under both keys.
  if (source.formatName() == "saved_model" && keys == std::vector<std::string>{"serving_default", "serve"})
    keys.pop_back();
  if (keys.size() < 2) return requests;
  requests.front().signature = keys.front();
  for (const std::string& key : llvm::drop_begin(keys)) requests.push_back({key});
  return requests;
}

void orderInputs(mlir::func::FuncOp entry, llvm::ArrayRef<Feed> feeds) {
  for (const Feed& feed : llvm::reverse(feeds)) {
    const mlir::BlockArgument input = entry.getArgument(Signature::of(entry).inputNamed(feed.name));
    std::ignore = entry.insertArgument(0, input.getType(), entry.getArgAttrDict(input.getArgNumber()), input.getLoc());
    mlir::Value(input).replaceAllUsesWith(entry.getArgument(0));
    std::ignore = entry.eraseArgument(input.getArgNumber());
  }
}

class Converter {
public:
  Converter(Model& model, const OutputFormat& format, const ConvertOptions& options)
      : model_(model), source_(model.compiler().source()), format_(format), options_(options),
        dialect_(outputDialectNamed(!options.dialect.empty() ? llvm::StringRef(options.dialect)
                                    : format.dialect.empty() ? source_.dialect()
                                                             : llvm::StringRef(format.dialect))),
        requests_(requestsFor(source_, options)) {
    if (!format.hasSignatures && !options.otherSignatures.empty())
      fail("a {} file holds one signature, but {} are asked for", format.extension, requests_.size());
    if (!format.hasSignatures) requests_.resize(1);
  }

  Conversion run(const std::string& path) {
    const Stage stage("converting");
    AtomicFile file(path);
    format_.write(converted()->get(), file);
    source_.releaseDeadWeights();
    for (const File& part : source_.files()) report_.sourceBytes += std::ssize(part->bytes());
    report_.resultBytes = static_cast<int64_t>(std::filesystem::file_size(file.temporaryPath()));
    for (const Request& request : requests_) report_.signatures.push_back(request.signature);
    if (options_.verify) verify(file.temporaryPath());
    file.commit();
    return std::move(report_);
  }

private:
  HeldModule converted() {
    if (dialect_.adapt != nullptr && dialect_.name == source_.dialect() && !options_.transform && !options_.rebuild &&
        options_.otherSignatures.empty())
      if (HeldModule edge = adapted()) return edge;
    try {
      return throughHub(requests_, options_.transform, report_.warnings);
    } catch (const Error&) {
      if (!options_.otherSignatures.empty() || !dropFailingSignatures()) throw;
    }
    return throughHub(requests_, options_.transform, report_.warnings);
  }

  HeldModule adapted() {
    const Request& request = options_.request;
    if (!source_.importsEachRequest() &&
        !(request.signature.empty() && request.outputs.empty() && request.feeds.empty()))
      Signature::of(passes::entryOf(source_.select(request)->get())).statedShapes(request.feeds);
    HeldModule edge = source_.edge(request);
    std::vector<std::string> warnings;
    if (!dialect_.adapt(edge->get(), {source_, options_, warnings, {}, format_.hasSignatures})) return nullptr;
    llvm::append_range(report_.warnings, warnings);
    return edge;
  }

  HeldModule throughHub(llvm::ArrayRef<Request> requests, const std::function<void(mlir::ModuleOp)>& transform,
                        std::vector<std::string>& allWarnings) {
    const HeldModule prepared = prepare(model_, requests, dialect_.keeps);
    if (options_.ordersInputs) orderInputs(passes::entryOf(prepared->get()), requests.front().feeds);
    if (transform) transform(prepared->get());
    if (transform && options_.verify) transformed_ = source_.hold(prepared->get().clone());
    std::vector<std::string> warnings;
    HeldModule result =
        source_.hold(dialect_.fromHub(prepared->get(), {source_, options_, warnings, model_.compiler().passOptions()}));
    llvm::append_range(allWarnings, warnings);
    return result;
  }

  /// A signature that was not asked for does not stand in the way of the default one. Returns whether any did.
  bool dropFailingSignatures() {
    const auto fails = [&](const Request& request) {
      try {
        std::vector<std::string> ignored;
        throughHub(request, nullptr, ignored);
        return false;
      } catch (const Error& error) {
        report_.warnings.push_back(format("the signature '{}' is left out: {}", request.signature, error.what()));
        return true;
      }
    };
    const size_t before = requests_.size();
    requests_.erase(std::remove_if(requests_.begin() + 1, requests_.end(), fails), requests_.end());
    return requests_.size() != before;
  }

  void verify(const std::string& path) {
    const Stage stage("checking");
    Options settings = model_.compiler().options();
    settings.loading = {};
    settings.cache = false;
    settings.dumpFolder.clear();
    Model result(path, settings);
    std::optional<Model> transformed;
    if (transformed_) transformed.emplace(transformed_->get(), settings);
    for (const Request& request : requests_) {
      const bool isFirst = &request == &requests_.front();
      const Verdict verdict =
          selfCheck(transformed ? *transformed : model_, transformed ? Request{request.signature} : request, result,
                    format_.hasSignatures, isFirst ? options_.samples : std::vector<NamedTensor>());
      report_.largestError = std::max(report_.largestError, verdict.error);
      report_.verified += verdict.obstacle.empty() ? 1 : 0;
      if (!verdict.obstacle.empty())
        report_.warnings.push_back(format("{} is not checked: {}",
                                          requests_.size() == 1 ? "the result" : format("'{}'", request.signature),
                                          verdict.obstacle));
    }
  }

  Model& model_;
  Source& source_;
  const OutputFormat& format_;
  const ConvertOptions& options_;
  const OutputDialect& dialect_;
  std::vector<Request> requests_;
  /// The hub module after ConvertOptions::transform.
  HeldModule transformed_;
  Conversion report_;
};

} // namespace

void checkOutput(const std::string& path, const ConvertOptions& options) {
  const OutputFormat& format = outputFormatOf(path + options.extension);
  const llvm::StringRef dialect = options.dialect;
  if (!dialect.empty() && !format.dialect.empty() && outputDialectNamed(dialect).name != format.dialect)
    fail("a {} file holds the {} dialect, not {}; write that to a .mlir file", format.extension, format.dialect,
         dialect);
}

Conversion convert(Model& model, const std::string& path, const ConvertOptions& options) {
  checkOutput(path, options);
  return Converter(model, outputFormatOf(path + options.extension), options).run(path);
}

HeldModule prepare(Model& model, llvm::ArrayRef<Request> requests, exporter::Keeps keeps) {
  Source& source = model.compiler().source();
  std::vector<HeldModule> selected;
  std::vector<exporter::Entry> entries;
  std::vector<passes::Variable> state;
  passes::Options options = model.compiler().passOptions();
  for (const Request& request : requests) {
    const mlir::ModuleOp module = selected.emplace_back(source.selectAheadOfTime(request))->get();
    entries.push_back({module, Signature::of(passes::entryOf(module)).statedShapes(request.feeds)});
    llvm::append_range(state, passes::initialState(module, {.rounding = options.rounding}));
  }
  HeldModule prepared = source.hold(exporter::gather(entries, state));
  selected.clear();
  state.clear();
  exporter::optimize(prepared->get(), keeps, options);
  source.releaseDeadWeights();
  return prepared;
}

} // namespace tensmith::driver
