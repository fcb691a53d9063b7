#include "formats/tensorflow/Config.h"

#include "dialects/tf/Dialect.h"
#include "dialects/tf/Types.h"
#include "formats/tensorflow/Messages.h"
#include "formats/tensorflow/Tf2xla.pb.h"

namespace tensmith::graphdef {
namespace {

using Item = Config::Item;

/// A message without a shape means a scalar, unless the shape is `optional`.
template <class Message>
Item itemOf(const Message& message, const std::string& node, int64_t output, bool optional,
            mlir::MLIRContext& context) {
  if (node.empty()) fail("an entry lacks its node_name");
  if (output < 0) fail("'{}' has the output_index {}", node, output);
  Item item{node, output, message.name()};
  if (message.type() != proto::DT_INVALID) item.type = tf::dtypeOf(tf::typeOfCode(message.type(), &context));
  if (optional && (!message.has_shape() || message.shape().unknown_rank())) return item;
  if (message.shape().unknown_rank()) fail("the shape of '{}' must have a rank", node);
  item.shape.emplace();
  for (const auto& dimension : message.shape().dim())
    item.shape->push_back(dimension.size() < 0 ? kFree : dimension.size());
  return item;
}

void checkDistinct(llvm::ArrayRef<Item> items, llvm::StringRef role, bool nodesToo) {
  llvm::StringSet<> names, tensors;
  for (const Item& item : items) {
    if (!item.name.empty() && !names.insert(item.name).second) fail("more than one {} is named '{}'", role, item.name);
    if (nodesToo && !tensors.insert(format("{}:{}", item.node, item.output)).second)
      fail("'{}' is a {} more than once", item.node, role);
  }
}

} // namespace

Config Config::read(const MappedFile& file) {
  proto::Tf2xlaConfig message;
  parseFile(file, "configuration for tfcompile", message);
  mlir::DialectRegistry registry;
  tf::registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  Config config;
  try {
    for (const auto& feed : message.feed())
      config.feeds.push_back(itemOf(feed, feed.id().node_name(), feed.id().output_index(), false, context));
    for (const auto& fetch : message.fetch())
      config.fetches.push_back(itemOf(fetch, fetch.id().node_name(), fetch.id().output_index(), true, context));
    for (const auto& variable : message.variable())
      config.variables.emplace_back(itemOf(variable, variable.node_name(), 0, false, context)).readOnly =
          variable.readonly();
    if (config.fetches.empty()) fail("it has no fetch");
    checkDistinct(config.feeds, "feed", true);
    checkDistinct(config.fetches, "fetch", false);
    checkDistinct(config.variables, "variable", true);
  } catch (const Error& error) {
    fail("{}: {}", file.path(), error.what());
  }
  return config;
}

} // namespace tensmith::graphdef
