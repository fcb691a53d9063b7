// Replays what the fuzzers have found, and checks that their mutators still reach the importers.
//
// findings/TARGET.txt is a list of cases. Each is a line "=== TITLE", a line with a part of the expected error or with
// "accepted", and the input. A TFLite model is written as JSON, and other bytes in hexadecimal after "hex:".
#include "fuzz/Exercise.h"
#include "fuzz/Mutator.h"
#include "fuzz/Targets.h"
#include "support/Error.h"
#include "support/MappedFile.h"

#include <llvm/Support/FileSystem.h>

#include <gmock/gmock.h>

namespace tensmith::fuzz {
namespace {

using llvm::StringRef;

struct Case {
  std::string title, outcome, input;
};

std::string inputOf(const Target& target, StringRef text) {
  if (target.name == "tflite" && text.starts_with("{")) return toTflite(fromJson(text));
  if (!text.consume_front("hex:")) return text.str();
  return llvm::fromHex(std::string(llvm::join(llvm::split(text, '\n'), "")));
}

std::string pathOf(const Target& target) {
  return TENSMITH_SOURCES "/tests/fuzz/findings/" + target.name.str() + ".txt";
}

std::vector<Case> casesOf(const Target& target) {
  const auto file = MappedFile::open(pathOf(target));
  std::vector<Case> cases;
  for (const StringRef text : llvm::split(file->text().drop_front(4), "\n=== ")) {
    const auto [title, rest] = text.split('\n');
    const auto [outcome, input] = rest.split('\n');
    cases.push_back({title.str(), outcome.str(), inputOf(target, input.trim().str() + "\n")});
  }
  return cases;
}

std::string outcomeOf(const Target& target, StringRef input) {
  try {
    target.run(input);
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

class Findings : public testing::TestWithParam<Target> {};

TEST_P(Findings, HaveTheirOutcome) {
  for (const auto& [title, outcome, input] : casesOf(GetParam())) {
    renewContext();
    EXPECT_THAT(outcomeOf(GetParam(), input), testing::HasSubstr(outcome)) << title;
  }
}

/// The first case of each file is a sound input.
TEST_P(Findings, SomeMutantsOfASoundInputAreAccepted) {
  Mutator mutator([](uint8_t* bytes, size_t size, size_t) {
    static size_t turn = 0;
    if (size > 0) bytes[(turn += 37) % size] ^= 1;
    return size;
  });
  const std::string sound = casesOf(GetParam()).front().input;
  ASSERT_EQ(outcomeOf(GetParam(), sound), "accepted");
  std::set<bool> verdicts;
  for (int attempt = 0; attempt < 200 && verdicts.size() < 2; ++attempt) {
    std::string mutant = sound;
    GetParam().mutate(mutant, mutator);
    if (mutant != sound) verdicts.insert(outcomeOf(GetParam(), mutant) == "accepted");
  }
  EXPECT_THAT(verdicts, testing::ElementsAre(false, true));
}

std::vector<Target> targetsWithFindings() {
  std::vector<Target> found;
  for (const Target& target : targets())
    if (llvm::sys::fs::exists(pathOf(target))) found.push_back(target);
  return found;
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Findings, testing::ValuesIn(targetsWithFindings()),
                         [](const testing::TestParamInfo<Target>& target) { return target.param.name.str(); });

} // namespace
} // namespace tensmith::fuzz
