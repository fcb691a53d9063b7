/* Running graphs and SavedModels. */
#include "client.h"

#include <pthread.h>

void scene_frozen_graph(void) {
  TF_Graph* graph = import_file("network.pb");
  TF_Session* session = open_session(graph);
  const TF_Output x = named(graph, "x", 0), hidden = named(graph, "hidden", 0), y = named(graph, "y", 0);
  for (int64_t batch = 0; batch < 4; ++batch)
    run("a batch", session, OUTPUTS(x), INPUTS(floats(DIMS(batch % 3, 3), -1, 0.5F)), OUTPUTS(y), NULL);
  run("a fetch twice", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 1, 1)), OUTPUTS(y, hidden, y), NULL);
  run("an inner feed", session, OUTPUTS(hidden), INPUTS(floats(DIMS(1, 4), 0, 1)), OUTPUTS(y), NULL);
  run("a spare feed", session, OUTPUTS(x, hidden), INPUTS(floats(DIMS(1, 3), 0, 1), floats(DIMS(1, 4), 0, 1)),
      OUTPUTS(y), NULL);
  run("a constant", session, NONE, NULL, OUTPUTS(named(graph, "bias", 0)), NULL);
  run("a target", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 0, 1)), NONE, y.oper);
  const TF_Output grown = apply(graph, "Square", "grown", OUTPUTS(y));
  run("a new node", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 1, 1)), OUTPUTS(grown), NULL);

  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  printf("%d: %s %s\n", TF_DeviceListCount(devices), TF_DeviceListName(devices, 0, status),
         TF_DeviceListType(devices, 0, status));
  TF_DeviceListName(devices, 1, status);
  report("a second device");
  TF_DeleteDeviceList(devices);
  close_session(session);
  TF_DeleteGraph(graph);

  session = open_session(graph = import_file("flow.pb"));
  for (int32_t turns = 0; turns < 5; turns += 2)
    run("a loop and a branch", session, OUTPUTS(named(graph, "turns", 0)), INPUTS(tensor_of(TF_INT32, NONE, &turns)),
        OUTPUTS(named(graph, "result", 0)), NULL);
  close_session(session);
  TF_DeleteGraph(graph);
}

void scene_element_types(void) {
  const TF_DataType types[] = {TF_DOUBLE, TF_HALF,      TF_BFLOAT16,   TF_INT8,  TF_UINT16, TF_INT64, TF_UINT64,
                               TF_BOOL,   TF_COMPLEX64, TF_COMPLEX128, TF_QINT8, TF_QINT32, TF_STRING};
  const char* texts[] = {"", "a text that is too long to be a small one"};
  const unsigned char bytes[32] = {1, 0, 1, 1, 0, 1, 0, 1, 1, 1};
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = open_session(graph);
  for (int i = 0; i < COUNT(types); ++i) {
    char name[16];
    TF_Tensor* values[2];
    for (int j = 0; j < 2; ++j)
      values[j] = types[i] == TF_STRING ? strings(DIMS(2), texts) : tensor_of(types[i], DIMS(2), bytes);
    snprintf(name, sizeof name, "fed%d", i);
    const TF_Output fed = placeholder(graph, name, types[i], DIMS(-1));
    const TF_Output held = constant(graph, name + 1, values[0]),
                    same = apply(graph, "Identity", name + 2, OUTPUTS(fed));
    run(name, session, OUTPUTS(fed), &values[1], OUTPUTS(same, held), NULL);
  }
  close_session(session);
  TF_DeleteGraph(graph);
}

