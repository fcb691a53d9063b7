#include "cli/Flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <deque>
#include <iostream>

namespace tensmith::cli {

Flag Flag::required() const { return Flag(option_->required()); }
Flag Flag::excludes(Flag other) const { return Flag(option_->excludes(other.option_)); }
Flag Flag::fromEnvironment(Text variable) const { return Flag(option_->envname(variable)); }

Flag Flags::flag(Text name, bool& value, Text help) { return Flag(app_.add_flag(name, value, help)); }

Flag Flags::flag(Text name, const std::function<void()>& set, Text help) {
  return Flag(app_.add_flag_callback(name, set, help));
}

Flag Flags::truth(Text name, bool& value, Text help) {
  return Flag(app_.add_option(name, value, help)->expected(0, 1)->default_str("true")->type_name("[BOOL]"));
}

Flag Flags::text(Text name, Text placeholder, std::string& value, Text help) {
  return Flag(app_.add_option(name, value, help)->type_name(placeholder));
}

Flag Flags::optionalText(Text name, Text placeholder, std::string& value, Text bare, Text help) {
  const auto take = [&value, bare](Text given) { value = given.empty() ? bare : given; };
  return Flag(
      app_.add_option_function<std::string>(name, take, help)->expected(0, 1)->type_name("[" + placeholder + "]"));
}

Flag Flags::each(Text name, Text placeholder, const std::function<void(Text)>& take, Text help) {
  // The parser puts the flag's name before the message of its own exception.
  const auto guarded = [take](Text given) {
    try {
      take(given);
    } catch (const UsageError& error) {
      throw CLI::ValidationError(error.what());
    }
  };
  return Flag(app_.add_option(name)->description(help)->type_name(placeholder)->take_all()->each(guarded));
}

Flag Flags::choice(Text name, const std::vector<std::string>& words, const std::function<void(size_t)>& take,
                   Text help) {
  std::string placeholder, listed;
  for (size_t index = 0; index < words.size(); ++index) {
    placeholder += (index == 0 ? "" : "|") + words[index];
    listed += (index == 0 ? "" : index + 1 == words.size() ? " or " : ", ") + words[index];
  }
  const auto choose = [=](Text given) {
    const auto found = std::ranges::find(words, given);
    if (found == words.end()) throw UsageError("expected " + listed + ", but found '" + given + "'");
    take(found - words.begin());
  };
  return each(name, placeholder, choose, help);
}

Flag Flags::either(Text name, Text first, Text second, const std::function<void(bool)>& take, Text help) {
  return choice(name, {first, second}, [take](size_t index) { take(index == 1); }, help + " (default: " + first + ")");
}

void Flags::examples(const std::vector<std::string>& lines) {
  std::string footer = "Examples:";
  for (Text line : lines) footer += "\n  " + line;
  app_.footer(footer);
}

int runCommand(std::span<const Command> commands, int argc, char** argv) {
  CLI::App program("Tensmith compiles TensorFlow-family models to native code, and runs them.", "tensmith");
  program.set_version_flag("--version", "tensmith " TENSMITH_VERSION);
  program.require_subcommand(1);
  std::deque<Flags> flags;
  Action chosen;
  for (const Command& command : commands) {
    CLI::App& app = *program.add_subcommand(command.name, command.description);
    if (command.declare != nullptr)
      app.callback([&chosen, action = command.declare(flags.emplace_back(app))] { chosen = action; });
  }
  // Set last, since a command inherits the footer that the program has when it is added.
  Flags(program).examples({"tensmith show model.keras", "tensmith run model.keras --input image=x.npy",
                           "tensmith compile model.keras -o net", "tensmith convert --help"});
  const auto refuse = [&](const std::exception& error) {
    if (!program.get_subcommands().empty())
      std::cerr << "error: " << error.what() << "\nSee 'tensmith " << program.get_subcommands()[0]->get_name()
                << " --help'.\n";
    else
      std::cerr << "error: " << (argc > 1 ? "'" + std::string(argv[1]) + "' is not a command" : "a command is needed")
                << "\n\n"
                << program.help();
    return kBadUsage;
  };
  try {
    program.parse(argc, argv);
    chosen();
    return 0;
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    return refuse(error);
  } catch (const UsageError& error) {
    return refuse(error);
  }
}

void runWithFlags(std::vector<std::string> words, const std::function<Action(Flags&)>& declare) {
  CLI::App app;
  app.set_help_flag();
  Flags flags(app);
  const Action action = declare(flags);
  // The parser takes them from the back.
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  action();
}

} // namespace tensmith::cli
