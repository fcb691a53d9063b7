#include "dialects/stablehlo/OpTable.h"

#include <llvm/ADT/STLExtras.h>

namespace tensmith::hlo {
namespace {

using Kind = Field::Kind;
using Name = llvm::StringLiteral;
using enum Syntax;

constexpr Count kAny{0, true};
constexpr Count kSome{1, true};

constexpr Field integer(Name name, Name key = "") { return {name, Kind::Integer, key}; }
constexpr Field list(Name name, Name key = "") { return {name, Kind::Integers, key}; }
constexpr Field enumerator(Name name, Name tag, Name key = "") { return {name, Kind::Enum, key, tag}; }
constexpr Field record(Name name, Name tag) { return {name, Kind::Struct, "", tag}; }
constexpr Field flag(Name name, Name key = "") { return {name, Kind::Flag, key, "", true}; }
constexpr Field other(Name name) { return {name, Kind::Any, "", "", true}; }

constexpr Field optional(Field field) {
  field.isOptional = true;
  return field;
}

constexpr Field kPrecision = other("precision_config");
constexpr Field kDirection = enumerator("comparison_direction", "comparison_direction");
constexpr Field kCompareType = optional(enumerator("compare_type", "comparison_type"));
constexpr Field kBroadcastAxes = list("broadcast_dimensions", "dims");
constexpr Field kPadding = optional(list("padding"));
constexpr Field kStrides = optional(list("window_strides"));
constexpr Field kSorted = flag("indices_are_sorted");

std::vector<OpInfo> makeHloOps() {
  const std::vector<Field> norm = {{"epsilon", Kind::Real}, integer("feature_index")};
  const std::vector<Field> convolution = {record("dimension_numbers", "conv"),
                                          kStrides,
                                          kPadding,
                                          optional(list("lhs_dilation")),
                                          optional(list("rhs_dilation")),
                                          optional(list("window_reversal")),
                                          integer("feature_group_count"),
                                          integer("batch_group_count"),
                                          kPrecision};
  std::vector<OpInfo> ops = {
      {"after_all", kAny},
      {"batch_norm_grad", {5}, norm, Generic, {3}},
      {"batch_norm_inference", {5}, norm, Generic},
      {"batch_norm_training", {3}, norm, Generic, {3}},
      {"broadcast", {1}, {list("broadcast_sizes", "sizes")}},
      {"broadcast_in_dim", {1}, {kBroadcastAxes}},
      {"case", {1}, {}, Generic, kAny, kSome},
      {"cholesky", {1}, {flag("lower", "lower")}},
      {"clamp", {3}},
      {"compare", {2}, {kDirection, kCompareType}, Compare},
      {"composite",
       kAny,
       {{"name", Kind::Text}, {"decomposition", Kind::Symbol}, other("composite_attributes"), other("version")},
       Composite,
       kAny,
       {0},
       true},
      {"concatenate", kSome, {integer("dimension", "dim")}},
      {"constant", {0}, {{"value", Kind::Elements}}, Constant},
      {"convolution", {2}, convolution, Convolution},
      {"create_token", {0}},
      {"custom_call",
       kAny,
       {{"call_target_name", Kind::Text},
        flag("has_side_effect"),
        other("backend_config"),
        other("api_version"),
        other("called_computations"),
        other("operand_layouts"),
        other("result_layouts"),
        other("output_operand_aliases")},
       CustomCall,
       kAny,
       {0},
       true},
      {"dot", {2}, {kPrecision}, Dot},
      {"dot_general", {2}, {record("dot_dimension_numbers", "dot"), kPrecision, other("algorithm")}, Dot},
      {"dynamic_broadcast_in_dim",
       {2},
       {kBroadcastAxes, optional(list("known_expanding_dimensions")), optional(list("known_nonexpanding_dimensions"))}},
      {"dynamic_conv", {3}, convolution, Convolution},
      {"dynamic_gather", {3}, {record("dimension_numbers", "gather"), kSorted}, Generic},
      {"dynamic_iota", {1}, {integer("iota_dimension", "dim")}},
      {"dynamic_pad", {5}},
      {"dynamic_reshape", {2}},
      {"dynamic_slice", kSome, {list("slice_sizes", "sizes")}},
      {"dynamic_update_slice", {2, true}},
      {"einsum", {2}, {{"einsum_config", Kind::Text, "config"}}},
      {"fft", {1}, {enumerator("fft_type", "fft_type", "type"), list("fft_length", "length")}},
      {"gather", {2}, {record("dimension_numbers", "gather"), list("slice_sizes"), kSorted}, Generic},
      {"get_dimension_size", {1}, {integer("dimension", "dim")}},
      {"get_tuple_element", {1}, {integer("index")}, Element},
      {"if", {1}, {}, Generic, kAny, {2}},
      {"iota", {0}, {integer("iota_dimension", "dim")}},
      {"map", kSome, {list("dimensions")}, Generic, {1}, {1}},
      {"optimization_barrier", kAny, {}, Pairwise, kAny},
      {"pad",
       {2},
       {list("edge_padding_low", "low"), list("edge_padding_high", "high"), list("interior_padding", "interior")}},
      {"partition_id", {0}},
      {"real_dynamic_slice", {4}},
      {"reduce", {2, true}, {list("dimensions")}, Reduce, kSome, {1}},
      {"reduce_precision", {1}, {integer("exponent_bits"), integer("mantissa_bits")}, Precision},
      {"reduce_window",
       {2, true},
       {list("window_dimensions"), kStrides, optional(list("base_dilations")), optional(list("window_dilations")),
        kPadding},
       Generic,
       kSome,
       {1}},
      {"replica_id", {0}},
      {"return", kAny, {}, Pairwise, {0}},
      {"reverse", {1}, {list("dimensions", "dims")}},
      {"rng", {3}, {enumerator("rng_distribution", "rng_distribution", "distribution")}, Plain, {1}, {0}, true},
      {"rng_bit_generator", {1}, {enumerator("rng_algorithm", "rng_algorithm", "algorithm")}, Plain, {2}},
      {"scatter",
       {3, true},
       {record("scatter_dimension_numbers", "scatter"), kSorted, flag("unique_indices")},
       Generic,
       kSome,
       {1}},
      {"select", {3}},
      {"select_and_scatter", {3}, {optional(list("window_dimensions")), kStrides, kPadding}, Generic, {1}, {2}},
      {"set_dimension_size", {2}, {integer("dimension", "dim")}},
      {"slice", {1}, {list("start_indices"), list("limit_indices"), list("strides")}, Slice},
      {"sort", kSome, {optional(integer("dimension")), flag("is_stable")}, Generic, kSome, {1}},
      {"topk", {1}, {integer("k", "k"), flag("largest", "largest")}, TopK, {2}},
      {"torch_index_select", {2}, {integer("dim"), integer("batch_dims")}, Generic},
      {"transpose", {1}, {list("permutation", "dims")}},
      {"triangular_solve",
       {2},
       {flag("left_side"), flag("lower"), flag("unit_diagonal"), enumerator("transpose_a", "transpose")},
       Generic},
      {"tuple", kAny},
      {"unary_einsum", {1}, {{"einsum_config", Kind::Text, "config"}}},
      {"while", kAny, {}, While, kAny, {2}},
  };
  for (const Name name : std::initializer_list<Name>{
           "abs", "bitcast_convert", "ceil", "convert", "copy", "count_leading_zeros", "floor", "imag", "is_finite",
           "negate", "not", "popcnt", "real", "reshape", "round_nearest_afz", "round_nearest_even", "sign",
           "uniform_dequantize", "uniform_quantize"})
    ops.push_back({name, {1}});
  for (const Name name :
       std::initializer_list<Name>{"cbrt", "cosine", "erf", "exponential", "exponential_minus_one", "log",
                                   "log_plus_one", "logistic", "rsqrt", "sine", "sqrt", "tan", "tanh"})
    ops.push_back({name, {1}, {other("result_accuracy")}});
  for (const Name name : std::initializer_list<Name>{
           "add", "and", "atan2", "complex", "divide", "maximum", "minimum", "multiply", "or", "power", "remainder",
           "shift_left", "shift_right_arithmetic", "shift_right_logical", "subtract", "xor"})
    ops.push_back({name, {2}});
  return ops;
}

std::vector<OpInfo> makeChloOps() {
  constexpr Field kAxes = optional(list("broadcast_dimensions"));
  std::vector<OpInfo> ops = {
      {"broadcast_compare", {2}, {kAxes, kDirection, kCompareType}, Generic},
      {"broadcast_select", {3}},
      {"constant", {0}, {{"value", Kind::Elements}}, Constant},
      {"constant_like", {1}, {{"value", Kind::Any}}, Generic},
      {"top_k", {1}, {integer("k", "k")}, TopK, {2}},
  };
  for (const Name name : std::initializer_list<Name>{
           "acos", "acosh",   "asin", "asinh",  "atan",       "atanh",      "bessel_i1e", "conj", "cosh",   "digamma",
           "erf",  "erf_inv", "erfc", "is_inf", "is_neg_inf", "is_pos_inf", "lgamma",     "sinh", "square", "tan"})
    ops.push_back({name, {1}, {}, Arrow});
  for (const Name name : std::initializer_list<Name>{"next_after", "polygamma", "zeta"})
    ops.push_back({name, {2}, {}, Arrow});
  for (const Name name : std::initializer_list<Name>{
           "broadcast_add", "broadcast_and", "broadcast_atan2", "broadcast_complex", "broadcast_divide",
           "broadcast_maximum", "broadcast_minimum", "broadcast_multiply", "broadcast_next_after", "broadcast_or",
           "broadcast_polygamma", "broadcast_power", "broadcast_remainder", "broadcast_shift_left",
           "broadcast_shift_right_arithmetic", "broadcast_shift_right_logical", "broadcast_subtract", "broadcast_xor",
           "broadcast_zeta"})
    ops.push_back({name, {2}, {kAxes}});
  return ops;
}

} // namespace

const Field* OpInfo::find(llvm::StringRef attribute) const {
  const auto found = llvm::find_if(fields, [&](const Field& field) { return field.name == attribute; });
  return found == fields.end() ? nullptr : &*found;
}

llvm::ArrayRef<OpInfo> hloOps() {
  static const std::vector<OpInfo> ops = makeHloOps();
  return ops;
}

llvm::ArrayRef<OpInfo> chloOps() {
  static const std::vector<OpInfo> ops = makeChloOps();
  return ops;
}

} // namespace tensmith::hlo
