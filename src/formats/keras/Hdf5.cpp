// The HDF5 library trusts its input, and most files have no checksums, so a damaged one can crash it or keep it
// spinning. It therefore runs only in a child process, which lists the file's content.
#include "formats/keras/Hdf5.h"

#include "support/ChildProcess.h"
#include "support/Error.h"
#include "support/Memory.h"
#include "support/Zip.h"

#include <hdf5.h>

#include <array>
#include <cstring>

namespace tensmith::keras {
namespace {

/// What the child sends. Each is followed by the fields named; datasets and attributes belong to the latest entry.
enum class Record : uint8_t {
  Entry,     // path
  Placed,    // type, rank, sizes, offset in the file
  Decoded,   // type, rank, sizes, bytes
  Attribute, // name, count, strings
};

/// A failure of the library, with the innermost cause on its stack.
[[noreturn]] void damaged() {
  std::string cause;
  const auto note = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note, &cause);
  fail("its HDF5 data is damaged ({})", cause);
}

template <class Status>
Status checked(Status status) {
  if (status < 0) damaged();
  return status;
}

class Handle {
public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; } // NOLINT(google-explicit-constructor): it stands for the identifier

private:
  hid_t id_;
};

/// The library would copy the image, but these callbacks lend it.
hid_t openImage(llvm::StringRef bytes) {
  void* image = const_cast<char*>(bytes.data());
  H5FD_file_image_callbacks_t lend{
      .image_malloc = [](size_t, H5FD_file_image_op_t, void* start) { return start; },
      .image_memcpy = [](void* to, const void*, size_t, H5FD_file_image_op_t, void*) { return to; },
      .image_realloc = [](void*, size_t, H5FD_file_image_op_t, void*) -> void* { return nullptr; },
      .image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; },
      .udata_copy = [](void* start) { return start; },
      .udata_free = [](void*) -> herr_t { return 0; },
      .udata = image};
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 1, false));
  checked(H5Pset_file_image_callbacks(access, &lend));
  checked(H5Pset_file_image(access, image, bytes.size()));
  // An image needs a name that no file has.
  return checked(H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access));
}

/// Keras stores bfloat16 as two opaque bytes.
std::optional<DType> dtypeOf(hid_t type) {
  const H5T_class_t family = H5Tget_class(type);
  const auto size = static_cast<int64_t>(H5Tget_size(type));
  if (family == H5T_OPAQUE && size == 2) return DType::BF16;
  using enum DType;
  for (const DType candidate : {I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64})
    if (sizeOf(candidate) == size && family == (isFloat(candidate) ? H5T_FLOAT : H5T_INTEGER) &&
        (isFloat(candidate) || isSigned(candidate) == (H5Tget_sign(type) == H5T_SGN_2)))
      return candidate;
  return std::nullopt;
}

/// The child's side.
class Lister {
public:
  Lister(llvm::StringRef bytes, llvm::raw_ostream& out)
      : bytes_(bytes), out_(out), allowance_(bytes.size() * kMaxDeflateRatio) {}

  void run() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    checked(H5PLset_loading_state(0));
    const hid_t file = openImage(bytes_);
    listObject(file, ".");
    for (const std::string& path : pathsIn(file)) listObject(file, path);
  }

