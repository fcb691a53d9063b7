// tensmith compare
#include "cli/commands/Commands.h"
#include "driver/inspect/AddedErrors.h"

namespace tensmith::cli {
namespace {

struct CompareArguments : Arguments {
  std::string otherModel;
  double tolerance = 1e-4;
  bool check = false;
};

using Row = driver::Comparison::Row;

json::Value jsonRows(llvm::ArrayRef<Row> rows, double tolerance) {
  return jsonList(rows, [&](const Row& row) {
    return json::Object{{"name", jsonText(row.name)},
                        {"type", row.difference.description},
                        {"max_error", jsonNumber(row.difference.error)},
                        {"max_value", row.difference.magnitude},
                        {"differing", row.difference.differing},
                        {"agrees", row.difference.within(tolerance)}};
  });
}

void printRows(const std::string& title, llvm::ArrayRef<Row> rows, double tolerance) {
  if (rows.empty()) return;
  Table table("lrrrll");
  table.add({"", "max error", "max value", "differing", "type", title});
  for (const auto& [name, difference] : rows)
    table.add({difference.within(tolerance) ? "" : "!", decimal(difference.error, 3), decimal(difference.magnitude, 3),
               std::to_string(difference.differing), difference.description, name});
  table.print();
  printLine("");
}

json::Value jsonRanking(llvm::ArrayRef<Row> rows) {
  return jsonList(rows, [&](const Row& row) {
    return json::Object{{"name", jsonText(row.name)},
                        {"relative_rms_error", jsonNumber(row.difference.relativeError())},
                        {"max_error", jsonNumber(row.difference.error)}};
  });
}

void printRanking(llvm::ArrayRef<Row> rows) {
  constexpr size_t kMostShown = 20;
  if (rows.empty()) return;
  Table table("rrl");
  table.add({"adds rms", "max error", "layer, on the same inputs in both models"});
  for (const auto& [name, difference] : rows.take_front(kMostShown))
    table.add({decimal(100 * difference.relativeError(), 3) + "%", decimal(difference.error, 3), name});
  table.print();
  printLine("");
}

void compare(const CompareArguments& arguments) {
  const bool twoModels = !arguments.otherModel.empty();
  driver::Options otherOptions = arguments.options;
  otherOptions.dumpFolder.clear();
  if (!twoModels) otherOptions.engine = driver::Engine::Reference;
  driver::Model first(arguments.model, arguments.options);
  driver::Model second(twoModels ? arguments.otherModel : arguments.model, otherOptions);
  const driver::Selection selection = selectionOf(arguments);
  const driver::Tensors inputs = readOrSampleInputs(arguments, driver::Function(first, selection));
  const auto [layers, outputs] = driver::compare(first, second, selection, inputs);

  std::vector<std::string> apart;
  for (const Row& row : llvm::concat<const Row>(layers, outputs))
    if (!row.difference.within(arguments.tolerance)) apart.push_back(row.name);
  const std::vector<Row> ranking =
      twoModels && !apart.empty() ? driver::addedErrors(first, second, selection, inputs, layers) : std::vector<Row>();
  const std::string compared =
      format("{} and {}", counted(std::ssize(layers), "layer"), counted(std::ssize(outputs), "output"));
  const std::string verdict =
      apart.empty() ? format("{} agree", compared)
                    : format("{} of {} differ; the first is '{}'", apart.size(), compared, printable(apart[0]));
  if (arguments.json) {
    printJson(json::Object{{"layers", jsonRows(layers, arguments.tolerance)},
                           {"outputs", jsonRows(outputs, arguments.tolerance)},
                           {"ranking", jsonRanking(ranking)},
                           {"agrees", apart.empty()}});
  } else {
    printRows("layer", layers, arguments.tolerance);
    printRows("output", outputs, arguments.tolerance);
    printRanking(ranking);
    printLine("{}", verdict);
  }
  if (arguments.check && !apart.empty()) throw Error(verdict);
}

} // namespace

Action declareCompare(Flags& flags) {
  auto& arguments = flags.keep<CompareArguments>();
  arguments.declareModel(flags);
  flags.text("OTHER", "", arguments.otherModel, "A second model (default: MODEL in the interpreter)");
  arguments.declareInputs(flags);
  arguments.declareShapes(flags);
  flags.number("--tolerance", "T", arguments.tolerance, 0, 1'000'000,
               "The error allowed in floats, as a share of the tensor's largest value (default: 1e-4)");
  flags.flag("--check", arguments.check, "Exit with status 1 if anything differs by more");
  arguments.declareJson(flags);
  arguments.declareExecution(flags);
  flags.examples(
      {"tensmith compare model.tflite --check", "tensmith compare model.keras model.tflite --input image=x.npy"});
  return [&arguments] { compare(arguments); };
}

} // namespace tensmith::cli
