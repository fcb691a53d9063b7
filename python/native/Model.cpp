#include "Model.h"

#include "Arrays.h"

#include <span>

namespace tensmith::python {
namespace {

using namespace nb::literals;

void addFlag(Options& options, nb::handle flag, nb::handle value) {
  check(tensmith_options_add(options.handle.get(), encode(flag).c_str(),
                             value.is_none() ? nullptr : encode(value).c_str()));
}

void addArray(Options& options, nb::handle flag, nb::handle name, nb::handle value) {
  Loan loan;
  tensmith_tensor tensor;
  loan.lend(value, nullptr, tensor);
  check(tensmith_options_add_tensor(options.handle.get(), encode(flag).c_str(), encode(name).c_str(), &tensor));
}

/// Calls one of the functions that make a model. The options follow the other arguments.
template <class Make, class... Arguments>
Model makeModel(Make make, const Options& options, Arguments... arguments) {
  tensmith_model* model = nullptr;
  call(make, arguments..., options.handle.get(), &model);
  return {decltype(Model::handle)(model)};
}

nb::list signaturesOf(Model& model) {
  const char* const* keys = nullptr;
  size_t count = 0;
  call(tensmith_model_signatures, model.handle.get(), &keys, &count);
  nb::list list;
  for (const char* key : std::span(keys, count)) list.append(decode(key));
  return list;
}

template <auto save>
nb::bytes bytesFrom(Model& model) {
  ReturnedBytes saved;
  call(save, model.handle.get(), &saved);
  return saved.bytes();
}

nb::object show(Model& model, const Options& options) {
  ReturnedBytes report;
  call(tensmith_show, model.handle.get(), options.handle.get(), &report);
  return report.text();
}

template <auto command>
nb::tuple write(Model& model, nb::handle path, const Options& options) {
  ReturnedBytes report, warnings;
  call(command, model.handle.get(), encode(path).c_str(), options.handle.get(), &report, &warnings);
  return nb::make_tuple(report.text(), warnings.text());
}

} // namespace

void bindModel(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("add", addFlag, "flag"_a, "value"_a.none())
      .def("add_array", addArray, "flag"_a, "name"_a, "value"_a.none());

  nb::class_<Model>(module, "Model")
      .def_static("from_path",
                  [](nb::handle path, const Options& options) {
                    return makeModel(tensmith_model_load, options, encode(path).c_str());
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& content, const Options& options) {
                    return makeModel(tensmith_model_load_memory, options, content.data(), content.size());
                  })
      .def("reopen",
           [](Model& model, const Options& options) {
             return makeModel(tensmith_model_reopen, options, model.handle.get());
           })
      .def("format", [](Model& model) { return tensmith_model_format(model.handle.get()); })
      .def("signatures", signaturesOf)
      .def("pack", bytesFrom<tensmith_model_pack>)
      .def("reset_state", [](Model& model) { call(tensmith_model_reset_state, model.handle.get()); })
      .def("save_state", bytesFrom<tensmith_model_save_state>)
      .def("restore_state",
           [](Model& model, const nb::bytes& state) {
             call(tensmith_model_restore_state, model.handle.get(), state.data(), state.size());
           })
      .def("show", show)
      .def("convert", write<tensmith_convert>)
      .def("compile", write<tensmith_compile>);
}

} // namespace tensmith::python