void scene_faulty_runs(void) {
  TF_Graph* graph = import_file("network.pb");
  TF_Session* session = open_session(graph);
  const TF_Output x = named(graph, "x", 0), y = named(graph, "y", 0);
  const TF_Output index = placeholder(graph, "index", TF_INT32, NONE);
  const TF_Output picked = apply(graph, "Gather", "picked", OUTPUTS(named(graph, "bias", 0), index));
  run("no feed", session, NONE, NULL, OUTPUTS(y), NULL);
  run("nothing to do", session, NONE, NULL, NONE, NULL);
  run("a wrong type", session, OUTPUTS(x), INPUTS(tensor_of(TF_INT32, DIMS(0, 3), NULL)), OUTPUTS(y), NULL);
  run("a wrong shape", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 5), 0, 1)), OUTPUTS(y), NULL);
  run("a harmless shape", session, OUTPUTS(x), INPUTS(floats(DIMS(2), 0, 1)),
      OUTPUTS(apply(graph, "Neg", "negated", OUTPUTS(x))), NULL);
  run("a feed twice", session, OUTPUTS(x, x), INPUTS(floats(DIMS(1, 3), 0, 1), floats(DIMS(1, 3), 0, 1)), OUTPUTS(y),
      NULL);
  run("no such output", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 0, 1)), OUTPUTS({y.oper, 1}), NULL);
  for (int32_t at = 9; at > 0; at -= 6)
    run("an index", session, OUTPUTS(index), INPUTS(tensor_of(TF_INT32, NONE, &at)), OUTPUTS(picked), NULL);
  TF_CloseSession(session, status);
  run("after closing", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 0, 1)), OUTPUTS(y), NULL);
  TF_DeleteSession(session, status);

  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\x10", 1, status);
  report("a cut config");
  TF_SetTarget(options, "nowhere");
  printf("made %d, ", TF_NewSession(graph, options, status) != NULL);
  report("an unknown target");
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

static TF_Output typed(TF_OperationDescription* description) {
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return finish(description);
}

static TF_Output variable(TF_Graph* graph, const char* op, const char* name) {
  TF_OperationDescription* description = TF_NewOperation(graph, op, name);
  TF_SetAttrShape(description, "shape", DIMS(2));
  TF_SetAttrString(description, "shared_name", name, strlen(name));
  return typed(description);
}

void scene_variables(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session *session = open_session(graph), *other = open_session(graph);
  const TF_Output value = placeholder(graph, "value", TF_FLOAT, DIMS(2));
  const TF_Output handle = variable(graph, "VarHandleOp", "weights");
  const TF_Output read = typed(start(graph, "ReadVariableOp", "read", OUTPUTS(handle)));
  const TF_Output ready = apply(graph, "VarIsInitializedOp", "ready", OUTPUTS(handle));
  const TF_Operation* assign = apply(graph, "AssignVariableOp", "assign", OUTPUTS(handle, value)).oper;
  run("too early", session, NONE, NULL, OUTPUTS(read), NULL);
  for (int turn = 0; turn < 3; ++turn) {
    run("ready", session, NONE, NULL, OUTPUTS(ready), NULL);
    run("assign", session, OUTPUTS(value), INPUTS(floats(DIMS(2), 0, (float)turn)), NONE, assign);
    run("read", session, NONE, NULL, OUTPUTS(read), NULL);
  }
  const TF_Operation* add = apply(graph, "AssignAddVariableOp", "add", OUTPUTS(handle, value)).oper;
  for (int turn = 0; turn < 2; ++turn) run("add", session, OUTPUTS(value), INPUTS(floats(DIMS(2), 5, 5)), NONE, add);
  run("read", session, NONE, NULL, OUTPUTS(read), NULL);
  run("in another session", other, NONE, NULL, OUTPUTS(read), NULL);

  const TF_Output reference = variable(graph, "VariableV2", "weights/old");
  const TF_Output set = apply(graph, "Assign", "set", OUTPUTS(reference, read));
  const TF_Output bump = apply(graph, "AssignAdd", "bump", OUTPUTS(reference, read));
  const TF_Output product = apply(graph, "Mul", "product", OUTPUTS(reference, read));
  printf("types %d %d\n", TF_OperationOutputType(set), TF_OperationOutputType(product));
  run("too early", session, NONE, NULL, OUTPUTS(bump), NULL);
  run("set", session, NONE, NULL, OUTPUTS(set), NULL);
  for (int turn = 0; turn < 2; ++turn) {
    run("product", session, NONE, NULL, OUTPUTS(product, reference), NULL);
    run("bump", session, NONE, NULL, OUTPUTS(bump), NULL);
  }
  close_session(session);
  close_session(other);
  TF_DeleteGraph(graph);
}

