#include "Library.h"

#include <unistd.h>

namespace tensmith::python {
namespace {

const char* classFor(tensmith_status status) {
  switch (status) {
  case TENSMITH_ERROR_USAGE: return "UsageError";
  case TENSMITH_ERROR_NAME: return "UnknownNameError";
  case TENSMITH_ERROR_TYPE: return "DTypeError";
  case TENSMITH_ERROR_SHAPE: return "ShapeError";
  case TENSMITH_ERROR_FILE: return "FileError";
  case TENSMITH_ERROR_MODEL: return "ModelError";
  case TENSMITH_ERROR_RUN: return "RunError";
  case TENSMITH_ERROR_MEMORY: return "OutOfMemoryError";
  default: return "InternalError";
  }
}

} // namespace

void fail(tensmith_status status, std::string_view message) {
  const nb::object text = adopt(PyUnicode_DecodeUTF8(message.data(), message.size(), "backslashreplace"));
  const nb::object type = nb::module_::import_("tensmith.errors").attr(classFor(status));
  PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

void sleepForEver() {
  while (true) pause();
}

nb::object adopt(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object decode(std::string_view text) {
  return adopt(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

std::string encode(nb::handle text) {
  if (!nb::isinstance<nb::str>(text))
    fail(TENSMITH_ERROR_USAGE, std::string("a name must be a str, but is given ") + nb::repr(text).c_str());
  const auto bytes = nb::borrow<nb::bytes>(adopt(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  std::string encoded(bytes.c_str(), bytes.size());
  if (encoded.find('\0') != std::string::npos)
    fail(TENSMITH_ERROR_USAGE, std::string("the text ") + nb::repr(text).c_str() + " holds a NUL");
  return encoded;
}

} // namespace tensmith::python
