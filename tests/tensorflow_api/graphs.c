/* Building graphs, importing them, and asking about them. */
#include "client.h"

static int by_text(const void* a, const void* b) { return strcmp(a, b); }

/* TensorFlow lists attributes and edges in no fixed order. */
typedef struct {
  char lines[32][96];
  int count;
} Lines;

static void print_sorted(const char* what, Lines* lines) {
  qsort(lines->lines, lines->count, sizeof *lines->lines, by_text);
  printf("  %s:", what);
  for (int i = 0; i < lines->count; ++i) printf(" %s", lines->lines[i]);
  printf("\n");
  lines->count = 0;
}

#define ADD_LINE(list, ...) snprintf((list).lines[(list).count++], sizeof *(list).lines, __VA_ARGS__)

static void print_shape(TF_Graph* graph, TF_Output output) {
  int64_t dims[16];
  const int rank = TF_GraphGetTensorNumDims(graph, output, status);
  TF_GraphGetTensorShape(graph, output, dims, rank, status);
  require("shape");
  printf("  shape of %s:%d, of rank %d:", TF_OperationName(output.oper), output.index, rank);
  for (int axis = 0; axis < rank; ++axis) printf(" %lld", (long long)dims[axis]);
  printf("\n");
}

static void print_operation(TF_Operation* operation) {
  Lines lines = {.count = 0};
  printf("%s = %s on '%s'", TF_OperationName(operation), TF_OperationOpType(operation), TF_OperationDevice(operation));
  TF_Output inputs[16];
  TF_OperationAllInputs(operation, inputs, TF_OperationNumInputs(operation));
  for (int i = 0; i < TF_OperationNumInputs(operation); ++i) {
    const TF_Input input = {operation, i};
    printf(" %s:%d(%d)", TF_OperationName(TF_OperationInput(input).oper), inputs[i].index,
           TF_OperationInputType(input));
  }
  printf("\n");
  for (int i = 0; i < TF_OperationNumOutputs(operation); ++i) {
    const TF_Output output = {operation, i};
    TF_Input readers[16];
    printf("  type %d, %d", TF_OperationOutputType(output), TF_OperationOutputNumConsumers(output));
    for (int j = TF_OperationOutputConsumers(output, readers, COUNT(readers)); j-- > 0;)
      ADD_LINE(lines, "%s:%d", TF_OperationName(readers[j].oper), readers[j].index);
    print_sorted("readers", &lines);
  }
  TF_Operation* others[16];
  for (int j = TF_OperationGetControlInputs(operation, others, TF_OperationNumControlInputs(operation)); j-- > 0;)
    ADD_LINE(lines, "after:%s", TF_OperationName(others[j]));
  for (int j = TF_OperationGetControlOutputs(operation, others, TF_OperationNumControlOutputs(operation)); j-- > 0;)
    ADD_LINE(lines, "before:%s", TF_OperationName(others[j]));
  print_sorted("controls", &lines);
  for (int i = 0; i < TF_OperationGetNumAttrs(operation); ++i) {
    char name[64] = "";
    TF_OperationGetAttrName(operation, i, name, status);
    const TF_AttrMetadata about = TF_OperationGetAttrMetadata(operation, name, status);
    require(name);
    const int is_sized = about.type == TF_ATTR_STRING || about.type == TF_ATTR_SHAPE;
    ADD_LINE(lines, "%.*s(%d,%d,%d)", TF_OperationGetAttrNameLength(operation, i), name, about.type,
             about.is_list ? (int)about.list_size : -1, is_sized ? (int)about.total_size : 0);
  }
  print_sorted("attributes", &lines);
}

static void print_graph(TF_Graph* graph, int with_shapes) {
  size_t position = 0;
  for (TF_Operation* operation; (operation = TF_GraphNextOperation(graph, &position));) {
    print_operation(operation);
    for (int i = 0; with_shapes && i < TF_OperationNumOutputs(operation); ++i)
      print_shape(graph, (TF_Output){operation, i});
  }
}

