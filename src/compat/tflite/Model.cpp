// Versions, models, and the options of an interpreter.
#include "compat/tflite/Interpreter.h"

#include <tensorflow/lite/c/c_api_experimental.h>
#include <tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h>

using namespace tensmith::lite;

/// TFLite's own also starts with a pointer, by which ours is told from it.
struct TfLiteDelegate {
  const void* mark;
  int32_t threads;
};

namespace {

constexpr const char* kVersion = "2.19.0";
constexpr int kSchemaVersion = 3;
constexpr char kDelegateMark = 0;

template <class Load>
TfLiteModel* createModel(const Reporter& reporter, Load load) {
  return reporter.make([&] {
    tensmith_model* loaded = nullptr;
    // It only holds the bytes for its interpreters, and the reference engine spares it the hashing of them.
    check(load(optionsOf({{"engine", "reference"}}).get(), &loaded));
    ModelHandle handle(loaded);
    const tensmith_tflite* file = nullptr;
    check(tensmith_model_tflite(loaded, &file));
    return new TfLiteModel{std::move(handle)};
  });
}

} // namespace

const char* TfLiteVersion() { return kVersion; }
const char* TfLiteExtensionApisVersion() { return kVersion; }
int TfLiteSchemaVersion() { return kSchemaVersion; }

TfLiteModel* TfLiteModelCreate(const void* data, size_t size) {
  return TfLiteModelCreateWithErrorReporter(data, size, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* data, size_t size, TfLiteReporter reporter,
                                                void* user_data) {
  return createModel({reporter, user_data}, [&](const tensmith_options* options, tensmith_model** model) {
    return tensmith_model_load_memory(data, size, options, model);
  });
}

TfLiteModel* TfLiteModelCreateFromFile(const char* path) {
  return TfLiteModelCreateFromFileWithErrorReporter(path, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path, TfLiteReporter reporter, void* user_data) {
  return createModel({reporter, user_data}, [&](const tensmith_options* options, tensmith_model** model) {
    return tensmith_model_load(path, options, model);
  });
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() { return new (std::nothrow) TfLiteInterpreterOptions; }

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options) {
  return new (std::nothrow) TfLiteInterpreterOptions(*options);
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads) {
  options->threads = threads;
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options, TfLiteReporter reporter,
                                              void* user_data) {
  options->reporter = {reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable) {
  options->cancellable = enable;
  return kTfLiteOk;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options, TfLiteOpaqueDelegate* delegate) {
  if (delegate != nullptr && delegate->mark == &kDelegateMark) options->delegateThreads = delegate->threads;
}

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions*, TfLiteOperator*) {}
void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions*, int32_t, const TfLiteRegistration*, int32_t,
                                          int32_t) {}
void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions*, const char*, const TfLiteRegistration*, int32_t,
                                         int32_t) {}
void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions*, bool) {}
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions*, bool) {}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault() { return {}; }

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  return new (std::nothrow) TfLiteDelegate{&kDelegateMark, options != nullptr ? options->num_threads : 1};
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) { delete delegate; }
