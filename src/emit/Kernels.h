// The emitter of each kernel family. Each emits the kernel's items [begin, end).
#pragma once

#include "emit/Evaluator.h"

namespace tensmith::emit {

struct Items {
  Index begin, end;
};

void emitKernel(const Evaluator& body, const plan::Map& map, const Items& items);
void emitKernel(const Evaluator& body, const plan::Reduction& reduction, const Items& items);
void emitKernel(const Evaluator& body, const plan::Contraction& contraction, const Items& items);
void emitKernel(const Evaluator& body, const plan::Window& window, const Items& items);
void emitKernel(const Evaluator& body, const plan::WinogradTransform& transform, const Items& items);
void emitKernel(const Evaluator& body, const plan::Routine& routine, const Items& items);

} // namespace tensmith::emit
