// Kernels find their operands through a table, so that a step costs the entry point a few instructions to compile
// however many operands it has. The entry point keeps the start of each region in an array of slots, and the table has
// a slot and an offset for each operand of each step. The one pointer that a kernel gets is to three words: the
// addresses of the slots and of the table, and the step's position in the table.
#include "emit/Program.h"

#include "emit/Arithmetic.h"
#include "emit/Dispatch.h"
#include "emit/Integers.h"
#include "emit/Kernels.h"
#include "runtime/Abi.h"
#include "support/Error.h"

#include <cstddef>

namespace tensmith::emit {
namespace {

using plan::Step;
using Region = plan::Buffer::Region;

constexpr int64_t kWeightsSlot = 0, kArenaSlot = 1, kFirstArgumentSlot = 2;
/// LLVM's time on one function grows faster than its length, so a longer plan is a loop over a table of its steps.
constexpr size_t kMostStraightSteps = 2048;

std::string symbolOf(const plan::Plan& plan, int kernel) {
  return format("k{}_{}", kernel, plan::nameOf(plan.kernels[kernel]));
}

/// A kernel that threads never share has its loops' bounds built in.
void emitKernelFunction(Module& module, const plan::Plan& plan, int index, const Target& target, bool shared) {
  const plan::Kernel& kernel = plan.kernels[index];
  Code code(*module.ir, target, symbolOf(plan, index), "pii", false);
  const Pointer words = code.pointerParameter(0, code.word);
  const Pointer slots = words.follow(code.word);
  Pointer table = (words + 1).follow(code.word) + (words + 2).load();
  std::vector<Pointer> operands;
  for (const plan::Operand& operand : kernel.operands) {
    operands.push_back(((slots + table.load()).follow() + (table + 1).load()).as(operand.type));
    table = table + 2;
  }
  const Evaluator body(code, kernel, std::move(operands));
  const Items items = shared ? Items{code.integerParameter(1), code.integerParameter(2)} : Items{0, kernel.items};
  std::visit([&](const auto& family) { emitKernel(body, family, items); }, kernel.family);
  code.leave();
}

/// Treats denormals as zero until restore(). They would slow a run a hundredfold on some x86 and AArch64 processors.
class FlushedDenormals {
public:
  explicit FlushedDenormals(Code& code) : code_(code), word_(code.stack(DType::I32, 1)) {
    if (code.target.architecture == Architecture::X86) {
      code.intrinsic("llvm.x86.sse.stmxcsr", DType::I32, 0, word_.address());
      saved_ = word_.load();
      set(bitOr(saved_, 0x8040));
    } else if (code.target.architecture == Architecture::AArch64) {
      saved_ = code.intrinsic("llvm.aarch64.get.fpcr", DType::I64, 1, {});
      set(bitOr(saved_, 1 << 24));
    }
  }

  void restore() const {
    if (saved_) set(saved_);
  }

private:
  void set(const Value& mode) const {
    if (code_.target.architecture == Architecture::X86) {
      word_.store(mode);
      code_.intrinsic("llvm.x86.sse.ldmxcsr", DType::I32, 0, word_.address());
    } else {
      code_.intrinsic("llvm.aarch64.set.fpcr", DType::I64, 0, mode.ir);
    }
  }

  Code& code_;
  Pointer word_;
  Value saved_;
};

/// Makes the calls of one function, for steps that follow each other.
class Caller {
public:
  Caller(Code& code, const plan::Plan& plan, const Pointer& slots, const Pointer& table, int64_t position = 0)
      : code_(code), plan_(plan), words_(code.stack(code.word, kTaskWord + 1)), position_(position) {
    words_.storeAddress(slots);
    (words_ + 1).storeAddress(table);
  }

  int64_t position() const { return position_; }

  /// The argument for the next step.
  mlir::Value argument() const {
    (words_ + 2).store(code_.integer(code_.word, position_));
    return words_.address();
  }

