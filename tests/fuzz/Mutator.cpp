// Mutations of numbers, bytes and trees.
#include "fuzz/Mutator.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/bit.h>

#include <cstring>

namespace tensmith::fuzz {
namespace {

using enum Tree::Kind;

constexpr size_t kMostRemembered = 1024;
constexpr size_t kLargestRemembered = 200;

/// Sizes of a few million are left out: they are valid, and only slow.
constexpr int64_t kExtremes[] = {16,        17,        31,    32,        33,        63,           64,        127,
                                 128,       255,       256,   -128,      1 << 30,   INT32_MAX,    INT32_MIN, 1LL << 32,
                                 1LL << 40, 1LL << 62, -1000, INT64_MAX, INT64_MIN, INT64_MIN + 1};
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kReals[] = {0,
                             1,
                             -1,
                             0.5,
                             1e-45,
                             1e-10,
                             1e10,
                             3e38,
                             -3e38,
                             1e300,
                             kInfinity,
                             -kInfinity,
                             std::numeric_limits<double>::quiet_NaN()};

/// A node, with the name of its place: its key, or that of its list.
struct Spot {
  Tree* tree;
  std::string place;
};

void collect(Tree& tree, const std::string& place, std::vector<Spot>& spots) {
  spots.push_back({&tree, place});
  for (Tree& child : tree.children) collect(child, tree.kind == List ? place + "*" : child.key, spots);
}

uint64_t hashOf(const Tree& tree, size_t& nodes) {
  uint64_t hash = llvm::hash_combine(tree.key, tree.integer, llvm::bit_cast<uint64_t>(tree.real), tree.text);
  nodes += 1 + tree.text.size() / 16;
  for (const Tree& child : tree.children) hash = llvm::hash_combine(hash, hashOf(child, nodes));
  return hash >> 1;
}

void replace(Tree& tree, Tree other) {
  other.key = tree.key;
  tree = std::move(other);
}

} // namespace

void Mutator::remember(llvm::StringRef place, const Tree& tree) {
  size_t nodes = 0;
  const uint64_t hash = hashOf(tree, nodes);
  Memory& memory = memories_[place];
  if (nodes > kLargestRemembered || !memory.hashes.insert(hash).second) return;
  if (memory.items.size() < kMostRemembered) return memory.items.push_back(tree);
  Tree& forgotten = anyOf(memory.items);
  memory.hashes.erase(hashOf(forgotten, nodes));
  forgotten = tree;
}

const Tree* Mutator::recall(llvm::StringRef place) {
  const auto found = memories_.find(place);
  return found == memories_.end() || found->second.items.empty() ? nullptr : &anyOf(found->second.items);
}

int64_t Mutator::integerNear(int64_t value) {
  switch (below(8)) {
  case 0: return 0;
  case 1: return -1;
  case 2: return anyOf(kExtremes);
  case 3:
  case 4: return static_cast<int64_t>(static_cast<uint64_t>(value) + (oneIn(2) ? 1 : -1));
  default: return static_cast<int64_t>(below(12)) - 3;
  }
}

double Mutator::realNear(double value) {
  return oneIn(4) ? value * static_cast<double>(integerNear(2)) : anyOf(kReals);
}

void Mutator::mutateBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(mutation_(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

/// The bytes are taken for an array of some type.
void Mutator::mutateElements(std::string& bytes) {
  constexpr size_t kWidths[] = {1, 4, 4, 4, 8};
  const size_t width = anyOf(kWidths);
  if (bytes.size() < width || oneIn(8)) return mutateBytes(bytes);
  char* element = &bytes[below(bytes.size() / width) * width];
  int64_t value = 0;
  std::memcpy(&value, element, width);
  value = oneIn(8) ? llvm::bit_cast<int32_t>(static_cast<float>(realNear(1))) : integerNear(value);
  std::memcpy(element, &value, width);
}

void Mutator::mutateChildren(Tree& tree, llvm::StringRef place) {
  std::vector<Tree>& children = tree.children;
  const Tree* like = recall(place);
  if (children.empty() || oneIn(3)) {
    if (like == nullptr || like->children.empty()) return;
    const Tree& child = anyOf(like->children);
    if (Tree* same = tree.kind == Record ? tree.find(child.key) : nullptr)
      *same = child;
    else
      children.insert(children.begin() + below(children.size() + 1), child);
  } else if (tree.kind == Record || oneIn(3)) {
    children.erase(children.begin() + below(children.size()));
  } else if (oneIn(6)) {
    children.resize(below(2));
  } else if (oneIn(3)) {
    std::swap(anyOf(children), anyOf(children));
  } else {
    const Tree child = anyOf(children);
    children.insert(children.begin() + below(children.size() + 1), oneIn(16) ? 16 : 1, child);
  }
}

void Mutator::mutateTree(Tree& root) {
  std::vector<Spot> spots;
  collect(root, "", spots);
  for (int count = 0; count < 8; ++count) {
    const Spot& spot = anyOf(spots);
    remember(spot.place, *spot.tree);
  }
  // Most changes to these only break a reference, or lose something that is needed.
  const auto isBrittle = [](const Spot& spot) {
    return spot.tree->kind == Record || spot.place.ends_with("name") || spot.place.starts_with("input") ||
           spot.place.starts_with("output") || spot.place.starts_with("keras_history") || spot.place == "module";
  };
  const Spot* spot = &anyOf(spots);
  for (int tries = 0; tries < 2 && isBrittle(*spot); ++tries) spot = &anyOf(spots);

  // A type or a size is often stated in several places that must agree.
  std::vector<Tree*> twins;
  size_t nodes = 0;
  if (const uint64_t hash = hashOf(*spot->tree, nodes); oneIn(spot->place.ends_with("type") ? 2 : 4))
    for (const Spot& other : spots)
      if (&other != spot && other.place == spot->place && hashOf(*other.tree, nodes) == hash)
        twins.push_back(other.tree);
  mutateNode(*spot->tree, spot->place, *anyOf(spots).tree);
  for (Tree* twin : twins) *twin = *spot->tree;
}

void Mutator::mutateNode(Tree& tree, llvm::StringRef place, const Tree& other) {
  if (const Tree* known = recall(place); known != nullptr && oneIn(tree.kind == Text ? 2 : 4))
    return replace(tree, *known);
  if (tree.kind == Null || oneIn(16) || (tree.kind == Text && other.kind == Text)) return replace(tree, other);
  switch (tree.kind) {
  case Bool: tree.integer = tree.integer == 0 ? 1 : 0; return;
  case Integer: tree.integer = integerNear(tree.integer); return;
  case Real: tree.real = realNear(tree.real); return;
  case Bytes: return mutateElements(tree.text);
  case Text: return oneIn(2) ? mutateTokens(tree.text) : mutateBytes(tree.text);
  default: return mutateChildren(tree, place);
  }
}

} // namespace tensmith::fuzz