void scene_training(void) {
  TF_Graph* graph = import_file("training.pb");
  TF_Session* session = open_session(graph);
  const TF_Output x = named(graph, "x", 0), y = named(graph, "y", 0), prefix = named(graph, "save/Const", 0);
  run("initialise", session, NONE, NULL, NONE, named(graph, "init", 0).oper);
  for (int round = 0; round < 4; ++round) {
    const char* checkpoint = round == 0 ? "absent" : round == 2 ? "checkpoints/second" : "checkpoints/first";
    run("restore", session, OUTPUTS(prefix), INPUTS(strings(NONE, &checkpoint)), NONE,
        named(graph, "save/restore_all", 0).oper);
    for (int step = 0; step < 3; ++step) {
      run("predict", session, OUTPUTS(x), INPUTS(floats(DIMS(2, 3), 0, 0.25F)), OUTPUTS(y), NULL);
      run("train", session, OUTPUTS(x, named(graph, "wanted", 0)),
          INPUTS(floats(DIMS(2, 3), -1, 0.5F), floats(DIMS(2, 1), 1, 1)), NONE, named(graph, "train", 0).oper);
    }
  }
  close_session(session);
  TF_DeleteGraph(graph);
}

static TF_Session* load(const char* folder, const char* const* tags, int tag_count, TF_Graph* graph, TF_Buffer* meta) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, folder, tags, tag_count, graph, meta, status);
  printf("made %d, ", session != NULL);
  report(folder);
  TF_DeleteSessionOptions(options);
  return session;
}

/* The calls are numbered in the order of the signatures' keys: add, look_up, serving_default. */
void scene_saved_model(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* meta = TF_NewBuffer();
  load("absent", LIST(const char*, "serve"), graph, NULL);
  load("checkpoints", LIST(const char*, "serve"), graph, NULL);
  load("module", LIST(const char*, "train"), graph, NULL);
  TF_Session* session = load("module", LIST(const char*, "serve"), graph, meta);
  require("load");
  write_file("out.module.meta", meta);
  load("module", LIST(const char*, "serve"), graph, NULL);

  const TF_Output x = named(graph, "serving_default_x", 0), y = named(graph, "StatefulPartitionedCall_2", 0);
  int64_t dims[2];
  TF_GraphGetTensorShape(graph, y, dims, TF_GraphGetTensorNumDims(graph, y, status), status);
  printf("type %d, shape %d %d\n", TF_OperationOutputType(y), (int)dims[0], (int)dims[1]);
  for (int turn = 0; turn < 3; ++turn) {
    run("serve", session, OUTPUTS(x), INPUTS(floats(DIMS(2, 3), 0, 0.5F)), OUTPUTS(y), NULL);
    run("add", session, OUTPUTS(named(graph, "add_amount", 0)), INPUTS(floats(NONE, 2, 0)),
        OUTPUTS(named(graph, "StatefulPartitionedCall", 0)), NULL);
  }
  const TF_Output found = named(graph, "StatefulPartitionedCall_1", 0);
  run("look up", session, OUTPUTS(named(graph, "look_up_words", 0)),
      INPUTS(strings(DIMS(3), (const char*[]){"pear", "plum", "apple"})), OUTPUTS(found, {found.oper, 1}), NULL);
  run("restore", session, OUTPUTS(named(graph, "saver_filename", 0)),
      INPUTS(strings(NONE, (const char*[]){"module/variables/variables"})), NONE,
      named(graph, "StatefulPartitionedCall_5", 0).oper);
  run("a new node", session, OUTPUTS(x), INPUTS(floats(DIMS(2, 3), 0, 0.5F)),
      OUTPUTS(apply(graph, "Neg", "grown", OUTPUTS(y))), NULL);
  close_session(session);
  TF_DeleteGraph(graph);
}

void scene_old_saved_model(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = load("old", LIST(const char*, "train", "gpu"), graph, NULL);
  require("load");
  const TF_Output x = named(graph, "x", 0), y = named(graph, "y", 0);
  for (int step = 0; step < 3; ++step) {
    run("predict", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 1, 1)), OUTPUTS(y), NULL);
    run("train", session, OUTPUTS(x, named(graph, "wanted", 0)),
        INPUTS(floats(DIMS(1, 3), 0, 1), floats(DIMS(1, 1), 1, 0)), NONE, named(graph, "train", 0).oper);
  }
  run("initialise", session, NONE, NULL, NONE, named(graph, "init", 0).oper);
  run("predict", session, OUTPUTS(x), INPUTS(floats(DIMS(1, 3), 1, 1)), OUTPUTS(y), NULL);
  close_session(session);
  TF_DeleteGraph(graph);
}