  /// The argument of a dispatcher, for a step that is known only at run time.
  mlir::Value argument(const Value& position, const Value& task) const {
    (words_ + 2).store(position);
    (words_ + kTaskWord).store(task);
    return words_.address();
  }

  void call(const Step& step) const {
    const Value items = code_.integer(code_.word, plan_.kernels[step.kernel].items);
    code_.call(symbolOf(plan_, step.kernel), {argument(), code_.integer(code_.word, 0).ir, items.ir});
  }

  void pass(const Step& step) { position_ += 2 * std::ssize(step.addresses); }

private:
  Code& code_;
  const plan::Plan& plan_;
  Pointer words_;
  int64_t position_;
};

/// A task whose items are the branches among `steps`, which lie between a Fork and its Join. Returns their number.
int64_t emitFork(Code& code, const plan::Plan& plan, llvm::ArrayRef<Step> steps, int64_t position) {
  const Pointer words = code.pointerParameter(0, code.word);
  Caller caller(code, plan, words.follow(), (words + 1).follow(), position);
  int64_t branches = 0;
  for (; !steps.empty(); ++branches) {
    const llvm::ArrayRef<Step> calls = steps.take_while([](const Step& step) { return step.kind == Step::Kind::Call; });
    const auto number = static_cast<double>(branches);
    code.branch(bitAnd(less(code.integerParameter(1), number + 1), less(number, code.integerParameter(2))), [&] {
      for (const Step& step : calls) {
        caller.call(step);
        caller.pass(step);
      }
    });
    steps = steps.drop_front(std::min(calls.size() + 1, steps.size()));
  }
  code.leave();
  return branches;
}

/// What the loop over a long plan does in one turn. Each member is a word of its table.
struct Row {
  enum Kind : uint8_t { Call, Share, Jump, JumpUnless };

  int64_t kind;
  int64_t task = 0, position = 0, items = 0;
  /// Its number in a profile, and the faults before its own; negative if it has none.
  int64_t number = 0, faults = -1;
  /// Where the word for a fault lies, or the condition.
  int64_t slot = 0, offset = 0;
  int64_t target = 0;
};

/// The first step, with all up to the Join if it is a Fork.
llvm::ArrayRef<Step> firstOf(llvm::ArrayRef<Step> steps) {
  if (steps.front().kind != Step::Kind::Fork) return steps.take_front();
  return steps.take_front(steps.take_until([](const Step& step) { return step.kind == Step::Kind::Join; }).size() + 1);
}

class Entry {
public:
  Entry(Module& module, const plan::Plan& plan, const Target& target, bool profile)
      : module_(module), plan_(plan), profile_(profile), code_(*module.ir, target, runtime::kEntrySymbol, "p", true),
        frame_(code_.pointerParameter(0)), denormals_(code_),
        slots_(code_.stack(code_.word, kFirstArgumentSlot + plan.argumentCount + plan.resultCount)) {}

  void emit() {
    (slots_ + kWeightsSlot).storeAddress(field(offsetof(runtime::Frame, weights)));
    (slots_ + kArenaSlot).storeAddress(field(offsetof(runtime::Frame, arena)));
    copySlots(field(offsetof(runtime::Frame, arguments)), kFirstArgumentSlot, plan_.argumentCount);
    copySlots(field(offsetof(runtime::Frame, results)), kFirstArgumentSlot + plan_.argumentCount, plan_.resultCount);
    Shape entries{0};
    for (const Step& step : plan_.steps)
      for (const plan::Address& address : step.addresses) entries.append({slotOf(address), offsetOf(address)});
    Caller caller(code_, plan_, slots_, code_.table(entries) + 1);
    const bool isLong = plan_.steps.size() > kMostStraightSteps && !plan_.kernels.empty();
    for (int kernel = 0; isLong && kernel < std::ssize(plan_.kernels); ++kernel)
      tasks_.push_back(symbolOf(plan_, kernel));
    for (llvm::ArrayRef<Step> steps = plan_.steps; !steps.empty();) {
      const llvm::ArrayRef<Step> next = firstOf(steps);
      isLong ? addRow(next, caller) : addCode(next, caller);
      for (const Step& step : next) caller.pass(step);
      steps = steps.drop_front(next.size());
    }
    leave(isLong ? runRows(caller) : code_.integer(DType::I32, 0));
  }

private:
  /// The offset is that on this machine, where a pointer may have another size.
  Pointer field(size_t offset) const {
    return (frame_.as(code_.word) + static_cast<int64_t>(offset / sizeof(void*))).follow(code_.word);
  }

