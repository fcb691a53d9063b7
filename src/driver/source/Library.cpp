#include "driver/source/Library.h"

#include "driver/source/Options.h"
#include "driver/source/Seal.h"
#include "driver/source/Source.h"
#include "support/ErrorKinds.h"
#include "support/Memory.h"

#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/Errno.h>
#include <llvm/TargetParser/Host.h>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tensmith::driver {
namespace {

using Entry = Manifest::Entry;
using Buffer = Manifest::Buffer;

llvm::StringRef manifestOf(const MappedFile& file) {
  auto object = llvm::object::ObjectFile::createELFObjectFile({file.text(), "library"});
  if (!object) fail("it is damaged: {}", llvm::toString(object.takeError()));
  if ((*object)->isRelocatableObject())
    fail("it is an object file; for one that can be loaded, compile with -o NAME.so");
  for (const llvm::object::SectionRef section : (*object)->sections())
    if (llvm::expectedToOptional(section.getName()) == Manifest::kSection)
      if (const std::optional<llvm::StringRef> content = llvm::expectedToOptional(section.getContents()))
        return *content;
  fail("it is a program or a library that 'tensmith compile' did not make");
}

Shape shapeFor(const Buffer& buffer, int64_t batch) {
  Shape shape = *buffer.port.shape;
  if (buffer.batched) shape[0] = batch == kFree ? kFree : shape[0] * batch;
  return shape;
}

void cover(std::vector<Port>& ports, llvm::ArrayRef<Buffer> buffers) {
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    const Shape shape = shapeFor(buffer, kFree);
    if (index == ports.size()) ports.emplace_back(buffer.port).shape = shape;
    std::optional<Shape>& covering = ports[index].shape;
    if (covering && covering->size() != shape.size()) covering.reset();
    for (size_t axis = 0; covering && axis < shape.size(); ++axis)
      if ((*covering)[axis] != shape[axis]) (*covering)[axis] = kFree;
  }
}

/// The positions of the requested outputs among the entry's.
std::vector<size_t> chosenOutputs(const Entry& entry, const Request& request) {
  std::vector<size_t> chosen(request.outputs.empty() ? entry.outputs.size() : 0);
  std::iota(chosen.begin(), chosen.end(), 0);
  for (const std::string& name : request.outputs) {
    size_t index = 0;
    while (index < entry.outputs.size() && !llvm::is_contained(entry.outputs[index].port.names, name) &&
           name != format("result{}", index))
      ++index;
    const auto quoted = [](const Buffer& output) { return format("'{}'", output.port.name()); };
    if (index == entry.outputs.size())
      failWith<NameError>("the library has no output '{}'; it was compiled with {}", name,
                          llvm::join(llvm::map_to_vector(entry.outputs, quoted), ", "));
    chosen.push_back(index);
  }
  return chosen;
}

/// The batch for which the entry takes these inputs, if there is one.
std::optional<int64_t> batchOf(const Entry& entry, const Tensors& inputs) {
  int64_t batch = 1;
  for (const auto [buffer, input] : llvm::zip(entry.inputs, inputs))
    if (buffer.batched && input.rank() > 0) batch = input.shape()[0];
  for (const auto [buffer, input] : llvm::zip(entry.inputs, inputs))
    if (input.shape() != ShapeRef(shapeFor(buffer, batch))) return std::nullopt;
  return batch;
}

std::string describeShapes(const Entry& entry) {
  const auto shape = [](const Buffer& input) {
    return format("{}={}", input.port.name(), toString(shapeFor(input, kFree)));
  };
  return llvm::join(llvm::map_to_vector(entry.inputs, shape), " ");
}

} // namespace

bool Library::recognizes(const MappedFile& file) { return file.text().starts_with("\177ELF"); }

std::unique_ptr<Frontend> Library::open(Source& source) {
  return std::make_unique<Library>(source.files().front(), /*fromMemory=*/!source.loading().files.empty());
}

