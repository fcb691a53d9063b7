/* A client of TensorFlow's C API. Each scene prints what it sees, for comparing two libraries line by line. */
#ifndef TENSMITH_TESTS_CLIENT_H
#define TENSMITH_TESTS_CLIENT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
/* Each gives an array and its length, as two arguments. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))
#define DIMS(...) LIST(int64_t, __VA_ARGS__)
#define OUTPUTS(...) LIST(TF_Output, __VA_ARGS__)
#define NONE NULL, 0

extern TF_Status* status;

/* Ends the program unless the last call has worked. */
void require(const char* what);
/* Prints the last call's code. Its message, which is each library's own, goes to standard error. */
void report(const char* what);

TF_Tensor* tensor_of(TF_DataType type, const int64_t* dims, int rank, const void* values);
TF_Tensor* floats(const int64_t* dims, int rank, float first, float step);
/* The tensor only views the texts. */
TF_Tensor* strings(const int64_t* dims, int rank, const char* const* texts);
void print_tensor(const char* what, const TF_Tensor* tensor);

TF_Buffer* read_file(const char* path);
/* Deletes the buffer. */
void write_file(const char* path, TF_Buffer* buffer);
TF_Graph* import_file(const char* path);
TF_Session* open_session(TF_Graph* graph);
void close_session(TF_Session* session);

TF_Output named(TF_Graph* graph, const char* name, int index);
TF_Output finish(TF_OperationDescription* description);
TF_Output placeholder(TF_Graph* graph, const char* name, TF_DataType type, const int64_t* dims, int rank);
/* Deletes the tensor. */
TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value);
TF_OperationDescription* start(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs, int count);
TF_Output apply(TF_Graph* graph, const char* op, const char* name, const TF_Output* inputs, int count);

/* Prints the code and the outputs of a run, and deletes its inputs. `target` may be NULL. */
void run(const char* what, TF_Session* session, const TF_Output* feeds, int feed_count, TF_Tensor** inputs,
         const TF_Output* fetches, int fetch_count, const TF_Operation* target);
#define INPUTS(...) ((TF_Tensor*[]){__VA_ARGS__})

void scene_statuses(void);
void scene_tensors(void);
void scene_strings(void);
void scene_building(void);
void scene_attributes(void);
void scene_faulty_operations(void);
void scene_inspecting(void);
void scene_import_options(void);
void scene_frozen_graph(void);
void scene_element_types(void);
void scene_faulty_runs(void);
void scene_variables(void);
void scene_training(void);
void scene_saved_model(void);
void scene_old_saved_model(void);
void scene_threads(void);
void scene_departures(void);

#endif
