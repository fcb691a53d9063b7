// Sessions: a step for each choice of feeds and fetches, which runs as a function does.
#include "driver/run/Session.h"

#include "api/Graph.h"
#include "api/Model.h"
#include "api/Runner.h"
#include "formats/savedmodel/SavedModel.pb.h"
#include "formats/tensorflow/Messages.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::api {
namespace {

using Outlets = llvm::ArrayRef<tensmith_outlet>;

/// A GraphDef with only a version, for the model of a session that starts from no files.
constexpr llvm::StringLiteral kEmptyGraph = "\x22\x02\x08\x01";

/// The model's turn guards it.
class Session {
public:
  /// The number of feeds, then the node and the port of each feed and each fetch.
  using Key = llvm::SmallVector<int32_t, 16>;

  explicit Session(driver::Model& model) : session_(model) {}

  const proto::MetaGraphDef& metaGraph() const { return session_.metaGraph(); }

  void add(const Key& key, const std::shared_ptr<const proto::GraphDef>& graph, const graphdef::Cut& cut) {
    if (!entries_.contains(key)) entries_.try_emplace(key, session_.addStep(graph, cut));
  }

  /// Returns false if that step has not been added.
  bool run(const Key& key, Runner::Inputs inputs, Runner::Outputs outputs) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return false;
    Entry& entry = found->second;
    try {
      entry.step.restores ? restore(entry.step, inputs, outputs) : call(entry, inputs, outputs);
    } catch (const Abandoned&) {
      throw;
    } catch (const Error& error) {
      explain(entry.step, inputs, error.what());
    }
    return true;
  }

private:
  using Step = driver::Session::Step;

  struct Entry {
    explicit Entry(Step& own) : step(own) {}

    Step& step;
    /// The one that the runner is for.
    std::shared_ptr<driver::Function> function;
    std::optional<Runner> runner;
  };

  void call(Entry& entry, Runner::Inputs inputs, Runner::Outputs outputs) {
    if (!entry.step.function) {
      for (Entry& stale : llvm::make_second_range(entries_))
        if (!stale.step.function) {
          stale.runner.reset();
          stale.function = nullptr;
        }
      isolate([&] { session_.prepare(entry.step); });
      entry.runner.emplace(*(entry.function = entry.step.function));
    }
    session_.begin(entry.step);
    entry.runner->run(inputs, outputs);
    session_.finish(entry.step);
  }

  void restore(Step& step, Runner::Inputs inputs, Runner::Outputs outputs) {
    driver::Tensors given;
    llvm::transform(inputs, std::back_inserter(given), borrow);
    isolate([&] {
      const driver::Tensors results = session_.restore(step, given);
      for (auto [result, output] : llvm::zip(results, outputs)) deliver(result, output);
    });
  }

  /// For a catch block. A feed that departs from its placeholder is the likely cause of whatever else went wrong.
  [[noreturn]] static void explain(const Step& step, Runner::Inputs inputs, const std::string& message) {
    const tensmith_status status = noteException();
    if (status != TENSMITH_ERROR_MODEL && status != TENSMITH_ERROR_RUN) throw;
    if (status == TENSMITH_ERROR_MODEL && !step.uninitialized.empty())
      throw Failure(TENSMITH_ERROR_STATE, step.uninitialized);
    if (status == TENSMITH_ERROR_MODEL && step.isUnsupported) throw;
    for (const auto [feed, stated, input] : llvm::zip(step.cut.feeds, step.statedShapes, inputs))
      if (const Shape given = typeOf(input).shape; stated && mlir::failed(mlir::verifyCompatibleShape(*stated, given)))
        throw Failure(TENSMITH_ERROR_SHAPE, tensmith::format("input '{}' has the shape {}, but is given {}; {}",
                                                             feed.name, toString(*stated), toString(given), message));
    throw Failure(TENSMITH_ERROR_RUN, message);
  }

  driver::Session session_;
  std::map<Key, Entry> entries_;
};

graphdef::Cut cutOf(const graphdef::GrowingGraph& graph, Outlets feeds, Outlets fetches) {
  graphdef::Cut cut;
  llvm::StringSet<> fed;
  for (const tensmith_outlet feed : feeds) {
    if (feed.port == TENSMITH_CONTROL) misuse("'{}' is a control, which cannot be fed", graph.nameOf(outletOf(feed)));
    const graphdef::Feed& named = cut.feeds.emplace_back(graphdef::Feed{graph.nameOf(outletOf(feed))});
    if (!fed.insert(named.name).second) misuse("'{}' is fed twice", named.name);
  }
  for (const tensmith_outlet fetch : fetches)
    if (fetch.port == TENSMITH_CONTROL)
      cut.targets.push_back(graph[fetch.node].definition.name());
    else
      cut.fetches.push_back(graph.nameOf(outletOf(fetch)));
  return cut;
}

