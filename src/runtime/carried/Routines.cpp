// The ops that search or scan rather than compute at every point. Each is a runtime::Routine over dense operands, and
// gets its scratch memory as one of them; plan/Routines.cpp passes what the comments here list.
#include "runtime/Abi.h"

namespace tensmith::runtime {
namespace {

template <class T>
void exchange(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

float floatOf(intptr_t bits) { return __builtin_bit_cast(float, static_cast<int32_t>(bits)); }

/// NaN is below every number.
template <class T>
bool isBelow(T a, T b) {
  return a < b || (a != a && b == b); // NOLINT(misc-redundant-expression)
}

/// A binary heap in the caller's memory, with the element on top that `less` puts last. Equal elements move as in the
/// usual library heaps, which decides ties in suppression.
template <class T, class Less>
class Heap {
public:
  Heap(T* memory, Less less) : elements_(memory), less_(less) {}

  intptr_t size() const { return size_; }
  const T& top() const { return elements_[0]; }
  void push(const T& element) { rise(size_++, element); }

  /// The element stays in memory, just past the heap's end.
  T pop() {
    const T last = elements_[--size_];
    elements_[size_] = top();
    intptr_t hole = 0;
    for (intptr_t child = 1; child < size_; hole = child, child = 2 * child + 1) {
      if (child + 1 < size_ && !less_(elements_[child + 1], elements_[child])) ++child;
      elements_[hole] = elements_[child];
    }
    if (size_ > 0) rise(hole, last);
    return elements_[size_];
  }

private:
  void rise(intptr_t hole, const T& element) {
    for (; hole > 0 && less_(elements_[(hole - 1) / 2], element); hole = (hole - 1) / 2)
      elements_[hole] = elements_[(hole - 1) / 2];
    elements_[hole] = element;
  }

  T* elements_;
  Less less_;
  intptr_t size_ = 0;
};

/// Puts into `chosen` the first `most` of the positions below `count` that `admits`, in the order of `before`, and
/// returns their number.
template <class Admits, class Before>
intptr_t chooseFirst(int32_t* chosen, intptr_t most, intptr_t count, Admits admits, Before before) {
  Heap heap(chosen, before);
  for (int32_t position = 0; position < count && most > 0; ++position) {
    if (!admits(position) || (heap.size() == most && !before(position, heap.top()))) continue;
    if (heap.size() == most) heap.pop();
    heap.push(position);
  }
  const intptr_t found = heap.size();
  while (heap.size() > 0) heap.pop();
  return found;
}

/// From the largest value down, or up from the least. Equal values keep their order.
template <class T>
auto byValue(const T* values, intptr_t stride = 1, bool ascending = false) {
  return [=](int32_t a, int32_t b) {
    T x = values[a * stride], y = values[b * stride];
    if (ascending) exchange(x, y);
    return isBelow(y, x) || (a < b && !isBelow(x, y));
  };
}

/// Operands: input, values, i32 positions. Parameters: rows, length, k, ascending.
template <class T>
void rank(void* const* operands, const intptr_t* parameters) {
  const intptr_t length = parameters[1], k = parameters[2];
  for (intptr_t row = 0; row < parameters[0]; ++row) {
    const T* input = static_cast<const T*>(operands[0]) + row * length;
    int32_t* positions = static_cast<int32_t*>(operands[2]) + row * k;
    chooseFirst(positions, k, length, [](int32_t) { return true; }, byValue(input, 1, parameters[3] != 0));
    for (intptr_t place = 0; place < k; ++place)
      static_cast<T*>(operands[1])[row * k + place] = input[positions[place]];
  }
}

/// Operands: input, result. Parameters: outer, length, inner, product, exclusive, reverse.
template <class T, class Total>
void cumulate(void* const* operands, const intptr_t* parameters) {
  const intptr_t length = parameters[1], inner = parameters[2];
  const bool product = parameters[3] != 0, exclusive = parameters[4] != 0, reverse = parameters[5] != 0;
  for (intptr_t outer = 0; outer < parameters[0]; ++outer)
    for (intptr_t lane = 0; lane < inner; ++lane) {
      Total total = product ? 1 : 0;
      for (intptr_t step = 0; step < length; ++step) {
        const intptr_t at = (outer * length + (reverse ? length - 1 - step : step)) * inner + lane;
        const Total before = total, next = static_cast<const T*>(operands[0])[at];
        total = product ? total * next : total + next;
        static_cast<T*>(operands[1])[at] = static_cast<T>(exclusive ? before : total);
      }
    }
}

float least(float a, float b) { return b < a ? b : a; }
float greatest(float a, float b) { return a < b ? b : a; }

/// Two opposite corners, (y, x) each, in either order.
struct Box {
  float corners[4];

  float low(int axis) const { return least(corners[axis], corners[axis + 2]); }
  float high(int axis) const { return greatest(corners[axis], corners[axis + 2]); }
  float area() const { return (high(0) - low(0)) * (high(1) - low(1)); }
  float sharedWith(const Box& other, int axis) const {
    return greatest(least(high(axis), other.high(axis)) - greatest(low(axis), other.low(axis)), 0);
  }
  /// Intersection over union.
  float overlap(const Box& other) const {
    if (area() <= 0 || other.area() <= 0) return 0;
    const float shared = sharedWith(other, 0) * sharedWith(other, 1);
    return shared / (area() + other.area() - shared);
  }
};

struct Scored {
  int32_t box;
  /// In detect, the class. In suppress, how many of the kept boxes have already lowered the score.
  int32_t tag;
  float score;
};

/// Operands: boxes, scores, kept boxes, classes, kept scores, count, then as scratch 2 words for each box, 3 for each
/// box and each of `limit` + 1, and 1 for each class.
/// Parameters: boxes, classes, limit, classes for a box, boxes for a class or -1, IoU threshold, score threshold.
class Detection {
public:
  Detection(void* const* operands, const intptr_t* parameters)
      : operands_(operands), boxes_(static_cast<const Box*>(operands[0])),
        scores_(static_cast<const float*>(operands[1])), count_(parameters[0]), classes_(parameters[1]),
        limit_(parameters[2]), perBox_(parameters[3]), perClass_(parameters[4]), maxOverlap_(floatOf(parameters[5])),
        minScore_(floatOf(parameters[6])), queue_(static_cast<int32_t*>(operands[6])),
        best_(reinterpret_cast<float*>(queue_ + count_)), kept_(reinterpret_cast<Scored*>(best_ + count_)),
        merged_(kept_ + count_), labels_(reinterpret_cast<int32_t*>(merged_ + limit_ + 1)) {}

  void run() {
    for (intptr_t row = 0; row < limit_ * perBox_; ++row) write(row, {}, 0, 0);
    *static_cast<float*>(operands_[5]) = static_cast<float>(perClass_ >= 0 ? byClass() : byBox());
  }

private:
  void write(intptr_t row, const Box& box, int32_t label, float score) const {
    static_cast<Box*>(operands_[2])[row] = box;
    static_cast<float*>(operands_[3])[row] = static_cast<float>(label);
    static_cast<float*>(operands_[4])[row] = score;
  }

  /// Fills `kept_`, and returns its length.
  intptr_t survivors(const float* scores, intptr_t stride, intptr_t most) const {
    Heap queue(queue_, [before = byValue(scores, stride)](int32_t a, int32_t b) { return before(b, a); });
    for (int32_t box = 0; box < count_; ++box)
      if (scores[box * stride] >= minScore_) queue.push(box);
    intptr_t found = 0;
    while (found < most && queue.size() > 0) {
      const int32_t box = queue.pop();
      intptr_t other = 0;
      while (other < found && !(boxes_[kept_[other].box].overlap(boxes_[box]) > maxOverlap_)) ++other;
      if (other == found) kept_[found++] = {box, 0, scores[box * stride]};
    }
    return found;
  }

  intptr_t byClass() const {
    intptr_t found = 0;
    for (int32_t label = 0; label < classes_; ++label)
      for (intptr_t index = 0, end = survivors(scores_ + label, classes_, perClass_); index < end; ++index) {
        intptr_t place = found;
        for (; place > 0 && merged_[place - 1].score < kept_[index].score; --place) merged_[place] = merged_[place - 1];
        merged_[place] = {kept_[index].box, label, kept_[index].score};
        if (found < limit_) ++found;
      }
    for (intptr_t row = 0; row < found; ++row)
      write(row, boxes_[merged_[row].box], merged_[row].tag, merged_[row].score);
    return found;
  }

  intptr_t byBox() const {
    for (intptr_t box = 0; box < count_; ++box) {
      float best = scores_[box * classes_];
      for (intptr_t label = 1; label < classes_; ++label) best = greatest(best, scores_[box * classes_ + label]);
      best_[box] = best;
    }
    const intptr_t found = survivors(best_, 1, limit_);
    for (intptr_t place = 0; place < found; ++place) {
      const float* scores = scores_ + kept_[place].box * classes_;
      const auto isNumber = [&](int32_t label) { return !__builtin_isnan(scores[label]); };
      for (intptr_t row = 0, end = chooseFirst(labels_, perBox_, classes_, isNumber, byValue(scores)); row < end; ++row)
        write(place * perBox_ + row, boxes_[kept_[place].box], labels_[row], scores[labels_[row]]);
    }
    return found;
  }

  void* const* operands_;
  const Box* boxes_;
  const float* scores_;
  intptr_t count_, classes_, limit_, perBox_, perClass_;
  float maxOverlap_, minScore_;
  int32_t* queue_;
  float* best_;
  Scored *kept_, *merged_;
  int32_t* labels_;
};

/// Operands: boxes, scores, IoU threshold, score threshold, positions, kept scores, count, then 3 words of scratch for
/// each box. Parameters: boxes, limit, sigma. Only the soft form needs libm.
template <bool kSoft>
void suppress(void* const* operands, const intptr_t* parameters) {
  const auto* boxes = static_cast<const Box*>(operands[0]);
  const auto* scores = static_cast<const float*>(operands[1]);
  const float maxOverlap = *static_cast<const float*>(operands[2]), minScore = *static_cast<const float*>(operands[3]);
  auto* kept = static_cast<int32_t*>(operands[4]);
  auto* keptScores = static_cast<float*>(operands[5]);
  Heap queue(static_cast<Scored*>(operands[7]), [](const Scored& a, const Scored& b) { return a.score < b.score; });
  for (int32_t box = 0; box < parameters[0]; ++box)
    if (scores[box] > minScore) queue.push({box, 0, scores[box]});
  for (intptr_t place = 0; place < parameters[1]; ++place) kept[place] = 0, keptScores[place] = 0;

  int32_t count = 0;
  for (const intptr_t contenders = queue.size(); count < parameters[1] && count < contenders && queue.size() > 0;) {
    const Scored best = queue.pop();
    Scored next{best.box, count, best.score};
    for (int32_t other = count; other-- > best.tag && next.score > minScore;) {
      const float shared = boxes[best.box].overlap(boxes[kept[other]]);
      if (shared >= maxOverlap)
        next.score = minScore;
      else if constexpr (kSoft)
        next.score *= __builtin_expf(-0.5F / floatOf(parameters[2]) * shared * shared);
    }
    if (next.score == best.score) kept[count] = best.box, keptScores[count++] = best.score;
    if (next.score > minScore) queue.push(next);
  }
  *static_cast<int32_t*>(operands[6]) = count;
}

void detect(void* const* operands, const intptr_t* parameters) { Detection(operands, parameters).run(); }

} // namespace

#define TENSMITH_ROUTINE(name, ...)                                                                                    \
  extern "C" void tensmith_##name(void* const* operands, const intptr_t* parameters) {                                 \
    __VA_ARGS__(operands, parameters);                                                                                 \
  }

TENSMITH_ROUTINE(rank_float32, rank<float>)
TENSMITH_ROUTINE(rank_float64, rank<double>)
TENSMITH_ROUTINE(rank_int32, rank<int32_t>)
TENSMITH_ROUTINE(rank_int64, rank<int64_t>)
TENSMITH_ROUTINE(cumulate_float32, cumulate<float, double>)
TENSMITH_ROUTINE(cumulate_float64, cumulate<double, double>)
TENSMITH_ROUTINE(cumulate_int32, cumulate<int32_t, uint32_t>)
TENSMITH_ROUTINE(cumulate_int64, cumulate<int64_t, uint64_t>)
TENSMITH_ROUTINE(suppress_hard, suppress<false>)
TENSMITH_ROUTINE(suppress_soft, suppress<true>)
TENSMITH_ROUTINE(detect, detect)

} // namespace tensmith::runtime