Library::Library(const File& file, bool fromMemory) : path_(file->path()), content_(fromMemory ? file : nullptr) {
  try {
    manifest_ = Manifest::fromJson(manifestOf(*file));
    fingerprint_ = manifest_.fingerprint();
    if (manifest_.threads < 1 || manifest_.threads > kMaxThreads) fail("it asks for {} threads", manifest_.threads);
    checkSeal(file->text());
  } catch (const Error& error) {
    fail("cannot use '{}': {}", path_, error.what());
  }
}

Library::~Library() {
  if (handle_ != nullptr) dlclose(handle_);
  // The loader knows a library by its path, so no other may get this one sooner.
  if (descriptor_ >= 0) close(descriptor_);
}

void Library::refuse() const {
  fail("'{}' is compiled code, which can only be run, timed as a whole and shown; give the model that it was made from",
       path_);
}

std::vector<std::string> Library::separateSignatures() {
  std::vector<std::string> keys;
  for (const Entry& entry : manifest_.entries)
    if (!llvm::is_contained(keys, entry.signature)) keys.push_back(entry.signature);
  return keys;
}

std::vector<Fact> Library::facts(llvm::StringRef signature) {
  if (signature.empty())
    return {{"target", manifest_.triple},
            {"processors", llvm::join(manifest_.cpus, ", ")},
            {"threads", std::to_string(manifest_.threads)},
            {"packed weights", format("{} bytes", manifest_.weightBytes)}};
  std::vector<Fact> facts;
  for (const size_t index : entriesOf(signature))
    facts.push_back({"compiled for", format("{}, with an arena of {} bytes", describeShapes(manifest_.entries[index]),
                                            manifest_.entries[index].arenaBytes)});
  return facts;
}

std::vector<size_t> Library::entriesOf(llvm::StringRef signature) const {
  const std::string key = signature.empty() ? manifest_.entries.front().signature : signature.str();
  std::vector<size_t> positions;
  std::set<std::string> others;
  for (const auto [index, entry] : llvm::enumerate(manifest_.entries))
    entry.signature == key ? positions.push_back(index) : void(others.insert(format("'{}'", entry.signature)));
  if (positions.empty())
    failWith<NameError>("'{}' has no signature '{}'; it was compiled with {}", path_, key, llvm::join(others, ", "));
  return positions;
}

Signature Library::signatureOf(const Request& request) const {
  const std::vector<size_t> entries = entriesOf(request.signature);
  const Entry& first = manifest_.entries[entries.front()];
  Signature signature{.key = first.signature};
  std::vector<Port> outputs;
  for (const size_t index : entries) {
    cover(signature.inputs, manifest_.entries[index].inputs);
    cover(outputs, manifest_.entries[index].outputs);
  }
  for (const size_t index : chosenOutputs(first, request)) signature.outputs.push_back(outputs[index]);
  return signature;
}

template <class Function>
Function* Library::exported(llvm::StringRef name) const {
  const std::string symbol = format("{}_{}", manifest_.prefix, name);
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr) fail("'{}' lacks the function {}", path_, symbol);
  return reinterpret_cast<Function*>(address);
}

std::string Library::pathOfCode() {
  // A name without a slash would be looked for in the system's folders.
  if (!content_) return std::filesystem::absolute(path_);
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = memfd_create("tensmith", MFD_CLOEXEC);
  for (llvm::StringRef rest = content_->text(); !rest.empty();) {
    const ssize_t written = descriptor_ < 0 ? -1 : write(descriptor_, rest.data(), rest.size());
    if (written < 0) fail("cannot load '{}' from memory: {}", path_, llvm::sys::StrError());
    rest = rest.drop_front(written);
  }
  return format("/proc/self/fd/{}", descriptor_);
}

