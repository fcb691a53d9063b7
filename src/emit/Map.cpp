// Maps and reductions.
#include "emit/Arithmetic.h"
#include "emit/Functions.h"
#include "emit/Loops.h"

namespace tensmith::emit {
namespace {

/// Interleaves the low or the high halves of each four lanes of two vectors, `run` lanes at a time.
Value interleave(const Value& a, const Value& b, int32_t run, int32_t half) {
  llvm::SmallVector<int32_t, 16> picks;
  for (int32_t lane = 0; lane < a.lanes; ++lane) {
    const int32_t within = lane % 4;
    const int32_t position = lane - within + 2 * half + (run == 1 ? within / 2 : within % 2);
    picks.push_back(position + (within / run % 2) * static_cast<int32_t>(a.lanes));
  }
  return a.code->shuffle(a, b, picks);
}

/// Four rows of `lanes`, from memory that has the rows next to each other and the lanes `stride` apart.
std::array<Value, 4> loadTransposed(const Pointer& start, int64_t stride, int64_t lanes) {
  std::array<Value, 4> columns;
  for (int64_t first = 0; first < 4; ++first) {
    Values parts;
    for (int64_t lane = first; lane < lanes; lane += 4) parts.push_back((start + lane * stride).load(4));
    columns[first] = join(parts);
  }
  std::array<Value, 4> rows;
  for (int32_t half = 0; half < 2; ++half) {
    const Value left = interleave(columns[0], columns[1], 1, half);
    const Value right = interleave(columns[2], columns[3], 1, half);
    for (int32_t row = 0; row < 2; ++row) rows[2 * half + row] = interleave(left, right, 2, row);
  }
  return rows;
}

void emitTransposingBlock(const Evaluator& body, const plan::Map& map, const Indices& start, int64_t rows,
                          int64_t lanes) {
  const plan::Expression& expression = body.kernel.expression;
  const int64_t last = std::ssize(start) - 1;
  forPieces(body.code, rows, 4, nullptr, [&](const Index& first, int64_t count) {
    Site site{start, last, lanes};
    site.at[last - 1] = start[last - 1] + first;
    llvm::SmallVector<Values, 4> known(count, Values(expression.size()));
    for (auto [index, node] : llvm::enumerate(expression)) {
      const bool transposed =
          node.kind == plan::Node::Kind::Load && node.inputs.empty() && is_contained(map.transposed, node.operand);
      if (!transposed || count < 4 || lanes % 4 != 0) continue;
      const auto loaded = loadTransposed(body.pointer(node.operand, site.at), body.stride(node.operand, last), lanes);
      for (int64_t row = 0; row < 4; ++row) known[row][index] = loaded[row];
    }
    for (const Values& row : known) {
      body.run(expression, site, row);
      site.at[last - 1] = site.at[last - 1] + 1;
    }
  });
}

Value combine(const plan::Reduction& reduction, const Value& total, const Value& value) {
  return apply(reduction.combine, total.type, {total, value});
}

/// Folds the reduced axes at `lanes` kept points, or along `lanes` of the last reduced axis at a time.
Value reduceAt(const Evaluator& body, const plan::Reduction& reduction, const Indices& kept, int64_t keptLanes) {
  Code& code = body.code;
  const DType type = reduction.prologue[reduction.source].type;
  Shape loops(ShapeRef(body.kernel.domain).take_back(reduction.reducedAxes));
  const auto accumulate = [&](const Value& total, const Indices& reduced, int64_t axis) {
    Site site{kept, axis, total.lanes};
    site.at.append(reduced);
    return combine(reduction, total, body.run(reduction.prologue, site)[reduction.source]);
  };
  if (!reduction.horizontal)
    return foldOver(code, loops, {identityOf(code, reduction.combine, type, keptLanes)},
                    [&](const Indices& at, Values totals) {
                      return Values{accumulate(totals[0], at, std::ssize(kept) - 1)};
                    })
        .front();

  // One total for the whole pieces of the last axis, and one for each power of two in the rest.
  const plan::Pieces pieces = plan::Pieces::of(loops.pop_back_val(), reduction.lanes);
  const int64_t last = std::ssize(body.kernel.domain) - 1;
  Values totals;
  for (int64_t lanes = pieces.size; lanes > 0; lanes /= 2)
    if (lanes == pieces.size ? pieces.count > 0 : (pieces.tailSize & lanes) != 0)
      totals.push_back(identityOf(code, reduction.combine, type, lanes));
  totals = foldOver(code, loops, totals, [&](Indices at, Values sums) {
    at.emplace_back();
    int64_t done = 0;
    for (Value& sum : sums) {
      const int64_t count = sum.lanes == pieces.size ? pieces.count : 1;
      sum = code.loop(0, count, {sum}, [&](const Index& piece, const Values& partial) {
        at.back() = piece * sum.lanes + done;
        return Values{accumulate(partial[0], at, last)};
      })[0];
      done += count * sum.lanes;
    }
    return sums;
  });
  const auto fold = [&](const Value& a, const Value& b) { return combine(reduction, a, b); };
  Value total = totals.front();
  for (const Value& narrower : llvm::drop_begin(totals)) total = fold(foldLanes(total, fold, narrower.lanes), narrower);
  return foldLanes(total, fold);
}

} // namespace

void emitKernel(const Evaluator& body, const plan::Map& map, const Items& items) {
  const ShapeRef domain = body.kernel.domain;
  const plan::Expression& expression = body.kernel.expression;
  const int64_t last = std::ssize(domain) - 1;
  Shape block(domain.size(), 1);
  if (map.rows > 1) {
    block[last - 1] = map.rows;
    block[last] = map.lanes;
    return forBlocks(body.code, domain, block, items, [&](const Indices& start, ShapeRef size) {
      if (map.transposed.empty())
        body.run(expression, {start, last, size[last], size[last - 1]});
      else
        emitTransposingBlock(body, map, start, size[last - 1], size[last]);
    });
  }
  forBlocks(body.code, domain.drop_back(), block, items, [&](const Indices& start, ShapeRef) {
    Site site{start, last};
    site.at.emplace_back();
    const Values invariants = body.invariants(expression, site);
    forPieces(body.code, domain.back(), map.lanes, last == 0 ? &items : nullptr,
              [&](const Index& first, int64_t lanes) {
                site.at.back() = first;
                site.lanes = lanes;
                body.run(expression, site, invariants);
              });
  });
}

void emitKernel(const Evaluator& body, const plan::Reduction& reduction, const Items& items) {
  const ShapeRef kept = ShapeRef(body.kernel.domain).drop_back(reduction.reducedAxes);
  Shape block(kept.size(), 1);
  if (!reduction.horizontal) block.back() = reduction.lanes;
  forBlocks(body.code, kept, block, items, [&](const Indices& start, ShapeRef size) {
    body.finish(reduceAt(body, reduction, start, size.back()), start, size.back());
  });
}

} // namespace tensmith::emit