private:
  template <class Number>
  void send(Number number) {
    const auto word = static_cast<int64_t>(number);
    out_.write(reinterpret_cast<const char*>(&word), sizeof word);
  }

  void sendText(llvm::StringRef text) {
    send(text.size());
    out_ << text;
  }

  /// The visit follows only hard links, which stay within the file.
  static std::vector<std::string> pathsIn(hid_t file) {
    using Links = std::vector<std::pair<std::string, H5L_type_t>>;
    Links links;
    const auto note = [](hid_t, const char* path, const H5L_info_t* link, void* all) -> herr_t {
      static_cast<Links*>(all)->emplace_back(path, link->type);
      return 0;
    };
    checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note, &links));
    std::vector<std::string> paths;
    for (const auto& [path, type] : links) {
      if (type != H5L_TYPE_HARD)
        fail("'{}' is {}, and links are not followed", path,
             type == H5L_TYPE_SOFT ? "a symbolic link" : "a link to another file");
      paths.push_back(path);
    }
    return paths;
  }

  void listObject(hid_t file, const std::string& path) {
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    send(Record::Entry);
    sendText(path == "." ? "" : path);
    if (H5Iget_type(object) == H5I_DATASET) return listDataset(object, path);
    std::vector<std::string> names;
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* all) -> herr_t {
      static_cast<std::vector<std::string>*>(all)->emplace_back(name);
      return 0;
    };
    checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
    for (const std::string& name : names) listAttribute(object, name);
  }

  void listAttribute(hid_t object, const std::string& name) {
    const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING) return;
    const size_t count = checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))));
    const size_t width = H5Tget_size(type);
    if (width == 0 || count > bytes_.size() / width) fail("its attribute '{}' is larger than the file", name);
    std::vector<char> storage(count * width + 1);
    checked(H5Aread(attribute, type, storage.data()));
    const bool pointers = H5Tis_variable_str(type) > 0;
    send(Record::Attribute);
    sendText(name);
    send(count);
    for (size_t index = 0; index < count; ++index) {
      const char* field = &storage[index * width];
      sendText(pointers ? *reinterpret_cast<const char* const*>(field)
                        : llvm::StringRef(field, width).split('\0').first);
    }
  }

  static void requireSelfContained(hid_t creation, const std::string& path) {
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0)
      fail("the data of '{}' lies in other files, which are not read", path);
    for (int index = 0; index < checked(H5Pget_nfilters(creation)); ++index) {
      const H5Z_filter_t filter = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
      if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32)
        fail("'{}' is compressed by HDF5 filter {}, but only gzip is read", path, filter);
    }
  }

  void listDataset(hid_t dataset, const std::string& path) {
    requireSelfContained(Handle(H5Dget_create_plist(dataset)), path);
    const Handle type(H5Dget_type(dataset));
    const Handle space(H5Dget_space(dataset));
    const std::optional<DType> dtype = dtypeOf(type);
    if (!dtype || H5Sget_simple_extent_type(space) == H5S_NULL) return;
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const Shape shape(sizes.begin(), sizes.begin() + checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr)));
    const size_t byteSize = elementCount(shape) * sizeOf(*dtype);
    if (byteSize > 0 && H5Dget_storage_size(dataset) == 0) return;
    if (byteSize > allowance_)
      fail("'{}' claims {} bytes, more than a file of {} can hold", path, byteSize, bytes_.size());
    allowance_ -= byteSize;

    const bool swapped = H5Tget_order(type) == H5T_ORDER_BE;
    const haddr_t offset = swapped ? HADDR_UNDEF : H5Dget_offset(dataset);
    std::string decoded;
    if (offset == HADDR_UNDEF && byteSize > 0) {
      const Handle wanted(H5Tcopy(type));
      if (swapped) checked(H5Tset_order(wanted, H5T_ORDER_LE));
      // The listing has it too, and then the tensor.
      requireMemory(2 * static_cast<int64_t>(byteSize), "two copies of a dataset");
      decoded.resize(byteSize);
      checked(H5Dread(dataset, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, decoded.data()));
    }
    send(offset == HADDR_UNDEF ? Record::Decoded : Record::Placed);
    send(*dtype);
    send(shape.size());
    for (const int64_t size : shape) send(size);
    offset == HADDR_UNDEF ? sendText(decoded) : send(offset);
  }

  llvm::StringRef bytes_;
  llvm::raw_ostream& out_;
  /// How many more bytes the datasets may hold.
  size_t allowance_;
};

[[noreturn]] void libraryFailed() { fail("its HDF5 data is damaged (the library cannot get through it)"); }

