#include "api/Graph.h"

#include "api/Tensors.h"
#include "formats/tensorflow/Messages.h"

namespace tensmith::api {
namespace {

template <class Message>
Message parse(tensmith_bytes bytes, const char* what) {
  Message message;
  graphdef::parseBytes({arrayOf(bytes.data, bytes.size, "data").data(), bytes.size}, "<memory>", what, message);
  return message;
}

template <class Work>
tensmith_status withGraph(tensmith_graph* handle, Work work) {
  return guard([&] {
    Graph& graph = *required(handle, "graph")->shared;
    const std::scoped_lock lock(graph.turn);
    work(graph);
  });
}

/// `choose` gives a message of the graph.
template <class Choose>
tensmith_status encode(tensmith_graph* handle, tensmith_bytes* bytes, Choose choose) {
  return withGraph(handle, [&](Graph& graph) {
    *required(bytes, "bytes") = {};
    *bytes = handOut(graphdef::toBytes(choose(graph.nodes)));
  });
}

tensmith_status withShapes(tensmith_graph* handle, llvm::function_ref<void(driver::GraphShapes&)> work) {
  return withGraph(handle, [&](Graph& graph) {
    try {
      isolate([&] {
        if (!graph.shapes) graph.shapes = std::make_unique<driver::GraphShapes>(graph.nodes);
        work(*graph.shapes);
      });
    } catch (const Abandoned&) {
      std::ignore = graph.shapes.release();
      throw;
    }
  });
}

tensmith_terminals show(const graphdef::Terminals& terminals, std::vector<const char*>& names,
                        std::vector<int32_t>& lengths) {
  for (const auto& [name, length] : terminals.arguments) {
    names.push_back(name.c_str());
    lengths.push_back(length);
  }
  return {terminals.types.data(), terminals.types.size(), names.data(), lengths.data(), names.size()};
}

Graph::Description descriptionOf(const graphdef::GraphNode& node) {
  Graph::Description kept;
  const proto::NodeDef& definition = node.definition;
  const tf::Signature* signature = tf::signatureOf(definition.op());
  for (const proto::AttrEntry& entry : definition.attr()) {
    const tf::AttributeRow* row = signature == nullptr ? nullptr : signature->attribute(entry.key());
    kept.attributeNames.push_back(entry.key().c_str());
    kept.kinds.push_back(row == nullptr ? "" : row->kind.str());
  }
  for (const std::string& kind : kept.kinds) kept.attributeKinds.push_back(kind.c_str());
  for (const auto [source, port] : node.sources) kept.sources.push_back({source, port});
  kept.node = {.name = definition.name().c_str(),
               .op = definition.op().c_str(),
               .device = definition.device().c_str(),
               .inputs = show(node.inputs, kept.inputNames, kept.inputLengths),
               .outputs = show(node.outputs, kept.outputNames, kept.outputLengths),
               .sources = kept.sources.data(),
               .controls = node.controls.data(),
               .control_count = node.controls.size(),
               .attribute_names = kept.attributeNames.data(),
               .attribute_kinds = kept.attributeKinds.data(),
               .attribute_count = kept.attributeNames.size()};
  return kept;
}

graphdef::ImportOptions optionsOf(const tensmith_import& how) {
  graphdef::ImportOptions options{.prefix = how.prefix == nullptr ? "" : how.prefix,
                                  .defaultDevice = how.default_device == nullptr ? "" : how.default_device,
                                  .uniqueNames = how.unique_names != 0,
                                  .uniquePrefix = how.unique_prefix != 0,
                                  .controls = arrayOf(how.controls, how.control_count, "controls").vec()};
  for (const tensmith_link& link : arrayOf(how.mappings, how.mapping_count, "mappings"))
    options.mappings.push_back({{required(link.name, "name"), link.port}, outletOf(link.outlet)});
  for (const tensmith_link& link : arrayOf(how.wanted, how.wanted_count, "wanted"))
    options.wanted.emplace_back(required(link.name, "name"), link.port);
  return options;
}

} // namespace
} // namespace tensmith::api

using namespace tensmith;
using namespace tensmith::api;
using graphdef::GrowingGraph;

tensmith_status tensmith_graph_create(tensmith_graph** graph) {
  return guard([&] {
    *required(graph, "graph") = nullptr;
    *graph = new tensmith_graph{std::make_shared<Graph>()};
  });
}

void tensmith_graph_destroy(tensmith_graph* graph) { delete graph; }

int32_t tensmith_graph_size(tensmith_graph* graph) {
  int32_t size = 0;
  withGraph(graph, [&](Graph& own) { size = own.nodes.size(); });
  return size;
}

const tensmith_node* tensmith_graph_node(tensmith_graph* graph, int32_t node) {
  const tensmith_node* found = nullptr;
  withGraph(graph, [&](Graph& own) {
    if (node < 0 || node >= own.nodes.size()) return;
    for (auto next = static_cast<int32_t>(own.descriptions.size()); next <= node; ++next)
      own.descriptions.push_back(descriptionOf(own.nodes[next]));
    found = &own.descriptions[node].node;
  });
  return found;
}