  void copySlots(const Pointer& from, int64_t firstSlot, int64_t count) {
    code_.loop(0, count,
               [&](const Index& index) { (slots_ + index + firstSlot).storeAddress((from + index).follow()); });
  }

  int64_t slotOf(const plan::Address& address) const {
    const plan::Buffer& buffer = plan_.buffers[address.buffer];
    if (buffer.region == Region::Weights) return kWeightsSlot;
    if (buffer.region == Region::Arena) return kArenaSlot;
    return kFirstArgumentSlot + buffer.place + (buffer.region == Region::Result ? plan_.argumentCount : 0);
  }

  int64_t offsetOf(const plan::Address& address) const {
    return address.offset + (slotOf(address) < kFirstArgumentSlot ? plan_.buffers[address.buffer].place : 0);
  }

  Pointer pointerTo(const plan::Address& address, DType type) const {
    return ((slots_ + slotOf(address)).follow() + offsetOf(address)).as(type);
  }

  void leave(const Value& status) {
    denormals_.restore();
    code_.leave(status);
  }

  void share(const std::string& task, mlir::Value argument, const Value& items) {
    code_.call(field(offsetof(runtime::Frame, parallelFor)),
               {field(offsetof(runtime::Frame, pool)).address(), code_.function(task).address(), argument, items.ir});
  }

  void noteDone(const Index& number) {
    if (profile_)
      code_.call(field(offsetof(runtime::Frame, kernelDone)),
                 {field(offsetof(runtime::Frame, profiler)).address(), code_.valueOf(number).ir});
  }

  /// The task for the steps from a Fork to its Join, and the number of its items.
  std::pair<std::string, int64_t> taskFor(llvm::ArrayRef<Step> steps, const Caller& caller) {
    const std::string name = format("fork{}", calls_);
    Code task(*module_.ir, code_.target, name, "pii", false);
    return {name, emitFork(task, plan_, steps.drop_front().drop_back(), caller.position())};
  }

  //===--- Steps as code ---===//

  void addCode(llvm::ArrayRef<Step> steps, const Caller& caller) {
    if (steps.front().kind == Step::Kind::Call) return call(steps.front(), caller);
    if (steps.front().kind != Step::Kind::Fork) return bracket(steps.front());
    const auto [task, items] = taskFor(steps, caller);
    share(task, caller.argument(), code_.valueOf(items));
    noteDone(calls_++);
  }

  void call(const Step& step, const Caller& caller) {
    if (!step.faults.empty()) pointerTo(step.faultWord, DType::I32).store(code_.integer(DType::I32, 0));
    if (step.parallel)
      share(symbolOf(plan_, step.kernel), caller.argument(), code_.valueOf(plan_.kernels[step.kernel].items));
    else
      caller.call(step);
    noteDone(calls_++);
    if (step.faults.empty()) return;
    const Value fault = pointerTo(step.faultWord, DType::I32).load();
    mlir::Block* failed = code_.newBlock();
    mlir::Block* next = code_.newBlock();
    code_.jump(equal(fault, 0), next, failed);
    code_.enter(failed);
    leave(add(fault, static_cast<double>(faults_)));
    code_.enter(next);
    faults_ += std::ssize(step.faults);
  }

