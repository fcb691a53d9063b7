#include "emit/Dispatch.h"

#include "emit/Arithmetic.h"
#include "support/Error.h"

namespace tensmith::emit {
namespace {

/// Among more, a function chooses between dispatchers, so that none grows large.
constexpr int64_t kMostCallees = 64;

/// Each of `callees` serves `span` numbers.
void bisect(Code& code, const Value& number, llvm::ArrayRef<std::string> callees, int64_t first, int64_t span) {
  if (callees.size() == 1)
    return code.call(callees.front(),
                     {code.pointerParameter(0).address(), code.integerParameter(1).ir, code.integerParameter(2).ir});
  const int64_t half = std::ssize(callees) / 2, middle = first + half * span;
  code.branch(
      less(number, code.valueOf(middle)), [&] { bisect(code, number, callees.take_front(half), first, span); },
      [&] { bisect(code, number, callees.drop_front(half), middle, span); });
}

} // namespace

std::string emitDispatcher(Module& module, const Target& target, llvm::ArrayRef<std::string> tasks, int64_t first) {
  if (tasks.size() == 1) return tasks.front();
  const int64_t span = divideUp(std::ssize(tasks), kMostCallees);
  std::vector<std::string> callees;
  for (int64_t at = 0; at < std::ssize(tasks); at += span)
    callees.push_back(emitDispatcher(module, target, tasks.drop_front(at).take_front(span), first + at));
  std::string name = format("dispatch{}_{}", first, tasks.size());
  Code code(*module.ir, target, name, "pii", false);
  bisect(code, (code.pointerParameter(0, code.word) + kTaskWord).load(), callees, first, span);
  code.leave();
  return name;
}

} // namespace tensmith::emit
