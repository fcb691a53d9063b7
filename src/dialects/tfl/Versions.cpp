#include "dialects/tfl/Versions.h"

#include "dialects/hub/Types.h"
#include "dialects/tfl/Dialect.h"
#include "support/Error.h"

#include <llvm/ADT/StringSwitch.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::tfl {
namespace {

using llvm::StringRef;
using mlir::Value;

/// Later than any that the table names.
constexpr Release kLatest{2, 99};

/// A line for each builtin: the release that brought version 1, and then for each further version, in order, the
/// feature that needs it and its release. Features are joined by `+`, and alternatives by `,`; `-` is a version that
/// nothing needs any more. A type is that of the main input, with `q` in front if it must be quantised and `p` if it
/// must not; `w:` speaks of input 1 and `o:` of the result.
constexpr llvm::StringLiteral kHistory = R"(
ABS 1.13 int8,uint8=2.4 qint16=2.5 pint16=2.6 int32=2.12
ADD 1.5 int8=1.14 qint16+rescales=2.4 int64=2.6 pint16=2.13
ADD_N 1.14
ARG_MAX 1.9 int8=1.14 bool=2.9
ARG_MIN 1.9 int8=1.14 bool=2.9
ASSIGN_VARIABLE 2.6
ATAN2 2.10
AVERAGE_POOL_2D 1.5 int8=1.14 int16=2.3
BATCH_MATMUL 2.3 int8=2.3 int16=2.4 hybrid+asymmetric_quantize_inputs=2.5
BATCH_TO_SPACE_ND 1.6 int8=1.14 rank3=2.3 int16=2.12
BIDIRECTIONAL_SEQUENCE_LSTM 1.14 hybrid=1.14 hybrid+asymmetric_quantize_inputs=1.14
BIDIRECTIONAL_SEQUENCE_RNN 1.14 hybrid=1.14 hybrid+asymmetric_quantize_inputs=2.3
BITCAST 2.13
BITWISE_XOR 2.13
BROADCAST_ARGS 2.6
BROADCAST_TO 2.5 always=2.5 int8,int16=2.5
BUCKETIZE 2.8
CALL_ONCE 2.5
CAST 1.5 uint32,o:uint32=2.7 int8,o:int8=2.8 uint16,o:uint16=2.9 float16,o:float16,float64,o:float64=2.12 INT4=2.15 bfloat16,o:bfloat16=2.19
CEIL 1.14
COMPLEX_ABS 2.5
CONCATENATION 1.5 int8=1.14 int16=2.3 uint32=2.14
CONV_2D 1.5 hybrid=1.14 int8=1.14 int16=2.3 hybrid+w:channels=2.4 grouped=2.9 w:INT4=2.11 int16+bias_type=2.15
CONV_3D 2.5
CONV_3D_TRANSPOSE 2.6
COS 1.14
CUMSUM 2.4
DENSIFY 2.2
DEPTHWISE_CONV_2D 1.5 dilated=1.12 int8=1.14 hybrid=2.2 int16=2.3 hybrid+w:channels=2.3 w:INT4=2.11
DEPTH_TO_SPACE 2.1 int8=2.5
DEQUANTIZE 1.13 int8=1.14 int16,float16=1.15 -=2.2 channels=2.7 INT4=2.18
DILATE 2.15
DIV 1.6 rank5+broadcasts=2.3
DYNAMIC_UPDATE_SLICE 2.9 wide_start=2.17 float16=2.19 int16=2.20
ELU 1.14
EMBEDDING_LOOKUP 1.13 -=1.14 -=1.14 w:INT4,w:channels=2.18
EMBEDDING_LOOKUP_SPARSE 1.5
EQUAL 1.14 int8=1.14 string=2.3 int16=2.13
EXP 1.7 int8,int16=2.12
EXPAND_DIMS 1.10
FAKE_QUANT 1.5 narrow_range=1.10
FILL 1.13 w:bool,w:string=2.3 w:int8,w:int16=2.5 w:float16=2.12
FLOOR 1.9
FLOOR_DIV 1.14 float32=1.14 int8,int16=2.13
FLOOR_MOD 1.13 int8,int16=2.13
FULLY_CONNECTED 1.5 shuffled=1.10 hybrid=1.14 int8=1.14 keep_num_dims=2.0 two_inputs=2.1 int16=2.3 w:sparse=2.3 hybrid+asymmetric_quantize_inputs=2.3 w:INT4=2.11 int16+bias_type=2.15 hybrid+w:channels=2.17 int16+w:INT4=2.18
GATHER 1.6 int8=1.14 bool=1.15 int16=2.4 batch_dims=2.5 w:int16=2.13 INT4=2.15
GATHER_ND 1.14 string=2.3 int16=2.5 w:int16=2.13 bool=2.16
GELU 2.9 int8,uint8=2.9
GREATER 1.14 int8=1.14
GREATER_EQUAL 1.14 int8=1.14 int16=2.13
HARD_SWISH 1.15
HASHTABLE 2.5
HASHTABLE_FIND 2.5
HASHTABLE_IMPORT 2.5
HASHTABLE_LOOKUP 1.5
HASHTABLE_SIZE 2.5
IF 1.15
IMAG 2.5
L2_NORMALIZATION 1.5 int8=1.14
L2_POOL_2D 1.5
LEAKY_RELU 1.13 int16=2.3
LESS 1.14 int8=1.14 int16=2.13
LESS_EQUAL 1.14 int8=1.14
LOCAL_RESPONSE_NORMALIZATION 1.5
LOG 1.14 int8,int16=2.15
LOGICAL_AND 1.11
LOGICAL_NOT 1.11
LOGICAL_OR 1.11
LOGISTIC 1.14 int8=1.14 int16=2.3
LOG_SOFTMAX 1.14 int8=1.14
LSH_PROJECTION 1.5
LSTM 1.7 basic=1.10 hybrid=1.14 hybrid+asymmetric_quantize_inputs=2.3
MATRIX_DIAG 1.14
MATRIX_SET_DIAG 1.14
MAXIMUM 1.14 int8=1.14 rank5+broadcasts=2.3 int16=2.3
MAX_POOL_2D 1.5 int8=1.14 int16=2.3
MEAN 1.6 int8=1.14 int16=2.4
MINIMUM 1.14 int8=1.14 rank5+broadcasts=2.3 int16=2.3
MIRROR_PAD 1.13 int8=2.3 int16=2.12
MUL 1.5 int8=1.14 enlarges=1.15 qint16=2.3 int64=2.6 complex64=2.11 pint16,uint32=2.13
MULTINOMIAL 2.8
NEG 1.9
NON_MAX_SUPPRESSION_V4 2.1
NON_MAX_SUPPRESSION_V5 2.1
NOT_EQUAL 1.14 int8=1.14 string=2.3
ONE_HOT 1.11
PACK 1.11 int8=1.14 int16=2.3 uint32=2.13
PAD 1.5 int8=1.14 int16=2.4 rank5=2.6 bool=2.20
PADV2 1.9 int8=1.14 int16=2.4 rank5=2.6 bool=2.20
POW 1.10
PRELU 1.8
QUANTIZE 1.14 o:int16=1.15 o:channels=2.7
RANDOM_STANDARD_NORMAL 2.8
RANDOM_UNIFORM 2.8
RANGE 1.13 int64=2.14
RANK 1.14
READ_VARIABLE 2.6
REAL 2.5
REDUCE_ALL 2.6
REDUCE_ANY 1.11
REDUCE_MAX 1.11 int8=1.14 int16=2.5
REDUCE_MIN 1.11 int8=1.14 int16=2.5
REDUCE_PROD 1.11 int8,int16=2.6
REDUCE_WINDOW 2.15
RELU 1.5 int8,uint8=2.1 int16=2.5
RELU6 1.5 int8=1.14 int16=2.5
RELU_0_TO_1 2.10
RELU_N1_TO_1 1.5
RESHAPE 1.5
RESIZE_BILINEAR 1.7 int8=1.14 half_pixel_centers=2.2 int16=2.5
RESIZE_NEAREST_NEIGHBOR 1.13 int8=1.14 half_pixel_centers,align_corners=2.3 int16=2.4
REVERSE_SEQUENCE 1.14
REVERSE_V2 1.14 bool=2.2 int8=2.5
RFFT2D 2.5
RIGHT_SHIFT 2.13
RNN 1.5 hybrid=1.14 hybrid+asymmetric_quantize_inputs=2.3
ROUND 1.14
RSQRT 1.10 int8=2.5 int16=2.15
SCATTER_ND 2.1
SEGMENT_SUM 2.2
SELECT 1.14 w:int8=1.14 rank5=2.12 w:uint32=2.12
SELECT_V2 2.2 w:uint32=2.12
SHAPE 1.10
SIGN 2.11 int32=2.12
SIN 1.9
SKIP_GRAM 1.5
SLICE 1.14 int8=1.14 string=1.14 int16=2.4 rank5=2.5 uint32=2.14
SOFTMAX 1.5 int8=1.14 int16=2.3
SPACE_TO_BATCH_ND 1.6 int8=1.14 rank3=2.3 int16=2.12
SPACE_TO_DEPTH 1.5 int8=1.14
SPARSE_TO_DENSE 1.9 o:int64=1.14 o:int8,o:uint8=1.15
SPLIT 1.5 w:int8=1.14 w:int32=1.14 w:int16=2.3
SPLIT_V 1.13 int8=2.3
SQRT 1.10 int8,int16=2.20
SQUARE 1.12
SQUARED_DIFFERENCE 1.13 int8=2.5
SQUEEZE 1.6 string=2.5
STRIDED_SLICE 1.6 int8=1.14 bool=2.1 rank5=2.2 string=2.5 ellipsis_mask,new_axis_mask=2.6 uint32=2.14 offset=2.14
SUB 1.6 int8=1.14 rank5+broadcasts=2.3 int64=2.4 qint16+rescales=2.4
SUM 1.10 int8=1.15
SVDF 1.5 hybrid=1.14 int8=2.2 hybrid+asymmetric_quantize_inputs=2.3
TANH 1.14 int8=1.14 int16=2.3
TILE 1.10 string=2.2 int8=2.8
TOPK_V2 1.7 int8=1.14 int16,w:int16=2.13
TRANSPOSE 1.6 int8=1.14 bool=1.15 rank5=2.3 int16=2.4 rank6=2.12
TRANSPOSE_CONV 1.9 w:int8=2.2 fourth_input=2.3 activated=2.13 o:int16+bias_type=2.15
UNIDIRECTIONAL_SEQUENCE_LSTM 1.13 hybrid=1.14 hybrid+asymmetric_quantize_inputs=2.3 diagonal_recurrent_tensors=2.12
UNIDIRECTIONAL_SEQUENCE_RNN 1.14 hybrid=1.14 hybrid+asymmetric_quantize_inputs=2.3
UNIQUE 1.14
UNPACK 1.11 int8,uint8=1.14 bool=2.2 int16=2.3
UNSORTED_SEGMENT_MAX 2.10
UNSORTED_SEGMENT_MIN 2.11
UNSORTED_SEGMENT_PROD 2.10
UNSORTED_SEGMENT_SUM 2.10
VAR_HANDLE 2.6
WHERE 1.14 float32,int32,int64,int8,uint8,uint32=2.8
WHILE 1.15
ZEROS_LIKE 1.12
)";

