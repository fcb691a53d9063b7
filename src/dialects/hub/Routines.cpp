#include "dialects/hub/Routines.h"

#include "dialects/hub/Prototype.h"
#include "dialects/hub/RoutineOps.h"
#include "support/Error.h"

#include <llvm/Support/MathExtras.h>

namespace tensmith::hub {
namespace {

using llvm::StringRef;

struct Routine {
  llvm::StringLiteral name;
  /// See Prototype.h.
  llvm::StringLiteral prototype;
  /// Their names, between spaces.
  llvm::StringLiteral options = "";
  /// Works out the sizes of the results that the operands' own do not spell out.
  void (*complete)(Bindings&, const RoutineOptions&) = nullptr;
};

//===--- Sizes that follow from others ---===//

/// Factors of an [m, n] matrix: k is the smaller size, and p and q are k unless the factors are square.
void factorSizes(Bindings& b, const RoutineOptions& options) {
  b.size('k') = std::min(b.size('m'), b.size('n'));
  b.size('p') = b.size(options.flag("full_matrices") ? 'm' : 'k');
  b.size('q') = b.size(options.flag("full_matrices") ? 'n' : 'k');
}

void checkTransformedAxes(const MaybeShape& shape, size_t count) {
  if (count == 0) fail("a transform needs at least one axis");
  if (shape && shape->size() < count)
    fail("a transform over {} axes does not fit the shape {}", count, toString(*shape));
}

void fourierSizes(Bindings& b, const RoutineOptions& options) {
  checkTransformedAxes(b.run(), options.bounded("rank", 1, kMaxRank));
}

template <bool Halves>
void realFourierSizes(Bindings& b, const RoutineOptions& /*options*/) {
  if (!b.run() || !b.run('l')) return;
  checkTransformedAxes(b.run(), b.run('l')->size());
  Shape& shape = b.run('r').emplace(*b.run());
  llvm::copy(*b.run('l'), shape.end() - b.run('l')->size());
  if (Halves && shape.back() > 0) shape.back() = shape.back() / 2 + 1;
}

void wavSizes(Bindings& b, const RoutineOptions& options) {
  for (const auto& [letter, name] : {std::pair('n', "desired_samples"), std::pair('c', "desired_channels")})
    if (const int64_t size = options.bounded(name, -1); size != -1) b.size(letter) = size;
}

void spectrogramSizes(Bindings& b, const RoutineOptions& options) {
  const int64_t window = options.bounded("window_size", 2, 1 << 24);
  const int64_t stride = options.bounded("stride", 1);
  b.size('f') = llvm::PowerOf2Ceil(window) / 2 + 1;
  if (const int64_t samples = b.size('n'); samples != kFree)
    b.size('t') = samples < window ? 0 : 1 + (samples - window) / stride;
}

void cepstrumSizes(Bindings& b, const RoutineOptions& options) {
  b.size('k') = options.bounded("dct_coefficient_count", 1, options.bounded("filterbank_channel_count", 1, 1 << 12));
}

void selectionSizes(Bindings& b, const RoutineOptions& options) {
  if (options.flag("pad_to_max_output_size")) b.size('m') = b.size('k');
}

void detectionSizes(Bindings& b, const RoutineOptions& options) {
  if (!options.flag("pad_per_class"))
    b.size('m') = b.size('t');
  else if (isStatic({b.size('k'), b.size('c')}))
    b.size('m') = std::min(b.size('t'), elementCount({b.size('k'), b.size('c')}));
}

void beamSizes(Bindings& b, const RoutineOptions& options) {
  b.size('p') = options.bounded("top_paths", 1, options.bounded("beam_width", 1, 1 << 20));
}

void splitsSizes(Bindings& b, const RoutineOptions& /*options*/) {
  if (b.size('n') != kFree) b.size('s') = b.size('n') + 1;
}

void rowSizes(Bindings& b, const RoutineOptions& /*options*/) {
  if (b.size('s') == 0) fail("the splits need at least one entry");
  if (b.size('s') != kFree) b.size('n') = b.size('s') - 1;
}

//===--- The routines ---===//

constexpr Routine kRoutines[] = {
    // Linear algebra
    {"Cholesky", "input F[*,n,n] -> F[*,n,n]"},
    {"LogMatrixDeterminant", "input F[*,n,n] -> F[*], F[*]"},
    {"Lu", "input F[*,n,n] -> F[*,n,n], I[*,n]"},
    {"MatrixDeterminant", "input F[*,n,n] -> F[*]"},
    {"MatrixInverse", "input F[*,n,n] -> F[*,n,n]", "adjoint"},
    {"MatrixSolve", "matrix F[*,n,n], rhs F[*,n,k] -> F[*,n,k]", "adjoint"},
    {"MatrixSolveLs", "matrix F[*,m,n], rhs F[*,m,k], l2_regularizer float64[] -> F[*,n,k]", "fast"},
    {"MatrixSquareRoot", "input F[*,n,n] -> F[*,n,n]"},
    // The batch axes do not broadcast.
    {"MatrixTriangularSolve", "matrix F[*,n,n], rhs F[*,n,k] -> F[*,n,k]", "lower adjoint"},
    {"Qr", "input F[*,m,n] -> F[*,m,p], F[*,p,n]", "full_matrices", factorSizes},
    {"SelfAdjointEigV2", "input F[*,n,n] -> F[*,n], F[*,n,n]"},
    {"Svd", "input F[*,m,n] -> F[*,k], F[*,m,p], F[*,n,q]", "full_matrices", factorSizes},
    {"TridiagonalSolve", "diagonals F[*,3,n], rhs F[*,n,k] -> F[*,n,k]"},

    // Signals. The transforms are those of the last axes, and an inverse divides by the number of samples. The real
    // ones first cut their input or pad it with zeros; their spectra have half of the last axis, and one more.
    {"Fourier", "input F[*] -> F[*]", "rank inverse", fourierSizes},
    {"RealFourier", "input R[*], lengths I{*l} -> F[*r]", "", realFourierSizes<true>},
    {"InverseRealFourier", "input F[*], lengths I{*l} -> R[*r]", "", realFourierSizes<false>},
    {"AudioSpectrogram", "input float32[n,c] -> float32[c,t,f]", "window_size stride magnitude_squared",
     spectrogramSizes},
    {"DecodeWav", "contents string[] -> float32[n,c], int32[]", "desired_channels desired_samples", wavSizes},
    {"EncodeWav", "audio float32[n,c], sample_rate int32[] -> string[]"},
    {"Mfcc", "spectrogram float32[c,t,f], sample_rate int32[] -> float32[c,t,k]",
     "upper_frequency_limit lower_frequency_limit filterbank_channel_count dct_coefficient_count", cepstrumSizes},

    // Images
    {"CombinedNonMaxSuppression",
     "boxes float32[b,n,?,4], scores float32[b,n,c], max_output_size_per_class I{k}, max_total_size I{t}, "
     "iou_threshold float32[], score_threshold float32[] -> float32[b,m,4], float32[b,m], float32[b,m], int32[b]",
     "pad_per_class clip_boxes", detectionSizes},
    {"CropAndResize", "image R[?,?,?,c], boxes float32[n,4], box_ind I[n], crop_size J{h,w} -> float32[n,h,w,c]",
     "method extrapolation_value"},
    {"DrawBoundingBoxesV2", "images R[b,h,w,c], boxes float32[b,?,4], colors float32[?,?] -> R[b,h,w,c]"},
    {"ImageProjectiveTransformV3",
     "images R[b,?,?,c], transforms float32[?,8], output_shape I{h,w}, fill_value float32[] -> R[b,h,w,c]",
     "interpolation fill_mode"},
    {"NonMaxSuppressionV5",
     "boxes R[n,4], scores R[n], max_output_size I{k}, iou_threshold R[], score_threshold R[], soft_nms_sigma R[] -> "
     "int32[m], R[m], int32[]",
     "pad_to_max_output_size", selectionSizes},
    {"NonMaxSuppressionWithOverlaps", "overlaps float32[n,n], scores float32[n], max_output_size I[], "
                                      "overlap_threshold float32[], score_threshold float32[] -> int32[m]"},
    // For each position of a resized axis, the positions that it reads and their weights: by a method of TensorFlow's
    // Resize ops (nearest, bilinear, bicubic or area), or by a kernel of its ScaleAndTranslate.
    {"ResizeTaps", "from I{n}, to J{m} -> int32[m,t], float32[m,t]", "method align_corners half_pixel_centers"},
    {"KernelTaps", "from I{n}, to J{m}, scale float32[], translation float32[] -> int32[m,t], float32[m,t]",
     "kernel_type antialias"},

    // Sorting and searching
    {"LowerBound", "sorted_inputs T[b,n], values T[b,m] -> I[b,m]"},
    {"UpperBound", "sorted_inputs T[b,n], values T[b,m] -> I[b,m]"},
    // The positions that sort the last axis by the first key, then the second, and so on. Equal elements keep their
    // order, and NaN is last.
    {"SortOrder", "keys _[*,n]+ -> I[*,n]"},
    // The row at which each distinct row first occurs, and which of these each row is.
    {"DistinctRows", "input _[n,*] -> int64[m], int64[n]"},
    // TensorFlow's CTC decoders. They give the labels of each path, padded with -1, and its score.
    {"BeamLabels", "inputs R[t,b,c], sequence_length I[b] -> int64[p,b,t], R[b,p]",
     "beam_width top_paths merge_repeated", beamSizes},
    {"GreedyLabels", "inputs R[t,b,c], sequence_length I[b] -> int64[1,b,t], R[b,1]", "blank_index merge_repeated"},
    {"CTCLoss",
     "inputs R[t,b,c], labels_indices int64[n,2], labels_values int32[n], sequence_length int32[b] -> R[b], R[t,b,c]",
     "preprocess_collapse_repeated ctc_merge_repeated ignore_longer_outputs_than_inputs"},

    // Random numbers from the Philox stream of a key and a counter. The distribution is uniform, normal or
    // truncated_normal; uniform integers are raw bits.
    {"RandomSamples", "key uint64[1], counter uint64[2], shape I{*} -> R[*]", "distribution"},
    // `count` samples for each shape of a gamma distribution, or for each rate of a Poisson one.
    {"GammaSamples", "key uint64[1], counter uint64[2], count I{n}, alpha R[*] -> R[n,*]"},
    {"PoissonSamples", "key uint64[1], counter uint64[2], count I{n}, rate R[*] -> S[n,*]"},
    {"RandomOrder", "key uint64[1], counter uint64[2], count I{n} -> int64[n]"},
    {"StatelessRandomGetKeyCounter", "seed I[2] -> uint64[1], uint64[2]"},
    // A key that differs from process to process. Its operand only keeps it from being folded.
    {"ProcessKey", "state _[*] -> uint64[1]"},

    // Strings
    {"AsString", "input _[*] -> string[*]", "precision scientific shortest width fill"},
    {"DecodeBase64", "input string[*] -> string[*]"},
    {"DecodeRaw", "bytes string[*] -> T[*,?]", "little_endian"},
    {"EncodeBase64", "input string[*] -> string[*]", "pad"},
    // Cuts each string to a length, or pads it with NUL.
    {"FitStrings", "input string[*], length I[] -> string[*]"},
    // Joins the strings along the last axis.
    {"JoinStrings", "input string[*,n] -> string[*]", "separator"},
    {"RegexFullMatch", "input string[*], pattern string[] -> bool[*]"},
    {"RegexReplace", "input string[*], pattern string[], rewrite string[] -> string[*]", "replace_global"},
    // The `count` fields of each record, or those that are selected.
    {"SplitCsv", "records string[*], count I{k} -> string[*,k]", "field_delim use_quote_delim select_cols"},
    {"StringNGrams", "data string[?], data_splits I[s] -> string[?], I[s]",
     "separator ngram_widths left_pad right_pad pad_width preserve_short_sequences"},
    {"StringSplit", "input string[?], delimiter string[] -> int64[m,2], string[m], int64[2]", "skip_empty"},
    {"StringSplitV2", "input string[?], sep string[] -> int64[m,2], string[m], int64[2]", "maxsplit"},
    {"StringStrip", "input string[*] -> string[*]"},
    {"StringToNumber", "string_tensor string[*] -> R[*]"},
    // The ids are a vector.
    {"UnsortedSegmentJoin", "inputs string[n,*], segment_ids I[n], num_segments J{k} -> string[k,*]", "separator"},

    // Unicode
    {"StringLength", "input string[*] -> int32[*]", "unit"},
    {"StringLower", "input string[*] -> string[*]", "encoding"},
    {"StringUpper", "input string[*] -> string[*]", "encoding"},
    // The operands do not broadcast.
    {"Substr", "input string[*], pos I[*], len I[*] -> string[*]", "unit"},
    // The input is a vector.
    {"UnicodeDecodeWithOffsets", "input string[n] -> I[s], int32[m], int64[m]",
     "input_encoding errors replacement_char replace_control_characters", splitsSizes},
    {"UnicodeEncode", "input_values int32[?], input_splits I[s] -> string[n]",
     "output_encoding errors replacement_char", rowSizes},
    {"UnicodeScript", "input int32[*] -> int32[*]"},

    // Hashing
    {"Fingerprint", "data _[n,*], method string[] -> uint8[n,8]"},
    {"StringToHashBucket", "string_tensor string[*] -> int64[*]", "num_buckets"},
    {"StringToHashBucketFast", "input string[*] -> int64[*]", "num_buckets"},
    {"StringToHashBucketStrong", "input string[*] -> int64[*]", "num_buckets key"},
    // TensorFlow's SparseCross. A feature is a pair of operands: the rows of its values, and the values.
    {"CrossFeatures", "batch I[], features _[?]+ -> int64[m,2], T[m], int64[2]", "separator num_buckets hash_key"},

    // Sparse and ragged tensors, and tables
    // The operands do not broadcast.
    {"RaggedRange", "starts R[n], limits R[n], deltas R[n] -> I[s], R[?]", "", splitsSizes},
    // These take the last axis of two sparse tensors as sets or as sequences. The first gives the indices and values of
    // a third, and the second a number for each place of `shape`.
    {"CombineSets", "a_indices int64[n,r], a_values T[n], b_indices int64[m,r], b_values T[m] -> int64[k,r], T[k]",
     "set_operation"},
    {"EditDistances",
     "hypothesis_indices int64[n,r], hypothesis_values T[n], truth_indices int64[m,r], truth_values T[m], shape I{*} "
     "-> float32[*]",
     "normalize"},
    // The row of each value.
    {"RowIds", "splits I[?], count J{n} -> int64[n]"},
    {"SparseFillEmptyRows",
     "indices int64[n,r], values T[n], dense_shape int64[r], default_value T[] -> int64[m,r], T[m], bool[?], int64[n]"},
    {"SparseReorder", "input_indices int64[n,r], input_values T[n], input_shape int64[r] -> int64[n,r], T[n]"},
    {"SparseReshape", "input_indices int64[n,r], input_shape int64[r], new_shape int64[q] -> int64[n,q], int64[q]"},
    // Entries in the order of their keys. Of equal keys the last stays, and if `strict`, their values must agree.
    {"SortEntries", "keys T[n], values U[n,*] -> T[m], U[m,*]", "strict"},
    // The keys and values that TensorFlow's InitializeTableFromTextFile finds in the content of a file.
    {"ReadVocabulary", "content string[], filename string[] -> T[n], U[n]",
     "key_index value_index vocab_size delimiter offset"},

    // tf.train.Example and SequenceExample. For each key, the serialised Feature or FeatureList of that name in each
    // example; empty if there is none.
    {"FindFeatures", "serialized string[*], keys string[k] -> string[k,*]", "lists"},
    // The row splits and the Features of FeatureLists.
    {"SplitFeatureLists", "lists string[n] -> int64[s], string[?]", "", splitsSizes},
    // The row splits and the values of Features.
    {"RaggedFeature", "features string[n], key string[] -> int64[s], T[?]", "", splitsSizes},
    // The values of Features that each have `shape`. Unless it is empty, the default stands for one that is missing.
    {"DenseFeature", "features string[n], key string[], default T[?], shape I{*} -> T[n,*]"},
};

struct Entry {
  const Routine* routine;
  Prototype prototype;

