// A growing graph, which its handle and its sessions share.
#pragma once

#include "api/Boundary.h"
#include "api/Isolation.h"
#include "driver/source/GraphShapes.h"

#include <tensmith/graph.h>

namespace tensmith::api {

/// Hold its turn while using it.
struct Graph {
  /// The arrays that a tensmith_node points to.
  struct Description {
    std::vector<const char*> inputNames, outputNames, attributeNames, attributeKinds;
    std::vector<int32_t> inputLengths, outputLengths;
    std::vector<tensmith_outlet> sources;
    std::vector<std::string> kinds;
    tensmith_node node;
  };

  Turn turn;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  graphdef::GrowingGraph nodes{context};
  std::deque<Description> descriptions;
  /// Null until a shape is asked for.
  std::unique_ptr<driver::GraphShapes> shapes;
};

inline graphdef::Outlet outletOf(tensmith_outlet outlet) { return {outlet.node, outlet.port}; }

/// The caller's array.
template <class Element>
llvm::MutableArrayRef<Element> arrayOf(const Element* data, size_t count, const char* what) {
  return {const_cast<Element*>(count == 0 ? data : required(data, what)), count};
}

} // namespace tensmith::api

struct tensmith_graph {
  std::shared_ptr<tensmith::api::Graph> shared;
};
