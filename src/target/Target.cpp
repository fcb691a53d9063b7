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

void describeVectors(Target& target, const char* instructionSet, int64_t registers) {
  target.instructionSet = instructionSet;
  target.vectorRegisters = registers;
}

void describeScalars(Target& target, int64_t registers) {
  describeVectors(target, "scalar", registers / 2);
  target.vectorBytes = 8;
}

void describeArm(Target& target) {
  target.architecture = Architecture::Arm;
  const bool floats = !target.has("soft-float");
  target.fusedMultiplyAdd = floats && target.has("vfp4d16sp");
  if (floats && target.has("neon"))
    describeVectors(target, "neon", 16);
  else if (floats && target.has("mve.fp"))
    describeVectors(target, "helium", 8);
  else
    describeScalars(target, 12);
}

void describeRiscV(Target& target) {
  target.architecture = Architecture::RiscV;
  target.fusedMultiplyAdd = target.has("d");
  describeScalars(target, 24);
}

/// Engines map its locals to the 16 registers of x86, or to more.
void describeWasm(Target& target) {
  target.architecture = Architecture::Wasm;
  if (!target.has("simd128")) return describeScalars(target, 12);
  describeVectors(target, "simd128", 14);
  target.dotProduct = DotProduct::WordPairs;
}

Target describe(const llvm::Triple& triple, llvm::StringRef cpu, std::vector<std::string> features) {
  llvm::sort(features);
  Target target{.triple = triple.str(), .cpu = cpu.str(), .features = llvm::join(features, ",")};
  target.pointerBytes = triple.isArch64Bit() ? 8 : 4;
  if (triple.getArch() == llvm::Triple::x86_64) describeX86(target);
  if (triple.isAArch64()) describeAArch64(target);
  if (triple.isARM() || triple.isThumb()) describeArm(target);
  if (triple.isRISCV()) describeRiscV(target);
  if (triple.isWasm()) describeWasm(target);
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
  return format("{} {} {} {} {} {} {} {} {} {} {}", triple, cpu, features, tuning, vectorBytes, vectorRegisters,
                fusedMultiplyAdd, static_cast<int>(dotProduct), level1Bytes, level2Bytes, compact);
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

Target Target::named(llvm::StringRef triple, llvm::StringRef cpu, llvm::StringRef changes) {
  const llvm::Triple parsed(triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple));
  const llvm::Target& backend = backendFor(parsed);
  using Subtarget = std::unique_ptr<llvm::MCSubtargetInfo>;
  const Subtarget plain(backend.createMCSubtargetInfo(parsed, "", ""));
  if (!plain->isCPUStringValid(cpu)) fail("'{}' is not a known processor for {}", cpu, parsed.str());
  std::vector<std::string> features;
  for (const llvm::StringRef change : llvm::split(changes, ',')) {
    const auto isNamed = [&](const llvm::SubtargetFeatureKV& known) { return change.drop_front() == known.Key; };
    if (change.empty()) continue;
    if (!llvm::is_contained({'+', '-'}, change[0]) || llvm::none_of(plain->getAllProcessorFeatures(), isNamed))
      fail("'{}' is not + or - and a known feature of {}", change, parsed.getArchName());
  }
  const Subtarget own(backend.createMCSubtargetInfo(parsed, cpu, ""));
  const Subtarget changed(backend.createMCSubtargetInfo(parsed, cpu, changes));
  for (const llvm::SubtargetFeatureKV& feature : plain->getAllProcessorFeatures())
    if (changed->hasFeature(feature.Value) || own->hasFeature(feature.Value))
      features.push_back((changed->hasFeature(feature.Value) ? "+" : "-") + std::string(feature.Key));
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