void check(tensmith_status status) {
  if (status != TENSMITH_OK) throw Failure(status, tensmith_last_error());
}

} // namespace
} // namespace tensmith::api

using namespace tensmith;
using namespace tensmith::api;

struct tensmith_session {
  /// Takes over the model's handle.
  tensmith_session(tensmith_graph* shown, tensmith_model* loaded)
      : model(std::unique_ptr<tensmith_model>(loaded)->shared), graph(required(shown, "graph")->shared) {
    model->useIsolated([&](driver::Model& unused) { own = std::make_unique<Session>(unused); });
  }
  tensmith_session(const tensmith_session&) = delete;
  tensmith_session& operator=(const tensmith_session&) = delete;
  ~tensmith_session() { model->dispose(std::move(own)); }

  std::shared_ptr<Model> model;
  std::shared_ptr<Graph> graph;
  std::unique_ptr<Session> own;
};

tensmith_status tensmith_session_create(tensmith_graph* graph, const tensmith_options* options,
                                        tensmith_session** session) {
  return guard([&] {
    *required(session, "session") = nullptr;
    tensmith_model* model = nullptr;
    check(tensmith_model_load_memory(kEmptyGraph.begin(), kEmptyGraph.size(), options, &model));
    *session = new tensmith_session(graph, model);
  });
}

tensmith_status tensmith_session_load(tensmith_graph* graph, const char* path, const tensmith_options* options,
                                      tensmith_session** session, tensmith_bytes* meta_graph_def) {
  return guard([&] {
    *required(session, "session") = nullptr;
    if (meta_graph_def != nullptr) *meta_graph_def = {};
    if (savedmodel::findMainFile(required(path, "path")).empty())
      throw Failure(TENSMITH_ERROR_FILE, format("there is no saved_model.pb or saved_model.pbtxt in '{}'", path));
    tensmith_model* model = nullptr;
    check(tensmith_model_load(path, options, &model));
    if (model->shared->formatName() != "saved_model") {
      tensmith_model_destroy(model);
      fail("the main file in '{}' is not that of a SavedModel", path);
    }
    auto loaded = std::make_unique<tensmith_session>(graph, model);
    const proto::MetaGraphDef& metaGraph = loaded->own->metaGraph();
    const std::string encoded = meta_graph_def == nullptr ? "" : graphdef::toBytes(metaGraph);
    {
      const std::scoped_lock lock(loaded->graph->turn);
      if (const int32_t size = loaded->graph->nodes.size(); size != 0)
        misuse("a SavedModel needs an empty graph, but this one has {} nodes", size);
      loaded->graph->nodes.import(metaGraph.graph_def(), {});
    }
    if (meta_graph_def != nullptr) *meta_graph_def = handOut(encoded);
    *session = loaded.release();
  });
}

void tensmith_session_destroy(tensmith_session* session) { delete session; }

tensmith_status tensmith_session_run(tensmith_session* session, const tensmith_outlet* feeds,
                                     const tensmith_tensor* inputs, size_t feed_count, const tensmith_outlet* fetches,
                                     tensmith_tensor* outputs, size_t fetch_count) {
  Runner::Outputs results;
  const tensmith_status status = guard([&] {
    const Outlets fed = arrayOf(feeds, feed_count, "feeds"), fetched = arrayOf(fetches, fetch_count, "fetches");
    const auto isTensor = [](tensmith_outlet fetch) { return fetch.port != TENSMITH_CONTROL; };
    if (!std::ranges::is_partitioned(fetched, isTensor)) misuse("a fetch of a tensor follows one of a control");
    results = arrayOf(outputs, llvm::count_if(fetched, isTensor), "outputs");
    llvm::fill(results, tensmith_tensor{});
    Session::Key key{static_cast<int32_t>(feed_count)};
    for (const Outlets side : {fed, fetched})
      for (const auto [node, port] : side) key.append({node, port});

    const auto run = [&] {
      bool isKnown = false;
      required(session, "session")->model->use([&](driver::Model&) {
        isKnown = session->own->run(key, arrayOf(inputs, feed_count, "inputs"), results);
      });
      return isKnown;
    };
    if (run()) return;
    std::unique_lock lock(session->graph->turn);
    const graphdef::Cut cut = cutOf(session->graph->nodes, fed, fetched);
    const std::shared_ptr<const proto::GraphDef> graph = session->graph->nodes.snapshot();
    lock.unlock();
    session->model->useIsolated([&](driver::Model&) { session->own->add(key, graph, cut); });
    run();
  });
  if (status != TENSMITH_OK)
    for (tensmith_tensor& result : results) tensmith_tensor_release(&result);
  return status;
}
