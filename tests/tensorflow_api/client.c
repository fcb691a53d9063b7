/* Plays the scenes that its arguments name, in a folder that holds the files of models.py. */
#include "client.h"

TF_Status* status;

void require(const char* what) {
  if (TF_GetCode(status) == TF_OK) return;
  report(what);
  exit(1);
}

void report(const char* what) {
  printf("%s: code %d\n", what, TF_GetCode(status));
  if (TF_GetCode(status) != TF_OK) fprintf(stderr, "%s: %s\n", what, TF_Message(status));
}

static int64_t count_of(const int64_t* dims, int rank) {
  return rank == 0 ? 1 : dims[0] * count_of(dims + 1, rank - 1);
}

TF_Tensor* tensor_of(TF_DataType type, const int64_t* dims, int rank, const void* values) {
  const size_t bytes = count_of(dims, rank) * TF_DataTypeSize(type);
  TF_Tensor* tensor = TF_AllocateTensor(type, dims, rank, bytes);
  if (values && bytes) memcpy(TF_TensorData(tensor), values, bytes);
  return tensor;
}

TF_Tensor* floats(const int64_t* dims, int rank, float first, float step) {
  TF_Tensor* tensor = tensor_of(TF_FLOAT, dims, rank, NULL);
  for (int i = 0; i < count_of(dims, rank); ++i) ((float*)TF_TensorData(tensor))[i] = first + step * (float)i;
  return tensor;
}

TF_Tensor* strings(const int64_t* dims, int rank, const char* const* texts) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_STRING, dims, rank, count_of(dims, rank) * sizeof(TF_TString));
  TF_TString* elements = TF_TensorData(tensor);
  for (int i = 0; i < count_of(dims, rank); ++i) {
    TF_TString_Init(&elements[i]);
    TF_TString_AssignView(&elements[i], texts[i], strlen(texts[i]));
  }
  return tensor;
}

void print_tensor(const char* what, const TF_Tensor* tensor) {
  const TF_DataType type = TF_TensorType(tensor);
  const void* data = TF_TensorData(tensor);
  printf("%s: type %d, %zu bytes, shape [", what, type, TF_TensorByteSize(tensor));
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) printf(" %lld", (long long)TF_Dim(tensor, axis));
  printf(" ]:");
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); ++i) {
    printf(" ");
    if (type == TF_FLOAT) {
      printf("%#.7g", ((const float*)data)[i]);
    } else if (type == TF_STRING) {
      const TF_TString* text = (const TF_TString*)data + i;
      printf("'%.*s'", (int)TF_TString_GetSize(text), TF_TString_GetDataPointer(text));
    } else {
      for (size_t byte = TF_DataTypeSize(type); byte-- > 0;)
        printf("%02x", ((const unsigned char*)data)[i * TF_DataTypeSize(type) + byte]);
    }
  }
  printf("\n");
}

static FILE* open_file(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  if (!file) exit(2);
  return file;
}

TF_Buffer* read_file(const char* path) {
  static char bytes[1 << 20];
  FILE* file = open_file(path, "rb");
  TF_Buffer* buffer = TF_NewBufferFromString(bytes, fread(bytes, 1, sizeof bytes, file));
  fclose(file);
  return buffer;
}

void write_file(const char* path, TF_Buffer* buffer) {
  FILE* file = open_file(path, "wb");
  fwrite(buffer->data, 1, buffer->length, file);
  fclose(file);
  TF_DeleteBuffer(buffer);
}

TF_Graph* import_file(const char* path) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* bytes = read_file(path);
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, bytes, options, status);
  require(path);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(bytes);
  return graph;
}

TF_Session* open_session(TF_Graph* graph) {
  static const char kTwoThreads[] = {0x10, 2, 0x28, 1};
  TF_SessionOptions* options = TF_NewSessionOptions();
  /* TensorFlow leaves the status alone if this works. */
  TF_SetStatus(status, TF_OK, "");
  TF_SetConfig(options, kTwoThreads, sizeof kTwoThreads, status);
  require("config");
  TF_Session* session = TF_NewSession(graph, options, status);
  require("session");
  TF_DeleteSessionOptions(options);
  return session;
}

void close_session(TF_Session* session) {
  TF_CloseSession(session, status);
  require("close");
  TF_DeleteSession(session, status);
  require("delete");
}

TF_Output named(TF_Graph* graph, const char* name, int index) {
  const TF_Output output = {TF_GraphOperationByName(graph, name), index};
  TF_SetStatus(status, output.oper ? TF_OK : TF_NOT_FOUND, "there is no such operation");
  require(name);
  return output;
}

TF_Output finish(TF_OperationDescription* description) {
  const TF_Output output = {TF_FinishOperation(description, status), 0};
  require("finish");
  return output;
}

TF_Output placeholder(TF_Graph* graph, const char* name, TF_DataType type, const int64_t* dims, int rank) {
  TF_OperationDescription* description = TF_NewOperation(graph, "Placeholder", name);
  TF_SetAttrType(description, "dtype", type);
  TF_SetAttrShape(description, "shape", dims, rank);
  return finish(description);
}

TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value) {
  TF_OperationDescription* description = TF_NewOperation(graph, "Const", name);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  require(name);
  TF_DeleteTensor(value);
  return finish(description);
}

TF_OperationDescription* start(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs, int count) {
  TF_OperationDescription* description = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; ++i) TF_AddInput(description, inputs[i]);
  return description;
}

TF_Output apply(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs, int count) {
  return finish(start(graph, op, name, inputs, count));
}

void run(const char* what, TF_Session* session, const TF_Output* feeds, int feed_count, TF_Tensor** inputs,
         const TF_Output* fetches, int fetch_count, const TF_Operation* target) {
  TF_Tensor* outputs[8];
  TF_SessionRun(session, NULL, feeds, inputs, feed_count, fetches, outputs, fetch_count, &target, target != NULL, NULL,
                status);
  for (int i = 0; i < feed_count; ++i) TF_DeleteTensor(inputs[i]);
  report(what);
  for (int i = 0; i < fetch_count; ++i) {
    if (outputs[i]) print_tensor(" ", outputs[i]);
    TF_DeleteTensor(outputs[i]);
  }
}

#define SCENE(name) {#name, scene_##name}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*play)(void);
  } kScenes[] = {SCENE(statuses),     SCENE(tensors),           SCENE(strings),         SCENE(building),
                 SCENE(attributes),   SCENE(faulty_operations), SCENE(inspecting),      SCENE(import_options),
                 SCENE(frozen_graph), SCENE(element_types),     SCENE(faulty_runs),     SCENE(variables),
                 SCENE(training),     SCENE(saved_model),       SCENE(old_saved_model), SCENE(threads),
                 SCENE(departures)};
  status = TF_NewStatus();
  for (int argument = 1; argument < argc; ++argument)
    for (int scene = 0; scene < COUNT(kScenes); ++scene) {
      if (strcmp(argv[argument], kScenes[scene].name) != 0) continue;
      printf("== %s\n", kScenes[scene].name);
      kScenes[scene].play();
      fflush(stdout);
    }
  TF_DeleteStatus(status);
  return 0;
}
