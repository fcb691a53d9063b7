// Runs random models in every way that Tensmith has, and reports each disagreement as a small model. See
// docs/testing.md. The work is done in child processes, so that a crash or a hang is a finding like any other.
#include "dialects/hub/Dialect.h"
#include "driver/source/Frontend.h"
#include "hunt/Departures.h"
#include "hunt/Graph.h"
#include "hunt/Shrink.h"
#include "passes/Rewrite.h"
#include "support/AtomicFile.h"
#include "support/Npy.h"
#include "support/TemporaryFolder.h"

#include <llvm/Support/CommandLine.h>

#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

namespace tensmith::hunt {
namespace {

namespace cl = llvm::cl;

cl::OptionCategory category("Options");
cl::opt<uint64_t> firstSeed("seed", cl::desc("The first seed"), cl::init(0), cl::cat(category));
cl::opt<uint64_t> models("models", cl::desc("How many seeds to try"), cl::init(1000), cl::cat(category));
cl::opt<unsigned> mostFindings("findings", cl::desc("Stop after this many"), cl::init(5), cl::cat(category));
cl::list<std::string> exports("export", cl::desc("Check the exports to these dialects in turn: tfl, tf, stablehlo"),
                              cl::CommaSeparated, cl::cat(category));
cl::opt<std::string> only("only", cl::desc("Run only this kind of variant, such as passes"), cl::cat(category));
cl::opt<std::string> python("python", cl::desc("The Python that has the runtimes"), cl::init("python3"),
                            cl::cat(category));
cl::opt<std::string> keep("keep", cl::desc("A folder that receives each small model and its inputs"),
                          cl::cat(category));
cl::opt<bool> showsExcused("show-excused", cl::desc("Print the small models whose faults are excused too"),
                           cl::cat(category));

/// A child takes this many models, since its context only grows.
constexpr uint64_t kModelsInChild = 100;
constexpr int kMostSeconds = 60;

struct Context : mlir::MLIRContext {
  Context() : MLIRContext(Threading::DISABLED) {
    mlir::DialectRegistry registry;
    driver::registerEdgeDialects(registry);
    appendDialectRegistry(registry);
    loadDialect<hub::HubDialect>();
  }
};

/// Ends the process once it has used that much more processor time.
void restartWatchdog() {
  const itimerval limit{.it_value = {.tv_sec = kMostSeconds}};
  setitimer(ITIMER_VIRTUAL, &limit, nullptr);
}

struct Report {
  /// What the child wrote.
  std::string text;
  /// Empty unless it was killed.
  std::string crash;
};

Report inChild(llvm::function_ref<void(llvm::raw_ostream&)> work) {
  llvm::outs().flush();
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a process");
  if (child == 0) {
    llvm::raw_fd_ostream out(ends[1], /*shouldClose=*/false);
    restartWatchdog();
    work(out);
    out.flush();
    std::exit(0);
  }
  close(ends[1]);
  Report report;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;)
    report.text.append(buffer.data(), count);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) report.crash = format("crash: {}", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exits");
  return report;
}

class Campaign {
public:
  explicit Campaign(const Runtimes* runtimes) : setting_{folder_.path(), runtimes} {}

  /// Returns the number of findings.
  unsigned run() {
    const uint64_t end = firstSeed + models;
    for (uint64_t seed = firstSeed; seed < end && findings_ < mostFindings;)
      seed = runSome(seed, std::min(seed + kModelsInChild, end));
    for (const auto& [line, count] : tallies_) llvm::outs() << format("{,10}  {}\n", count, line);
    llvm::outs() << format("{,10}  findings\n", findings_);
    return findings_;
  }

private:
  static std::vector<Variant> variantsOf(const Case& subject, uint64_t seed) {
    std::vector<Variant> variants = drawVariants(subject, seed, exports.empty() ? "" : exports[seed % exports.size()]);
    std::erase_if(variants, [](const Variant& variant) {
      return variant.way != Way::Oracle && !variant.kind().starts_with(only);
    });
    return variants;
  }

  /// Writes a line "+ COUNT TEXT" for each tally, "> SEED VARIANT" before each trial and "?" after one that is excused,
  /// and stops at "! FAULT".
  void tryEach(uint64_t begin, uint64_t end, llvm::raw_ostream& out) {
    setting_.tally = [&](const std::string& line, int64_t count) { out << "+ " << count << ' ' << line << '\n'; };
    Context context;
    for (uint64_t seed = begin; seed < end; ++seed) {
      restartWatchdog();
      const auto announce = [&](int64_t variant) { (out << "> " << seed << ' ' << variant << '\n').flush(); };
      announce(-1);
      const Case subject = generate(context, seed);
      setting_.tally("models", 1);
      for (mlir::Operation* op : passes::opsIn(subject.entry()))
        if (op->getNumOperands() > 0) setting_.tally("op: " + op->getName().stripDialect().str(), 1);
      Trial trial(subject, setting_);
      for (const auto [index, variant] : llvm::enumerate(variantsOf(subject, seed))) {
        announce(static_cast<int64_t>(index));
        if (const std::string fault = trial.faultOf(variant); !fault.empty()) return void(out << "! " << fault);
        if (!trial.excuse().empty()) out << "?\n";
      }
    }
  }