static void export_graph(TF_Graph* graph, const char* path) {
  TF_Buffer* bytes = TF_NewBuffer();
  TF_GraphToGraphDef(graph, bytes, status);
  require("export");
  TF_GraphToGraphDef(graph, bytes, status);
  report("export into a full buffer");
  write_file(path, bytes);
}

void scene_building(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output image = placeholder(graph, "image", TF_FLOAT, DIMS(-1, 4, 4, 1));
  const TF_Output filter = constant(graph, "net/filter", floats(DIMS(2, 2, 1, 2), -1, 0.25F));
  TF_OperationDescription* description = start(graph, "Conv2D", "net/conv", OUTPUTS(image, filter));
  TF_SetAttrIntList(description, "strides", DIMS(1, 2, 2, 1));
  TF_SetAttrString(description, "padding", "VALID", 5);
  TF_SetDevice(description, "/device:CPU:0");
  TF_ColocateWith(description, filter.oper);
  description = start(graph, "LeakyRelu", "net/leaky", OUTPUTS(finish(description)));
  TF_SetAttrFloat(description, "alpha", 0.5F);
  TF_AddControlInput(description, filter.oper);
  const TF_Output leaky = finish(description);
  const TF_Output axis = constant(graph, "axis", tensor_of(TF_INT32, NONE, &(int32_t){3}));
  description = start(graph, "Split", "halves", OUTPUTS(axis, leaky));
  TF_SetAttrInt(description, "num_split", 2);
  const TF_Output first = finish(description), second = {first.oper, 1};
  description = TF_NewOperation(graph, "ConcatV2", "joined");
  TF_AddInputList(description, OUTPUTS(second, first, second));
  TF_AddInput(description, axis);
  const TF_Output joined = finish(description);
  description = TF_NewOperation(graph, "IdentityN", "both");
  TF_AddInputList(description, OUTPUTS(joined, axis));
  const TF_Output both = finish(description);

  print_graph(graph, 1);
  printf("lists of %d, %d and %d\n", TF_OperationInputListLength(joined.oper, "values", status),
         TF_OperationInputListLength(joined.oper, "axis", status),
         TF_OperationOutputListLength(first.oper, "output", status));
  printf("no list: %d\n", TF_OperationInputListLength(joined.oper, "value", status));
  report("no list");
  export_graph(graph, "out.built.graph");

  TF_GraphGetTensorShape(graph, image, DIMS(0, 0), status);
  report("a shape of the wrong rank");
  const TF_Output open = placeholder(graph, "open", TF_FLOAT, NULL, -1);
  print_shape(graph, open);
  TF_GraphSetTensorShape(graph, open, DIMS(2, -1), status);
  TF_GraphSetTensorShape(graph, open, DIMS(-1, 5), status);
  print_shape(graph, open);
  print_shape(graph, apply(graph, "Neg", "negated", OUTPUTS(open)));
  TF_GraphSetTensorShape(graph, open, DIMS(3, 5), status);
  report("a contradicting shape");

  TF_Session* session = open_session(graph);
  TF_DeleteGraph(graph);
  run("after the graph is deleted", session, OUTPUTS(image), INPUTS(floats(DIMS(1, 4, 4, 1), -8, 1)),
      OUTPUTS(both, {both.oper, 1}), NULL);
  close_session(session);
}

