// The functions of a model: their ports, and running them.
#include "api/Model.h"
#include "api/Options.h"
#include "api/Runner.h"

namespace tensmith::api {
namespace {

driver::Selection selectionOf(const tensmith_options& options) {
  if (!options.inputs.empty() || !options.calibration.empty()) misuse("a function takes no tensors among its options");
  driver::Selection selection;
  for (const auto& [name, value] : options.flags) {
    if (!llvm::is_contained({"signature", "output", "input", "resizable"}, name))
      misuse("a function has no option '{}'; it has signature, output, input and resizable", name);
    if (value.has_value() == (name == "resizable")) misuse("the option '{}' takes {} value", name, value ? "no" : "a");
    if (!value)
      selection.resizes = true;
    else if (name == "signature")
      selection.signature = *value;
    else if (name == "output")
      selection.outputs.push_back(*value);
    else
      selection.feeds.push_back({*value});
  }
  return selection;
}

/// The ports must outlive it.
class PortList {
public:
  explicit PortList(llvm::ArrayRef<driver::Port> ports) {
    for (const driver::Port& port : ports) {
      std::vector<const char*>& names = names_.emplace_back();
      for (const std::string& name : port.names) names.push_back(name.c_str());
      tensmith_port& shown = ports_.emplace_back(tensmith_port{names.front(), names.data(), names.size()});
      describe(shown, port.type, port.shape);
      if (!port.quantization) continue;
      shown.scale = port.quantization->scale;
      shown.zero_point = port.quantization->zeroPoint;
    }
  }

  const tensmith_port* at(size_t position) const { return position < ports_.size() ? &ports_[position] : nullptr; }

private:
  std::vector<std::vector<const char*>> names_;
  std::vector<tensmith_port> ports_;
};

struct Function {
  Function(driver::Model& model, const driver::Selection& selection) : function(model, selection) {
    // The driver passes over a feed that names nothing.
    for (const driver::Feed& feed : selection.feeds) function.signature().inputNamed(feed.name);
  }

  driver::Function function;
  Runner runner{function};
  PortList inputs{function.signature().inputs}, outputs{function.signature().outputs};
};

} // namespace
} // namespace tensmith::api

using namespace tensmith;
using namespace tensmith::api;

struct tensmith_function {
  std::shared_ptr<Model> model;
  std::unique_ptr<Function> own;

  const driver::Signature& signature() const { return own->function.signature(); }

  template <auto step>
  static tensmith_status take(tensmith_function* function, const tensmith_tensor* inputs, size_t inputCount,
                              tensmith_tensor* outputs, size_t outputCount) {
    return guard([&] {
      const Runner::Inputs given(inputCount == 0 ? inputs : required(inputs, "inputs"), inputCount);
      const Runner::Outputs room(outputCount == 0 ? outputs : required(outputs, "outputs"), outputCount);
      required(function, "function")->model->use([&](driver::Model&) { (function->own->runner.*step)(given, room); });
    });
  }
};

tensmith_status tensmith_function_create(tensmith_model* model, const tensmith_options* options,
                                         tensmith_function** function) {
  return guard([&] {
    *required(function, "function") = nullptr;
    const driver::Selection selection = selectionOf(listOf(options));
    auto created = std::make_unique<tensmith_function>(required(model, "model")->shared);
    created->model->useIsolated([&](driver::Model& own) { created->own = std::make_unique<Function>(own, selection); });
    *function = created.release();
  });
}

void tensmith_function_destroy(tensmith_function* function) {
  if (function != nullptr) function->model->dispose(std::move(function->own));
  delete function;
}

const char* tensmith_function_signature(const tensmith_function* function) {
  return function != nullptr ? function->signature().key.c_str() : nullptr;
}

size_t tensmith_function_input_count(const tensmith_function* function) {
  return function != nullptr ? function->signature().inputs.size() : 0;
}

size_t tensmith_function_output_count(const tensmith_function* function) {
  return function != nullptr ? function->signature().outputs.size() : 0;
}

const tensmith_port* tensmith_function_input(const tensmith_function* function, size_t position) {
  return function != nullptr ? function->own->inputs.at(position) : nullptr;
}

const tensmith_port* tensmith_function_output(const tensmith_function* function, size_t position) {
  return function != nullptr ? function->own->outputs.at(position) : nullptr;
}

tensmith_status tensmith_function_find_input(const tensmith_function* function, const char* name, size_t* position) {
  return guard([&] {
    *required(position, "position") = required(function, "function")->signature().inputNamed(required(name, "name"));
  });
}

tensmith_status tensmith_function_find_output(const tensmith_function* function, const char* name, size_t* position) {
  return guard([&] {
    *required(position, "position") = required(function, "function")->signature().outputNamed(required(name, "name"));
  });
}

tensmith_status tensmith_function_prepare(tensmith_function* function, const tensmith_tensor* inputs,
                                          size_t input_count, tensmith_tensor* outputs, size_t output_count) {
  return tensmith_function::take<&Runner::prepare>(function, inputs, input_count, outputs, output_count);
}

tensmith_status tensmith_function_run(tensmith_function* function, const tensmith_tensor* inputs, size_t input_count,
                                      tensmith_tensor* outputs, size_t output_count) {
  return tensmith_function::take<&Runner::run>(function, inputs, input_count, outputs, output_count);
}