void Library::load() {
  if (invoke_ != nullptr) return;
  if (const llvm::Triple host(llvm::sys::getProcessTriple());
      llvm::Triple(manifest_.triple).getArch() != host.getArch())
    fail("'{}' is compiled for {}, but this machine is {}", path_, manifest_.triple, host.getArchName());
  if (handle_ == nullptr) handle_ = dlopen(pathOfCode().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail("cannot load '{}': {}", path_, dlerror());
  if (const int status = exported<decltype(tensmith_check_cpu)>("check_cpu")())
    fail("cannot run '{}': {}", path_, exported<decltype(tensmith_message)>("message")(status));
  const int64_t arenaBytes = std::ranges::max(manifest_.entries, {}, &Entry::arenaBytes).arenaBytes;
  requireMemory(arenaBytes, "an arena");
  arena_ = loader::Region::forProgram(arenaBytes, /*guarded=*/false);
  context_.arena = arena_.data();
  if (manifest_.hasPool) pool_.emplace(manifest_.threads).serve(context_);
  for (const Buffer& variable : manifest_.variables) variables_.emplace_back(variable.port.type, *variable.port.shape);
  resetState();
  invoke_ = exported<decltype(tensmith_invoke)>("invoke");
}

void Library::resetState() {
  for (const auto [index, variable] : llvm::enumerate(variables_))
    exported<decltype(tensmith_initialize)>("initialize")(fingerprint_, index, variable.data());
}

std::vector<NamedTensor> Library::savedState() const {
  std::vector<NamedTensor> values;
  for (const auto [buffer, value] : llvm::zip(manifest_.variables, variables_))
    values.push_back({buffer.port.name(), value.clone()});
  return values;
}

void Library::restoreState(llvm::ArrayRef<NamedTensor> values) {
  if (!values.empty()) load();
  resetState();
  for (const auto [buffer, variable] : llvm::zip(manifest_.variables, variables_)) {
    const NamedTensor* saved = std::ranges::find(values, buffer.port.name(), &NamedTensor::name);
    if (saved == values.end()) continue;
    if (!TensorType::of(variable).matches(saved->tensor))
      failWith<TypeError>("the variable '{}' is {}, but the saved state has {} for it", saved->name,
                          variable.describe(), saved->tensor.describe());
    llvm::copy(saved->tensor.bytes(), variable.data());
  }
}

Library::Call::Call(Library& library, const Request& request, Tensors inputs)
    : library_(library), buffers_(std::move(inputs)) {
  const std::vector<Entry>& entries = library.manifest_.entries;
  const std::vector<size_t> candidates = library.entriesOf(request.signature);
  const auto found = llvm::find_if(candidates, [&](size_t index) { return batchOf(entries[index], buffers_); });
  if (found == candidates.end())
    failWith<ShapeError>(
        "'{}' was not compiled for the shapes {}, but for {}", library.path_,
        llvm::join(llvm::map_to_vector(buffers_, [](const Tensor& input) { return toString(input.shape()); }), " "),
        llvm::join(llvm::map_to_vector(candidates, [&](size_t index) { return describeShapes(entries[index]); }),
                   "; and for "));
  const Entry& entry = entries[entry_ = *found];
  batch_ = *batchOf(entry, buffers_);
  library.load();
  llvm::append_range(buffers_, library.variables_);
  const size_t firstOutput = buffers_.size();
  for (const Buffer& output : entry.outputs) buffers_.emplace_back(output.port.type, shapeFor(output, batch_));
  for (const size_t index : chosenOutputs(entry, request)) outputs_.push_back(buffers_[firstOutput + index]);
  for (const Tensor& buffer : buffers_) addresses_.push_back(buffer.data());
}

void Library::Call::run(int64_t times) {
  for (; times > 0; --times)
    if (const int status =
            library_.invoke_(library_.fingerprint_, entry_, &library_.context_, batch_, addresses_.data()))
      throw Error(library_.exported<decltype(tensmith_message)>("message")(status));
}

void Library::Call::runOn(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs) {
  llvm::copy(inputs, addresses_.begin());
  run(1);
  for (const auto [own, given] : llvm::zip(outputs_, outputs)) llvm::copy(own.bytes(), static_cast<std::byte*>(given));
}

Profile Library::Call::profile() const {
  const Entry& entry = library_.manifest_.entries[entry_];
  return {.kernels = {{.summary = {.name = "library", .operations = entry.operations * batch_}}},
          .arenaBytes = entry.arenaBytes,
          .weightBytes = library_.manifest_.weightBytes};
}

} // namespace tensmith::driver
