// STABLEHLO_RNG_BIT_GENERATOR: the counter-based generators of Salmon et al. (2011) as elementwise integer arithmetic.
#include "import/Sizes.h"
#include "import/tflite/Table.h"

namespace tensmith::import::lite {
namespace {

using hub::Fn;
using mlir::Value;

/// Enciphers vectors of counters. A word is a vector of u32, with an element for each block.
class Cipher {
public:
  explicit Cipher(Node& node) : node_(node) {}

  /// The low and the high word of a u64.
  Values halves(Value wide) {
    return {node_.cast(wide, DType::U32), node_.cast(apply(Fn::ShiftRight, wide, 32), DType::U32)};
  }

  /// Threefry-2x32 with 20 rounds.
  Values threefry(const Values& key, Values x) {
    constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    const Value keys[] = {key[0], key[1], apply(Fn::Xor, node_.map(Fn::Xor, key), 0x1BD11BDA)};
    for (int group = 0;; ++group) {
      x[0] = node_.map(Fn::Add, {x[0], keys[group % 3]});
      x[1] = node_.map(Fn::Add, {x[1], apply(Fn::Add, keys[(group + 1) % 3], group)});
      if (group == 5) return x;
      for (const int bits : kRotations[group % 2]) {
        x[0] = node_.map(Fn::Add, x);
        const Value rotated =
            node_.map(Fn::Or, {apply(Fn::ShiftLeft, x[1], bits), apply(Fn::ShiftRight, x[1], 32 - bits)});
        x[1] = node_.map(Fn::Xor, {rotated, x[0]});
      }
    }
  }

  /// Philox-4x32 with 10 rounds.
  Values philox(Values key, Values x) {
    const auto mix = [&](Value a, Value b, Value c) { return node_.map(Fn::Xor, {node_.map(Fn::Xor, {a, b}), c}); };
    for (int round = 0; round < 10; ++round) {
      const Values first = halves(apply(Fn::Mul, node_.cast(x[0], DType::U64), 0xD2511F53));
      const Values second = halves(apply(Fn::Mul, node_.cast(x[2], DType::U64), 0xCD9E8D57));
      x = {mix(second[1], x[1], key[0]), second[0], mix(first[1], x[3], key[1]), first[0]};
      key = {apply(Fn::Add, key[0], 0x9E3779B9), apply(Fn::Add, key[1], 0xBB67AE85)};
    }
    return x;
  }

private:
  Value apply(Fn fn, Value value, int64_t number) {
    return node_.map(fn, {value, node_.integer(number, hub::dtypeOf(value))});
  }

  Node& node_;
};

/// The state is a key and a counter. Philox takes 64 more bits, which never change: a third word, or the key again.
void importRandomBits(Node& node) {
  const bool threefry = node.textOption("algorithm") == "THREEFRY";
  const Value state = node.retype(node.inputOfRank(0, 1), node.type(DType::U64), "the state");
  const int64_t length = hub::shapeOf(state)[0];
  if (length != 2 && (threefry || length != 3)) fail("its state cannot have {} words", toString(length));
  const DType type = hub::dtypeOf(node.element(1));
  if (!isInteger(type) || sizeOf(type) < 4) unsupported("its output holds {}", nameOf(type));
  if (!node.declaredType(1).hasStaticShape()) unsupported("its output has free dimensions");
  const ShapeRef shape = node.declaredType(1).getShape();
  const int64_t words = elementCount(shape) * sizeOf(type) / 4;
  const int64_t blocks = divideUp(words, threefry ? 2 : 4);

  const auto part = [&](int64_t index) { return node.sliceAxis(state, 0, index, index + 1); };
  Cipher cipher(node);
  const Values key = cipher.halves(part(0));
  Values plain = cipher.halves(node.map(Fn::Add, {part(1), iota(node, blocks, DType::U64, 0, 2)}));
  if (!threefry) plain.append(cipher.halves(part(length == 3 ? 2 : 0)));
  const Value stream =
      node.reshape(node.concat(threefry ? cipher.threefry(key, plain) : cipher.philox(key, plain), 1), kFree);
  Value bits = node.sliceAxis(stream, 0, 0, words);
  if (sizeOf(type) == 8) bits = node.reshape(bits, {words / 2, 2});

  Shape steps(length, 0);
  steps[1] = blocks;
  const Value next = node.map(Fn::Add, {state, node.constant(Tensor::ofIntegers(DType::U64, length, steps))});
  node.setResults({next, node.reshape(node.bitcast(bits, node.type(type)), shape)});
}

constexpr OpRow kRows[] = {{"STABLEHLO_RNG_BIT_GENERATOR", importRandomBits}};

} // namespace

Family randomBitOps() { return kRows; }

} // namespace tensmith::import::lite
