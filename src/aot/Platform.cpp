#include "aot/Platform.h"

#include "target/Backend.h"

#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>

namespace tensmith::aot {
namespace {

using enum runtime::FeatureWord;
using llvm::Triple;

constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kShortNames[] = {
    {"linux-x86_64", "x86_64-linux-gnu"},
    {"linux-arm64", "aarch64-linux-gnu"},
    {"linux-riscv64", "riscv64-linux-gnu"},
    {"android", "aarch64-linux-android21"},
    {"android-arm64", "aarch64-linux-android21"},
    {"android-x86_64", "x86_64-linux-android21"},
    {"darwin-arm64", "arm64-apple-macosx11.0"},
    {"darwin-x86_64", "x86_64-apple-macosx10.13"},
    {"ios", "arm64-apple-ios13.0"},
    {"ios-simulator", "arm64-apple-ios14.0-simulator"},
    {"windows", "x86_64-pc-windows-msvc"},
    {"windows-arm64", "aarch64-pc-windows-msvc"},
};

/// A feature with registers of its own also needs the system to save them.
constexpr Feature kX86Features[] = {
    {"sse3", kCpuid1Ecx, 1 << 0},
    {"ssse3", kCpuid1Ecx, 1 << 9},
    {"sse4.1", kCpuid1Ecx, 1 << 19},
    {"sse4.2", kCpuid1Ecx, 1 << 20},
    {"popcnt", kCpuid1Ecx, 1 << 23},
    {"avx", kCpuid1Ecx, 1 << 28},
    {"avx", kXcr0, 1 << 2},
    {"avx2", kCpuid7Ebx, 1 << 5},
    {"fma", kCpuid1Ecx, 1 << 12},
    {"f16c", kCpuid1Ecx, 1 << 29},
    {"bmi", kCpuid7Ebx, 1 << 3},
    {"bmi2", kCpuid7Ebx, 1 << 8},
    {"lzcnt", kCpuidExtendedEcx, 1 << 5},
    {"avxvnni", kCpuid7Sub1Eax, 1 << 4},
    {"avx512f", kCpuid7Ebx, 1 << 16},
    {"avx512f", kXcr0, 1 << 7},
    {"avx512dq", kCpuid7Ebx, 1 << 17},
    {"avx512cd", kCpuid7Ebx, 1 << 28},
    {"avx512bw", kCpuid7Ebx, 1 << 30},
    {"avx512vl", kCpuid7Ebx, 1U << 31},
    {"avx512vnni", kCpuid7Ecx, 1 << 11},
};
constexpr Feature kAArch64Features[] = {{"dotprod", kIsar0, 0xf << 12}, {"i8mm", kIsar1, 0xf << 20}};

Triple tripleOf(const PlatformOptions& options) {
  if (options.target.empty()) return Triple(llvm::sys::getProcessTriple());
  const auto* known = llvm::find_if(kShortNames, [&](const auto& row) { return row.first == options.target; });
  Triple triple(Triple::normalize(known != std::end(kShortNames) ? known->second.str() : options.target));
  if (triple.getArch() == Triple::UnknownArch)
    fail("'{}' is not a target; give a triple such as thumbv7em-none-eabihf or wasm32, or one of {}", options.target,
         llvm::join(llvm::make_first_range(kShortNames), ", "));
  if (!triple.isARM() && !triple.isThumb()) return triple;
  // GCC's triples leave the architecture's version to the processor, and Cortex-M has only Thumb.
  const auto version =
      options.cpus.empty() ? llvm::ARM::parseArch(triple.getArchName()) : llvm::ARM::parseCPUArch(options.cpus[0]);
  if (version == llvm::ARM::ArchKind::INVALID && options.cpus.empty())
    fail("'{}' does not say which processor; add one, as in --cpu cortex-m4", options.target);
  if (version != llvm::ARM::ArchKind::INVALID) {
    const bool thumb =
        triple.isThumb() || llvm::ARM::parseArchProfile(llvm::ARM::getArchName(version)) == llvm::ARM::ProfileKind::M;
    triple.setArchName((thumb ? "thumb" : "arm") + llvm::ARM::getSubArch(version).str());
  }
  return triple;
}

std::string oldestCpuOf(const Triple& triple) {
  if (triple.isX86()) return "x86-64";
  if (triple.isAArch64() && triple.isMacOSX()) return "apple-m1";
  if (triple.isRISCV()) return triple.isArch64Bit() ? "generic-rv64" : "generic-rv32";
  if (!triple.isARM() && !triple.isThumb()) return "generic";
  switch (triple.getSubArch()) {
  case Triple::ARMSubArch_v6m: return "cortex-m0";
  case Triple::ARMSubArch_v7m: return "cortex-m3";
  case Triple::ARMSubArch_v7em: return "cortex-m4";
  case Triple::ARMSubArch_v8m_mainline: return "cortex-m33";
  case Triple::ARMSubArch_v8_1m_mainline: return "cortex-m55";
  default: return "generic";
  }
}

/// What the platform's programs are expected to have, or to do without, whatever the processor.
std::string usualFeaturesOf(const Triple& triple, llvm::StringRef cpu, llvm::StringRef given) {
  if (triple.isWasm()) return "+simd128";
  if (cpu.starts_with("generic-rv")) return triple.isArch64Bit() || triple.isOSLinux() ? "+m,+a,+f,+d,+c" : "+m,+c";
  const bool soft = (triple.isARM() || triple.isThumb()) && !triple.isHardFloatABI() && !triple.isAndroid();
  return soft && !given.contains("-soft-float") ? "+soft-float,-fpregs,-vfp2sp,-mve" : "";
}

Target targetOf(const Triple& triple, const std::string& cpu, const std::string& features) {
  if (cpu != "native") return Target::named(triple.str(), cpu, usualFeaturesOf(triple, cpu, features) + "," + features);
  const Target host = Target::host();
  if (Triple(host.triple).getArch() != triple.getArch())
    fail("this machine's processor cannot run code for {}", triple.str());
  Target target = Target::named(triple.str(), host.cpu, host.features + "," + features);
  target.level1Bytes = host.level1Bytes;
  target.level2Bytes = host.level2Bytes;
  return target;
}

/// The target with no other features than those of `known`, and the timings of its own processor.
Platform::Level restricted(const Target& full, const std::string& base, llvm::ArrayRef<Feature> known) {
  Platform::Level level{.cpu = full.cpu};
  std::string features;
  for (const Feature& feature : known)
    if (full.has(feature.name)) {
      level.required.push_back(&feature);
      features += format("+{},", feature.name);
    }
  level.target = Target::named(full.triple, base, features);
  level.target.tuning = full.cpu;
  level.target.level1Bytes = full.level1Bytes;
  level.target.level2Bytes = full.level2Bytes;
  return level;
}

} // namespace

Platform Platform::of(const PlatformOptions& options) {
  const Triple triple = tripleOf(options);
  backendFor(triple);
  const llvm::ArrayRef<Feature> known = triple.isX86()                             ? llvm::ArrayRef(kX86Features)
                                        : triple.isAArch64() && triple.isOSLinux() ? llvm::ArrayRef(kAArch64Features)
                                                                                   : llvm::ArrayRef<Feature>();
  std::vector<std::string> cpus = options.cpus;
  if (cpus.empty()) cpus.push_back(options.target.empty() ? "native" : oldestCpuOf(triple));
  if (cpus.size() > 1 && known.empty())
    fail("code for {} cannot ask which processor it runs on, so --cpu can name only one", triple.str());

  Platform platform{.hasPthreads = triple.isOSLinux() || triple.isOSDarwin() || triple.isOSFreeBSD(),
                    .isElf = triple.isOSBinFormatELF()};
  for (const std::string& cpu : cpus) {
    const Target full = targetOf(triple, cpu, options.features);
    if (full.architecture == Architecture::Arm && triple.isHardFloatABI() && !full.has("fpregs"))
      fail("{} passes floats in the registers of an FPU, which {} lacks; use a triple that ends in eabi",
           options.target, cpu);
    platform.levels.push_back(known.empty() ? Level{cpu, full} : restricted(full, oldestCpuOf(triple), known));
    platform.levels.back().target.compact = options.compact;
  }
  std::ranges::sort(platform.levels, std::greater(),
                    [](const Level& level) { return std::pair(level.required.size(), level.cpu); });
  platform.base = known.empty() ? platform.levels.front().target : Target::named(triple.str(), oldestCpuOf(triple));
  platform.base.compact = options.compact;
  return platform;
}

} // namespace tensmith::aot
