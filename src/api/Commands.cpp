// Shows, converts and compiles a loaded model with the command line's own commands.
#include "cli/commands/Commands.h"

#include "api/Model.h"
#include "api/Options.h"
#include "api/Tensors.h"
#include "cli/Embedding.h"

namespace tensmith::api {
namespace {

/// `destination` is null for a command that writes no file.
tensmith_status runCommand(cli::Action (*declare)(cli::Flags&), const tensmith_model* model,
                           const char* const* destination, const tensmith_options* options, tensmith_bytes* report,
                           tensmith_bytes* warnings) {
  return guard([&] {
    for (tensmith_bytes* text : {report, warnings})
      if (text != nullptr) *text = {};
    const tensmith_options& list = listOf(options);
    cli::Embedding embedding{required(model, "model")->shared->loading(), list.inputs, list.calibration};
    std::vector<std::string> words = wordsOf(list);
    if (destination != nullptr) {
      if (*required(*destination, "path") == '\0') misuse("the path to write is empty");
      words.push_back(format("-o{}", *destination));
    }
    words.insert(words.end(), {"--", embedding.loading.files.front()->path()});
    isolateAlone([&] {
      // The thread ends with the command.
      cli::Embedding::current = &embedding;
      cli::runWithFlags(words, declare);
    });
    if (report != nullptr) *report = handOut(embedding.report);
    if (warnings != nullptr) *warnings = handOut(embedding.warnings);
  });
}

} // namespace
} // namespace tensmith::api

using namespace tensmith;

tensmith_status tensmith_show(const tensmith_model* model, const tensmith_options* options, tensmith_bytes* report) {
  return api::runCommand(cli::declareShow, model, nullptr, options, report, nullptr);
}

tensmith_status tensmith_convert(const tensmith_model* model, const char* path, const tensmith_options* options,
                                 tensmith_bytes* report, tensmith_bytes* warnings) {
  return api::runCommand(cli::declareConvert, model, &path, options, report, warnings);
}

tensmith_status tensmith_compile(const tensmith_model* model, const char* path, const tensmith_options* options,
                                 tensmith_bytes* report, tensmith_bytes* warnings) {
  return api::runCommand(cli::declareCompile, model, &path, options, report, warnings);
}
