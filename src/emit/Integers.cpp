#include "emit/Integers.h"

#include "emit/Arithmetic.h"

namespace tensmith::emit {
namespace {

constexpr double kSignBit = 0x1p31;

/// An x86 instruction on two vectors, by the names of its forms for 16, 32 and 64 bytes. Vectors that are wider than
/// the processor's are done in pieces.
Value onX86(const std::array<const char*, 3>& names, DType type, const Value& a, const Value& b) {
  Code& code = *a.code;
  const int64_t widest = code.target.has("avx512bw") ? 64 : code.target.has("avx2") ? 32 : 16;
  const int64_t bytes = std::min(widest, code.target.vectorBytes);
  const int64_t lanes = bytes / sizeOf(a.type);
  Values results;
  for (int64_t first = 0; first < a.lanes; first += lanes)
    results.push_back(code.intrinsic(names[bytes / 32], type, bytes / sizeOf(type),
                                     {lanesOf(a, first, lanes).ir, lanesOf(b, first, lanes).ir}));
  return join(results);
}

Value wordPairs(const Value& inputs, const Value& weights) {
  if (inputs.code->target.architecture == Architecture::Wasm)
    return inputs.code->intrinsic("llvm.wasm.dot", DType::I32, 4, {inputs.ir, weights.ir});
  return onX86({"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"}, DType::I32, inputs,
               weights);
}

/// What vpdpbusd adds, for a processor that lacks it but is to run the plan of one that has it.
Value quadsFromPairs(const Value& inputs, const Value& weights) {
  Code& code = *inputs.code;
  const Value x = code.bitcast(inputs, DType::U16);
  const Value w = code.bitcast(weights, DType::I16);
  return add(wordPairs(bitAnd(x, 255), shiftRight(shiftLeft(w, 8), 8)), wordPairs(shiftRight(x, 8), shiftRight(w, 8)));
}

/// One half of the i32 lanes of a vector as i64 lanes; all of them where `half` is empty. x86 multiplies the even
/// lanes of a register, so the halves are the even and the odd lanes.
struct Widener {
  std::optional<int> half;

