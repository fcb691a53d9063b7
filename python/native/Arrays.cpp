#include "Arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>

namespace tensmith::python {
namespace {

/// What each tensmith_dtype is returned as.
constexpr auto kNumpyTypes = std::to_array<int>({NPY_BOOL, NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64, NPY_UINT8,
                                                 NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_FLOAT16, NPY_FLOAT32,
                                                 NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128, NPY_OBJECT});

PyArrayObject* asArray(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

std::optional<tensmith_dtype> numericTypeOf(PyArrayObject* array) {
  switch (const int type = PyArray_TYPE(array)) {
  case NPY_FLOAT32: return TENSMITH_FLOAT32;
  case NPY_LONGLONG: return TENSMITH_INT64;
  case NPY_ULONGLONG: return TENSMITH_UINT64;
  case NPY_OBJECT: return std::nullopt;
  default:
    if (const auto* found = std::ranges::find(kNumpyTypes, type); found != kNumpyTypes.end())
      return static_cast<tensmith_dtype>(found - kNumpyTypes.begin());
    // The package ml_dtypes adds it to NumPy.
    if (std::string_view(PyArray_DESCR(array)->typeobj->tp_name).ends_with("bfloat16")) return TENSMITH_BFLOAT16;
    return std::nullopt;
  }
}

/// Absent unless the value is a row-major array of numbers in this machine's byte order.
std::optional<tensmith_dtype> denseTypeOf(nb::handle value) {
  if (!isArray(value) || !PyArray_IS_C_CONTIGUOUS(asArray(value)) || PyArray_ISBYTESWAPPED(asArray(value))) return {};
  return numericTypeOf(asArray(value));
}

void setRank(tensmith_tensor& tensor, int64_t rank) {
  if (rank > TENSMITH_MAX_RANK)
    fail(TENSMITH_ERROR_SHAPE,
         "the rank " + std::to_string(rank) + " is past the limit of " + std::to_string(TENSMITH_MAX_RANK));
  tensor.rank = static_cast<int32_t>(rank);
}

template <class T>
std::span<T> elementsOf(nb::handle array) {
  return {static_cast<T*>(PyArray_DATA(asArray(array))), static_cast<size_t>(PyArray_SIZE(asArray(array)))};
}

nb::object withBase(nb::object array, nb::object base) {
  if (PyArray_SetBaseObject(asArray(array), base.release().ptr()) != 0) throw nb::python_error();
  return array;
}

nb::object convertedCopyOf(const tensmith_tensor& tensor) {
  const nb::object array = adopt(PyArray_SimpleNew(tensor.rank, tensor.shape, kNumpyTypes[tensor.dtype]));
  if (tensor.dtype == TENSMITH_BFLOAT16) {
    const auto* bits = static_cast<const uint16_t*>(tensor.data);
    for (float& element : elementsOf<float>(array)) element = std::bit_cast<float>(uint32_t{*bits++} << 16);
    return array;
  }
  const auto* text = static_cast<const tensmith_bytes*>(tensor.data);
  for (PyObject*& element : elementsOf<PyObject*>(array)) {
    Py_XSETREF(element, nb::bytes(text->data, text->size).release().ptr());
    ++text;
  }
  return array;
}

} // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

bool isArray(nb::handle value) { return PyArray_Check(value.ptr()); }

void Loan::lend(nb::handle value, const tensmith_port* port, tensmith_tensor& tensor) {
  array_ = nb::borrow(value);
  std::optional<tensmith_dtype> type = denseTypeOf(array_);
  if (!type) {
    const nb::object convert = nb::module_::import_("tensmith._arrays").attr("to_array");
    const nb::tuple arguments = port != nullptr
                                    ? nb::make_tuple(value, decode(port->name), tensmith_dtype_name(port->dtype))
                                    : nb::make_tuple(value);
    array_ = adopt(retakingLock([&] { return PyObject_CallObject(convert.ptr(), arguments.ptr()); }));
    type = denseTypeOf(array_);
  }
  PyArrayObject* array = asArray(array_);
  tensor = {.dtype = type.value_or(TENSMITH_STRING), .data = PyArray_DATA(array)};
  setRank(tensor, PyArray_NDIM(array));
  std::copy_n(PyArray_DIMS(array), tensor.rank, tensor.shape);
  if (type) return;
  // That array is new, so no other thread can replace its bytes objects.
  for (PyObject* element : elementsOf<PyObject*>(array_))
    strings_.push_back({PyBytes_AsString(element), static_cast<size_t>(PyBytes_Size(element))});
  tensor.data = strings_.data();
}

nb::object takeArray(tensmith_tensor& tensor) {
  if (tensor.dtype == TENSMITH_STRING || tensor.dtype == TENSMITH_BFLOAT16) return convertedCopyOf(tensor);
  nb::object array =
      adopt(PyArray_SimpleNewFromData(tensor.rank, tensor.shape, kNumpyTypes[tensor.dtype], tensor.data));
  if (tensor.data == nullptr) return array;
  const auto release = [](PyObject* capsule) { tensmith_free(PyCapsule_GetPointer(capsule, nullptr)); };
  nb::object owner = adopt(PyCapsule_New(tensor.data, nullptr, release));
  tensor.owned = 0;
  return withBase(std::move(array), std::move(owner));
}

bool copyIfAlike(nb::handle source, nb::handle target) {
  const std::optional<tensmith_dtype> type = denseTypeOf(source);
  if (!type || type != denseTypeOf(target) || !PyArray_SAMESHAPE(asArray(source), asArray(target))) return false;
  std::memmove(PyArray_DATA(asArray(target)), PyArray_DATA(asArray(source)), PyArray_NBYTES(asArray(target)));
  return true;
}

nb::object copyOf(nb::handle array) {
  PyArrayObject* original = asArray(array);
  if (PyArray_NDIM(original) == 0 && !PyArray_ISOBJECT(original))
    return adopt(PyArray_ToScalar(PyArray_DATA(original), original));
  return adopt(retakingLock([&] { return PyArray_NewCopy(original, NPY_CORDER); }));
}

nb::object viewOf(nb::handle array, nb::handle witness) {
  PyArrayObject* viewed = asArray(array);
  Py_INCREF(PyArray_DESCR(viewed));
  nb::object view = adopt(PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(viewed), PyArray_NDIM(viewed),
                                               PyArray_DIMS(viewed), PyArray_STRIDES(viewed), PyArray_DATA(viewed),
                                               PyArray_FLAGS(viewed) & NPY_ARRAY_WRITEABLE, nullptr));
  return withBase(std::move(view), nb::make_tuple(array, witness));
}

nb::object shapeOf(int32_t rank, const int64_t* shape) {
  if (rank == TENSMITH_FREE) return nb::none();
  nb::list sizes;
  for (const int64_t size : std::span(shape, rank)) sizes.append(size == TENSMITH_FREE ? nb::none() : nb::cast(size));
  return nb::tuple(sizes);
}

void setShape(tensmith_tensor& tensor, const std::vector<int64_t>& shape) {
  setRank(tensor, std::ssize(shape));
  std::ranges::copy(shape, tensor.shape);
}

} // namespace tensmith::python
