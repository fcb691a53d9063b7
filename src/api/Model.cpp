#include "api/Model.h"

#include "api/Options.h"
#include "api/Parcel.h"
#include "api/Tensors.h"
#include "api/TfliteTables.h"
#include "support/Text.h"

#include <unistd.h>

#include <filesystem>

namespace tensmith::api {
namespace {

/// Finds the files that a path stands for.
driver::Loading loadingFrom(const std::string& path, const LoadOptions& options) {
  driver::Loading loading = options.model.loading;
  // The working directory may change before the checkpoint is read.
  if (!loading.checkpoint.empty()) loading.checkpoint = std::filesystem::absolute(loading.checkpoint);
  try {
    const driver::Source source(path, loading);
    for (const driver::File& file : source.files())
      loading.files.push_back(options.map ? file : MappedFile::detach(file));
  } catch (const Error& error) {
    if (access(path.c_str(), R_OK) != 0) throw Failure(TENSMITH_ERROR_FILE, error.what());
    throw;
  }
  return loading;
}

/// The files and the checkpoint of an earlier load, with its tags unless the options have others.
driver::Loading loadingLike(driver::Loading earlier, const LoadOptions& options) {
  if (!options.model.loading.tags.empty()) earlier.tags = options.model.loading.tags;
  if (!options.model.loading.checkpoint.empty() && earlier.checkpoint.empty())
    misuse("a checkpoint can only be given with the path of a SavedModel");
  return earlier;
}

tensmith_status open(const tensmith_options* list, tensmith_model** handle,
                     llvm::function_ref<driver::Loading(const LoadOptions&)> find) {
  return guard([&] {
    *required(handle, "model") = nullptr;
    LoadOptions options;
    isolateAlone([&] {
      options = loadOptionsOf(list);
      options.model.loading = find(options);
    });
    *handle = new tensmith_model{std::make_shared<Model>(options.model)};
  });
}

llvm::StringRef bytesAt(const void* data, size_t size) {
  return size == 0 ? "" : llvm::StringRef(static_cast<const char*>(required(data, "data")), size);
}

} // namespace

void isolateAlone(const std::function<void()>& work) {
  Turn turn;
  const std::scoped_lock lock(turn);
  isolate(work);
}

Model::Model(const driver::Options& options) : loading_(options.loading) {
  const std::scoped_lock lock(turn_);
  isolate([&] { model_ = std::make_unique<driver::Model>(loading_.files.front()->path(), options); });
  formatName_ = model_->compiler().source().formatName();
}

Model::~Model() { dispose(std::move(model_)); }

void Model::refuse() { throw Failure(TENSMITH_ERROR_INTERNAL, "an earlier failure has left the model unusable"); }

llvm::ArrayRef<const char*> Model::signatures() {
  useIsolated([&](driver::Model& model) {
    if (!keyTexts_.empty()) return;
    driver::Compiler& compiler = model.compiler();
    keys_ = compiler.cache().remember(driver::Digest::of(compiler.key(), std::string("signatures")),
                                      [&] { return compiler.source().signatures(); });
    for (const std::string& key : keys_) keyTexts_.push_back(key.c_str());
  });
  return keyTexts_;
}

const TfliteTables& Model::tflite() {
  use([&](driver::Model&) {
    if (!tflite_) tflite_ = std::make_unique<TfliteTables>(loading_.files.front());
  });
  return *tflite_;
}

} // namespace tensmith::api

using namespace tensmith;
using namespace tensmith::api;

tensmith_status tensmith_model_load(const char* path, const tensmith_options* options, tensmith_model** model) {
  return open(options, model, [&](const LoadOptions& given) { return loadingFrom(required(path, "path"), given); });
}

tensmith_status tensmith_model_load_memory(const void* data, size_t size, const tensmith_options* options,
                                           tensmith_model** model) {
  return open(options, model, [&](const LoadOptions& given) {
    const llvm::StringRef bytes = bytesAt(data, size);
    if (isPackedModel(bytes)) return loadingLike(unpackModel(bytes), given);
    return loadingLike({.files = {decodeText(fileOf(bytes, "<memory>"))}}, given);
  });
}

tensmith_status tensmith_model_reopen(const tensmith_model* model, const tensmith_options* options,
                                      tensmith_model** other) {
  return open(options, other, [&](const LoadOptions& given) {
    return loadingLike(required(model, "model")->shared->loading(), given);
  });
}

void tensmith_model_destroy(tensmith_model* model) { delete model; }

const char* tensmith_model_format(const tensmith_model* model) {
  return model != nullptr ? model->shared->formatName().c_str() : nullptr;
}

tensmith_status tensmith_model_signatures(tensmith_model* model, const char* const** keys, size_t* count) {
  return guard([&] {
    const llvm::ArrayRef<const char*> found = required(model, "model")->shared->signatures();
    *required(keys, "keys") = found.data();
    *required(count, "count") = found.size();
  });
}

tensmith_status tensmith_model_pack(const tensmith_model* model, tensmith_bytes* packed) {
  return guard([&] {
    *required(packed, "packed") = {};
    *packed = handOut(packModel(required(model, "model")->shared->loading()));
  });
}

tensmith_status tensmith_model_reset_state(tensmith_model* model) {
  return guard([&] { required(model, "model")->shared->use([](driver::Model& own) { own.resetState(); }); });
}

tensmith_status tensmith_model_save_state(tensmith_model* model, tensmith_bytes* state) {
  return guard([&] {
    *required(state, "state") = {};
    required(model, "model")->shared->use([&](driver::Model& own) { *state = handOut(packState(own.savedState())); });
  });
}

tensmith_status tensmith_model_restore_state(tensmith_model* model, const void* data, size_t size) {
  return guard([&] {
    const std::vector<NamedTensor> values = unpackState(bytesAt(data, size));
    required(model, "model")->shared->use([&](driver::Model& own) { own.restoreState(values); });
  });
}

tensmith_status tensmith_model_tflite(tensmith_model* model, const tensmith_tflite** file) {
  return guard([&] {
    *required(file, "file") = nullptr;
    *file = &required(model, "model")->shared->tflite().file();
  });
}

tensmith_status tensmith_tflite_reset_variables(tensmith_model* model) {
  return guard([&] {
    const TfliteTables& tables = required(model, "model")->shared->tflite();
    model->shared->use([&](driver::Model& own) {
      own.state().reset([&](llvm::StringRef variable) { return tables.isVariableTensor(variable); });
    });
  });
}
