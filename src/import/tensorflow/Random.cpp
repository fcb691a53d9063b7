// Random ops, with TensorFlow's values. Each draws from the Philox stream of a key and a counter: a stateless op gets
// them from its inputs, and a stateful one from its seeds and from a variable that counts the blocks already used.
#include "dialects/hub/SearchOps.h"
#include "import/tensorflow/Importer.h"
#include "import/tensorflow/Ragged.h"

#include <llvm/Support/xxhash.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using hub::Reduce;
using llvm::StringRef;
using mlir::Value;

/// The values of the `alg` input.
enum Algorithm : int8_t { kPhilox = 1, kAutomatic = 3 };
/// The blocks that TensorFlow sets aside for each sample.
constexpr int64_t kReserve = 256;

void checkAlgorithm(Node& node, size_t input) {
  const Expression algorithm(node, node.input(input));
  node.check(equal(algorithm, int{kPhilox}) | equal(algorithm, int{kAutomatic}),
             "only the Philox generator is supported");
}

class Stream {
public:
  /// A stateless op's inputs from `first` on are a seed, or else a key, a counter and an algorithm. A stateful op
  /// advances by `blocks`.
  Stream(Node& node, size_t first, const Size& blocks) : node_(node), next_(first) {
    if (!node.kind().starts_with("Stateless")) {
      advance(blocks);
    } else if (hub::dtypeOf(node.input(first)) == DType::U64) {
      state_ = {node.input(first), node.sliceAxis(node.inputOfRank(first + 1, 1), 0, 0, 2)};
      checkAlgorithm(node, first + 2);
      next_ += 3;
    } else {
      state_ = hub::callRoutine(node, "StatelessRandomGetKeyCounter", node.input(next_++));
    }
  }

  Value draw(StringRef distribution, Value shape, DType type) const {
    if (position_ && type == DType::F32 && distribution != "truncated_normal")
      return node_
          .makeAll<hub::RandomOp>({node_.type(type), node_.type(DType::I64)}, position_, shape, seeds_,
                                  distribution == "normal")
          .getSamples();
    const mlir::NamedAttribute option("distribution", node_.ir.getStringAttr(distribution));
    return hub::callRoutine(node_, "RandomSamples", {state_[0], state_[1], shape}, option, node_.type(type))[0];
  }

  /// A routine of the key, the counter, a count, and perhaps parameters.
  Value call(StringRef routine, const Size& count, mlir::Type element, Value parameters = {}) const {
    Values operands{state_[0], state_[1], count.vector(node_)};
    if (parameters) operands.push_back(parameters);
    return hub::callRoutine(node_, routine, operands, {}, element)[0];
  }

  /// The first input after those of the stream.
  size_t nextInput() const { return next_; }

private:
  /// Without seeds, each op of each process starts at a place of its own.
  void advance(const Size& blocks) {
    const std::string name = node_.importer().nameOf(node_.source());
    const mlir::Type i64 = node_.type(DType::I64);
    Expression position(node_, node_.importer().read(node_, name, mlir::RankedTensorType::get({}, i64)));
    node_.importer().assign(node_, name, position + blocks);
    seeds_ = {node_.intOption("seed"), node_.intOption("seed2")};
    if (seeds_ == Shape{0, 0}) {
      const Value key = hub::callRoutine(node_, "ProcessKey", Value(position))[0];
      position = position + Expression(node_, node_.bitcast(node_.reshape(key, {}), i64)) +
                 static_cast<int64_t>(llvm::xxh3_64bits(name) / 2);
    }
    position_ = position;
    const Value counter = node_.concat({node_.reshape(position, 1), node_.indices(seeds_[1])}, 0);
    state_ = {node_.cast(node_.indices(seeds_[0]), DType::U64), node_.cast(counter, DType::U64)};
  }

  Node& node_;
  size_t next_;
  /// The key and the counter.
  Values state_;
  /// The same for hub.random, which TFLite has, if the op is stateful.
  Shape seeds_;
  Value position_;
};

/// For an op whose first input is the shape of its result.
Stream streamForShape(Node& node) { return {node, 1, product(entriesOf(node, node.integerInput(0))) * kReserve}; }

/// Integers without bounds are raw bits.
void importSamples(Node& node) {
  const bool isNormal = node.kind().contains("Normal");
  const StringRef distribution =
      node.kind().contains("Truncated") ? "truncated_normal" : (isNormal ? "normal" : "uniform");
  node.setResult(streamForShape(node).draw(distribution, node.sizeInput(0), node.resultType()));
}

void importBoundedIntegers(Node& node) {
  const Stream stream = streamForShape(node);
  const Expression low(node, node.scalarInput(stream.nextInput()));
  const Expression high(node, node.scalarInput(stream.nextInput() + 1));
  const DType bits = sizeOf(node.resultType()) == 8 ? DType::U64 : DType::U32;
  const Expression samples(node, stream.draw("uniform", node.sizeInput(0), bits));
  node.check(broadcastLike(node, low < high, samples), "minval must be below maxval");
  node.setResult(low + Expression::map(Fn::Rem, {samples, (high - low).cast(bits)}).cast(node.resultType()));
}

