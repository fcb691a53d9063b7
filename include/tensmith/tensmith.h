/* Tensmith's C API: loads a model, compiles it for the shapes that it meets, and runs it. See docs/c-api.md.
 *
 *   tensmith_model* model;
 *   tensmith_function* classify;
 *   tensmith_tensor image = {TENSMITH_FLOAT32, 4, {1, 8, 8, 1}, pixels}, scores = {0};
 *   if (tensmith_model_load("digits.tflite", NULL, &model) || tensmith_function_create(model, NULL, &classify) ||
 *       tensmith_function_run(classify, &image, 1, &scores, 1))
 *     fprintf(stderr, "%s\n", tensmith_last_error());
 *
 * Any thread may call anything. Calls on one model and its functions take turns; different models run at once.
 * Only tensmith_main prints, exits or handles signals. Every `destroy`, `release` and `free` accepts NULL.
 *
 * Within a major version nothing is removed or changed. Enumerations gain values, and a struct that the library hands
 * out one at a time by pointer gains fields at its end. */
#ifndef TENSMITH_TENSMITH_H
#define TENSMITH_TENSMITH_H

#include <stddef.h>
#include <stdint.h>

#define TENSMITH_API_MAJOR 1
#define TENSMITH_API_MINOR 0
#define TENSMITH_API_VERSION (TENSMITH_API_MAJOR * 1000 + TENSMITH_API_MINOR)

#ifdef __GNUC__
#define TENSMITH_API __attribute__((visibility("default")))
#else
#define TENSMITH_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C. */

/* The library's release, such as "0.1.0", and the TENSMITH_API_VERSION that it was built with. */
TENSMITH_API const char* tensmith_version(void);
TENSMITH_API int32_t tensmith_api_version(void);

/* Errors ---------------------------------------------------------------------------------------------------------- */

typedef enum tensmith_status {
  TENSMITH_OK = 0,
  /* An unknown option, a bad value for one, a null pointer, or a wrong number of tensors. */
  TENSMITH_ERROR_USAGE = 1,
  /* There is no signature, input, output or node of that name. */
  TENSMITH_ERROR_NAME = 2,
  /* A tensor has the wrong element type, or the wrong shape. */
  TENSMITH_ERROR_TYPE = 3,
  TENSMITH_ERROR_SHAPE = 4,
  /* The model's file does not exist, or cannot be read. */
  TENSMITH_ERROR_FILE = 5,
  /* The model is damaged, needs an op that is not supported, or cannot be compiled or converted as asked. */
  TENSMITH_ERROR_MODEL = 6,
  /* A run stopped on its data, such as an index out of range. The model's state is then unspecified. */
  TENSMITH_ERROR_RUN = 7,
  TENSMITH_ERROR_MEMORY = 8,
  /* A fault in Tensmith. The model refuses all further work, and can only be destroyed. */
  TENSMITH_ERROR_INTERNAL = 9,
  /* A session reads a variable that has no value yet. */
  TENSMITH_ERROR_STATE = 10
} tensmith_status;

/* The message of this thread's latest failure. It lasts until the thread's next one. */
TENSMITH_API const char* tensmith_last_error(void);

/* Tensors --------------------------------------------------------------------------------------------------------- */

typedef enum tensmith_dtype {
  TENSMITH_BOOL = 0, /* one byte, 0 or 1 */
  TENSMITH_INT8 = 1,
  TENSMITH_INT16 = 2,
  TENSMITH_INT32 = 3,
  TENSMITH_INT64 = 4,
  TENSMITH_UINT8 = 5,
  TENSMITH_UINT16 = 6,
  TENSMITH_UINT32 = 7,
  TENSMITH_UINT64 = 8,
  TENSMITH_FLOAT16 = 9,
  TENSMITH_BFLOAT16 = 10,
  TENSMITH_FLOAT32 = 11,
  TENSMITH_FLOAT64 = 12,
  TENSMITH_COMPLEX64 = 13,
  TENSMITH_COMPLEX128 = 14,
  TENSMITH_STRING = 15 /* a tensmith_bytes */
} tensmith_dtype;

