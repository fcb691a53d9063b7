#include "formats/tensorflow/SourceLines.h"

#include "dialects/hub/Nodes.h"
#include "formats/tensorflow/Nodes.h"

namespace tensmith::graphdef {
namespace {

using Frame = proto::GraphDebugInfo::Frame;

bool isFramework(llvm::StringRef file) {
  return llvm::any_of(std::array{"/tensorflow/python/", "/tensorflow_core/", "/keras/", "/tf_keras/", "<frozen "},
                      [&](const char* part) { return file.contains(part); });
}

} // namespace

SourceLines::SourceLines(const proto::GraphDebugInfo& info) : info_(info) {
  std::unordered_map<uint64_t, const proto::GraphDebugInfo::Stack*> numbered;
  for (const auto& entry : info.frames_by_id()) frames_[entry.key()] = &entry.value();
  for (const auto& entry : info.traces_by_id()) numbered[entry.key()] = &entry.value();
  for (const auto& entry : info.traces()) stacks_[entry.key()] = &entry.value();
  for (const auto& entry : info.name_to_trace_id()) stacks_[entry.key()] = numbered[entry.value()];
}

mlir::Location SourceLines::locate(const proto::NodeDef& node, llvm::StringRef function,
                                   mlir::MLIRContext* context) const {
  const proto::GraphDebugInfo::Stack* stack = stacks_.lookup(node.name() + "@" + function.str());
  if (stack == nullptr && function.empty()) stack = stacks_.lookup(node.name());
  if (stack == nullptr) return hub::nodeLocation(context, node.name(), node.op());
  llvm::SmallVector<const Frame*> frames(llvm::make_pointer_range(stack->file_line_cols()));
  for (const uint64_t number : stack->frame_id())
    if (const auto found = frames_.find(number); found != frames_.end()) frames.push_back(found->second);
  llvm::erase_if(frames, [&](const Frame* frame) {
    return frame->file_index() < 0 || frame->file_index() >= info_.files_size() || frame->line() <= 0;
  });
  const auto isOwn = [&](const Frame* frame) { return !isFramework(info_.files(frame->file_index())); };
  // Numbered frames begin at the outer end. Older versions differ in that, but their inner end is inside TensorFlow.
  if (!frames.empty() && (!stack->frame_id().empty() || isOwn(frames.front()) || !isOwn(frames.back())))
    std::ranges::reverse(frames);
  const auto* own = llvm::find_if(frames, isOwn);
  if (own == frames.end()) return hub::nodeLocation(context, node.name(), node.op());
  const Frame& frame = **own;
  return locationAt(
      node.name(), node.op(),
      mlir::FileLineColLoc::get(context, info_.files(frame.file_index()), frame.line(), std::max(frame.col(), 0)));
}

} // namespace tensmith::graphdef