/// A sample picks the class in whose share of the running sum of weights it falls. Logits that are not finite weigh
/// nothing.
void importMultinomial(Node& node) {
  const Expression logits = Expression(node, node.inputOfRank(0, 2)).cast(DType::F64);
  const Sizes shape{lengthOf(node, logits), countInput(node, 1)};
  // Each sample takes two words.
  const Stream stream(node, 2, shape[0] * ((shape[1] + 3) / 4 * 4) * 2 * kReserve);
  const Expression finite = select(logits.map(Fn::Abs) < HUGE_VAL, logits, -HUGE_VAL);
  const Expression largest = maximum(finite.reduce(Reduce::Max, 1, true), std::numeric_limits<double>::lowest());
  const Value sums =
      node.make<hub::CumulateOp>(node.type(DType::F64), (finite - largest).map(Fn::Exp), Reduce::Sum, 1, false, false);
  const Value samples = node.map(
      Fn::Mul, {stream.draw("uniform", toVector(node, shape), DType::F64), node.sliceAxis(sums, 1, -1, kPastEnd)});
  importAsRoutine(node, "UpperBound", {sums, samples});
}

/// The last input holds the parameters. Their shape follows that in the first input, unless the op is stateless: then
/// it is already its end.
void importByParameter(Node& node) {
  const Value parameters = node.input(node.inputCount() - 1);
  Sizes shape = entriesOf(node, node.integerInput(0));
  if (!node.kind().starts_with("Stateless")) llvm::append_range(shape, dimensionsOf(node, parameters));
  if (std::ssize(shape) < hub::rankOf(parameters)) fail("its shape must end with that of its parameters");
  const Size count = product(llvm::ArrayRef(shape).drop_back(hub::rankOf(parameters)));
  const StringRef routine = node.kind().contains("Gamma") ? "GammaSamples" : "PoissonSamples";
  const Value samples = Stream(node, 1, product(shape) * kReserve).call(routine, count, node.element(), parameters);
  node.setResult(reshapeTo(node, samples, shape));
}

/// It takes one word for each row but the last.
void importShuffle(Node& node) {
  if (hub::rankOf(node.input()) == 0) return node.setResult(node.input());
  const Size count = lengthOf(node, node.input());
  node.setResult(
      gather(node, node.input(), Stream(node, 1, (count + 2) / 4).call("RandomOrder", count, node.type(DType::I64))));
}

void importKeyAndCounter(Node& node) {
  Values results = hub::callRoutine(node, "StatelessRandomGetKeyCounter", node.input());
  if (node.resultCount() == 3) results.push_back(node.integer(kPhilox));
  node.setResults(results);
}

/// The variable of a tf.random.Generator holds the two halves of the counter, and then the key.
void importSkip(Node& node) {
  checkAlgorithm(node, 1);
  const std::string name = node.importer().resourceOf(node.input());
  const Value state = node.importer().read(node, name);
  const Values parts = split(node, node.cast(state, DType::U64), 0, {1, 1, 1});
  const Expression low(node, parts[0]);
  const Expression next = low + Expression(node, node.scalarInput(2)).cast(DType::U64) * kReserve;
  const Value high = Expression(node, parts[1]) + (next < low).cast(DType::U64);
  node.importer().assign(node, name, node.cast(node.concat({next, high, parts[2]}, 0), DType::I64));
  if (node.resultCount() == 1) node.setResult(state);
}

constexpr OpRow kRows[] = {
    {"Multinomial", importMultinomial},
    {"RandomGamma", importByParameter},
    {"RandomPoissonV2", importByParameter},
    {"RandomShuffle", importShuffle},
    {"RandomStandardNormal", importSamples},
    {"RandomUniform", importSamples},
    {"RandomUniformInt", importBoundedIntegers},
    {"RngReadAndSkip", importSkip},
    {"RngSkip", importSkip},
    {"StatelessMultinomial", importMultinomial},
    {"StatelessRandomGammaV2", importByParameter},
    {"StatelessRandomGammaV3", importByParameter},
    {"StatelessRandomGetAlg", +[](Node& node) { node.setResult(node.integer(kPhilox)); }},
    {"StatelessRandomGetKeyCounter", importKeyAndCounter},
    {"StatelessRandomGetKeyCounterAlg", importKeyAndCounter},
    {"StatelessRandomNormal", importSamples},
    {"StatelessRandomNormalV2", importSamples},
    {"StatelessRandomPoisson", importByParameter},
    {"StatelessRandomUniform", importSamples},
    {"StatelessRandomUniformFullInt", importSamples},
    {"StatelessRandomUniformFullIntV2", importSamples},
    {"StatelessRandomUniformInt", importBoundedIntegers},
    {"StatelessRandomUniformIntV2", importBoundedIntegers},
    {"StatelessRandomUniformV2", importSamples},
    {"StatelessShuffle", importShuffle},
    {"StatelessTruncatedNormal", importSamples},
    {"StatelessTruncatedNormalV2", importSamples},
    {"TruncatedNormal", importSamples},
};

} // namespace

Family randomOps() { return kRows; }

} // namespace tensmith::import::flow