  /// `open_` holds the blocks that a later bracket of each open construct will need.
  void bracket(const Step& step) {
    mlir::Block* next = nullptr;
    switch (step.kind) {
    case Step::Kind::Loop: code_.jump(next = open_.emplace_back(code_.newBlock())); break;
    case Step::Kind::While:
    case Step::Kind::If:
      next = code_.newBlock();
      code_.jump(pointerTo(step.addresses[0], DType::Bool).load(), next, open_.emplace_back(code_.newBlock()));
      break;
    case Step::Kind::Repeat:
      next = open_.pop_back_val();
      code_.jump(open_.pop_back_val());
      break;
    case Step::Kind::Else:
      next = std::exchange(open_.back(), code_.newBlock());
      code_.jump(open_.back());
      break;
    default: code_.jump(next = open_.pop_back_val());
    }
    code_.enter(next);
    code_.forget();
  }

  //===--- Steps as rows of a table ---===//

  void addRow(llvm::ArrayRef<Step> steps, const Caller& caller) {
    const Step& step = steps.front();
    if (step.kind == Step::Kind::Fork) {
      const auto [task, items] = taskFor(steps, caller);
      rows_.push_back({Row::Share, std::ssize(tasks_), caller.position(), items, calls_++});
      return tasks_.push_back(task);
    }
    if (step.kind != Step::Kind::Call) return addJump(step);
    const Row::Kind kind = step.parallel ? Row::Share : Row::Call;
    rows_.push_back({kind, step.kernel, caller.position(), plan_.kernels[step.kernel].items, calls_++});
    if (step.faults.empty()) return;
    rows_.back().faults = std::exchange(faults_, faults_ + std::ssize(step.faults));
    rows_.back().slot = slotOf(step.faultWord);
    rows_.back().offset = offsetOf(step.faultWord);
  }

  /// `openRows_` holds the start of each open loop, and the jumps whose targets are still to come.
  void addJump(const Step& step) {
    const int64_t here = std::ssize(rows_);
    switch (step.kind) {
    case Step::Kind::Loop: return openRows_.push_back(here);
    case Step::Kind::While:
    case Step::Kind::If:
      rows_.push_back(
          {.kind = Row::JumpUnless, .slot = slotOf(step.addresses[0]), .offset = offsetOf(step.addresses[0])});
      return openRows_.push_back(here);
    case Step::Kind::Repeat:
      rows_[openRows_.pop_back_val()].target = here + 1;
      return rows_.push_back({.kind = Row::Jump, .target = openRows_.pop_back_val()});
    case Step::Kind::Else:
      rows_[std::exchange(openRows_.back(), here)].target = here + 1;
      return rows_.push_back({Row::Jump});
    default: rows_[openRows_.pop_back_val()].target = here;
    }
  }

  /// Returns the status.
  Value runRows(const Caller& caller) {
    constexpr int64_t kWords = sizeof(Row) / sizeof(int64_t);
    const std::string dispatcher = emitDispatcher(module_, code_.target, tasks_);
    const Pointer table = code_.table({reinterpret_cast<const int64_t*>(rows_.data()), rows_.size() * kWords});
    const Pointer next = code_.stack(code_.word, 1), status = code_.stack(DType::I32, 1);
    const Value zero = code_.valueOf(0), end = code_.valueOf(std::ssize(rows_));
    next.store(zero);
    status.store(code_.integer(DType::I32, 0));
    mlir::Block *turn = code_.newBlock(), *done = code_.newBlock();
    code_.jump(turn);
    code_.enter(turn);

    const Index index = next.load();
    next.store(code_.valueOf(index + 1));
    const auto member = [&](size_t offset) { return (table + index * kWords + offset / sizeof(int64_t)).load(); };
    const auto place = [&] { return (slots_ + member(offsetof(Row, slot))).follow() + member(offsetof(Row, offset)); };
    const Value kind = member(offsetof(Row, kind));
    const auto call = [&] {
      const Value faults = member(offsetof(Row, faults)), items = member(offsetof(Row, items));
      code_.branch(less(-1, faults), [&] { place().as(DType::I32).store(code_.integer(DType::I32, 0)); });
      const mlir::Value argument = caller.argument(member(offsetof(Row, position)), member(offsetof(Row, task)));
      code_.branch(
          equal(kind, Row::Share), [&] { share(dispatcher, argument, items); },
          [&] { code_.call(dispatcher, {argument, zero.ir, items.ir}); });
      noteDone(member(offsetof(Row, number)));
      code_.branch(less(-1, faults), [&] {
        const Value fault = place().as(DType::I32).load();
        code_.branch(less(0, fault), [&] {
          status.store(add(fault, code_.convert(faults, DType::I32)));
          next.store(end);
        });
      });
    };
    const auto jump = [&] { next.store(member(offsetof(Row, target))); };
    code_.branch(less(kind, Row::Jump), call, [&] {
      code_.branch(equal(kind, Row::Jump), jump, [&] { code_.branch(equal(place().load(), 0), jump); });
    });

    code_.jump(less(next.load(), end), turn, done);
    code_.enter(done);
    return status.load();
  }