  bool hasOption(StringRef name) const { return llvm::is_contained(llvm::split(routine->options, ' '), name); }
};

const Entry& entryFor(StringRef name) {
  static const auto entries = [] {
    llvm::StringMap<Entry> byName;
    for (const Routine& routine : kRoutines) byName.insert({routine.name, {&routine, Prototype(routine.prototype)}});
    return byName;
  }();
  const auto found = entries.find(name);
  if (found == entries.end()) fail("there is no routine '{}'", name);
  return found->second;
}

ResultShapes routineShapes(RoutineOp op, const Operands& operands) {
  const Entry& entry = entryFor(op.getRoutine());
  for (const mlir::NamedAttribute option : op.getOptions())
    if (!entry.hasOption(option.getName())) fail("{} has no option '{}'", op.getRoutine(), option.getName().strref());
  Bindings bindings = entry.prototype.match(op, operands);
  if (entry.routine->complete != nullptr) entry.routine->complete(bindings, RoutineOptions(op.getOptions()));
  return entry.prototype.resultShapes(bindings);
}

template <class Attribute>
Attribute optionAs(mlir::Attribute attribute, StringRef name, StringRef kind) {
  if (const auto typed = mlir::dyn_cast_if_present<Attribute>(attribute)) return typed;
  fail("the option '{}' must be {}", name, kind);
}

int64_t integerOption(mlir::Attribute attribute, StringRef name, StringRef kind) {
  const llvm::APInt value = optionAs<mlir::IntegerAttr>(attribute, name, kind).getValue();
  return value.getBitWidth() == 1 ? value.getZExtValue() : value.sextOrTrunc(64).getSExtValue();
}

} // namespace

std::vector<ShapeRule> routineShapeRules() { return {shapeRule<routineShapes>()}; }

bool isSizeOfRoutine(mlir::OpOperand& operand) {
  auto op = mlir::dyn_cast<RoutineOp>(operand.getOwner());
  return op && entryFor(op.getRoutine()).prototype.isSize(operand.getOperandNumber());
}

llvm::SmallVector<mlir::Value> callRoutine(Builder& builder, StringRef name, mlir::ValueRange operands,
                                           llvm::ArrayRef<mlir::NamedAttribute> options,
                                           llvm::ArrayRef<mlir::Type> elements) {
  llvm::SmallVector<mlir::Type> types;
  for (const auto [index, type] : llvm::enumerate(entryFor(name).prototype.resultTypes(operands)))
    types.push_back(mlir::UnrankedTensorType::get(index < elements.size() ? elements[index] : builder.type(type)));
  auto op =
      RoutineOp::create(builder.ir, builder.location, types, operands, name, builder.ir.getDictionaryAttr(options));
  inferResultShapes(op);
  return op.getResults();
}

llvm::SmallVector<mlir::NamedAttribute> routineOptionsAmong(StringRef name, mlir::DictionaryAttr attributes) {
  const Entry& entry = entryFor(name);
  return llvm::filter_to_vector(attributes,
                                [&](mlir::NamedAttribute option) { return entry.hasOption(option.getName()); });
}

StringRef RoutineOptions::text(StringRef name) const {
  return options_.contains(name) ? optionAs<mlir::StringAttr>(options_.get(name), name, "a string").strref() : "";
}

int64_t RoutineOptions::integer(StringRef name) const { return integerOption(options_.get(name), name, "an integer"); }

double RoutineOptions::real(StringRef name) const {
  if (mlir::isa_and_present<mlir::IntegerAttr>(options_.get(name))) return static_cast<double>(integer(name));
  return optionAs<mlir::FloatAttr>(options_.get(name), name, "a number").getValueAsDouble();
}

Shape RoutineOptions::integers(StringRef name) const {
  Shape values;
  for (const mlir::Attribute item : optionAs<mlir::ArrayAttr>(options_.get(name), name, "a list of integers"))
    values.push_back(integerOption(item, name, "a list of integers"));
  return values;
}

int64_t RoutineOptions::bounded(StringRef name, int64_t low, int64_t high) const {
  const int64_t value = integer(name);
  if (value < low || value > high) fail("'{}' must be from {} to {}, but is {}", name, low, high, value);
  return value;
}

size_t RoutineOptions::choice(StringRef name, llvm::ArrayRef<StringRef> choices) const {
  const auto* found = llvm::find(choices, text(name));
  if (found == choices.end())
    fail("'{}' must be one of '{}', but is '{}'", name, llvm::join(choices, "', '"), text(name));
  return found - choices.begin();
}

} // namespace tensmith::hub