/* NumPy's name for the type, or "string"; and the bytes of one element. NULL and 0 for a value that is no type. */
TENSMITH_API const char* tensmith_dtype_name(tensmith_dtype dtype);
TENSMITH_API size_t tensmith_dtype_size(tensmith_dtype dtype);

/* Bytes that may hold NULs. Those that a function returns by itself are followed by one, and are for tensmith_free. */
typedef struct tensmith_bytes {
  const char* data;
  size_t size;
} tensmith_bytes;

TENSMITH_API void tensmith_free(const void* data);

#define TENSMITH_MAX_RANK 16
/* A dimension or a rank that is not known. */
#define TENSMITH_FREE (-1)

/* A dense, row-major array. Quantised tensors are their stored integers. */
typedef struct tensmith_tensor {
  tensmith_dtype dtype;
  int32_t rank;
  int64_t shape[TENSMITH_MAX_RANK];
  /* At any alignment; data that is not aligned to its element is copied. */
  void* data;
  /* Not 0 if the library allocated `data`. It is then aligned to 64 bytes, shared with nothing, and outlives the model.
   * One tensmith_free(data) frees it, with the characters of its strings. */
  int32_t owned;
} tensmith_tensor;

/* The bytes at `data`, or 0 if the shape is not known. */
TENSMITH_API size_t tensmith_tensor_size(const tensmith_tensor* tensor);
/* Releases the tensor, then gives it zeros or empty strings of its type and shape. */
TENSMITH_API tensmith_status tensmith_tensor_allocate(tensmith_tensor* tensor);
/* Frees the data if it is owned. Clears `data` and `owned`. */
TENSMITH_API void tensmith_tensor_release(tensmith_tensor* tensor);

/* Options --------------------------------------------------------------------------------------------------------- */

/* A list of the command line's long flags, without their dashes. The function that takes it checks it, and keeps no
 * pointer to it. NULL stands for an empty list. */
typedef struct tensmith_options tensmith_options;

/* NULL if there is no memory. */
TENSMITH_API tensmith_options* tensmith_options_create(void);
TENSMITH_API void tensmith_options_destroy(tensmith_options* options);
/* ("threads", "2") is --threads 2, and ("no-cache", NULL) is --no-cache. A flag that repeats is added repeatedly. */
TENSMITH_API tensmith_status tensmith_options_add(tensmith_options* options, const char* flag, const char* value);
/* Copies an array in place of one in a file. `flag` is "input" or "calibration", and `name` is the array's in a .npz.
 */
TENSMITH_API tensmith_status tensmith_options_add_tensor(tensmith_options* options, const char* flag, const char* name,
                                                         const tensmith_tensor* tensor);

/* Models ---------------------------------------------------------------------------------------------------------- */

/* A model's files, and the state that all of its functions share. */
typedef struct tensmith_model tensmith_model;

/* Reads a model in any format into memory, so its files may change afterwards. It is parsed only when something is
 * needed that the cache does not have, so damage may first show in a later call.
 *
 * Options: tags, checkpoint, engine, threads, rounding, cpu, no-cache, no-fold, disable, dump, guarded; and
 * map, which maps the files instead. That saves memory, but they must then stay as they are. */
TENSMITH_API tensmith_status tensmith_model_load(const char* path, const tensmith_options* options,
                                                 tensmith_model** model);
/* The same for a copy of a model that is one file, or of what tensmith_model_pack gave. */
TENSMITH_API tensmith_status tensmith_model_load_memory(const void* data, size_t size, const tensmith_options* options,
                                                        tensmith_model** model);
/* Another model over the same files, which it shares, with options and a state of its own. */
TENSMITH_API tensmith_status tensmith_model_reopen(const tensmith_model* model, const tensmith_options* options,
                                                   tensmith_model** other);
/* Its functions keep working until they are destroyed too. */
TENSMITH_API void tensmith_model_destroy(tensmith_model* model);

/* "tflite", "saved_model", "graphdef", "keras", "stablehlo", "mlir" or "library". */
TENSMITH_API const char* tensmith_model_format(const tensmith_model* model);
/* The keys of the signatures, the default first. They last as long as the model. */
TENSMITH_API tensmith_status tensmith_model_signatures(tensmith_model* model, const char* const** keys, size_t* count);