  Module& module_;
  const plan::Plan& plan_;
  bool profile_;
  Code code_;
  Pointer frame_;
  FlushedDenormals denormals_;
  Pointer slots_;
  llvm::SmallVector<mlir::Block*> open_;
  std::vector<Row> rows_;
  Shape openRows_;
  /// The functions that rows name by their positions here.
  std::vector<std::string> tasks_;
  int64_t calls_ = 0, faults_ = 0;
};

} // namespace

void emitProgram(Module& module, const plan::Plan& plan, const Target& target, bool profile) {
  std::vector<bool> shared(plan.kernels.size());
  for (const Step& step : plan.steps)
    if (step.parallel) shared[step.kernel] = true;
  for (int index = 0; index < std::ssize(plan.kernels); ++index)
    emitKernelFunction(module, plan, index, target, shared[index]);
  Entry(module, plan, target, profile).emit();
}

int64_t emitPeakProbe(Module& module, const Target& target, bool integer) {
  constexpr int64_t kSums = 12;
  constexpr int64_t kRounds = 20000;
  const DotProduct product = integer ? target.dotProduct : DotProduct::None;
  const DType sum = integer ? DType::I32 : DType::F32;
  const DType factor = !integer ? sum : product >= DotProduct::UnsignedQuads ? DType::I8 : DType::I16;
  const int64_t lanes = target.lanes();
  const int64_t factors = product == DotProduct::None ? lanes : target.vectorBytes / sizeOf(factor);
  Code code(*module.ir, target, runtime::kEntrySymbol, "p", true);
  const Pointer frame = code.pointerParameter(0);
  const Pointer zeros = (frame + offsetof(runtime::Frame, weights)).follow(factor);
  // The factors are loaded from changing places, as in a tile of 6 x 2, so that no product can be done just once.
  const Values sums =
      code.loop(0, kRounds, Values(kSums, code.integer(sum, 0, lanes)), [&](const Index& round, Values partial) {
        const Pointer start = zeros + Index(bitAnd(round.variable, 1)) * factors;
        const std::array<Value, 2> columns{start.load(factors), (start + factors).load(factors)};
        for (int64_t row = 0; row < kSums / 2; ++row) {
          const Value input = (start + (row + 2) * factors).load(factors);
          for (const int64_t column : {0, 1})
            partial[2 * row + column] = dotProduct(product, partial[2 * row + column], input, columns[column]);
        }
        return partial;
      });
  const Pointer arena = (frame + offsetof(runtime::Frame, arena)).follow(sum);
  for (int64_t index = 0; index < kSums; ++index) (arena + index * lanes).store(sums[index]);
  code.leave(code.integer(DType::I32, 0));
  return 2 * kRounds * kSums * factors * (product == DotProduct::SignedOctets ? 2 : 1);
}

} // namespace tensmith::emit
