// Sessions, their options and their one device.
#include "compat/tensorflow/Graph.h"
#include "compat/tensorflow/Messages.h"
#include "compat/tensorflow/Tensor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

using namespace tensmith::compat;

struct TF_SessionOptions {
  std::string target;
  int32_t threads = 0;
};

struct TF_Session {
  std::shared_ptr<TF_Graph> graph;
  tensmith_session* handle = nullptr;
  std::atomic<bool> isClosed = false;
};

struct TF_DeviceList {
  uint64_t incarnation;
};

namespace {

using Options = std::unique_ptr<tensmith_options, decltype(&tensmith_options_destroy)>;

/// What a session gets of a larger machine, unless the program asks for more; and the most that Tensmith takes.
constexpr int kMostDefaultThreads = 8, kMostThreads = 256;
constexpr int kReferenceOffset = 100;

int threadsFor(const TF_SessionOptions* options) {
  const char* variable = std::getenv("TF_NUM_INTRAOP_THREADS");
  for (const int64_t asked : {int64_t{options == nullptr ? 0 : options->threads},
                              variable == nullptr ? 0 : std::strtol(variable, nullptr, 10)})
    if (asked > 0) return static_cast<int>(std::min<int64_t>(asked, kMostThreads));
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::min(CPU_COUNT(&allowed), kMostDefaultThreads) : 1;
}

/// Null, with the status set, if there can be no such session.
Options optionsFor(const TF_SessionOptions* given, TF_Status* status) {
  Options options(tensmith_options_create(), tensmith_options_destroy);
  const bool isLocal = given == nullptr || given->target.empty();
  if (!isLocal) report(status, TF_NOT_FOUND, "a session runs in its own process, not at " + quoted(given->target));
  if (!isLocal ||
      !report(status, tensmith_options_add(options.get(), "threads", std::to_string(threadsFor(given)).c_str())))
    options.reset();
  return options;
}

/// What a reference gives is fed and fetched as a plain tensor.
TF_DataType valueTypeOf(TF_Output output) { return TF_DataType(TF_OperationOutputType(output) % kReferenceOffset); }

bool checkFeed(TF_Output feed, const TF_Tensor* input, TF_Status* status) {
  if (input->type == valueTypeOf(feed)) return true;
  return report(status, TF_INVALID_ARGUMENT,
                "input " + quoted(feed.oper->node->name) + " must be " + nameOf(valueTypeOf(feed)) + ", but is given " +
                    nameOf(input->type));
}

bool checkDevice(int index, TF_Status* status) {
  return report(status, index == 0 ? TF_OK : TF_INVALID_ARGUMENT,
                "there is no device " + std::to_string(index) + ", only 0");
}

} // namespace

TF_SessionOptions* TF_NewSessionOptions() { return new TF_SessionOptions; }
void TF_DeleteSessionOptions(TF_SessionOptions* options) { delete options; }
void TF_SetTarget(TF_SessionOptions* options, const char* target) { options->target = target; }

void TF_SetConfig(TF_SessionOptions* options, const void* proto, size_t length, TF_Status* status) {
  if (report(status, isWellFormed(textOf(proto, length)) ? TF_OK : TF_INVALID_ARGUMENT, "the bytes are no ConfigProto"))
    options->threads = threadsOfConfig(textOf(proto, length));
}

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  const Options flags = optionsFor(options, status);
  tensmith_session* handle = nullptr;
  if (!flags || !report(status, tensmith_session_create(graph->handle, flags.get(), &handle))) return nullptr;
  return new TF_Session{graph->self, handle};
}

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options, const TF_Buffer*, const char* folder,
                                         const char* const* tags, int tag_count, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status) {
  const Options flags = optionsFor(options, status);
  std::string tagSet;
  for (const char* tag : std::span(tags, std::max(tag_count, 0))) tagSet.append(tagSet.empty() ? "" : ",").append(tag);
  if (!flags || (!tagSet.empty() && !report(status, tensmith_options_add(flags.get(), "tags", tagSet.c_str()))))
    return nullptr;
  tensmith_session* handle = nullptr;
  tensmith_bytes metaGraph{};
  const tensmith_status outcome = tensmith_session_load(graph->handle, folder, flags.get(), &handle,
                                                        meta_graph_def == nullptr ? nullptr : &metaGraph);
  if (report(status, outcome, TF_DATA_LOSS) && meta_graph_def != nullptr) fill(meta_graph_def, metaGraph, status);
  if (status->code == TF_OK) return new TF_Session{graph->self, handle};
  tensmith_session_destroy(handle);
  return nullptr;
}