/* All of the model's files with its tags and checkpoint, for another process or machine. They hold no state. */
TENSMITH_API tensmith_status tensmith_model_pack(const tensmith_model* model, tensmith_bytes* packed);

/* Gives every variable the value that it had before the first run. */
TENSMITH_API tensmith_status tensmith_model_reset_state(tensmith_model* model);
/* The variables by their names, for this model or another load of it, on any machine. */
TENSMITH_API tensmith_status tensmith_model_save_state(tensmith_model* model, tensmith_bytes* state);
TENSMITH_API tensmith_status tensmith_model_restore_state(tensmith_model* model, const void* data, size_t size);

/* Functions ------------------------------------------------------------------------------------------------------- */

/* A signature with a choice of inputs and outputs. */
typedef struct tensmith_function tensmith_function;

/* An input or an output. It lasts as long as its function. */
typedef struct tensmith_port {
  /* The name that is shown, and all names, that one first. In a SavedModel or a .tflite, the last is the tensor's. */
  const char* name;
  const char* const* names;
  size_t name_count;
  tensmith_dtype dtype;
  /* The rank and any dimension may be TENSMITH_FREE. */
  int32_t rank;
  int64_t shape[TENSMITH_MAX_RANK];
  /* real = scale * (stored - zero_point). The scale is 0 unless the whole tensor has one. */
  double scale;
  int64_t zero_point;
} tensmith_port;

/* Options, of which the last two may repeat:
 *   signature KEY   the entry point
 *   resizable       the inputs of a .tflite may have other shapes than it states, as after TFLite's resize
 *   output NAME     an output or an inner tensor, in the order wanted. The default is the signature's outputs.
 *   input NAME      a `node[:N]` of a TensorFlow graph, which becomes an input. Ask for its position afterwards. */
TENSMITH_API tensmith_status tensmith_function_create(tensmith_model* model, const tensmith_options* options,
                                                      tensmith_function** function);
TENSMITH_API void tensmith_function_destroy(tensmith_function* function);

TENSMITH_API const char* tensmith_function_signature(const tensmith_function* function);
TENSMITH_API size_t tensmith_function_input_count(const tensmith_function* function);
TENSMITH_API size_t tensmith_function_output_count(const tensmith_function* function);
/* NULL past the end. */
TENSMITH_API const tensmith_port* tensmith_function_input(const tensmith_function* function, size_t position);
TENSMITH_API const tensmith_port* tensmith_function_output(const tensmith_function* function, size_t position);
/* By any of a port's names, or as `argN` or `resultN`. The error lists the ports. */
TENSMITH_API tensmith_status tensmith_function_find_input(const tensmith_function* function, const char* name,
                                                          size_t* position);
TENSMITH_API tensmith_status tensmith_function_find_output(const tensmith_function* function, const char* name,
                                                           size_t* position);

/* Compiles for the inputs' types and shapes without running, and sets the type and shape of each output, whose `data`
 * and `owned` it leaves alone. Inputs need no data. What depends on values that are not given is TENSMITH_FREE. */
TENSMITH_API tensmith_status tensmith_function_prepare(tensmith_function* function, const tensmith_tensor* inputs,
                                                       size_t input_count, tensmith_tensor* outputs,
                                                       size_t output_count);

/* Runs once, from the state that the model's last run left. It compiles first if the shapes are new.
 *
 * Inputs are read in place and never written. One of rank TENSMITH_FREE is left out, and takes the default that the
 * graph has for it. bfloat16 may be given as float32. What happens to an output depends on how it comes in:
 *   data is NULL   the library allocates it, and sets all fields
 *   owned          the same, but the memory is used again if type and shape still fit, and freed otherwise
 *   neither        the result is written there, and must have the stated type and shape. Not for strings.
 * An output may overlap an input, at the price of a copy, but no other output. Release owned outputs even after a
 * failure. */
TENSMITH_API tensmith_status tensmith_function_run(tensmith_function* function, const tensmith_tensor* inputs,
                                                   size_t input_count, tensmith_tensor* outputs, size_t output_count);

/* What a .tflite file says of itself ------------------------------------------------------------------------------ */