constexpr llvm::StringLiteral kMicroOps =
    " ABS ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_ARGS "
    "BROADCAST_TO CALL_ONCE CAST CEIL CONCATENATION CONV_2D COS CUMSUM DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE DIV "
    "DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED "
    "GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH IF L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG "
    "LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG "
    "NOT_EQUAL PACK PAD PADV2 PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_MAX REDUCE_MIN RELU RELU6 RESHAPE "
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT_V2 SHAPE SIN SLICE SOFTMAX "
    "SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF "
    "TANH TFLite_Detection_PostProcess TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK VAR_HANDLE WHILE "
    "ZEROS_LIKE ";

std::optional<Release> parseRelease(StringRef text) {
  const auto parts = llvm::to_vector(llvm::split(text, '.'));
  Release release;
  unsigned patch = 0;
  if (parts.size() < 2 || parts.size() > 3 || parts[0].getAsInteger(10, release.major) ||
      parts[1].getAsInteger(10, release.minor) || (parts.size() == 3 && parts[2].getAsInteger(10, patch)))
    return std::nullopt;
  return release;
}

/// An entry for each version; empty for an op that the table lacks.
llvm::ArrayRef<StringRef> historyOf(StringRef name) {
  static const auto kByName = [] {
    llvm::StringMap<llvm::SmallVector<StringRef>> byName;
    for (const StringRef line : llvm::split(kHistory.trim(), '\n'))
      line.split(' ').second.split(byName[line.split(' ').first], ' ');
    return byName;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? llvm::ArrayRef<StringRef>() : found->second;
}

/// Answers which features an op has.
class Features {
public:
  explicit Features(mlir::Operation* op) : op_(op) {}

  bool hasAny(StringRef alternatives) const {
    return llvm::any_of(llvm::split(alternatives, ','), [&](StringRef all) {
      return llvm::all_of(llvm::split(all, '+'), [&](StringRef feature) { return has(feature); });
    });
  }

private:
  /// Null if it is absent.
  Value input(unsigned index) const {
    return index < op_->getNumOperands() && mlir::isa<mlir::TensorType>(op_->getOperand(index).getType())
               ? op_->getOperand(index)
               : Value();
  }

  bool differs(StringRef option, StringRef idle) const {
    auto text = op_->getAttrOfType<mlir::StringAttr>(option);
    return text && text.getValue() != idle;
  }

  bool isSet(StringRef option, int64_t idle = 0) const {
    auto number = op_->getAttrOfType<mlir::IntegerAttr>(option);
    return number && number.getValue() != idle;
  }

  static ShapeRef shapeOf(Value tensor) { return tensor && hub::hasRank(tensor) ? hub::shapeOf(tensor) : ShapeRef(); }

  static double scaleOf(Value tensor) {
    auto type = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(hub::elementTypeOf(tensor));
    return type ? type.getScale() : 0;
  }

  static bool holds(Value tensor, StringRef feature) {
    if (!tensor || mlir::isa<OtherType>(hub::elementTypeOf(tensor))) return false;
    if (feature == "channels") return mlir::isa<mlir::quant::UniformQuantizedPerAxisType>(hub::elementTypeOf(tensor));
    if (feature == "sparse") return tensor.getDefiningOp<SparseConstantOp>() != nullptr;
    if (feature == "INT4")
      return factsOf(tensor).get("stored_type") == mlir::StringAttr::get(tensor.getContext(), feature);
    feature.consume_front(hub::isQuantized(tensor) ? "q" : "p");
    return feature == nameOf(hub::dtypeOf(tensor));
  }

  bool has(StringRef feature) const {
    if (feature.consume_front("w:")) return holds(input(1), feature);
    if (feature.consume_front("o:")) return op_->getNumResults() > 0 && holds(op_->getResult(0), feature);
    if (feature == "rank3") return shapeOf(input(0)).size() == 3;
    if (size_t least = 0; feature.starts_with("rank") && !feature.substr(4).getAsInteger(10, least))
      return llvm::any_of(llvm::seq(3U), [&](unsigned index) { return shapeOf(input(index)).size() >= least; });
    // An LSTM may lack the weights of its first gate.
    if (feature == "hybrid") return holds(input(0), "float32") && holds(input(input(1) ? 1 : 2), "int8");
    if (feature == "enlarges")
      return scaleOf(op_->getResult(0)) > 0 && scaleOf(input(0)) * scaleOf(input(1)) >= scaleOf(op_->getResult(0));
    if (feature == "grouped") {
      const ShapeRef image = shapeOf(input(0)), filter = shapeOf(input(1));
      return !image.empty() && !filter.empty() && image.back() != kFree && image.back() != filter.back();
    }
    return llvm::StringSwitch<bool>(feature)
        .Case("always", true)
        .Case("broadcasts", shapeOf(input(0)) != shapeOf(input(1)))
        .Case("two_inputs", op_->getNumOperands() == 2)
        .Case("fourth_input", static_cast<bool>(input(3)))
        .Case("wide_start", holds(input(2), "int64"))
        .Case("rescales", !isSet("pot_scale_int16"))
        .Case("dilated", isSet("dilation_w_factor", 1) || isSet("dilation_h_factor", 1))
        .Case("activated", differs("fused_activation_function", "NONE"))
        .Case("bias_type", differs("quantized_bias_type", "FLOAT32"))
        .Case("shuffled", differs("weights_format", "DEFAULT"))
        .Case("basic", differs("kernel_type", "FULL"))
        .Default(isSet(feature) || holds(input(0), feature));
  }

  mlir::Operation* op_;
};

} // namespace

