// A shared library that `compile` made, loaded into this process with one instance of its state.
#pragma once

#include "driver/source/Frontend.h"
#include "driver/source/Manifest.h"
#include "driver/source/Profile.h"
#include "runtime/ThreadPool.h"
#include "runtime/carried/Library.h"

namespace tensmith::driver {

class Library final : public Frontend {
public:
  static constexpr llvm::StringLiteral kFormat = "library";
  /// Whether it is ELF, and so nothing else.
  static bool recognizes(const MappedFile& file);
  static std::unique_ptr<Frontend> open(Source& source);
  /// Reads the manifest. None of the file's code is loaded until something is to run.
  /// With `fromMemory`, that code is the file's content, whatever has become of its path.
  Library(const File& file, bool fromMemory);
  ~Library() override;

  llvm::StringRef dialect() const override { return "library"; }
  /// Throws, for whatever needs the graph.
  [[noreturn]] void refuse() const;
  passes::OwnedModule edge(const Request&) override { refuse(); }
  passes::OwnedModule import(const Request&) override { refuse(); }
  std::vector<std::string> separateSignatures() override;
  std::vector<Fact> facts(llvm::StringRef signature) override;

  const Manifest& manifest() const { return manifest_; }
  /// A dimension is free where it is a batch, or differs among the shapes that were compiled.
  Signature signatureOf(const Request& request) const;
  void resetState();
  std::vector<NamedTensor> savedState() const;
  void restoreState(llvm::ArrayRef<NamedTensor> values);

  /// One entry with its buffers. The library must outlive it.
  class Call {
  public:
    /// Throws unless the signature was compiled for the shapes of `inputs`.
    Call(Library& library, const Request& request, Tensors inputs);

    void run(int64_t times);
    /// One run on other inputs of the same types. The outputs are copied out.
    void runOn(llvm::ArrayRef<void*> inputs, llvm::ArrayRef<void*> outputs);
    const Tensors& outputs() const { return outputs_; }
    Profile profile() const;

  private:
    Library& library_;
    size_t entry_ = 0;
    int64_t batch_ = 1;
    /// The inputs, the variables and all outputs.
    Tensors buffers_;
    std::vector<void*> addresses_;
    Tensors outputs_;
  };

private:
  /// The positions of a signature's entries.
  std::vector<size_t> entriesOf(llvm::StringRef signature) const;
  void load();
  /// A path at which the system's loader finds the code.
  std::string pathOfCode();
  template <class Function>
  Function* exported(llvm::StringRef name) const;

  std::string path_;
  /// Only if the code comes from memory: the content, and once it is loaded, a nameless file that holds it.
  File content_;
  int descriptor_ = -1;
  Manifest manifest_;
  void* handle_ = nullptr;
  decltype(tensmith_invoke)* invoke_ = nullptr;
  uint32_t fingerprint_;
  loader::Region arena_;
  Tensors variables_;
  std::optional<runtime::ThreadPool> pool_;
  runtime::Context context_{};
};

} // namespace tensmith::driver
