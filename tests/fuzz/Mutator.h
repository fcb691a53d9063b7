// Changes to an input that keep most of its structure, so that it gets past the parser and reaches an importer.
//
// There is no dictionary. The mutator remembers what it has met under each key or after each token, and puts that in
// the same place of other inputs: op names, attributes, types and whole nodes.
#pragma once

#include "fuzz/Tree.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringMap.h>

#include <random>

namespace tensmith::fuzz {

class Mutator {
public:
  /// As LLVMFuzzerMutate.
  using ByteMutation = size_t (*)(uint8_t* bytes, size_t size, size_t capacity);

  explicit Mutator(ByteMutation mutation) : mutation_(mutation) {}

  void seed(unsigned value) { random_.seed(value); }
  size_t below(size_t limit) { return limit == 0 ? 0 : random_() % limit; }
  bool oneIn(size_t odds) { return below(odds) == 0; }
  template <class Range>
  decltype(auto) anyOf(Range& range) {
    return range[below(std::size(range))];
  }

  void remember(llvm::StringRef place, const Tree& tree);
  /// Null if nothing was met there.
  const Tree* recall(llvm::StringRef place);

  void mutateBytes(std::string& bytes);
  void mutateTree(Tree& root);
  /// For MLIR, the text of a protocol buffer, and the like.
  void mutateTokens(std::string& text);

private:
  /// Distinct things that were met in one kind of place.
  struct Memory {
    std::vector<Tree> items;
    llvm::DenseSet<uint64_t> hashes;
  };

  int64_t integerNear(int64_t value);
  double realNear(double value);
  void mutateElements(std::string& bytes);
  /// `other` is any node of the same tree.
  void mutateNode(Tree& tree, llvm::StringRef place, const Tree& other);
  void mutateChildren(Tree& tree, llvm::StringRef place);

  ByteMutation mutation_;
  std::minstd_rand random_; // NOLINT(bugprone-random-generator-seed): libFuzzer seeds each mutation
  llvm::StringMap<Memory> memories_;
};

} // namespace tensmith::fuzz