std::string Release::text() const { return format("{}.{}", major, minor); }

int lowestVersion(mlir::Operation* op) {
  const llvm::ArrayRef<StringRef> history =
      op->hasAttr(kCustomCodeAttribute) ? historyOf("") : historyOf(sourceName(op));
  int version = static_cast<int>(history.size());
  while (version > 1 && !Features(op).hasAny(history[version - 1].split('=').first)) --version;
  return std::max(version, 1);
}

Release firstRelease(StringRef name, int version) {
  const llvm::ArrayRef<StringRef> history = historyOf(name);
  if (version < 1 || version > std::ssize(history)) return name.starts_with("STABLEHLO") ? Release{2, 17} : kLatest;
  const StringRef entry = history[version - 1];
  return parseRelease(entry.substr(entry.find('=') + 1)).value_or(kLatest);
}

Runtime::Runtime(StringRef name) : isMicro_(name == "micro"), release_(kLatest) {
  if (isMicro_ || name == "litert") return;
  const std::optional<Release> release = parseRelease(name);
  if (!release || *release < Release{1, 5} || *release > kLatest)
    fail("expected litert, micro, or a version of TFLite from 1.5 on such as 2.14, but found '{}'", name);
  release_ = *release;
}

bool Runtime::isLatest() const { return !isMicro_ && release_ == kLatest; }

