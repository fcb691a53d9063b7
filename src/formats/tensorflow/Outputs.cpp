// A GraphDef does not say what its results are. This finds the tensors that look like them.
#include "formats/tensorflow/NodeSet.h"
#include "support/Error.h"

namespace tensmith::graphdef {
namespace {

/// The outputs that we noted when we wrote the file.
std::vector<std::string> notedOutputs(const NodeSet& nodes) {
  std::map<int64_t, std::string> places;
  for (int index = 0; index < nodes.size(); ++index)
    if (const proto::AttrValue* note = findAttribute(nodes[index], kResultsAttribute))
      for (int at = 0; at + 1 < note->list().i_size(); at += 2)
        places[note->list().i(at + 1)] = tensorName(nodes[index].name(), note->list().i(at));
  const auto names = llvm::make_second_range(places);
  return {names.begin(), names.end()};
}

bool isSummary(llvm::StringRef op) { return op.contains("Summary"); }

/// Whether the op saves, restores, trains or reports, so that what follows from it is no prediction.
bool isUpkeep(llvm::StringRef op) {
  op.consume_front("Resource");
  op.consume_front("Sparse");
  return isSummary(op) || op.starts_with("Save") || op.starts_with("Restore") || op.starts_with("Apply") ||
         op == "MergeV2Checkpoints" || op.ends_with("Initialized") || op == "VarIsInitializedOp";
}

class Finder {
public:
  explicit Finder(const NodeSet& nodes) : nodes_(nodes), readers_(nodes.size()) {
    for (int reader = 0; reader < nodes.size(); ++reader)
      for (const std::string& input : nodes[reader].input())
        if (const std::optional<int> node = nodes.find(Endpoint::parse(input).node)) readers_[*node].push_back(reader);
    for (int node = 0; node < nodes.size(); ++node)
      if (kindOf(nodes[node]) == "Exit" && !readers_[node].empty()) usedLoops_.insert(loopOf(node));
  }

  /// Those that depend on a placeholder, if any do.
  std::vector<int> sinks() const {
    const std::vector<bool> upkeep = following([](const proto::NodeDef& node) { return isUpkeep(node.op()); });
    // A missing input may have been one, and must be reported.
    const auto isMissing = [&](const std::string& input) { return !nodes_.find(Endpoint::parse(input).node); };
    const std::vector<bool> fed = following(
        [&](const proto::NodeDef& node) { return isPlaceholder(node) || llvm::any_of(node.input(), isMissing); });
    // Ranks 0 to 2: computed from an input, computed, or a mere source.
    std::array<std::vector<int>, 3> ranks;
    for (int node = 0; node < nodes_.size(); ++node)
      if (!upkeep[node] && !isLeftover(node) &&
          llvm::all_of(readers_[node], [&](int reader) { return isSummary(nodes_[reader].op()); }))
        ranks[nodes_[node].input().empty() ? 2 : fed[node] ? 0 : 1].push_back(node);
    for (const std::vector<int>& rank : ranks)
      if (!rank.empty()) return rank;
    return {};
  }

private:
  /// -1 if it has no such input.
  int inputOf(int node, int position) const {
    if (node < 0 || position >= nodes_[node].input_size()) return -1;
    return nodes_.find(Endpoint::parse(nodes_[node].input(position)).node).value_or(-1);
  }
  /// The LoopCond that steers an Exit.
  int loopOf(int exit) const { return inputOf(inputOf(exit, 0), 1); }

  /// What has no tensor to give, or what tf.cond and tf.while_loop make whether it is wanted or not.
  bool isLeftover(int node) const {
    const llvm::StringRef kind = kindOf(nodes_[node]);
    const tf::Signature* signature = tf::signatureOf(nodes_[node].op());
    const int input = inputOf(node, 0);
    if (kind == "Exit") return usedLoops_.contains(loopOf(node));
    return kind == "Switch" || (kind == "Identity" && input >= 0 && kindOf(nodes_[input]) == "Switch") ||
           (signature != nullptr && signature->outputs.empty());
  }

  std::vector<bool> following(llvm::function_ref<bool(const proto::NodeDef&)> isStart) const {
    std::vector<bool> reached(nodes_.size());
    llvm::SmallVector<int> work;
    for (int node = 0; node < nodes_.size(); ++node)
      if (isStart(nodes_[node])) work.push_back(node);
    while (!work.empty()) {
      const int node = work.pop_back_val();
      if (!reached[node]) llvm::append_range(work, readers_[node]);
      reached[node] = true;
    }
    return reached;
  }

  const NodeSet& nodes_;
  std::vector<std::vector<int>> readers_;
  llvm::DenseSet<int> usedLoops_;
};

} // namespace

std::vector<std::string> findOutputs(const NodeSet& nodes, mlir::MLIRContext* context) {
  std::vector<std::string> names = notedOutputs(nodes);
  if (!names.empty()) return names;
  for (const int node : Finder(nodes).sinks()) {
    const llvm::StringRef kind = kindOf(nodes[node]);
    // The further outputs of these serve gradients.
    const bool onlyFirst = kind == "Merge" || (kind.starts_with("FusedBatchNorm") && !kind.contains("Grad"));
    for (const auto [port, output] : llvm::enumerate(nodes.outputsOf(node, context)))
      if (!(onlyFirst && port > 0) && !mlir::isa<tf::ResourceType, tf::VariantType>(output.element))
        names.push_back(tensorName(nodes[node].name(), static_cast<int64_t>(port)));
  }
  return names;
}

} // namespace tensmith::graphdef