typedef struct {
  TF_Graph* graph;
  TF_Session* session;
  TF_Output x;
  int number, right;
} Worker;

/* Each grows the shared graph by a node of its own, and runs that on its own shape. */
static void* work(void* argument) {
  Worker* worker = argument;
  TF_Status* own = TF_NewStatus();
  char name[16];
  snprintf(name, sizeof name, "twice%d", worker->number);
  const TF_Output twice = {TF_FinishOperation(start(worker->graph, "Add", name, OUTPUTS(worker->x, worker->x)), own),
                           0};
  for (int turn = 0; turn < 200 && TF_GetCode(own) == TF_OK; ++turn) {
    TF_Tensor *input = floats(DIMS(worker->number + 1), (float)turn, 1), *output = NULL;
    TF_SessionRun(worker->session, NULL, &worker->x, &input, 1, &twice, &output, 1, NONE, NULL, own);
    worker->right += output && ((float*)TF_TensorData(output))[worker->number] == 2 * (float)(turn + worker->number);
    TF_DeleteTensor(input);
    TF_DeleteTensor(output);
  }
  TF_DeleteStatus(own);
  return NULL;
}

void scene_threads(void) {
  TF_Graph* graph = TF_NewGraph();
  const Worker shared = {graph, open_session(graph), placeholder(graph, "x", TF_FLOAT, DIMS(-1)), 0, 0};
  Worker workers[4];
  pthread_t threads[4];
  for (int i = 0; i < COUNT(workers); ++i) {
    workers[i] = shared;
    workers[i].number = i;
    pthread_create(&threads[i], NULL, work, &workers[i]);
  }
  for (int i = 0; i < COUNT(workers); ++i) {
    pthread_join(threads[i], NULL);
    printf("%d right\n", workers[i].right);
  }
  close_session(shared.session);
  TF_DeleteGraph(graph);
}

/* Only for Tensmith: TensorFlow does something else here, or crashes. */
void scene_departures(void) {
  TF_Graph *graph = import_file("unknown.pb"), *other = TF_NewGraph();
  TF_Session* session = open_session(graph);
  const TF_Output x = named(graph, "x", 0), odd = named(graph, "odd", 0), y = named(graph, "y", 0);
  run("through an unknown op", session, OUTPUTS(x), INPUTS(floats(NONE, 1, 0)), OUTPUTS(y), NULL);
  run("past an unknown op", session, OUTPUTS(odd), INPUTS(floats(NONE, 1, 0)), OUTPUTS(y), NULL);
  run("fetching a feed", session, OUTPUTS(x), INPUTS(floats(NONE, 1, 0)), OUTPUTS(x), NULL);
  TF_GraphGetTensorNumDims(graph, (TF_Output){x.oper, 1}, status);
  report("the rank of no output");
  TF_FinishOperation(start(graph, "Neg", "a:b", OUTPUTS(x)), status);
  report("a name with a colon");
  run("no operation", session, NONE, NULL, OUTPUTS({TF_GraphOperationByName(graph, "absent"), 0}), NULL);
  run("no tensor", session, OUTPUTS(odd), INPUTS(NULL), OUTPUTS(y), NULL);
  run("another graph's", session, NONE, NULL, OUTPUTS(constant(other, "foreign", floats(NONE, 1, 0))), NULL);
  run("strings of TensorFlow 1", session, OUTPUTS(placeholder(graph, "text", TF_STRING, NONE)),
      INPUTS(TF_AllocateTensor(TF_STRING, NONE, 12)), OUTPUTS(y), NULL);
  close_session(session);
  TF_DeleteGraph(graph);
  TF_DeleteGraph(other);
  graph = import_file("flow.pb");
  printf("a rank within a loop: %d\n", TF_GraphGetTensorNumDims(graph, named(graph, "while/mul", 0), status));
  TF_DeleteGraph(graph);
  load("damaged", LIST(const char*, "serve"), graph = TF_NewGraph(), NULL);
  TF_DeleteGraph(graph);
}
