#include "api/Options.h"

#include "api/Isolation.h"
#include "api/Tensors.h"
#include "cli/Arguments.h"

namespace tensmith::api {

const tensmith_options& listOf(const tensmith_options* options) {
  static const auto* const none = new tensmith_options;
  return options != nullptr ? *options : *none;
}

std::vector<std::string> wordsOf(const tensmith_options& options) {
  std::vector<std::string> words;
  for (const auto& [name, value] : options.flags) {
    // Joined to its flag, a value may start with a dash; but the parser takes an empty one only as a word.
    words.push_back(format("--{}{}{}", name, value && !value->empty() ? "=" : "", value.value_or("")));
    if (value && value->empty()) words.emplace_back();
  }
  return words;
}

LoadOptions loadOptionsOf(const tensmith_options* options) {
  const tensmith_options& list = listOf(options);
  if (!list.inputs.empty() || !list.calibration.empty()) misuse("loading a model takes no tensors among its options");
  cli::Arguments arguments;
  bool map = false;
  cli::runWithFlags(wordsOf(list), [&](cli::Flags& flags) -> cli::Action {
    arguments.declareLoading(flags);
    arguments.declareExecution(flags);
    flags.flag("--map", map, "");
    return [] {};
  });
  arguments.options.isolate = isolate;
  return {std::move(arguments.options), map};
}

} // namespace tensmith::api

using namespace tensmith::api;

tensmith_options* tensmith_options_create() { return new (std::nothrow) tensmith_options; }
void tensmith_options_destroy(tensmith_options* options) { delete options; }

tensmith_status tensmith_options_add(tensmith_options* options, const char* flag, const char* value) {
  return guard([&] {
    const llvm::StringRef name = required(flag, "flag");
    if (name.empty() || name.starts_with("-") || name.contains('='))
      misuse("an option's name has no dashes before it and no value, but is '{}'", name);
    required(options, "options")
        ->flags.push_back({name.str(), value != nullptr ? std::optional<std::string>(value) : std::nullopt});
  });
}

tensmith_status tensmith_options_add_tensor(tensmith_options* options, const char* flag, const char* name,
                                            const tensmith_tensor* tensor) {
  return guard([&] {
    const llvm::StringRef role = required(flag, "flag");
    if (role != "input" && role != "calibration") misuse("a tensor is for 'input' or 'calibration', not '{}'", role);
    auto& list = role == "input" ? required(options, "options")->inputs : required(options, "options")->calibration;
    list.push_back({required(name, "name"), borrow(*required(tensor, "tensor")).clone()});
  });
}
