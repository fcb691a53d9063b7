// The tf_type dialect: TensorFlow's own element types and attribute values. Types.cpp parses and prints them.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/DialectBase.td"

def TfType_Dialect : Dialect {
  let name = "tf_type";
  let cppNamespace = "::tensmith::tf";
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser& parser) const override;
    void printType(::mlir::Type type, ::mlir::DialectAsmPrinter& printer) const override;
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser& parser, ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute, ::mlir::DialectAsmPrinter& printer) const override;
  }];
}

class TfType_Type<string name, string spelling> : TypeDef<TfType_Dialect, name> {
  let typeName = "tf_type." # spelling;
}

def TfType_StringType : TfType_Type<"String", "string">;

def TfType_QIntType : TfType_Type<"QInt", "qint"> {
  let summary = "qint8, quint8, qint16, quint16 or qint32: integers whose range other tensors give";
  let parameters = (ins "unsigned":$width, "bool":$isSigned);
}

def TfType_ResourceType : TfType_Type<"Resource", "resource"> {
  let summary = "the handle of a variable or a table, with the types of what it holds if they are known";
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$subtypes);
}

def TfType_VariantType : TfType_Type<"Variant", "variant"> {
  let summary = "a list or another structure, with the types of what it holds if they are known";
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$subtypes);
}

class TfType_Attr<string name, string spelling, list<Trait> traits = []> : AttrDef<TfType_Dialect, name, traits> {
  let attrName = "tf_type." # spelling;
}

def TfType_ShapeAttr : TfType_Attr<"Shape", "shape"> {
  let summary = "a shape, in which kFree is an unknown size";
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "bool":$ranked);
  let extraClassDeclaration = [{
    bool hasRank() const { return getRanked(); }
    static ShapeAttr of(::mlir::TensorType type);
    ::mlir::TensorType tensorOf(::mlir::Type element) const;
  }];
}

def TfType_FuncAttr : TfType_Attr<"Func", "func"> {
  let summary = "a function with attributes; one without is a plain symbol";
  let parameters = (ins "::mlir::SymbolRefAttr":$callee, "::mlir::DictionaryAttr":$attributes);
}

def TfType_PlaceholderAttr : TfType_Attr<"Placeholder", "placeholder"> {
  let summary = "an attribute of the enclosing function, by name";
  let parameters = (ins StringRefParameter<>:$value);
}

def TfType_TensorProtoAttr : TfType_Attr<"TensorProto", "tensor_proto", [TypedAttrInterface]> {
  let summary = "a tensor as `tftensor$` and the text of its TensorProto, for types that MLIR's constants cannot hold";
  let parameters = (ins "::mlir::Type":$type, StringRefParameter<>:$value);
}
