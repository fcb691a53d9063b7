#include "Function.h"

#include "Arrays.h"

#include <nanobind/stl/vector.h>

#include <memory_resource>

namespace tensmith::python {
namespace {

/// Serves the lists of one call from the stack, unless they are long.
class Scratch {
public:
  template <class T>
  std::pmr::vector<T> list(size_t count) {
    return std::pmr::vector<T>(count, &memory_);
  }

private:
  std::byte bytes_[2048];
  std::pmr::monotonic_buffer_resource memory_{bytes_, sizeof(bytes_)};
};

/// Frees the outputs that no array has taken over.
struct Results {
  std::pmr::vector<tensmith_tensor> tensors;

  ~Results() {
    for (tensmith_tensor& tensor : tensors) tensmith_tensor_release(&tensor);
  }
};

std::string quoted(const tensmith_port& port) { return std::string("'") + port.name + "'"; }

/// The fields of tensmith.Port, for each input or each output.
template <const tensmith_port* (*portAt)(const tensmith_function*, size_t)>
nb::list portsOf(const Function& function) {
  nb::list ports;
  while (const tensmith_port* port = portAt(function.handle(), ports.size())) {
    nb::list names;
    for (const char* name : std::span(port->names, port->name_count)) names.append(decode(name));
    const nb::object quantization =
        port->scale == 0 ? nb::object(nb::none()) : nb::make_tuple(port->scale, port->zero_point);
    ports.append(nb::make_tuple(nb::tuple(names), tensmith_dtype_name(port->dtype), shapeOf(port->rank, port->shape),
                                quantization));
  }
  return ports;
}

size_t findOutput(const Function& function, nb::handle name) {
  size_t position = 0;
  check(tensmith_function_find_output(function.handle(), encode(name).c_str(), &position));
  return position;
}

} // namespace

Function::Function(Model& model, const Options& options) {
  tensmith_function* function = nullptr;
  call(tensmith_function_create, model.handle.get(), options.handle.get(), &function);
  handle_.reset(function);
  while (const tensmith_port* port = tensmith_function_input(function, inputs_.size())) inputs_.push_back(port);
  outputCount_ = tensmith_function_output_count(function);
}

nb::tuple Function::run(std::span<const nb::object> values) {
  if (values.size() != inputs_.size()) refuseCount(values.size());
  Scratch scratch;
  auto loans = scratch.list<Loan>(values.size());
  auto inputs = scratch.list<tensmith_tensor>(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    if (!values[index] || values[index].is_none())
      inputs[index].rank = TENSMITH_FREE;
    else
      loans[index].lend(values[index], inputs_[index], inputs[index]);
  }
  Results results{scratch.list<tensmith_tensor>(outputCount_)};
  call(tensmith_function_run, handle(), inputs.data(), inputs.size(), results.tensors.data(), outputCount_);
  nb::object arrays = adopt(PyTuple_New(std::ssize(results.tensors)));
  for (size_t index = 0; index < outputCount_; ++index)
    PyTuple_SET_ITEM(arrays.ptr(), index, takeArray(results.tensors[index]).release().ptr());
  return nb::steal<nb::tuple>(arrays.release());
}

nb::tuple Function::runWith(const nb::tuple& positional, const nb::dict& named) {
  Scratch scratch;
  auto values = scratch.list<nb::object>(inputs_.size());
  if (positional.size() == 1 && !isArray(positional[0]) && nb::hasattr(positional[0], "keys")) {
    const nb::dict mapping;
    if (PyDict_Update(mapping.ptr(), positional[0].ptr()) != 0) throw nb::python_error();
    place(values, mapping);
  } else {
    if (positional.size() > values.size()) refuseCount(positional.size());
    for (size_t index = 0; index < positional.size(); ++index) values[index] = nb::borrow(positional[index]);
  }
  if (!named.empty()) place(values, named);
  return run(values);
}

nb::list Function::prepare(const std::vector<std::vector<int64_t>>& shapes) {
  if (shapes.size() != inputs_.size()) refuseCount(shapes.size());
  std::vector<tensmith_tensor> inputs(shapes.size()), outputs(outputCount_);
  for (size_t index = 0; index < shapes.size(); ++index) {
    inputs[index].dtype = inputs_[index]->dtype;
    setShape(inputs[index], shapes[index]);
  }
  call(tensmith_function_prepare, handle(), inputs.data(), inputs.size(), outputs.data(), outputs.size());
  nb::list results;
  for (const tensmith_tensor& output : outputs) results.append(shapeOf(output.rank, output.shape));
  return results;
}

size_t Function::findInput(nb::handle name) {
  if (PyObject* known = PyDict_GetItem(positions_.ptr(), name.ptr())) return PyLong_AsSize_t(known);
  size_t position = 0;
  check(tensmith_function_find_input(handle(), encode(name).c_str(), &position));
  positions_[name] = position;
  return position;
}

void Function::place(std::span<nb::object> values, const nb::dict& named) {
  for (const auto [name, value] : named) {
    const size_t position = findInput(name);
    if (values[position]) fail(TENSMITH_ERROR_USAGE, "input " + quoted(*inputs_[position]) + " is given twice");
    values[position] = nb::borrow(value);
  }
}

void Function::refuseCount(size_t given) const {
  std::string names;
  for (const tensmith_port* port : inputs_) names += (names.empty() ? "" : ", ") + quoted(*port);
  fail(TENSMITH_ERROR_USAGE, std::string("'") + tensmith_function_signature(handle()) + "' takes " +
                                 (names.empty() ? "no input" : "only " + names) + ", but is given " +
                                 std::to_string(given) + (given == 1 ? " value" : " values"));
}

void bindFunction(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def(nb::init<Model&, const Options&>())
      .def("signature", [](const Function& function) { return decode(tensmith_function_signature(function.handle())); })
      .def("inputs", portsOf<tensmith_function_input>)
      .def("outputs", portsOf<tensmith_function_output>)
      .def("find_input", &Function::findInput)
      .def("find_output", findOutput)
      .def("prepare", &Function::prepare)
      .def("run", &Function::runWith);
}

} // namespace tensmith::python
