// tensmith bench
#include "cli/commands/Commands.h"
#include "cli/commands/Page.h"
#include "support/Stage.h"

#include <iostream>

namespace tensmith::cli {
namespace {

struct BenchArguments : Arguments {
  double seconds = 1;
  bool serve = false;
  PageDestination page;
};

using driver::Profile;
using driver::Seconds;

double milliseconds(Seconds time) { return time.count() * 1e3; }

std::string duration(Seconds time) {
  if (time.count() >= 1) return format("{:f2} s", time.count());
  return time.count() >= 1e-3 ? format("{:f2} ms", milliseconds(time)) : format("{:f2} us", time.count() * 1e6);
}

/// From opening the model's file to being ready to run.
struct Start {
  Seconds time;
  bool cached;
};

/// Only a profile knows how often the kernels in a loop are called. Without one, each counts once.
double operationsOf(const Profile& profile, const std::optional<Rates>& rates) {
  double sum = 0;
  for (const Profile::Kernel& kernel : profile.kernels)
    sum += rates ? rates->operationsOf(kernel) : static_cast<double>(kernel.summary.operations);
  return sum;
}

json::Object jsonProgram(const Start& start, const Profile& profile, const std::optional<Rates>& rates) {
  const auto interpreted = [&](const Profile::InterpretedOp& op) {
    json::Object object = jsonOp(op);
    if (rates) object["ms"] = milliseconds(rates->timeOf(op.time));
    return object;
  };
  return json::Object{{"compile_ms", milliseconds(start.time)},
                      {"cached", start.cached},
                      {"arena_bytes", profile.arenaBytes},
                      {"weight_bytes", profile.weightBytes},
                      {"operations", static_cast<int64_t>(std::llround(operationsOf(profile, rates)))},
                      {"interpreted", jsonList(profile.interpreted, interpreted)}};
}

json::Value jsonResult(const Start& start, const driver::Timing& timing, const Profile& profile,
                       const std::optional<Rates>& rates) {
  json::Object object = jsonProgram(start, profile, rates);
  object["median_ms"] = milliseconds(timing.median);
  object["min_ms"] = milliseconds(timing.fastest);
  object["runs"] = timing.runs;
  if (!rates) return object;
  object["peak_f32_gflops"] = rates->floatPeak / 1e9;
  object["peak_int8_gops"] = rates->integerPeak / 1e9;
  object["peak_share"] = rates->peakShareOf(profile, timing.median);
  object["kernels"] = jsonList(profile.kernels, [&](const Profile::Kernel& kernel) {
    return json::Object{{"name", jsonText(kernel.summary.name)},
                        {"layers", jsonList(kernel.summary.layers, jsonText)},
                        {"integer", kernel.summary.integer},
                        {"operations", kernel.summary.operations},
                        {"calls", rates->callsOf(kernel.time)},
                        {"fastest_call_ms", milliseconds(kernel.time.fastest)},
                        {"ms", milliseconds(rates->timeOf(kernel.time))},
                        {"gflops", rates->gigaflopsOf(kernel)},
                        {"peak_share", rates->peakShareOf(kernel)}};
  });
  return object;
}

/// Converters join the names of all ops that they fuse, which makes hundreds of characters. The JSON has them whole.
std::string describeLayers(llvm::ArrayRef<std::string> layers) {
  constexpr size_t kMostShown = 3, kLongestName = 48;
  std::vector<std::string> shown;
  for (const llvm::StringRef layer : layers.take_front(kMostShown)) {
    const llvm::StringRef name = layer.split(';').first;
    shown.push_back((name.size() > kLongestName ? "..." : "") + name.take_back(kLongestName).str());
  }
  if (layers.size() > kMostShown) shown.push_back(format("and {} more", layers.size() - kMostShown));
  return llvm::join(shown, ", ");
}

void printProfile(const Profile& profile, const Rates& rates) {
  Table table("rrrrrll");
  table.add({"us", "share", "calls", "GFLOP/s", "of peak", "kernel", "layers"});
  const auto add = [&](const loader::KernelTime& time, std::vector<std::string> cells) {
    cells.insert(cells.begin(), {format("{:f1}", rates.timeOf(time).count() * 1e6),
                                 format("{:p1}", rates.shareOf(time)), decimal(rates.callsOf(time))});
    table.add(std::move(cells));
  };
  for (const Profile::Kernel& kernel : profile.kernels) {
    const bool counts = kernel.summary.operations > 0;
    add(kernel.time, {counts ? format("{:f1}", rates.gigaflopsOf(kernel)) : "",
                      counts ? format("{:p0}", rates.peakShareOf(kernel)) : "", kernel.summary.name,
                      describeLayers(kernel.summary.layers)});
  }
  for (const Profile::InterpretedOp& op : profile.interpreted)
    add(op.time, {"", "", "interpreted " + op.kind, describeLayers(op.node)});
  table.print();
  printLine("");
}

void printResult(const Start& start, const driver::Timing& timing, const Profile& profile,
                 const std::optional<Rates>& rates) {
  if (rates) printProfile(profile, *rates);
  Table table("ll");
  table.add({"median", format("{} (fastest {}, {})", duration(timing.median), duration(timing.fastest),
                              counted(timing.runs, "run"))});
  table.add({"compile", duration(start.time) + (start.cached ? ", from the cache" : "")});
  if (const double operations = operationsOf(profile, rates); operations > 0)
    table.add({"arithmetic", format("{} a run, {}", quantity(operations, "FLOP"),
                                    quantity(operations / timing.median.count(), "FLOP/s"))});
  if (rates)
    table.add({"peak", format("{:p0} reached; one thread does {} in f32 and {} in int8",
                              rates->peakShareOf(profile, timing.median), quantity(rates->floatPeak, "FLOP/s"),
                              quantity(rates->integerPeak, "OP/s"))});
  table.add({"memory", format("{} of weights, {} of scratch", quantity(static_cast<double>(profile.weightBytes), "B"),
                              quantity(static_cast<double>(profile.arenaBytes), "B"))});
  table.add({"interpreted", describe(profile.interpreted)});
  table.print();
}

void serve(driver::Call& call, const Start& start) {
  const auto answer = [](json::Object object) {
    printLine("{}", json::Value(std::move(object)));
    flushOutput();
  };
  answer(jsonProgram(start, call.profile(), std::nullopt));
  for (std::string line; std::getline(std::cin, line);) {
    int64_t runs = 0;
    if (llvm::StringRef(line).trim().getAsInteger(10, runs) || runs < 1)
      fail("expected a positive number of runs on standard input, but found '{}'", printable(line));
    answer(json::Object{{"runs", runs}, {"total_ms", milliseconds(driver::timeOf([&] { call.run(runs); }))}});
  }
}

void bench(const BenchArguments& arguments) {
  std::optional<driver::Model> model;
  std::optional<driver::Function> function;
  std::optional<driver::Call> call;
  Seconds startTime = driver::timeOf(
      [&] { function.emplace(model.emplace(arguments.model, arguments.options), selectionOf(arguments)); });
  const driver::Tensors inputs = readOrSampleInputs(arguments, *function);
  startTime += driver::timeOf([&] { call.emplace(*function, inputs); });
  {
    const Stage stage("warming up");
    call->run();
  }
  const driver::Activity activity = model->compiler().activity();
  const Start start{startTime, activity.loaded > 0 && activity.compiled == 0};
  writeOutputs(arguments, function->signature(), call->outputs());
  if (arguments.serve) return serve(*call, start);

  call->clearTimes();
  const driver::Timing timing = driver::measure([&](int64_t count) { call->run(count); }, Seconds(arguments.seconds));
  const Profile profile = call->profile();
  std::optional<Rates> rates;
  if (arguments.options.profile)
    rates.emplace(profile, model->compiler().target(), arguments.options.threads, timing.runs);
  if (arguments.page) {
    Page page{.model = *model,
              .signature = function->signature().key,
              .operations = operationsOf(profile, rates),
              .timing = timing,
              .rates = rates};
    page.describe(selectionOf(arguments), *function, *call);
    page.write(arguments.page);
    if (arguments.page.isStandardOutput()) return;
  }
  if (arguments.json) return printJson(jsonResult(start, timing, profile, rates));
  printResult(start, timing, profile, rates);
}

} // namespace

Action declareBench(Flags& flags) {
  auto& arguments = flags.keep<BenchArguments>();
  arguments.declareModel(flags);
  arguments.declareInputs(flags);
  arguments.declareShapes(flags);
  arguments.declareOutputFiles(flags);
  arguments.declareJson(flags);
  const Flag seconds =
      flags.number("--seconds", "S", arguments.seconds, 0, 86'400, "How long to keep running (default: 1)");
  const Flag profile =
      flags.flag("--profile", arguments.options.profile, "List the time of each kernel and interpreted op");
  const Flag page = arguments.page.declare(flags, "Write the profile as a web page, with the graph and the arena");
  flags.flag("--serve", arguments.serve, "Time a batch of runs for each count that is read from standard input")
      .excludes(seconds)
      .excludes(profile)
      .excludes(page);
  arguments.declareExecution(flags);
  flags.examples({"tensmith bench model.tflite --threads 2 --seconds 0.2",
                  "tensmith bench model.keras --input image=x.npy --profile --html profile.html"});
  return [&arguments] {
    arguments.page.check(arguments.json);
    if (arguments.page) arguments.options.profile = true;
    bench(arguments);
  };
}

} // namespace tensmith::cli