static void set_every_kind(TF_OperationDescription* description) {
  static const char kShape[] = {0x12, 2, 8, 7}, kValue[] = {0x18, 42};
  TF_Tensor* tensors[] = {floats(DIMS(2), 1, 1),
                          strings(DIMS(2), (const char*[]){"a", "a text that is not small at all"})};
  TF_SetAttrString(description, "_string", "te\0xt", 5);
  TF_SetAttrStringList(description, "_strings", (const void*[]){"one", "", "three"}, LIST(size_t, 3, 0, 5));
  TF_SetAttrInt(description, "_int", -5000000000);
  TF_SetAttrIntList(description, "_ints", DIMS(-1, 0, 1));
  TF_SetAttrFloat(description, "_float", 0);
  TF_SetAttrFloatList(description, "_floats", LIST(float, 0.5F, -2));
  TF_SetAttrBool(description, "_bool", 0);
  TF_SetAttrBoolList(description, "_bools", LIST(unsigned char, 1, 0, 2));
  TF_SetAttrType(description, "_type", TF_HALF);
  TF_SetAttrTypeList(description, "_types", LIST(TF_DataType, TF_STRING, TF_QINT8));
  TF_SetAttrShape(description, "_shape", DIMS(0, -1, 3));
  TF_SetAttrShapeList(description, "_shapes", (const int64_t*[]){(int64_t[]){4, 5}, NULL, NULL}, LIST(int, 2, -1, 0));
  TF_SetAttrFuncName(description, "_func", "callee", 6);
  TF_SetAttrTensor(description, "_tensor", tensors[1], status);
  TF_SetAttrTensorList(description, "_tensors", tensors, 2, status);
  TF_SetAttrTensorShapeProto(description, "_shape_message", kShape, sizeof kShape, status);
  TF_SetAttrTensorShapeProtoList(description, "_shape_messages", (const void*[]){kShape, ""}, LIST(size_t, 4, 0),
                                 status);
  TF_SetAttrValueProto(description, "_message", kValue, sizeof kValue, status);
  require("attributes");
  TF_SetAttrValueProto(description, "_cut", kValue, 1, status);
  report("a cut AttrValue");
  TF_SetAttrTensorShapeProto(description, "_cut", kShape, 3, status);
  report("a cut shape");
  for (int i = 0; i < COUNT(tensors); ++i) TF_DeleteTensor(tensors[i]);
}

static void print_bytes(const char* what, TF_Buffer* buffer) {
  printf("%s:", what);
  for (size_t i = 0; i < buffer->length; ++i) printf(" %d", ((const char*)buffer->data)[i]);
  printf("\n");
  TF_DeleteBuffer(buffer);
}

void scene_attributes(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_OperationDescription* description = TF_NewOperation(graph, "NoOp", "bearer");
  set_every_kind(description);
  TF_Operation* bearer = finish(description).oper;
  print_operation(bearer);

  char text[8] = "-------";
  void* places[3];
  size_t lengths[3];
  TF_OperationGetAttrString(bearer, "_string", text, 4, status);
  printf("string: %s %s\n", text, text + 3);
  TF_OperationGetAttrStringList(bearer, "_strings", places, lengths, 3, text, 8, status);
  printf("strings: %.*s %zu %.*s\n", (int)lengths[0], (char*)places[0], lengths[1], (int)lengths[2], (char*)places[2]);
  TF_OperationGetAttrStringList(bearer, "_strings", places, lengths, 3, text, 7, status);
  report("too little storage");

  int64_t integers[4] = {9, 9, 9, 9};
  float reals[3];
  unsigned char truths[4];
  TF_DataType types[3];
  TF_OperationGetAttrInt(bearer, "_int", integers, status);
  TF_OperationGetAttrIntList(bearer, "_ints", integers + 1, 2, status);
  TF_OperationGetAttrFloat(bearer, "_float", reals, status);
  TF_OperationGetAttrFloatList(bearer, "_floats", reals + 1, 2, status);
  TF_OperationGetAttrBool(bearer, "_bool", truths, status);
  TF_OperationGetAttrBoolList(bearer, "_bools", truths + 1, 3, status);
  TF_OperationGetAttrType(bearer, "_type", types, status);
  TF_OperationGetAttrTypeList(bearer, "_types", types + 1, 2, status);
  for (int i = 0; i < 4; ++i) printf("%lld %g %d %d\n", (long long)integers[i], reals[i % 3], truths[i], types[i % 3]);

  int64_t* dims[3];
  int ranks[3];
  TF_OperationGetAttrShape(bearer, "_shape", integers, 3, status);
  printf("shape: %d %d %d\n", (int)integers[0], (int)integers[1], (int)integers[2]);
  TF_OperationGetAttrShapeList(bearer, "_shapes", dims, ranks, 3, integers, 4, status);
  printf("shapes: %d %d, of ranks %d %d %d\n", (int)dims[0][0], (int)dims[0][1], ranks[0], ranks[1], ranks[2]);
  TF_Tensor* tensors[3];
  TF_OperationGetAttrTensor(bearer, "_tensor", tensors, status);
  TF_OperationGetAttrTensorList(bearer, "_tensors", tensors + 1, 2, status);
  TF_Buffer* buffers[4] = {TF_NewBuffer(), TF_NewBuffer()};
  TF_OperationGetAttrValueProto(bearer, "_message", buffers[0], status);
  TF_OperationGetAttrTensorShapeProto(bearer, "_shape_message", buffers[1], status);
  TF_OperationGetAttrTensorShapeProtoList(bearer, "_shape_messages", buffers + 2, 2, status);
  require("messages");
  for (int i = 0; i < COUNT(buffers); ++i) print_bytes("message", buffers[i]);
  for (int i = 0; i < COUNT(tensors); ++i) {
    print_tensor("tensor", tensors[i]);
    TF_DeleteTensor(tensors[i]);
  }

  TF_OperationGetAttrMetadata(bearer, "absent", status);
  report("about an absent one");
  for (int i = 0; i < 2; ++i) {
    const char* name = i ? "absent" : "_func";
    TF_OperationGetAttrInt(bearer, name, integers, status);
    report(name);
    TF_OperationGetAttrIntList(bearer, name, integers, 1, status);
    report(name);
    TF_OperationGetAttrString(bearer, name, text, 1, status);
    report(name);
    TF_OperationGetAttrShape(bearer, name, integers, 1, status);
    report(name);
    TF_OperationGetAttrTensor(bearer, name, tensors, status);
    report(name);
  }
  TF_OperationToNodeDef(bearer, buffers[0] = TF_NewBuffer(), status);
  write_file("out.bearer.node", buffers[0]);
  TF_DeleteGraph(graph);
}