  Value operator()(const Value& narrow) const {
    Code& code = *narrow.code;
    if (!half || narrow.lanes == 1) return code.convert(narrow, DType::I64);
    const Value pairs = code.bitcast(narrow, DType::U64);
    const Value low = *half == 0 ? pairs : shiftRight(pairs, 32);
    return isSigned(narrow.type) ? shiftRight(shiftLeft(code.bitcast(low, DType::I64), 32), 32)
                                 : code.bitcast(bitAnd(low, 0x1p32 - 1), DType::I64);
  }
};

/// The high word of each lane of `wide`, which computes in 64 bits on the inputs that it is given a widener for.
Value highWords(Code& code, int64_t lanes, llvm::function_ref<Value(Widener)> wide) {
  if (code.target.architecture != Architecture::X86 || lanes % 2 != 0)
    return code.convert(shiftRight(wide({}), 32), DType::I32);
  const Value even = code.bitcast(code.splat(wide({0}), lanes / 2), DType::I32);
  const Value odd = code.bitcast(code.splat(wide({1}), lanes / 2), DType::I32);
  llvm::SmallVector<int32_t, 32> picks;
  for (int32_t lane = 0; lane < lanes; ++lane)
    picks.push_back(lane % 2 == 0 ? lane + 1 : static_cast<int32_t>(lanes) + lane);
  return code.shuffle(even, odd, picks);
}

Value lookUpOnX86(const Value& bytes, const Pointer& table) {
  Code& code = *bytes.code;
  constexpr std::array kShuffle{"llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b", "llvm.x86.avx512.pshuf.b.512"};
  // A negative index gives zero. It turns negative once the rows are past it, and from the middle row on it stays so.
  Value index = bytes;
  Value result;
  for (int64_t row = 0; row < 16; ++row) {
    const Values copies(bytes.lanes / 16, (table + 16 * row).load(16));
    const Value found = onX86(kShuffle, DType::I8, join(copies), index);
    result = result ? bitXor(result, found) : found;
    index = row < 8 ? subtract(index, 16) : intrinsic("llvm.ssub.sat", {index, code.integer(DType::I8, 16)});
  }
  return result;
}

Value lookUpOnNeon(const Value& bytes, const Pointer& table) {
  // tbx looks in 64 bytes, and leaves the lanes whose index lies outside them.
  Value result = bytes;
  for (int64_t first = 0; first < 256; first += 64) {
    llvm::SmallVector<mlir::Value> arguments{result.ir};
    for (int64_t row = first; row < first + 64; row += 16) arguments.push_back((table + row).load(16).ir);
    arguments.push_back(subtract(bytes, static_cast<double>(first)).ir);
    result = bytes.code->intrinsic("llvm.aarch64.neon.tbx4", DType::I8, 16, arguments);
  }
  return result;
}

} // namespace

Value doublingHighMul(const Value& x, const Value& y) {
  Code& code = *x.code;
  if (x.type == DType::I16) {
    const Value product = multiply(code.convert(x, DType::I32), code.convert(y, DType::I32));
    return code.convert(atMost(shiftRight(add(product, 1 << 14), 15), (1 << 15) - 1), x.type);
  }
  const Value high = highWords(code, std::max(x.lanes, y.lanes),
                               [&](Widener widen) { return shiftLeft(add(multiply(widen(x), widen(y)), 1 << 30), 1); });
  // Only the square of the minimum overflows, and nothing else gives the minimum.
  return select(equal(high, -kSignBit), kSignBit - 1, high);
}

Value roundingShiftRight(const Value& x, const Value& count) {
  Code& code = *x.code;
  const Value mask = subtract(shiftLeft(code.integer(x.type, 1), count), 1);
  const Value half = add(shiftRight(mask, 1), code.convert(less(x, 0), x.type));
  return add(shiftRight(x, count), code.convert(less(half, bitAnd(x, mask)), x.type));
}

Value rescale(llvm::ArrayRef<Value> inputs, bool signedRounding) {
  const Value& x = inputs[0];
  Code& code = *x.code;
  const int64_t lanes = std::max({x.lanes, inputs[1].lanes, inputs[2].lanes});
  const Value high = highWords(code, lanes, [&](Widener widen) {
    const Value sum = add(multiply(widen(x), widen(inputs[1])), widen(code.bitcast(inputs[2], DType::U32)));
    return signedRounding ? subtract(sum, bitAnd(widen(code.bitcast(x, DType::U32)), kSignBit)) : sum;
  });
  return shiftRight(add(high, inputs[3]), inputs[4]);
}

Value dotProduct(DotProduct product, const Value& sums, const Value& inputs, const Value& weights) {
  Code& code = *sums.code;
  const auto accumulate = [&](const char* name) {
    return code.intrinsic(name, DType::I32, sums.lanes, {sums.ir, inputs.ir, weights.ir});
  };
  switch (product) {
  case DotProduct::WordPairs: return add(sums, wordPairs(inputs, weights));
  case DotProduct::UnsignedQuads:
    if (!code.target.has("avxvnni") && !code.target.has("avx512vnni"))
      return add(sums, quadsFromPairs(inputs, weights));
    return accumulate(sums.lanes == 8 ? "llvm.x86.avx512.vpdpbusd.256" : "llvm.x86.avx512.vpdpbusd.512");
  case DotProduct::SignedQuads: return accumulate("llvm.aarch64.neon.sdot");
  case DotProduct::SignedOctets: return accumulate("llvm.aarch64.neon.smmla");
  default: return multiplyAdd(code.convert(inputs, sums.type), code.convert(weights, sums.type), sums);
  }
}

Value lookUpBytes(const Value& bytes, const Pointer& table) {
  Code& code = *bytes.code;
  const auto lookUp = code.target.architecture == Architecture::X86 ? lookUpOnX86 : lookUpOnNeon;
  const Value found = inPieces(code.bitcast(bytes, DType::I8), code.target.vectorBytes,
                               [&](llvm::ArrayRef<Value> piece) { return lookUp(piece[0], table.as(DType::I8)); });
  return code.bitcast(found, table.type);
}

} // namespace tensmith::emit
