// Calls of the runtime's routines.
#include "emit/Kernels.h"

namespace tensmith::emit {

void emitKernel(const Evaluator& body, const plan::Routine& routine, const Items&) {
  Code& code = body.code;
  const auto count = static_cast<int>(body.kernel.operands.size());
  const Pointer operands = code.stack(code.word, count);
  for (int operand = 0; operand < count; ++operand) (operands + operand).storeAddress(body.pointer(operand));
  code.callOutside("tensmith_" + routine.name, {operands.address(), code.table(routine.parameters).address()});
}

} // namespace tensmith::emit
