// Statuses and buffers, in which the other functions give their outcomes.
#pragma once

#include "tensmith/tensmith.h"
#include "tensorflow/c/c_api.h"

#include <map>
#include <string>

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
  std::map<std::string, std::string> payloads;
};

namespace tensmith::compat {

/// Both set the status, and return whether it is TF_OK.
bool report(TF_Status* status, TF_Code code, std::string message = "");
/// For a call of Tensmith's C API that has just returned. `badModel` is the code for TENSMITH_ERROR_MODEL.
bool report(TF_Status* status, tensmith_status outcome, TF_Code badModel = TF_INVALID_ARGUMENT);

/// Hands bytes from the C API over to the buffer, which must be empty.
void fill(TF_Buffer* buffer, tensmith_bytes bytes, TF_Status* status);
/// The same for a call that has the bytes as its last argument.
template <class Encode, class... Arguments>
void encodeInto(TF_Buffer* buffer, TF_Status* status, Encode encode, Arguments... arguments) {
  if (tensmith_bytes bytes{}; report(status, encode(arguments..., &bytes))) fill(buffer, bytes, status);
}

inline std::string quoted(const std::string& name) { return "'" + name + "'"; }

} // namespace tensmith::compat
