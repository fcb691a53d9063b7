// Reads .keras archives, their unzipped folders, and .h5 files. The library is tensmith-keras.
#pragma once

#include "formats/keras/Model.h"
#include "support/MappedFile.h"

namespace tensmith::keras {

using File = std::shared_ptr<const MappedFile>;

/// The config.json of a folder that holds an unzipped model; empty for any other.
std::string findMainFile(const std::string& folder);
/// Whether the file is that, or starts as a zip archive or as HDF5 does. `read` then says what else it may be.
bool isKeras(const MappedFile& file);
/// The other files of an unzipped model.
std::vector<File> companionsOf(const MappedFile& main);

/// Throws unless a file and its companions hold a whole Sequential or Functional model. Nothing in it is executed.
Model read(llvm::ArrayRef<File> files);
/// The same without weights, from the text of config.json and metadata.json.
Model readLayers(llvm::StringRef description, llvm::StringRef metadata);

} // namespace tensmith::keras
