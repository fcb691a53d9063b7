// The transforms of tf modules as passes of `tensmith opt`, under the names that TensorFlow gives them.
#pragma once

namespace tensmith::passes {

void registerTfPasses();

} // namespace tensmith::passes