bool Runtime::has(StringRef name, int version) const {
  return isMicro_ ? kMicroOps.contains(" " + name.str() + " ") : firstRelease(name, version) <= release_;
}

std::string Runtime::objectionTo(mlir::Operation* op) const {
  const std::string name = sourceName(op);
  if (!isMicro_) {
    const auto stated = op->getAttrOfType<mlir::IntegerAttr>(kVersionAttribute);
    const int version = stated ? static_cast<int>(stated.getInt()) : 1;
    if (op->hasAttr(kCustomCodeAttribute) || has(name, version)) return "";
    const Release first = firstRelease(name, version);
    return format("version {} of {} needs {}", version, name, first == kLatest ? "LiteRT" : "TFLite " + first.text());
  }
  if (!has(name)) return format("there is no kernel for {}", name);
  const Features features(op);
  if (features.hasAny("hybrid") && llvm::is_contained({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED",
                                                       "BATCH_MATMUL", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"},
                                                      name))
    return "there are no kernels for float inputs with integer weights";
  for (const StringRef type : {"quint8", "float16", "bfloat16", "float64", "string", "complex64"})
    if (name != "QUANTIZE" && name != "RESHAPE" && !(name == "DEQUANTIZE" && type == "quint8") &&
        name != "TFLite_Detection_PostProcess" && features.hasAny(format("{0},o:{0}", type.str())))
      return format("there are no kernels for {}", type == "quint8" ? "quantised uint8" : type.str());
  return "";
}

std::string Runtime::describe() const {
  if (isMicro_) return "TFLite Micro";
  return isLatest() ? "LiteRT" : "TFLite " + release_.text();
}

} // namespace tensmith::tfl
