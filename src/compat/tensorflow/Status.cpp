#include "compat/tensorflow/Status.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <vector>

namespace tensmith::compat {
namespace {

TF_Code codeOfErrno(int error) {
  const std::pair<TF_Code, std::vector<int>> groups[] = {
      {TF_OK, {0}},
      {TF_INVALID_ARGUMENT, {EINVAL, ENAMETOOLONG, E2BIG, EDOM, EFAULT, EILSEQ, ENOTSOCK, ENOTTY, ESPIPE}},
      {TF_DEADLINE_EXCEEDED, {ETIMEDOUT, ETIME}},
      {TF_NOT_FOUND, {ENOENT, ENODEV, ENXIO, ESRCH}},
      {TF_ALREADY_EXISTS, {EEXIST, EADDRNOTAVAIL, EALREADY}},
      {TF_PERMISSION_DENIED, {EACCES, EPERM, EROFS}},
      {TF_FAILED_PRECONDITION, {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, EPIPE, ETXTBSY}},
      {TF_RESOURCE_EXHAUSTED, {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENOMEM}},
      {TF_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
      {TF_UNIMPLEMENTED, {ENOSYS, ENOTSUP, EXDEV}},
      {TF_UNAVAILABLE, {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTUNREACH, ENETDOWN, ENOLCK}},
      {TF_ABORTED, {EDEADLK, ESTALE}},
      {TF_CANCELLED, {ECANCELED}}};
  for (const auto& [code, errors] : groups)
    for (const int known : errors)
      if (known == error) return code;
  return TF_UNKNOWN;
}

} // namespace

bool report(TF_Status* status, TF_Code code, std::string message) {
  if (status != nullptr && (code != TF_OK || status->code != TF_OK))
    *status = {code, code == TF_OK ? "" : std::move(message)};
  return code == TF_OK;
}

bool report(TF_Status* status, tensmith_status outcome, TF_Code badModel) {
  switch (outcome) {
  case TENSMITH_OK: return report(status, TF_OK);
  case TENSMITH_ERROR_NAME:
  case TENSMITH_ERROR_FILE: return report(status, TF_NOT_FOUND, tensmith_last_error());
  case TENSMITH_ERROR_MODEL: return report(status, badModel, tensmith_last_error());
  case TENSMITH_ERROR_STATE: return report(status, TF_FAILED_PRECONDITION, tensmith_last_error());
  case TENSMITH_ERROR_MEMORY: return report(status, TF_RESOURCE_EXHAUSTED, tensmith_last_error());
  case TENSMITH_ERROR_INTERNAL: return report(status, TF_INTERNAL, tensmith_last_error());
  default: return report(status, TF_INVALID_ARGUMENT, tensmith_last_error());
  }
}

void fill(TF_Buffer* buffer, tensmith_bytes bytes, TF_Status* status) {
  if (buffer->data == nullptr) {
    *buffer = {bytes.data, bytes.size, [](void* data, size_t) { tensmith_free(data); }};
    return;
  }
  tensmith_free(bytes.data);
  report(status, TF_INVALID_ARGUMENT, "the buffer to fill is not empty");
}

} // namespace tensmith::compat

using tensmith::compat::report;

const char* TF_Version() { return "2.19.1"; }

TF_Status* TF_NewStatus() { return new TF_Status; }
void TF_DeleteStatus(TF_Status* status) { delete status; }
TF_Code TF_GetCode(const TF_Status* status) { return status->code; }
const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  report(status, code, message == nullptr ? "" : message);
}

void TF_SetStatusFromIOError(TF_Status* status, int error, const char* context) {
  report(status, tensmith::compat::codeOfErrno(error),
         std::string(context) + "; " + std::generic_category().message(error));
}

void TF_SetPayload(TF_Status* status, const char* key, const char* value) {
  if (status->code != TF_OK) status->payloads[key] = value;
}

void TF_ForEachPayload(const TF_Status* status, TF_PayloadVisitor visitor, void* capture) {
  for (const auto& [key, value] : status->payloads) visitor(key.c_str(), value.c_str(), capture);
}

TF_Buffer* TF_NewBuffer() { return new TF_Buffer{}; }
TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return *buffer; }

TF_Buffer* TF_NewBufferFromString(const void* data, size_t length) {
  void* copy = std::malloc(length);
  if (length != 0 && copy == nullptr) return nullptr;
  if (length != 0) std::memcpy(copy, data, length);
  return new TF_Buffer{copy, length, [](void* held, size_t) { std::free(held); }};
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr)
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  delete buffer;
}