int32_t tensmith_graph_find(tensmith_graph* graph, const char* name) {
  int32_t node = -1;
  withGraph(graph, [&](Graph& own) { node = own.nodes.find(required(name, "name")).value_or(-1); });
  return node;
}

tensmith_status tensmith_graph_add(tensmith_graph* graph, tensmith_bytes node_def, const tensmith_operand* operands,
                                   size_t operand_count, const int32_t* controls, size_t control_count, int32_t* node) {
  return withGraph(graph, [&](Graph& own) {
    *required(node, "node") = -1;
    std::vector<graphdef::Operand> given;
    for (const tensmith_operand& operand : arrayOf(operands, operand_count, "operands")) {
      if (operand.is_list == 0 && operand.count != 1)
        misuse("an operand that is no list has {} tensors", operand.count);
      llvm::transform(arrayOf(operand.tensors, operand.count, "tensors"),
                      std::back_inserter(given.emplace_back(graphdef::Operand{.isList = operand.is_list != 0}).tensors),
                      outletOf);
    }
    *node =
        own.nodes.add(parse<proto::NodeDef>(node_def, "NodeDef"), given, arrayOf(controls, control_count, "controls"));
  });
}

tensmith_status tensmith_graph_import(tensmith_graph* graph, tensmith_bytes graph_def, const tensmith_import* how) {
  return withGraph(graph, [&](Graph& own) {
    const tensmith_import asked = how == nullptr ? tensmith_import{} : *how;
    const graphdef::Imported imported =
        own.nodes.import(parse<proto::GraphDef>(graph_def, "GraphDef"), optionsOf(asked));
    for (const auto [index, outlet] : llvm::enumerate(imported.wanted))
      asked.wanted[index].outlet = {outlet.node, outlet.port};
    for (size_t index = 0; index < asked.mapping_count; ++index)
      asked.mappings[index].is_missing = imported.missing[index];
  });
}

tensmith_status tensmith_graph_encode(tensmith_graph* graph, tensmith_bytes* graph_def) {
  return encode(graph, graph_def, [](GrowingGraph& nodes) -> auto& { return *nodes.snapshot(); });
}

tensmith_status tensmith_graph_encode_versions(tensmith_graph* graph, tensmith_bytes* version_def) {
  return encode(graph, version_def, [](GrowingGraph& nodes) { return nodes.snapshot()->versions(); });
}

tensmith_status tensmith_graph_encode_node(tensmith_graph* graph, int32_t node, tensmith_bytes* node_def) {
  return encode(graph, node_def, [&](GrowingGraph& nodes) -> auto& { return nodes[node].definition; });
}

tensmith_status tensmith_graph_encode_attribute(tensmith_graph* graph, int32_t node, const char* name,
                                                tensmith_bytes* attr_value) {
  return encode(graph, attr_value, [&](GrowingGraph& nodes) -> auto& {
    const proto::NodeDef& definition = nodes[node].definition;
    const proto::AttrValue* value = graphdef::findAttribute(definition, required(name, "name"));
    if (value == nullptr) fail("node '{}' ({}) has no attribute '{}'", definition.name(), definition.op(), name);
    return *value;
  });
}

tensmith_status tensmith_tensor_decode(tensmith_bytes tensor_proto, tensmith_tensor* tensor) {
  return guard([&] {
    *required(tensor, "tensor") = {};
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    context.loadDialect<tf::TfTypeDialect>();
    deliver(graphdef::readTensor(parse<proto::TensorProto>(tensor_proto, "TensorProto"), &context), *tensor);
  });
}

tensmith_status tensmith_graph_shape(tensmith_graph* graph, tensmith_outlet tensor, int32_t* rank, int64_t* shape) {
  return withShapes(graph, [&](driver::GraphShapes& shapes) {
    const std::optional<Shape> known = shapes.shapeOf(outletOf(tensor));
    tensmith_tensor described;
    describe(described, DType::F32, known);
    *required(rank, "rank") = described.rank;
    std::copy_n(described.shape, std::max(described.rank, 0), required(shape, "shape"));
  });
}

tensmith_status tensmith_graph_refine_shape(tensmith_graph* graph, tensmith_outlet tensor, int32_t rank,
                                            const int64_t* shape) {
  return withShapes(graph, [&](driver::GraphShapes& shapes) {
    if (rank == TENSMITH_FREE) return;
    if (rank < 0 || rank > kMaxRank) misuse("a tensor's rank must be from 0 to {}, but is {}", kMaxRank, rank);
    Shape sizes;
    for (const int64_t size : arrayOf(shape, rank, "shape")) {
      if (size < TENSMITH_FREE) misuse("a dimension cannot be {}", size);
      sizes.push_back(size == TENSMITH_FREE ? kFree : size);
    }
    shapes.refine(outletOf(tensor), sizes);
  });
}
