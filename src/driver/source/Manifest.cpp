#include "driver/source/Manifest.h"

#include "support/DTypeNames.h"

#include <llvm/Support/xxhash.h>

namespace json = llvm::json;

namespace tensmith {

// These are in the namespaces of their types, so that LLVM's mapping of lists finds them.
static bool fromJSON(const json::Value& value, DType& type, json::Path path) {
  type = findDType(value.getAsString().value_or("")).value_or(DType::String);
  if (type == DType::String) path.report("expected a numeric element type");
  return type != DType::String;
}

namespace driver {
namespace {

/// JSON holds only UTF-8 and a name may be any bytes, so others are written as in a URL.
std::string escaped(llvm::StringRef name) {
  std::string text;
  for (const char byte : name)
    text += llvm::isPrint(byte) && byte != '%' ? std::string(1, byte) : "%" + llvm::toHex({&byte, 1});
  return text;
}

bool unescape(std::string& text) {
  std::string name, byte;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '%' && !llvm::tryGetFromHex(text.substr(at + 1, 2), byte)) return false;
    name += text[at] == '%' ? (at += 2, byte) : text.substr(at, 1);
  }
  text = name;
  return true;
}

} // namespace

static json::Value toJSON(const Manifest::Buffer& buffer) {
  const Port& port = buffer.port;
  json::Object object{{"names", json::Array(llvm::map_range(port.names, escaped))},
                      {"type", nameOf(port.type)},
                      {"shape", json::Array(*port.shape)},
                      {"batched", buffer.batched}};
  if (port.quantization) {
    object["scale"] = port.quantization->scale;
    object["zero_point"] = port.quantization->zeroPoint;
  }
  return object;
}

static bool fromJSON(const json::Value& value, Manifest::Buffer& buffer, json::Path path) {
  json::ObjectMapper object(value, path);
  Port& port = buffer.port;
  std::vector<int64_t> shape;
  std::optional<double> scale;
  int64_t zeroPoint = 0;
  if (!object || !object.map("names", port.names) || !object.map("type", port.type) || !object.map("shape", shape) ||
      !object.map("batched", buffer.batched) || !object.map("scale", scale) ||
      !object.mapOptional("zero_point", zeroPoint))
    return false;
  port.shape = Shape(ShapeRef(shape));
  if (scale) port.quantization = {*scale, zeroPoint};
  return !port.names.empty() && llvm::all_of(port.names, unescape) && !(buffer.batched && shape.empty());
}

static json::Value toJSON(const Manifest::Entry& entry) {
  return json::Object{{"signature", escaped(entry.signature)},
                      {"inputs", entry.inputs},
                      {"outputs", entry.outputs},
                      {"arena_bytes", entry.arenaBytes},
                      {"operations", entry.operations}};
}

static bool fromJSON(const json::Value& value, Manifest::Entry& entry, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("signature", entry.signature) && unescape(entry.signature) &&
         object.map("inputs", entry.inputs) && object.map("outputs", entry.outputs) &&
         object.map("arena_bytes", entry.arenaBytes) && object.map("operations", entry.operations);
}

bool Manifest::Entry::batched() const {
  return llvm::is_contained(llvm::map_range(inputs, std::mem_fn(&Buffer::batched)), true);
}

uint32_t Manifest::fingerprint() const {
  // Libraries store this number, so the text that it hashes is part of the format.
  std::string text;
  const auto add = [&](llvm::ArrayRef<Buffer> buffers) {
    for (const Buffer& buffer : buffers) {
      text += nameOf(buffer.port.type).str() + (buffer.batched ? "*" : "");
      for (const int64_t size : *buffer.port.shape) text += " " + std::to_string(size);
      if (const auto& real = buffer.port.quantization)
        text += format(" q{} {}", llvm::bit_cast<uint64_t>(real->scale), real->zeroPoint);
      text += ",";
    }
    text += ";";
  };
  add(variables);
  for (const Entry& entry : entries) {
    add(entry.inputs);
    add(entry.outputs);
    text += std::to_string(entry.arenaBytes) + "\n";
  }
  return static_cast<uint32_t>(llvm::xxh3_64bits(text));
}

std::string Manifest::toJson() const {
  return format("{}", json::Value(json::Object{{"format", kFormatVersion},
                                               {"prefix", prefix},
                                               {"triple", triple},
                                               {"cpus", cpus},
                                               {"threads", threads},
                                               {"has_pool", hasPool},
                                               {"alignment", alignment},
                                               {"weight_bytes", weightBytes},
                                               {"variables", variables},
                                               {"entries", entries}}));
}

Manifest Manifest::fromJson(llvm::StringRef text) {
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value) fail("its description is damaged: {}", llvm::toString(value.takeError()));
  json::Path::Root root;
  json::ObjectMapper object(*value, root);
  int64_t version = 0;
  if (object && object.map("format", version) && (version < 1 || version > kFormatVersion))
    fail("it has format version {}, but this Tensmith reads up to {}; use a later one, or compile the model again",
         version, kFormatVersion);
  Manifest manifest;
  if (version == 0 || !object.map("prefix", manifest.prefix) || !object.map("triple", manifest.triple) ||
      !object.map("cpus", manifest.cpus) || !object.map("threads", manifest.threads) ||
      !object.map("has_pool", manifest.hasPool) || !object.map("alignment", manifest.alignment) ||
      !object.map("weight_bytes", manifest.weightBytes) || !object.map("variables", manifest.variables) ||
      !object.map("entries", manifest.entries) || manifest.entries.empty())
    fail("its description is damaged: {}", llvm::toString(root.getError()));
  return manifest;
}

} // namespace driver
} // namespace tensmith
