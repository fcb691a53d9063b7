// How a command declares its flags. Only Flags.cpp sees the parser's library, which is slow to compile.
#pragma once

#include <charconv>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace tensmith::cli {

inline constexpr int kBadData = 1;
inline constexpr int kBadUsage = 2;

using Text = const std::string&;

/// Thrown for a flag that is wrong whatever the model is, while parsing or later. The exit status is kBadUsage.
class UsageError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <class Number>
bool parseNumber(Text text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

class Flag {
public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag required() const;
  Flag excludes(Flag other) const;
  Flag fromEnvironment(Text variable) const;

private:
  CLI::Option* option_;
};

/// The flags of one command. A name without dashes is positional, and one with commas has aliases.
class Flags {
public:
  explicit Flags(CLI::App& app) : app_(app) {}

  /// A place for the values of flags, which lasts until the command has run.
  template <class Values>
  Values& keep() {
    return *static_cast<Values*>(kept_.emplace_back(std::make_shared<Values>()).get());
  }

  Flag flag(Text name, bool& value, Text help);
  Flag flag(Text name, const std::function<void()>& set, Text help);
  /// A flag that may be followed by true or false.
  Flag truth(Text name, bool& value, Text help);
  Flag text(Text name, Text placeholder, std::string& value, Text help);
  /// A flag whose text may be left out, and then is `bare`.
  Flag optionalText(Text name, Text placeholder, std::string& value, Text bare, Text help);
  /// Calls `take` for each occurrence. It may throw a UsageError.
  Flag each(Text name, Text placeholder, const std::function<void(Text)>& take, Text help);
  /// Tells `take` the position of the chosen word.
  Flag choice(Text name, const std::vector<std::string>& words, const std::function<void(size_t)>& take, Text help);
  /// Tells `take` whether the second of two words was chosen. The first is the default.
  Flag either(Text name, Text first, Text second, const std::function<void(bool)>& take, Text help);

  template <class Number>
  Flag number(Text name, Text placeholder, Number& value, int64_t least, int64_t most, Text help) {
    const auto take = [&value, least, most](Text given) {
      if (!parseNumber(given, value) || !(value >= static_cast<Number>(least) && value <= static_cast<Number>(most)))
        throw UsageError("expected a number from " + std::to_string(least) + " to " + std::to_string(most) +
                         ", but found '" + given + "'");
    };
    return each(name, placeholder, take, help);
  }

  /// Command lines that the help ends with.
  void examples(const std::vector<std::string>& lines);

private:
  CLI::App& app_;
  std::vector<std::shared_ptr<void>> kept_;
};

/// What a command does once its flags are parsed.
using Action = std::function<void()>;

struct Command {
  const char* name;
  const char* description;
  /// Null for a command that is only listed in the help, and parses its arguments itself.
  Action (*declare)(Flags& flags);
};

/// Runs the command that the arguments name. Returns the exit status; errors other than those of usage pass through.
int runCommand(std::span<const Command> commands, int argc, char** argv);
/// Runs one command on these words, and prints nothing of its own. Throws a UsageError for bad ones.
void runWithFlags(std::vector<std::string> words, const std::function<Action(Flags&)>& declare);

} // namespace tensmith::cli