std::string listInChild(llvm::StringRef bytes) {
  std::optional<std::string> listing = outputOfChild({bytes.size(), 2 * kMaxDeflateRatio * bytes.size()},
                                                     [&](llvm::raw_ostream& out) { Lister(bytes, out).run(); });
  if (!listing) libraryFailed();
  return std::move(*listing);
}

/// The parent's side.
class Listing {
public:
  explicit Listing(llvm::StringRef bytes) : whole_(listInChild(bytes)), rest_(whole_) {}

  bool empty() const { return rest_.empty(); }

  int64_t number() {
    int64_t word = 0;
    std::memcpy(&word, take(sizeof word).data(), sizeof word);
    return word;
  }

  llvm::StringRef text() { return take(number()); }

  Tensor tensor(Record record, llvm::StringRef file, const std::shared_ptr<const void>& owner) {
    const auto type = static_cast<DType>(number());
    Shape shape;
    for (int64_t rank = number(); rank > 0; --rank) shape.push_back(number());
    const size_t size = elementCount(shape) * sizeOf(type);
    const llvm::StringRef data = record == Record::Placed ? file.substr(number(), size) : text();
    if (data.size() != size) fail("its HDF5 data is damaged (a dataset of {} bytes passes the end)", size);
    if (record == Record::Placed && owner)
      return Tensor::over(type, shape, {reinterpret_cast<const std::byte*>(data.data()), size}, owner);
    Tensor copy(type, shape);
    std::memcpy(copy.data(), data.data(), size);
    return copy;
  }

private:
  llvm::StringRef take(size_t count) {
    if (count > rest_.size()) libraryFailed();
    return std::exchange(rest_, rest_.drop_front(count)).take_front(count);
  }

  std::string whole_;
  llvm::StringRef rest_;
};

/// Keras on Windows has joined paths with backslashes.
std::string withSlashes(llvm::StringRef path) {
  std::string text = path.str();
  llvm::replace(text, '\\', '/');
  return text;
}

} // namespace

bool isHdf5(llvm::StringRef bytes) { return bytes.starts_with("\x89HDF\r\n\x1a\n"); }

Hdf5::Hdf5(llvm::StringRef bytes, const std::shared_ptr<const void>& owner) {
  Listing listing(bytes);
  Entry* latest = &entries_[""];
  while (!listing.empty()) {
    const auto record = static_cast<Record>(listing.number());
    if (record == Record::Entry) {
      latest = &entries_[withSlashes(listing.text())];
    } else if (record == Record::Attribute) {
      std::vector<std::string>& strings = latest->attributes[listing.text().str()];
      for (int64_t count = listing.number(); count > 0; --count) strings.push_back(listing.text().str());
    } else {
      latest->tensor = listing.tensor(record, bytes, owner);
    }
  }
}

std::vector<std::string> Hdf5::children(llvm::StringRef path) const {
  const std::string prefix = path.empty() ? "" : path.str() + "/";
  std::set<std::string> names;
  for (auto entry = entries_.upper_bound(prefix); entry != entries_.end() && entry->first.starts_with(prefix); ++entry)
    names.insert(llvm::StringRef(entry->first).drop_front(prefix.size()).split('/').first.str());
  return {names.begin(), names.end()};
}

Tensor Hdf5::dataset(llvm::StringRef path) const {
  const auto entry = entries_.find(withSlashes(path));
  if (entry == entries_.end()) fail("the weight '{}' is missing", path);
  if (!entry->second.tensor) fail("the weight '{}' holds no real numbers", path);
  return entry->second.tensor;
}

llvm::ArrayRef<std::string> Hdf5::attribute(llvm::StringRef path, llvm::StringRef name) const {
  const auto entry = entries_.find(withSlashes(path));
  if (entry == entries_.end()) return {};
  const auto found = entry->second.attributes.find(name);
  if (found == entry->second.attributes.end()) return {};
  return found->second;
}

} // namespace tensmith::keras
