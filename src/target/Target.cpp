#include "target/Target.h"

#include "support/Error.h"
#include "target/Backend.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/TargetParser/Host.h>

#include <unistd.h>

namespace tensmith {
namespace {

void describeX86(Target& target) {
  target.architecture = Architecture::X86;
  target.instructionSet = "sse2";
  target.fusedMultiplyAdd = target.has("fma");
  target.dotProduct = DotProduct::WordPairs;
  if (target.has("avx512bw") && target.has("avx512vl") && target.has("avx512dq")) {
    target.instructionSet = "avx512";
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    if (target.has("avx512vnni")) target.dotProduct = DotProduct::UnsignedQuads;
  } else if (target.has("avx2")) {
    target.instructionSet = "avx2";
    target.vectorBytes = 32;
    if (target.has("avxvnni")) target.dotProduct = DotProduct::UnsignedQuads;
  }
}

void describeAArch64(Target& target) {
  target.architecture = Architecture::AArch64;
  target.instructionSet = "neon";
  target.vectorRegisters = 32;
  target.fusedMultiplyAdd = true;
  if (target.has("dotprod")) target.dotProduct = DotProduct::SignedQuads;
  if (target.has("dotprod") && target.has("i8mm")) target.dotProduct = DotProduct::SignedOctets;
}

Target describe(const llvm::Triple& triple, llvm::StringRef cpu, std::vector<std::string> features) {
  llvm::sort(features);
  Target target{.triple = triple.str(), .cpu = cpu.str(), .features = llvm::join(features, ",")};
  target.instructionSet = "generic";
  if (triple.getArch() == llvm::Triple::x86_64) describeX86(target);
  if (triple.isAArch64()) describeAArch64(target);
  return target;
}

/// Keeps `size` where the system does not tell.
void readCacheSize(int name, int64_t& size) {
  if (const int64_t found = sysconf(name); found > 0) size = found;
}

} // namespace

bool Target::has(llvm::StringRef feature) const {
  return llvm::is_contained(llvm::split(features, ','), ("+" + feature).str());
}

std::string Target::key() const {
  return format("{} {} {} {} {} {} {} {} {}", triple, cpu, features, vectorBytes, vectorRegisters, fusedMultiplyAdd,
                static_cast<int>(dotProduct), level1Bytes, level2Bytes);
}

Target Target::host() {
  std::vector<std::string> features;
  for (const auto& [name, present] : llvm::sys::getHostCPUFeatures())
    features.push_back((present ? "+" : "-") + name.str());
  Target target = describe(llvm::Triple(llvm::sys::getProcessTriple()), llvm::sys::getHostCPUName(), features);
  readCacheSize(_SC_LEVEL1_DCACHE_SIZE, target.level1Bytes);
  readCacheSize(_SC_LEVEL2_CACHE_SIZE, target.level2Bytes);
  return target;
}

Target Target::named(llvm::StringRef triple, llvm::StringRef cpu) {
  const llvm::Triple parsed(triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple));
  const llvm::Target& backend = backendFor(parsed);
  using Subtarget = std::unique_ptr<llvm::MCSubtargetInfo>;
  if (!Subtarget(backend.createMCSubtargetInfo(parsed, "", ""))->isCPUStringValid(cpu))
    fail("'{}' is not a known processor for {}", cpu, parsed.str());
  std::vector<std::string> features;
  for (const auto& feature : Subtarget(backend.createMCSubtargetInfo(parsed, cpu, ""))->getEnabledProcessorFeatures())
    features.push_back(std::string("+") + feature.Key);
  return describe(parsed, cpu, features);
}

std::string Target::missingOnHost() const {
  const llvm::Triple own(triple);
  if (own.getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch()) return own.getArchName().str();
  std::vector<std::string> missing;
  for (const auto& [name, present] : llvm::sys::getHostCPUFeatures())
    if (!present && has(name)) missing.push_back(name.str());
  llvm::sort(missing);
  return llvm::join(missing, ", ");
}

} // namespace tensmith
