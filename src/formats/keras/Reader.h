// Reads .keras archives and .h5 files. The library is tensmith-keras.
#pragma once

#include "formats/keras/Model.h"
#include "support/MappedFile.h"

namespace tensmith::keras {

/// Whether the file starts as a zip archive or as HDF5 does. `read` then says what else it may be.
bool isKeras(const MappedFile& file);

/// Throws unless the file holds a whole Sequential or Functional model. Nothing in it is executed.
Model read(const std::shared_ptr<const MappedFile>& file);

} // namespace tensmith::keras
