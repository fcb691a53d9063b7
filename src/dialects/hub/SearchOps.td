// Ops that sort, search or transform a signal, many with results whose size depends on the data.

include "dialects/hub/Base.td"

def Hub_WhereOp : Hub_ValueOp<"where"> {
  let summary = "The [count, rank] coordinates of the elements that are not zero, in row-major order";
  let arguments = (ins AnyTensor:$input);
}
