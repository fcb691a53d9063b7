// The zip archive of labels and vocabularies that the metadata tools append to a TFLite file.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace tensmith::tflite {

/// The archive that ends `file`, as a zip file of its own. Empty if there is none.
std::string trailingArchive(llvm::StringRef file);

/// Such an archive as it is stored `position` bytes into a file: its offsets count from the start of that file.
std::string archiveAt(llvm::StringRef archive, uint64_t position);

} // namespace tensmith::tflite
