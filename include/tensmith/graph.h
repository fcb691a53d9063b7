/* Graphs of TensorFlow's ops that a program builds or imports, and sessions that run parts of them. This is what
 * libtensmith_tf is made of; see docs/tensorflow-c-api.md.
 *
 * Messages, such as a NodeDef, are in TensorFlow's binary encoding, and a type is a value of its DataType. Bytes that a
 * function returns are for tensmith_free. Any thread may call anything. */
#ifndef TENSMITH_GRAPH_H
#define TENSMITH_GRAPH_H

#include "tensmith/tensmith.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C. */

/* Graphs ---------------------------------------------------------------------------------------------------------- */

/* Nodes are numbered from 0 in the order in which they are added, and never change. A call that fails adds none. */
typedef struct tensmith_graph tensmith_graph;

/* An output of a node, or with the port TENSMITH_CONTROL the node's having run. */
typedef struct tensmith_outlet {
  int32_t node, port;
} tensmith_outlet;
#define TENSMITH_CONTROL (-1)

/* The inputs or the outputs of a node: the type of each tensor, and each name in the op's signature with its number of
 * tensors. */
typedef struct tensmith_terminals {
  const int32_t* types;
  size_t count;
  const char* const* argument_names;
  const int32_t* argument_lengths;
  size_t argument_count;
} tensmith_terminals;

typedef struct tensmith_node {
  const char *name, *op, *device;
  tensmith_terminals inputs, outputs;
  /* One for each input. */
  const tensmith_outlet* sources;
  const int32_t* controls;
  size_t control_count;
  /* Defaults included. A kind is what the op declares, such as "int" or "ints", or else empty. */
  const char *const *attribute_names, *const *attribute_kinds;
  size_t attribute_count;
} tensmith_node;

TENSMITH_API tensmith_status tensmith_graph_create(tensmith_graph** graph);
/* Its sessions keep working until they are destroyed too. */
TENSMITH_API void tensmith_graph_destroy(tensmith_graph* graph);

TENSMITH_API int32_t tensmith_graph_size(tensmith_graph* graph);
/* NULL past the end. It lasts as long as the graph. */
TENSMITH_API const tensmith_node* tensmith_graph_node(tensmith_graph* graph, int32_t node);
/* -1 if there is none of that name. */
TENSMITH_API int32_t tensmith_graph_find(tensmith_graph* graph, const char* name);

/* What a new node gets for one input of its op's signature. */
typedef struct tensmith_operand {
  const tensmith_outlet* tensors;
  size_t count;
  int32_t is_list;
} tensmith_operand;

/* Adds a NodeDef without inputs. The attributes that its operands imply may be left out. */
TENSMITH_API tensmith_status tensmith_graph_add(tensmith_graph* graph, tensmith_bytes node_def,
                                                const tensmith_operand* operands, size_t operand_count,
                                                const int32_t* controls, size_t control_count, int32_t* node);

/* A tensor or a control input of a GraphDef, and its counterpart in the graph. */
typedef struct tensmith_link {
  const char* name;
  int32_t port;
  tensmith_outlet outlet;
  /* Set for a mapping whose tensor the GraphDef neither has nor reads. */
  int32_t is_missing;
} tensmith_link;

typedef struct tensmith_import {
  /* Either may be NULL. */
  const char *prefix, *default_device;
  /* Whether a name or a prefix that the graph has already gets a number. */
  int32_t unique_names, unique_prefix;
  /* Whatever reads one of these reads its outlet instead. */
  tensmith_link* mappings;
  size_t mapping_count;
  /* Nodes of the graph that all the new ones wait for. */
  const int32_t* controls;
  size_t control_count;
  /* The import sets their outlets. */
  tensmith_link* wanted;
  size_t wanted_count;
} tensmith_import;

/* Adds the nodes of a GraphDef, each after its inputs, and its functions. Unknown ops are kept. `how` may be NULL. */
TENSMITH_API tensmith_status tensmith_graph_import(tensmith_graph* graph, tensmith_bytes graph_def,
                                                   const tensmith_import* how);

/* The GraphDef, its VersionDef, one NodeDef, and one AttrValue. */
TENSMITH_API tensmith_status tensmith_graph_encode(tensmith_graph* graph, tensmith_bytes* graph_def);
TENSMITH_API tensmith_status tensmith_graph_encode_versions(tensmith_graph* graph, tensmith_bytes* version_def);
TENSMITH_API tensmith_status tensmith_graph_encode_node(tensmith_graph* graph, int32_t node, tensmith_bytes* node_def);
TENSMITH_API tensmith_status tensmith_graph_encode_attribute(tensmith_graph* graph, int32_t node, const char* name,
                                                             tensmith_bytes* attr_value);
/* The elements of a TensorProto. The tensor is for tensmith_tensor_release. */
TENSMITH_API tensmith_status tensmith_tensor_decode(tensmith_bytes tensor_proto, tensmith_tensor* tensor);

/* `shape` has room for TENSMITH_MAX_RANK. The rank and any dimension may be TENSMITH_FREE. */
TENSMITH_API tensmith_status tensmith_graph_shape(tensmith_graph* graph, tensmith_outlet tensor, int32_t* rank,
                                                  int64_t* shape);
/* Adds to what tensmith_graph_shape knows of a tensor and of those that follow from it. */
TENSMITH_API tensmith_status tensmith_graph_refine_shape(tensmith_graph* graph, tensmith_outlet tensor, int32_t rank,
                                                         const int64_t* shape);

/* Sessions -------------------------------------------------------------------------------------------------------- */

/* The values of a graph's variables and tables, and the code for its parts. The graph may grow meanwhile. */
typedef struct tensmith_session tensmith_session;

/* No variable has a value at first. Both functions take the options of tensmith_model_load. */
TENSMITH_API tensmith_status tensmith_session_create(tensmith_graph* graph, const tensmith_options* options,
                                                     tensmith_session** session);
/* Imports a SavedModel into an empty graph, and restores its variables. `meta_graph_def` may be NULL. */
TENSMITH_API tensmith_status tensmith_session_load(tensmith_graph* graph, const char* path,
                                                   const tensmith_options* options, tensmith_session** session,
                                                   tensmith_bytes* meta_graph_def);
TENSMITH_API void tensmith_session_destroy(tensmith_session* session);

/* Takes an input for each feed, and allocates an output for each fetch. A fetch of the port TENSMITH_CONTROL only runs
 * its node, and comes after all that have outputs. Runs of one session take turns.
 *
 * TENSMITH_ERROR_STATE means a variable without a value, and TENSMITH_ERROR_MODEL an op that is not supported. */
TENSMITH_API tensmith_status tensmith_session_run(tensmith_session* session, const tensmith_outlet* feeds,
                                                  const tensmith_tensor* inputs, size_t feed_count,
                                                  const tensmith_outlet* fetches, tensmith_tensor* outputs,
                                                  size_t fetch_count);

/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
