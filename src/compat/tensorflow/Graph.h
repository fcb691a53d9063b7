// TensorFlow's handles for a graph of the C API and for its nodes.
#pragma once

#include "compat/tensorflow/Status.h"
#include "tensmith/graph.h"

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

struct TF_Operation {
  TF_Graph* graph;
  int32_t position;
  const tensmith_node* node;
  /// What reads it, with the port that each reads. That of a control input is TENSMITH_CONTROL on both sides.
  std::vector<std::pair<int, TF_Input>> readers;
};

struct TF_Graph {
  TF_Graph() = default;
  TF_Graph(const TF_Graph&) = delete;
  TF_Graph& operator=(const TF_Graph&) = delete;
  ~TF_Graph() { tensmith_graph_destroy(handle); }

  /// Null past the end.
  TF_Operation* operation(int32_t position);
  TF_Output output(tensmith_outlet outlet) { return {operation(outlet.node), outlet.port}; }
  /// The readers of one port.
  std::vector<TF_Input> readersOf(TF_Output output);
  /// Sets the status and returns false unless the operation is one of this graph's.
  bool owns(const TF_Operation* operation, TF_Status* status) const;
  /// The same, and it must have that output.
  bool hasOutput(TF_Output output, TF_Status* status) const;

  tensmith_graph* handle = nullptr;
  /// The program's share. Each session has one too.
  std::shared_ptr<TF_Graph> self;

private:
  void catchUp();

  std::mutex mutex_;
  std::deque<TF_Operation> operations_;
};

namespace tensmith::compat {

inline tensmith_outlet outletOf(TF_Output output) { return {output.oper->position, output.index}; }

} // namespace tensmith::compat
