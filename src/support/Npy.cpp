#include "support/Npy.h"

#include "support/AtomicFile.h"
#include "support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Endian.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>

namespace tensmith {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
constexpr int64_t kHeaderAlignment = 64;
constexpr int64_t kCodePointBytes = 4;

constexpr std::array kNumericTypes = {DType::Bool, DType::I8,  DType::I16, DType::I32, DType::I64,
                                      DType::U8,   DType::U16, DType::U32, DType::U64, DType::F16,
                                      DType::F32,  DType::F64, DType::C64, DType::C128};

/// The letter of a numeric type in a dtype such as "<f4".
char kindOf(DType type) {
  if (type == DType::Bool) return 'b';
  if (isInteger(type)) return isSigned(type) ? 'i' : 'u';
  return isFloat(type) ? 'f' : 'c';
}

struct Header {
  llvm::StringRef dtype;
  bool fortranOrder = false;
  Shape shape;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
public:
  explicit HeaderParser(llvm::StringRef text) : rest_(text) {}

  Header parse() {
    std::optional<llvm::StringRef> dtype;
    std::optional<bool> fortranOrder;
    std::optional<Shape> shape;
    list("{", "}", [&] {
      const llvm::StringRef key = quoted();
      expect(":");
      if (key == "descr" && accept("["))
        fail("it holds records with named fields, not a plain array");
      else if (key == "descr")
        dtype = quoted();
      else if (key == "fortran_order")
        fortranOrder = boolean();
      else if (key == "shape")
        shape = dimensions();
      else
        fail("its header has the unknown key '{}'", key);
    });
    if (!dtype || !fortranOrder || !shape) fail("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    return {*dtype, *fortranOrder, *shape};
  }

private:
  bool accept(llvm::StringRef token) { return (rest_ = rest_.ltrim()).consume_front(token); }
  [[noreturn]] void expected(llvm::StringRef what) const { fail("its header is malformed: expected {}", what); }
  void expect(llvm::StringRef token) {
    if (!accept(token)) expected(format("'{}'", token));
  }

  void list(llvm::StringRef open, llvm::StringRef close, llvm::function_ref<void()> item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  llvm::StringRef quoted() {
    for (const llvm::StringRef quote : {"'", "\""})
      if (accept(quote)) {
        const llvm::StringRef text = rest_.substr(0, rest_.find(quote));
        rest_ = rest_.drop_front(text.size());
        expect(quote);
        return text;
      }
    expected("a string");
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) expected("True or False");
    return false;
  }

  Shape dimensions() {
    Shape shape;
    list("(", ")", [&] {
      int64_t size = 0;
      if ((rest_ = rest_.ltrim()).consumeInteger(10, size) || size < 0) expected("a size");
      accept("L"); // Python 2's long integers
      shape.push_back(size);
      if (std::ssize(shape) > kMaxRank) fail("its rank is past the limit of {}", kMaxRank);
    });
    return shape;
  }

  llvm::StringRef rest_;
};

struct Element {
  DType type;
  int64_t bytes;
  /// The bytes of each number in an element, to which the byte order applies.
  int64_t unitBytes;
  bool bigEndian;
};

Element parseDtype(llvm::StringRef dtype) {
  const llvm::StringRef code = dtype.ltrim("<>|=");
  const bool bigEndian = dtype.starts_with(">");
  if (code.starts_with("O")) fail("it holds pickled Python objects; save numbers, or strings as array.astype('S')");
  if (int32_t width = 0; !code.substr(1).getAsInteger(10, width) && width >= 0) {
    if (code[0] == 'S') return {DType::String, width, 1, false};
    if (code[0] == 'U') return {DType::String, width * kCodePointBytes, kCodePointBytes, bigEndian};
    for (const DType type : kNumericTypes)
      if (code[0] == kindOf(type) && width == sizeOf(type))
        return {type, width, isComplex(type) ? width / 2 : width, bigEndian};
  }
  fail("its dtype '{}' is not supported", dtype);
}

/// Takes the header off the front of `bytes`.
Header takeHeader(llvm::StringRef& bytes) {
  const size_t fileBytes = bytes.size();
  const auto take = [&](size_t count) {
    if (bytes.size() < count) fail("it ends inside its header, after {} bytes", fileBytes);
    return std::exchange(bytes, bytes.drop_front(count)).take_front(count);
  };
  if (!bytes.consume_front(kMagic)) fail("it is not a NumPy array; write one with numpy.save");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) fail("it has .npy version {}, but only 1 to 3 are known", version);
  using namespace llvm::support::endian;
  return HeaderParser(take(version == 1 ? read16le(take(2).data()) : read32le(take(4).data()))).parse();
}

/// The elements in row-major order and with the least significant byte first.
std::string normalize(llvm::StringRef data, const Header& header, const Element& element) {
  std::string ordered = data.str();
  if (header.fortranOrder && !data.empty()) {
    const Shape strides = denseStrides(header.shape);
    for (int64_t source = 0; source * element.bytes < std::ssize(data); ++source) {
      int64_t target = 0, rest = source;
      for (const auto [size, stride] : llvm::zip(header.shape, strides)) {
        target += rest % size * stride;
        rest /= size;
      }
      std::memcpy(&ordered[target * element.bytes], data.data() + source * element.bytes, element.bytes);
    }
  }
  if (element.bigEndian)
    for (auto unit = ordered.begin(); unit != ordered.end(); unit += element.unitBytes)
      std::reverse(unit, unit + element.unitBytes);
  return ordered;
}

std::string toUtf8(llvm::StringRef codePoints) {
  std::string text;
  for (size_t at = 0; at < codePoints.size(); at += kCodePointBytes) {
    const uint32_t codePoint = llvm::support::endian::read32le(codePoints.data() + at);
    std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> encoded{};
    char* end = encoded.data();
    if (!llvm::ConvertCodePointToUTF8(codePoint, end)) fail("it holds the invalid code point {:x}", codePoint);
    text.append(encoded.data(), end);
  }
  return text;
}

std::string encodeHeader(const std::string& dtype, ShapeRef shape) {
  std::string text = "{'descr': '" + dtype + "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : shape) text += std::to_string(size) + ", ";
  text += ")}";
  // The version and the length take two bytes each, and a newline ends the text.
  const int64_t prefixBytes = std::ssize(kMagic) + 4;
  const int64_t length = roundUp(prefixBytes + std::ssize(text) + 1, kHeaderAlignment) - prefixBytes;
  text.resize(length - 1, ' ');
  return kMagic.str() + std::string{1, 0, static_cast<char>(length & 0xff), static_cast<char>(length >> 8)} + text +
         '\n';
}

} // namespace

