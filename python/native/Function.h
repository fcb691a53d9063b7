// A signature that takes and returns NumPy arrays.
#pragma once

#include "Model.h"

#include <span>
#include <vector>

namespace tensmith::python {

/// Any number of threads may use one at once.
class Function {
public:
  Function(Model& model, const Options& options);

  /// A value for each input. A null or None leaves that one out.
  nb::tuple run(std::span<const nb::object> values);
  /// With the arguments of a Python call: by position, by name, or in one mapping.
  nb::tuple runWith(const nb::tuple& positional, const nb::dict& named);
  /// Compiles for a shape of each input, and returns those of the outputs.
  nb::list prepare(const std::vector<std::vector<int64_t>>& shapes);

  size_t findInput(nb::handle name);
  tensmith_function* handle() const { return handle_.get(); }

private:
  void place(std::span<nb::object> values, const nb::dict& named);
  [[noreturn]] void refuseCount(size_t given) const;

  Owned<tensmith_function, tensmith_function_destroy> handle_;
  std::vector<const tensmith_port*> inputs_;
  size_t outputCount_ = 0;
  /// The inputs that have been looked up by name.
  nb::dict positions_;
};

void bindFunction(nb::module_& module);

} // namespace tensmith::python
