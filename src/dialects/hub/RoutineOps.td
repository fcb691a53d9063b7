// The op that stands for the rare functions which only the interpreter has.

include "dialects/hub/Base.td"

def Hub_RoutineOp : Hub_Op<"routine", [NoMemoryEffect], "$routine"> {
  let summary = "A pure function of tensors that a table defines by its name, such as a matrix inverse";
  let arguments = (ins Variadic<AnyTensor>:$inputs, StrAttr:$routine, DictionaryAttr:$options);
  let results = (outs Variadic<AnyTensor>:$outputs);
}
