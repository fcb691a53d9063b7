#include "api/Boundary.h"

#include "api/Isolation.h"
#include "cli/Flags.h"
#include "support/ErrorKinds.h"

#include <filesystem>

namespace tensmith::api {
namespace {

thread_local std::string lastError;

template <class Kind>
bool is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

tensmith_status statusOf(const std::exception& error) {
  if (llvm::StringRef(error.what()).contains("out of memory for ") && is<Error>(error)) return TENSMITH_ERROR_MEMORY;
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->status;
  if (const auto* abandoned = dynamic_cast<const Abandoned*>(&error))
    return abandoned->outOfMemory ? TENSMITH_ERROR_MEMORY : TENSMITH_ERROR_INTERNAL;
  if (is<cli::UsageError>(error) || is<MissingError>(error)) return TENSMITH_ERROR_USAGE;
  if (is<NameError>(error)) return TENSMITH_ERROR_NAME;
  if (is<TypeError>(error)) return TENSMITH_ERROR_TYPE;
  if (is<ShapeError>(error)) return TENSMITH_ERROR_SHAPE;
  if (is<Error>(error)) return TENSMITH_ERROR_MODEL;
  if (is<std::filesystem::filesystem_error>(error)) return TENSMITH_ERROR_FILE;
  const bool lacksRoom = is<std::bad_alloc>(error) || is<std::length_error>(error) || is<std::system_error>(error);
  return lacksRoom ? TENSMITH_ERROR_MEMORY : TENSMITH_ERROR_INTERNAL;
}

tensmith_status note(tensmith_status status, const char* message) noexcept {
  try {
    lastError = message;
  } catch (const std::bad_alloc&) {
    // It is short enough to need no memory.
    lastError = "out of memory";
  }
  return status;
}

} // namespace

tensmith_status noteException() noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    return note(statusOf(error), is<std::bad_alloc>(error) ? "out of memory" : error.what());
  } catch (...) {
    return note(TENSMITH_ERROR_INTERNAL, "an exception of an unknown kind was thrown");
  }
}

} // namespace tensmith::api

const char* tensmith_version() { return TENSMITH_VERSION; }
int32_t tensmith_api_version() { return TENSMITH_API_VERSION; }
const char* tensmith_last_error() { return tensmith::api::lastError.c_str(); }
