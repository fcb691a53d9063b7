// What the planner and the emitters know about a processor.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <string>

namespace tensmith {

enum class Architecture : uint8_t { X86, AArch64, Arm, RiscV, Wasm, Other };

/// The widest exact integer dot product, named by what one 32-bit lane sums in one step.
enum class DotProduct : uint8_t {
  None,          ///< one widened product
  WordPairs,     ///< two int16 products: pmaddwd, or WebAssembly's dot
  UnsignedQuads, ///< four uint8 by int8 products: VNNI's vpdpbusd
  SignedQuads,   ///< four int8 products: sdot
  SignedOctets,  ///< eight int8 products, in 2x2 blocks: i8mm's smmla
};

struct Target {
  /// What LLVM generates code for.
  std::string triple;
  std::string cpu;
  std::string features;
  /// The processor whose timings decide the order of instructions, if it is not `cpu`.
  std::string tuning;

  Architecture architecture = Architecture::Other;
  /// "sse2", "avx2", "avx512", "neon", "helium", "simd128" or "scalar".
  std::string instructionSet;
  int64_t pointerBytes = 8;
  /// A scalar processor counts each pair of registers as a vector.
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  bool fusedMultiplyAdd = false;
  DotProduct dotProduct = DotProduct::None;
  int64_t level1Bytes = int64_t{32} * 1024;
  int64_t level2Bytes = int64_t{512} * 1024;
  /// Whether small code, weights and scratch count for more than speed.
  bool compact = false;

  bool isScalar() const { return vectorBytes < 16; }
  /// Whether 8-bit activations and weights stay that narrow in memory, though wider ones would run faster on vectors.
  bool keepsBytes() const { return compact || isScalar(); }
  /// Whether it sums two int16 products in one step, if only as its second choice.
  bool hasWordPairs() const { return architecture == Architecture::X86 || dotProduct == DotProduct::WordPairs; }
  /// The 32-bit lanes of a vector.
  int64_t lanes() const { return vectorBytes / 4; }
  bool has(llvm::StringRef feature) const;
  /// Differs between any two targets that can get different code.
  std::string key() const;

  static Target host();
  /// `cpu` is one of LLVM's names ("x86-64", "x86-64-v3", "neoverse-n1"); an empty triple is the host's.
  /// `features`, as in "+avx2,-fma", change those that the processor has. Throws if any of them is unknown.
  static Target named(llvm::StringRef triple, llvm::StringRef cpu, llvm::StringRef features = "");
  /// The features of this target that the host lacks, separated by commas. Empty if its code runs here.
  std::string missingOnHost() const;
};

} // namespace tensmith