static void refuse(const char* what, TF_OperationDescription* description) {
  printf("made %d, ", TF_FinishOperation(description, status) != NULL);
  report(what);
}

void scene_faulty_operations(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = placeholder(graph, "x", TF_FLOAT, DIMS(2)), n = placeholder(graph, "n", TF_INT32, DIMS(2));
  refuse("an unknown op", TF_NewOperation(graph, "Nonsense", "a"));
  refuse("a name that is taken", start(graph, "Neg", "x", OUTPUTS(x)));
  refuse("too few inputs", start(graph, "Add", "a", OUTPUTS(x)));
  refuse("too many inputs", start(graph, "Neg", "a", OUTPUTS(x, x)));
  refuse("inputs of two types", start(graph, "Add", "a", OUTPUTS(x, n)));
  refuse("a tensor for a list", start(graph, "AddN", "a", OUTPUTS(x)));
  refuse("no such output", start(graph, "Neg", "a", OUTPUTS({x.oper, 1})));
  refuse("no reference", start(graph, "Assign", "a", OUTPUTS(x, x)));
  refuse("a missing attribute", start(graph, "Cast", "a", OUTPUTS(x)));
  TF_OperationDescription* description = start(graph, "Cast", "a", OUTPUTS(x));
  TF_SetAttrInt(description, "DstT", 1);
  refuse("an attribute of another kind", description);
  description = start(graph, "LeakyRelu", "a", OUTPUTS(x));
  TF_SetAttrFloat(description, "alpha", 1);
  TF_SetAttrFloat(description, "alpha", 2);
  refuse("an attribute with two values", description);
  print_graph(graph, 0);
  TF_DeleteGraph(graph);
}

void scene_inspecting(void) {
  const char* files[] = {"network.pb", "flow.pb"};
  for (int i = 0; i < COUNT(files); ++i) {
    TF_Graph* graph = import_file(files[i]);
    print_graph(graph, i == 0);
    printf("absent: %d\n", TF_GraphOperationByName(graph, "absent") == NULL);
    export_graph(graph, i == 0 ? "out.network.graph" : "out.flow.graph");
    TF_Buffer* versions = TF_NewBuffer();
    TF_GraphVersions(graph, versions, status);
    print_bytes("versions", versions);
    TF_DeleteGraph(graph);
  }
}

static TF_ImportGraphDefOptions* with_prefix(const char* prefix) {
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  return options;
}