/* One dimension of a sparse tensor: dense with a size, or compressed as the rows of a CSR matrix are. */
typedef struct tensmith_tflite_level {
  int32_t compressed, dense_size;
  const int32_t *segments, *indices;
  size_t segment_count, index_count;
} tensmith_tflite_level;

typedef struct tensmith_tflite_sparsity {
  const int32_t *traversal_order, *block_map;
  size_t traversal_order_count, block_map_count;
  const tensmith_tflite_level* const* levels;
  size_t level_count;
} tensmith_tflite_sparsity;

typedef struct tensmith_tflite_tensor {
  const char* name;
  /* The value of the schema's TensorType. Where no dtype is the same, int4 has int8 and the others have uint8. */
  int32_t schema_type;
  tensmith_dtype dtype;
  int32_t rank;
  /* A free dimension is 1 in the first and -1 in the second, which is NULL if the file has none. */
  const int32_t* shape;
  const int32_t* shape_signature;
  /* None, one for the tensor, or one for each index of `quantized_dimension`. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantized_dimension;
  int32_t is_variable;
  /* A constant's bytes as the file has them, or NULL. */
  const void* data;
  size_t size;
  /* For the `output` option of a function, even if `name` is empty or not unique. NULL unless the tensor is an
   * input of the subgraph or an output of an op. */
  const char* fetch_name;
  /* NULL unless `data` holds only the values that are not left out. */
  const tensmith_tflite_sparsity* sparsity;
} tensmith_tflite_tensor;

typedef struct tensmith_tflite_op {
  /* Such as "CONV_2D", or a custom op's own name. */
  const char* name;
  /* Indices of tensors; -1 for an input that is left out. */
  const int32_t *inputs, *outputs;
  size_t input_count, output_count;
} tensmith_tflite_op;

typedef struct tensmith_tflite_subgraph {
  const char* name;
  /* For the `signature` option; NULL if the subgraph is no entry point. The function's inputs and outputs are in the
   * order of `inputs` and `outputs`, which hold indices of tensors. */
  const char* signature;
  const int32_t *inputs, *outputs;
  size_t input_count, output_count;
  const tensmith_tflite_tensor* const* tensors;
  size_t tensor_count;
  const tensmith_tflite_op* const* ops;
  size_t op_count;
} tensmith_tflite_subgraph;

typedef struct tensmith_tflite_signature {
  const char* key;
  size_t subgraph;
  /* In the file's order, each name with the index of its tensor. */
  const char *const *input_names, *const *output_names;
  const int32_t *inputs, *outputs;
  size_t input_count, output_count;
} tensmith_tflite_signature;

typedef struct tensmith_tflite {
  const tensmith_tflite_subgraph* const* subgraphs;
  size_t subgraph_count;
  const tensmith_tflite_signature* const* signatures;
  size_t signature_count;
} tensmith_tflite;

/* Fails unless the model is a sound .tflite file. Every index is in range. It all lasts as long as the model. */
TENSMITH_API tensmith_status tensmith_model_tflite(tensmith_model* model, const tensmith_tflite** file);
/* Resets the tensors that are marked `is_variable`, as TFLite does, and leaves resource variables alone. */
TENSMITH_API tensmith_status tensmith_tflite_reset_variables(tensmith_model* model);

/* Commands -------------------------------------------------------------------------------------------------------- */

/* These take the flags of the command of their name, and leave the model's state alone. `report` receives what the
 * command prints, and `warnings` a line for each warning. Either may be NULL. */
TENSMITH_API tensmith_status tensmith_show(const tensmith_model* model, const tensmith_options* options,
                                           tensmith_bytes* report);
TENSMITH_API tensmith_status tensmith_convert(const tensmith_model* model, const char* path,
                                              const tensmith_options* options, tensmith_bytes* report,
                                              tensmith_bytes* warnings);
TENSMITH_API tensmith_status tensmith_compile(const tensmith_model* model, const char* path,
                                              const tensmith_options* options, tensmith_bytes* report,
                                              tensmith_bytes* warnings);

/* The whole `tensmith` program, for a process that does nothing else. Returns its exit status, unless it exits. */
TENSMITH_API int tensmith_main(int argc, char** argv);

/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
