// The tfl dialect and its structural ops. Its leaf ops are the rows of OpTable.cpp; Dialect.h describes a module.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tfl_Dialect : Dialect {
  let name = "tfl";
  let cppNamespace = "::tensmith::tfl";
  let summary = "What a TFLite file says";
  let dependentDialects = ["::tensmith::hub::HubDialect"];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser& parser, ::mlir::Type type) const override;
  }];
}

def Tfl_OtherType : TypeDef<Tfl_Dialect, "Other"> {
  let mnemonic = "other";
  let summary = "an element type that tensors of numbers cannot hold, by its name in the format, such as RESOURCE";
  let parameters = (ins StringRefParameter<>:$kind);
  let assemblyFormat = "`<` $kind `>`";
}

class Tfl_SourceOp<string mnemonic, list<Trait> traits = [Pure]> : Op<Tfl_Dialect, mnemonic, traits> {
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tfl_ConstantOp : Tfl_SourceOp<"constant"> {
  let summary = "A tensor with a buffer. A quantised one holds its stored integers, and int4 takes a byte each";
  let arguments = (ins ElementsAttr:$value);
}

def Tfl_SparseConstantOp : Tfl_SourceOp<"sparse_constant"> {
  let summary = "A compressed tensor, whose type has the dense shape. See Sparse.h";
  let arguments = (ins ElementsAttr:$values, DenseI64ArrayAttr:$traversal_order, DenseI64ArrayAttr:$block_map,
                       DictArrayAttr:$levels);
}

def Tfl_VariableOp : Tfl_SourceOp<"variable", [MemoryEffects<[MemAlloc]>]> {
  let summary = "A tensor that lasts between runs; the recurrent ops that take it write it in place";
}

def Tfl_AbsentOp : Tfl_SourceOp<"absent"> {
  let summary = "An optional input that is left out";
  let results = (outs NoneType:$result);
  let assemblyFormat = "attr-dict";
}

def Tfl_UnknownOp : Op<Tfl_Dialect, "unknown"> {
  let summary = "A builtin op whose code is newer than the table";
  let arguments = (ins Variadic<AnyType>:$inputs, I32Attr:$code);
  let results = (outs Variadic<AnyTensor>:$outputs);
}