/* Deletes the options. */
static void import_with(const char* what, TF_Graph* graph, const TF_Buffer* bytes, TF_ImportGraphDefOptions* options) {
  TF_GraphImportGraphDef(graph, bytes, options, status);
  report(what);
  TF_DeleteImportGraphDefOptions(options);
}

static void import_badly(TF_Graph* graph, const TF_Buffer* bytes, TF_Output own) {
  import_with("a cut file", graph, &(TF_Buffer){bytes->data, bytes->length / 2, NULL}, with_prefix("cut"));
  import_with("names that are taken", graph, bytes, with_prefix(""));
  import_with("a bad prefix", graph, bytes, with_prefix("no good"));
  TF_ImportGraphDefOptions* options = with_prefix("absent");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "absent", 0);
  import_with("an absent output", graph, bytes, options);
  TF_ImportGraphDefOptionsAddReturnOutput(options = with_prefix("past"), "sum", 1);
  import_with("an output past the last", graph, bytes, options);
  TF_ImportGraphDefOptionsAddInputMapping(options = with_prefix("typed"), "a", 0, own);
  import_with("a mapping of another type", graph, bytes, options);
  TF_GraphImportGraphDefWithReturnOutputs(graph, bytes, options = with_prefix("room"), &own, 1, status);
  report("room for an output that is not asked for");
  TF_DeleteImportGraphDefOptions(options);
}

void scene_import_options(void) {
  TF_Graph* graph = import_file("sum.pb");
  TF_Buffer* bytes = read_file("sum.pb");
  const TF_Output ten = constant(graph, "ten", floats(NONE, 10, 0));
  TF_Operation* gate = apply(graph, "NoOp", "own_gate", NONE).oper;
  import_badly(graph, bytes, placeholder(graph, "whole", TF_INT32, NONE));

  TF_ImportGraphDefOptions* options = with_prefix("again/");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
  TF_ImportGraphDefOptionsAddInputMapping(options, "a", 0, named(graph, "sum", 0));
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, ten);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "gate", gate);
  TF_ImportGraphDefOptionsAddControlDependency(options, ten.oper);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "a", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "a");
  printf("asked for %d and %d\n", TF_ImportGraphDefOptionsNumReturnOutputs(options),
         TF_ImportGraphDefOptionsNumReturnOperations(options));
  TF_ImportGraphDefResults* results = TF_GraphImportGraphDefWithResults(graph, bytes, options, status);
  require("import");
  TF_DeleteImportGraphDefOptions(options);
  int counts[3], *indices;
  TF_Output* outputs;
  TF_Operation** operations;
  const char** missing;
  TF_ImportGraphDefResultsReturnOutputs(results, &counts[0], &outputs);
  TF_ImportGraphDefResultsReturnOperations(results, &counts[1], &operations);
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &counts[2], &missing, &indices);
  printf("%d: %s %s; %d: %s; %d: %s:%d\n", counts[0], TF_OperationName(outputs[0].oper),
         TF_OperationName(outputs[1].oper), counts[1], TF_OperationName(operations[0]), counts[2], missing[0],
         indices[0]);
  TF_Output sums[] = {outputs[0], ten};
  TF_DeleteImportGraphDefResults(results);

  TF_ImportGraphDefOptionsSetUniquifyPrefix(options = with_prefix("again"), 1);
  TF_ImportGraphDefOptionsAddInputMapping(options, "a", 0, ten);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "sum", 0);
  TF_GraphImportGraphDefWithReturnOutputs(graph, bytes, options, &sums[1], 1, status);
  TF_DeleteImportGraphDefOptions(options);
  TF_ImportGraphDefOptionsSetUniquifyNames(options = with_prefix(""), 1);
  import_with("unique names", graph, bytes, options);
  print_graph(graph, 0);
  export_graph(graph, "out.imported.graph");

  TF_Session* session = open_session(graph);
  run("sums", session, OUTPUTS(named(graph, "a", 0)), INPUTS(floats(NONE, 1, 0)), sums, 2, NULL);
  close_session(session);
  TF_DeleteBuffer(bytes);
  TF_DeleteGraph(graph);
}
