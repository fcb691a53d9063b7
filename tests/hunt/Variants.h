// The ways to run a case whose results must all agree with the oracle's.
#pragma once

#include "hunt/Oracle.h"
#include "hunt/Runtimes.h"

namespace tensmith::hunt {

enum class Way : uint8_t {
  Oracle,   ///< nothing but the oracle's own run
  Passes,   ///< the interpreter, after the passes
  Jit,      ///< the driver, with guard pages and a poisoned arena
  Target,   ///< the same for a target that the driver does not offer: emulated, or with tiny caches
  Library,  ///< a shared library
  ReadBack, ///< an export, in our own importer
  Runtime,  ///< an export, in its real runtime
};

struct Variant {
  Way way;
  /// The processor, the target or the dialect.
  std::string subject;
  std::set<std::string> disabled;
  bool fold = true;
  /// Whether it also runs on two threads, which must change no bit.
  bool threads = false;
  /// Whether the caches are taken to be so small that a small model is cut into blocks and bands.
  bool tinyCaches = false;

  bool exports() const { return way == Way::ReadBack || way == Way::Runtime; }
  std::string kind() const;
  std::string describe() const;
};

/// The dialects that are exported to.
inline constexpr std::array kDialects = {"tfl", "tf", "stablehlo"};

/// The default JIT and a random few of the others; or if a `dialect` is given, the export to that.
std::vector<Variant> drawVariants(const Case& subject, uint64_t seed, llvm::StringRef dialect);

/// What the variants of one case share.
struct Setting {
  /// For files.
  std::string folder;
  /// Null unless exports are run.
  const Runtimes* runtimes = nullptr;
  /// Whether a suspect difference counts as a fault, which is much quicker to tell.
  bool isHasty = false;
  /// Whether a known departure of a runtime explains a fault.
  bool excuses = true;
  /// Adds to a line of the campaign's summary.
  std::function<void(const std::string& line, int64_t count)> tally = [](const std::string&, int64_t) {};
};

class Trial {
public:
  Trial(const Case& subject, const Setting& setting) : subject_(subject), setting_(setting) {}

  /// What is wrong; empty if nothing is, or if the variant may refuse the model and does.
  std::string faultOf(const Variant& variant);
  /// Why the last fault did not count; empty if there was none, or it did.
  const std::string& excuse() const { return excuse_; }

private:
  Oracle& oracle(Arithmetic arithmetic);
  std::string compare(const Variant& variant);
  bool isExcused(const Variant& variant, llvm::StringRef fault);
  Runs run(const Variant& variant, int64_t threads);
  Runs runPasses(const Variant& variant);
  Runs runForTarget(const Variant& variant, int64_t threads);
  Runs runLibrary(const Variant& variant, int64_t threads);
  Runs runExport(const Variant& variant);

  const Case& subject_;
  const Setting& setting_;
  std::array<std::optional<Oracle>, 2> oracles_;
  /// Those of the last export.
  std::vector<std::string> warnings_;
  std::string excuse_;
};

} // namespace tensmith::hunt