void TF_CloseSession(TF_Session* session, TF_Status* status) {
  session->isClosed = true;
  report(status, TF_OK);
}

void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  if (session != nullptr) tensmith_session_destroy(session->handle);
  delete session;
  report(status, TF_OK);
}

void TF_SessionRun(TF_Session* session, const TF_Buffer*, const TF_Output* feeds, TF_Tensor* const* inputs,
                   int feed_count, const TF_Output* fetches, TF_Tensor** outputs, int fetch_count,
                   const TF_Operation* const* targets, int target_count, TF_Buffer*, TF_Status* status) {
  std::fill_n(outputs, fetch_count, nullptr);
  if (session->isClosed) return void(report(status, TF_CANCELLED, "the session has been closed"));
  if (std::min({feed_count, fetch_count, target_count}) < 0)
    return void(report(status, TF_INVALID_ARGUMENT, "a number of feeds, fetches or targets is negative"));
  TF_Graph* graph = session->graph.get();
  // Each list has the feeds, then the fetches; the first has the targets too.
  std::vector<tensmith_outlet> outlets;
  outlets.reserve(feed_count + fetch_count + target_count);
  std::vector<tensmith_tensor> tensors(feed_count + fetch_count);
  std::vector<TensorView> views(feed_count);
  for (const std::span side : {std::span(feeds, feed_count), std::span(fetches, fetch_count)})
    for (const TF_Output tensor : side) {
      if (!graph->hasOutput(tensor, status)) return;
      outlets.push_back(outletOf(tensor));
    }
  for (const TF_Operation* target : std::span(targets, target_count)) {
    if (!graph->owns(target, status)) return;
    outlets.push_back({target->position, TENSMITH_CONTROL});
  }
  for (int index = 0; index < feed_count; ++index)
    if (!views[index].show(inputs[index], tensors[index], status) || !checkFeed(feeds[index], inputs[index], status))
      return;

  const tensmith_status outcome =
      tensmith_session_run(session->handle, outlets.data(), tensors.data(), feed_count, outlets.data() + feed_count,
                           tensors.data() + feed_count, fetch_count + target_count);
  if (!report(status, outcome, TF_UNIMPLEMENTED)) return;
  for (int index = 0; index < fetch_count; ++index)
    outputs[index] = adopt(tensors[feed_count + index], valueTypeOf(fetches[index]));
}

TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status) {
  report(status, TF_OK);
  return new TF_DeviceList{reinterpret_cast<uintptr_t>(session)};
}

void TF_DeleteDeviceList(TF_DeviceList* list) { delete list; }
int TF_DeviceListCount(const TF_DeviceList*) { return 1; }

const char* TF_DeviceListName(const TF_DeviceList*, int index, TF_Status* status) {
  return checkDevice(index, status) ? "/job:localhost/replica:0/task:0/device:CPU:0" : nullptr;
}

const char* TF_DeviceListType(const TF_DeviceList*, int index, TF_Status* status) {
  return checkDevice(index, status) ? "CPU" : nullptr;
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList*, int index, TF_Status* status) {
  return checkDevice(index, status) ? sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) : -1;
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status) {
  return checkDevice(index, status) ? list->incarnation : 0;
}