  /// Returns the next seed to try.
  uint64_t runSome(uint64_t begin, uint64_t end) {
    const Report report = inChild([&](llvm::raw_ostream& out) { tryEach(begin, end, out); });
    const auto [lines, fault] = llvm::StringRef(report.text).split("\n! ");
    uint64_t seed = begin;
    int64_t variant = -1;
    for (llvm::StringRef line : llvm::split(lines, '\n')) {
      if (int64_t count = 0; line.consume_front("+ ") && !line.consumeInteger(10, count))
        tallies_[line.ltrim().str()] += count;
      if (line.consume_front("> ") && !line.consumeInteger(10, seed))
        std::ignore = line.trim().getAsInteger(10, variant);
      if (line == "?") questionExcuse(seed, variant);
    }
    if (fault.empty() && report.crash.empty()) return end;
    if (variant < 0) fail("the generator fails for seed {}", seed);
    present(seed, variant, fault.empty() ? report.crash : fault.str());
    return seed + 1;
  }

  /// `excuses` gives "excused: " and the reason for a fault that does not count.
  std::string faultOf(const Case& subject, const Variant& variant, bool isHasty, bool excuses) const {
    const Report report = inChild([&](llvm::raw_ostream& out) {
      const Setting setting{setting_.folder, setting_.runtimes, isHasty, excuses};
      Trial trial(subject, setting);
      if (variant.way == Way::Oracle || trial.faultOf({Way::Oracle}).empty()) out << trial.faultOf(variant);
      if (!trial.excuse().empty()) out << "excused: " << trial.excuse();
    });
    return report.crash.empty() ? report.text : report.crash;
  }

  static std::string kindOf(const std::string& fault) {
    return fault.starts_with("error") ? gistOf(fault) : fault.substr(0, fault.find(':'));
  }

  /// Returns the fault of the small model.
  std::string minimize(Case& subject, Variant& variant, std::string fault, bool excuses) const {
    shrink(subject, variant, [&, kind = kindOf(fault)](const Case& smaller, const Variant& plainer) {
      // A hasty verdict on an export would often trade its fault for one that is none.
      const std::string found = faultOf(smaller, plainer, /*isHasty=*/!plainer.exports(), excuses);
      if (kindOf(found) != kind) return false;
      fault = found;
      return true;
    });
    return fault;
  }

  void present(uint64_t seed, int64_t index, std::string fault) {
    ++findings_;
    Context context;
    Case subject = generate(context, seed);
    Variant variant = variantsOf(subject, seed)[index];
    // The same error is shown only once.
    if (fault.starts_with("error") && !errors_.insert(kindOf(fault)).second)
      return void(llvm::outs() << format("=== seed {}, {}: {}\n", seed, variant.kind(), kindOf(fault)));
    fault = minimize(subject, variant, fault, /*excuses=*/true);
    show(seed, subject, variant, fault);
  }

  /// What excuses a large model may have nothing to do with its fault, so the excuse must hold for the small one too.
  void questionExcuse(uint64_t seed, int64_t index) {
    Context context;
    Case subject = generate(context, seed);
    Variant variant = variantsOf(subject, seed)[index];
    std::string fault = faultOf(subject, variant, /*isHasty=*/false, /*excuses=*/false);
    if (!fault.empty()) fault = minimize(subject, variant, fault, /*excuses=*/false);
    const std::string verdict = faultOf(subject, variant, /*isHasty=*/false, /*excuses=*/true);
    if (!verdict.empty() && !verdict.starts_with("excused")) {
      ++findings_;
      return show(seed, subject, variant, fault);
    }
    // Some kernels read memory that nothing has written.
    ++tallies_[format("{}: {}", variant.kind(), verdict.empty() ? "excused: a fault that comes and goes" : verdict)];
    if (showsExcused) show(seed, subject, variant, format("{}; {}", verdict, fault));
  }

  static void show(uint64_t seed, const Case& subject, const Variant& variant, const std::string& fault) {
    llvm::outs() << format("=== seed {}, {}: {}\n{}\n", seed, variant.describe(), fault, subject.text());
    if (keep.empty()) return;
    const std::string stem = format("{}/{}", keep.getValue(), seed);
    makeFolder(keep);
    writeFile(stem + ".mlir", format("{}", *subject.module.get()));
    for (const auto [position, input] : llvm::enumerate(subject.inputs.back()))
      writeNpy(format("{}-x{}.npy", stem, position), input);
  }

  TemporaryFolder folder_;
  Setting setting_;
  std::map<std::string, int64_t> tallies_;
  std::set<std::string> errors_;
  unsigned findings_ = 0;
};

} // namespace
} // namespace tensmith::hunt

int main(int argc, char** argv) {
  using namespace tensmith::hunt;
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Hunts wrong answers and crashes with random models\n");
  try {
    for (const std::string& dialect : exports)
      if (!llvm::is_contained(kDialects, dialect)) tensmith::fail("there is no export to '{}'", dialect);
    const auto runtimes = exports.empty() ? nullptr : std::make_unique<Runtimes>(python);
    return Campaign(runtimes.get()).run() == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    llvm::errs() << "error: " << error.what() << '\n';
    return 2;
  }
}
