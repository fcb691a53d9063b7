// The hub dialect, its string type, its enumerations, and the classes that its ops derive from.
#ifndef TENSMITH_HUB_BASE
#define TENSMITH_HUB_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Hub_Dialect : Dialect {
  let name = "hub";
  let cppNamespace = "::tensmith::hub";
  let summary = "The one form of a model that every pass and engine works on";
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::quant::QuantDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    /// The tensors behind resource attributes, by key. Only Constants.cpp uses it.
    ::llvm::StringMap<::tensmith::Tensor> blobs;

  private:
    void addCoreOps();
    void addSearchOps();
    void addRecurrentOps();
    void addRoutineOps();

  public:
  }];
}

def Hub_StringType : TypeDef<Hub_Dialect, "String"> {
  let mnemonic = "string";
  let summary = "a byte string";
}

class Hub_Enum<string name, list<string> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = "::tensmith::hub";
  let genSpecializedAttr = 0;
}

// Functions.h gives the meaning of each.
def Hub_Fn : Hub_Enum<"Fn", [
  "Cast", "Quantize", "Dequantize", "RoundToInt",
  "Abs", "Neg", "Sign", "Square", "Sqrt", "Rsqrt", "Exp", "Expm1", "Log", "Log1p", "Sin", "Cos", "Tanh", "Logistic",
  "Erf", "Floor", "Ceil", "RoundEven", "RoundAway", "Elu", "Gelu", "GeluTanh", "HardSwish", "Not", "LeadingZeros",
  "Real", "Imag", "Magnitude", "Conj", "Angle",
  "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh", "Cbrt", "Softplus", "Erfc", "ErfInv",
  "Ndtri", "Lgamma", "Digamma", "BesselI0e", "BesselI1e", "PopulationCount",
  "Add", "Sub", "Mul", "Div", "Rem", "FloorDiv", "FloorMod", "Pow", "Atan2", "Maximum", "Minimum", "SquaredDifference",
  "Prelu", "And", "Or", "Xor", "ShiftLeft", "ShiftRight", "DoublingHighMul", "RoundingShiftRight",
  "MakeComplex", "NextAfter", "Igamma", "Igammac", "Zeta", "Polygamma",
  "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual",
  "Select", "Clamp", "Betainc"]>;
def Hub_Reduce : Hub_Enum<"Reduce", ["Sum", "Mean", "Product", "Max", "Min"]>;
def Hub_Padding : Hub_Enum<"Padding", ["Explicit", "Same"]>;
def Hub_PadMode : Hub_Enum<"PadMode", ["Constant", "Reflect", "Symmetric"]>;
def Hub_Sampling : Hub_Enum<"Sampling", ["Nearest", "Bilinear"]>;

def Hub_FnAttr : EnumAttr<Hub_Dialect, Hub_Fn, "fn">;
def Hub_ReduceAttr : EnumAttr<Hub_Dialect, Hub_Reduce, "reduce">;
def Hub_PaddingAttr : EnumAttr<Hub_Dialect, Hub_Padding, "padding"> { let assemblyFormat = "`<` $value `>`"; }
def Hub_PadModeAttr : EnumAttr<Hub_Dialect, Hub_PadMode, "pad_mode">;
def Hub_SamplingAttr : EnumAttr<Hub_Dialect, Hub_Sampling, "sampling">;

// An int64_t attribute; I64Attr's getter is unsigned.
def Hub_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}

// The verifier of every op runs its shape rule (Shapes.h).
def Hub_Checked : NativeOpTrait<"Checked"> { let cppNamespace = "::tensmith::hub"; }

// `lead` is the assembly text before the operands, such as the kind of a reduction.
class Hub_Op<string mnemonic, list<Trait> traits = [], string lead = "">
    : Op<Hub_Dialect, mnemonic, !listconcat(traits, [Hub_Checked])> {
  let assemblyFormat = lead # " operands attr-dict `:` functional-type(operands, results)";
}

// An op without effects.
class Hub_PureOp<string mnemonic> : Hub_Op<mnemonic, [NoMemoryEffect]>;

// An op with one result and no effect.
class Hub_ValueOp<string mnemonic, string lead = "", list<Trait> traits = []>
    : Hub_Op<mnemonic, !listconcat(traits, [NoMemoryEffect]), lead> {
  let results = (outs AnyTensor:$result);
}

#endif
