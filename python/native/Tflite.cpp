#include "Tflite.h"

#include "Arrays.h"
#include "Function.h"

#include <nanobind/stl/vector.h>

#include <functional>
#include <unordered_map>

namespace tensmith::python {
namespace {

using namespace nb::literals;

template <class T, class Convert = std::identity>
nb::list listOf(const T* values, size_t count, Convert convert = {}) {
  nb::list list;
  for (const T& value : std::span(values, count)) list.append(convert(value));
  return list;
}

nb::object textOrNone(const char* text) { return text != nullptr ? decode(text) : nb::none(); }

const tensmith_tflite& tablesOf(Model& model) {
  const tensmith_tflite* file = nullptr;
  call(tensmith_model_tflite, model.handle.get(), &file);
  return *file;
}

/// The rows below are the fields of the classes in lite/_tables.py.
nb::tuple levelRow(const tensmith_tflite_level* level) {
  return nb::make_tuple(level->compressed != 0, level->dense_size, listOf(level->segments, level->segment_count),
                        listOf(level->indices, level->index_count));
}

nb::object sparsityRow(const tensmith_tflite_sparsity* sparsity) {
  if (sparsity == nullptr) return nb::none();
  return nb::make_tuple(listOf(sparsity->traversal_order, sparsity->traversal_order_count),
                        listOf(sparsity->block_map, sparsity->block_map_count),
                        listOf(sparsity->levels, sparsity->level_count, levelRow));
}

nb::tuple tensorRow(const tensmith_tflite_tensor* tensor) {
  const int32_t* signature = tensor->shape_signature != nullptr ? tensor->shape_signature : tensor->shape;
  return nb::make_tuple(decode(tensor->name), textOrNone(tensor->fetch_name), tensor->schema_type,
                        tensmith_dtype_name(tensor->dtype), listOf(tensor->shape, tensor->rank),
                        listOf(signature, tensor->rank), listOf(tensor->scales, tensor->scale_count),
                        listOf(tensor->zero_points, tensor->scale_count), tensor->quantized_dimension,
                        tensor->is_variable != 0, tensor->data != nullptr, sparsityRow(tensor->sparsity));
}

nb::tuple opRow(const tensmith_tflite_op* op) {
  return nb::make_tuple(decode(op->name), listOf(op->inputs, op->input_count), listOf(op->outputs, op->output_count));
}

nb::tuple subgraphRow(const tensmith_tflite_subgraph* subgraph) {
  return nb::make_tuple(textOrNone(subgraph->signature), listOf(subgraph->inputs, subgraph->input_count),
                        listOf(subgraph->outputs, subgraph->output_count),
                        listOf(subgraph->tensors, subgraph->tensor_count, tensorRow),
                        listOf(subgraph->ops, subgraph->op_count, opRow));
}

nb::tuple signatureRow(const tensmith_tflite_signature* signature) {
  const auto indices = [](const char* const* names, const int32_t* tensors, size_t count) {
    nb::dict byName;
    for (size_t position = 0; position < count; ++position) byName[decode(names[position])] = tensors[position];
    return byName;
  };
  return nb::make_tuple(decode(signature->key), signature->subgraph,
                        indices(signature->input_names, signature->inputs, signature->input_count),
                        indices(signature->output_names, signature->outputs, signature->output_count));
}

nb::tuple readTables(Model& model) {
  const tensmith_tflite& file = tablesOf(model);
  return nb::make_tuple(listOf(file.subgraphs, file.subgraph_count, subgraphRow),
                        listOf(file.signatures, file.signature_count, signatureRow));
}

nb::bytes readConstant(Model& model, size_t subgraph, size_t index) {
  const tensmith_tflite& file = tablesOf(model);
  if (subgraph >= file.subgraph_count || index >= file.subgraphs[subgraph]->tensor_count) throw nb::index_error();
  const tensmith_tflite_tensor& tensor = *file.subgraphs[subgraph]->tensors[index];
  return nb::bytes(tensor.data, tensor.size);
}

/// The arrays of one subgraph, by the index of their tensor. A run replaces those of the outputs.
class Storage {
public:
  void allocate(nb::object function, std::vector<int64_t> inputs, std::vector<int64_t> outputs) {
    if (outputs.size() != tensmith_function_output_count(nb::cast<Function&>(function).handle()))
      throw nb::value_error("each output needs an index");
    function_ = std::move(function);
    inputs_ = std::move(inputs);
    outputs_ = std::move(outputs);
  }

  void release() {
    function_.reset();
    arrays_.clear();
  }

  nb::object find(int64_t index) const {
    const auto found = arrays_.find(index);
    return found != arrays_.end() ? found->second : nb::none();
  }

  void put(int64_t index, nb::object array) {
    if (!isArray(array)) throw nb::type_error("only arrays can be stored");
    arrays_[index] = std::move(array);
  }

  bool write(int64_t index, nb::handle value) const { return copyIfAlike(value, find(index)); }

  nb::object read(int64_t index) const {
    const nb::object array = find(index);
    return array.is_none() ? array : copyOf(array);
  }

  bool invoke() {
    // Another thread may release the function during the run.
    const nb::object function = function_;
    if (!function) return false;
    std::vector<nb::object> values;
    values.reserve(inputs_.size());
    for (const int64_t index : inputs_) values.push_back(find(index));
    const nb::tuple results = nb::inst_ptr<Function>(function)->run(values);
    if (!function.is(function_)) return false;
    for (size_t position = 0; position < outputs_.size(); ++position)
      arrays_[outputs_[position]] = nb::borrow(results[position]);
    return true;
  }

private:
  nb::object function_;
  std::vector<int64_t> inputs_, outputs_;
  std::unordered_map<int64_t, nb::object> arrays_;
};

/// Counts the views of an interpreter's arrays that are alive.
class Views {
public:
  nb::object of(nb::handle array) const {
    if (!isArray(array)) throw nb::type_error("only arrays have views");
    return viewOf(array, witness_);
  }
  bool any() const { return Py_REFCNT(witness_.ptr()) > 1; }

private:
  nb::list witness_;
};

} // namespace

void bindTflite(nb::module_& module) {
  module.def("tflite_tables", readTables).def("tflite_constant", readConstant);
  module.def("tflite_reset_variables", [](Model& model) { call(tensmith_tflite_reset_variables, model.handle.get()); });
  nb::class_<Storage>(module, "Storage")
      .def(nb::init<>())
      .def("allocate", &Storage::allocate)
      .def("release", &Storage::release)
      .def("find", &Storage::find)
      .def("put", &Storage::put)
      .def("write", &Storage::write, "index"_a, "value"_a.none())
      .def("read", &Storage::read)
      .def("invoke", &Storage::invoke);
  nb::class_<Views>(module, "Views").def(nb::init<>()).def("of", &Views::of).def("any", &Views::any);
}

} // namespace tensmith::python