Tensor decodeNpy(llvm::StringRef bytes) {
  const Header header = takeHeader(bytes);
  const Element element = parseDtype(header.dtype);
  const int64_t count = elementCount(header.shape);
  // NumPy gives even empty strings one byte, so the file's size bounds their number.
  if (element.bytes == 0 && count > 0) fail("its dtype '{}' has no size", header.dtype);
  if (count > kMaxTensorBytes / std::max<int64_t>(element.bytes, 1))
    fail("its shape {} is past the limit of {} bytes", toString(header.shape), kMaxTensorBytes);
  if (count * element.bytes != std::ssize(bytes))
    fail("{} {} needs {} bytes, but {} follow the header", nameOf(element.type), toString(header.shape),
         count * element.bytes, bytes.size());
  std::string normalized;
  if (header.fortranOrder || element.bigEndian) bytes = normalized = normalize(bytes, header, element);

  Tensor tensor(element.type, header.shape);
  if (element.type == DType::String) {
    for (auto [index, text] : llvm::enumerate(tensor.values<std::string>())) {
      const llvm::StringRef stored = bytes.substr(index * element.bytes, element.bytes);
      text = element.unitBytes == kCodePointBytes ? toUtf8(stored) : stored.str();
      text.erase(text.find_last_not_of('\0') + 1);
    }
  } else if (element.type == DType::Bool) {
    llvm::transform(bytes, tensor.values<bool>().begin(), [](char byte) { return byte != 0; });
  } else {
    llvm::copy(bytes, reinterpret_cast<char*>(tensor.data()));
  }
  return tensor;
}

std::string encodeNpy(const Tensor& tensor) {
  if (tensor.type() == DType::BF16) {
    const Tensor wide(DType::F32, tensor.shape());
    llvm::transform(tensor.values<uint16_t>(), wide.values<float>().begin(), bfloatToFloat);
    return encodeNpy(wide);
  }
  if (tensor.type() == DType::String) {
    size_t width = 1;
    for (const std::string& text : tensor.values<std::string>()) width = std::max(width, text.size());
    std::string bytes = encodeHeader(format("|S{}", width), tensor.shape());
    for (const std::string& text : tensor.values<std::string>()) bytes.append(text).append(width - text.size(), '\0');
    return bytes;
  }
  const int64_t width = sizeOf(tensor.type());
  const std::string dtype = std::string{width == 1 ? '|' : '<', kindOf(tensor.type())} + std::to_string(width);
  return encodeHeader(dtype, tensor.shape()).append(reinterpret_cast<const char*>(tensor.data()), tensor.byteSize());
}

Tensor readNpy(const MappedFile& file) {
  try {
    return decodeNpy(file.text());
  } catch (const Error& error) {
    fail("cannot read '{}': {}", file.path(), error.what());
  }
}

void writeNpy(const std::string& path, const Tensor& tensor) { writeFile(path, encodeNpy(tensor)); }

} // namespace tensmith
