// Protocol buffers from and to bytes or text.
#pragma once

#include "support/MappedFile.h"

namespace google::protobuf {
class Message;
}

namespace tensmith::graphdef {

/// Whether the file is text, so far as its start tells.
bool isText(const MappedFile& file);
/// The text without a byte order mark, blanks or comments at its start.
llvm::StringRef firstField(const MappedFile& file);

/// Each throws an Error that says where the fault is and calls the message `what`. Unknown fields are allowed.
void parseText(llvm::StringRef text, const std::string& path, google::protobuf::Message& message);
void parseBytes(llvm::StringRef bytes, const std::string& path, llvm::StringRef what,
                google::protobuf::Message& message);
/// In whichever encoding the file has.
void parseFile(const MappedFile& file, llvm::StringRef what, google::protobuf::Message& message);

std::string toText(const google::protobuf::Message& message, bool oneLine = false);
/// Throws past the 2 GB that the encoding allows.
std::string toBytes(const google::protobuf::Message& message);

} // namespace tensmith::graphdef
