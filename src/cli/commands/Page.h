// The page of `show --html` and `bench --html`: one file with the facts as JSON, and the scripts that draw them.
#pragma once

#include "cli/Flags.h"
#include "cli/commands/Rates.h"
#include "driver/inspect/NodeGraph.h"

namespace tensmith::cli {

/// Where --html sends the page.
struct PageDestination {
  /// Empty for no page.
  std::string path;

  Flag declare(Flags& flags, Text help);
  explicit operator bool() const { return !path.empty(); }
  /// Whether the page takes the place of the command's report.
  bool isStandardOutput() const { return path == "-"; }
  void check(bool printsJson) const;
};

struct Page {
  driver::Model& model;
  std::string signature;
  driver::NodeGraph graph;
  /// Absent if the signature cannot be compiled; `obstacle` then says why.
  std::optional<driver::Profile> profile;
  std::string obstacle;
  /// Of one run.
  double operations = 0;
  /// Present together, if the profile has times.
  std::optional<driver::Timing> timing;
  std::optional<Rates> rates;

  /// Fills in the graph and the profile.
  void describe(const driver::Selection& selection, const driver::Function& function, const driver::Call& call);
  void write(const PageDestination& destination) const;
};

} // namespace tensmith::cli
