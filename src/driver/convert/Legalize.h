// The passes of `tensmith opt` that take a module from any dialect to another by way of the hub, and those on tfl text.
#pragma once

namespace tensmith::driver {

void registerLegalizations();

} // namespace tensmith::driver
