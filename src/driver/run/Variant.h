// An entry point specialised for one set of shapes, and the variants of an entry point that are kept in memory.
#pragma once

#include "driver/run/State.h"
#include "driver/source/Profile.h"

#include <llvm/ADT/MapVector.h>

#include <functional>
#include <list>
#include <map>

namespace tensmith::driver {

class Variants;
using OpTimes = llvm::DenseMap<mlir::Operation*, loader::KernelTime>;

/// Either one compiled program, or a module for the interpreter that calls compiled and deferred clusters.
class Variant {
public:
  explicit Variant(Compiled whole);
  /// `module` is lowered, and for the JIT split into clusters. `stage` is its subfolder of the dump.
  Variant(Compiler& compiler, HeldModule module, std::vector<size_t> variables, const Digest& key,
          const std::string& stage);
  ~Variant();

  /// Null unless everything is compiled.
  loader::Executable* whole() const { return whole_.get(); }
  /// The slots of the variables that follow the entry point's own arguments and results.
  llvm::ArrayRef<size_t> variables() const { return variables_; }

  /// Those of the entry point, then those of the variables. A size that depends on data is free.
  std::vector<Port> resultTypes() const;
  /// Leaves the arguments as they are. Results may share storage with them, with each other and with constants.
  Tensors call(llvm::ArrayRef<Tensor> arguments);

  void addTo(Profile& profile) const;
  void clearTimes();

private:
  std::optional<Tensors> callCluster(mlir::func::FuncOp callee, llvm::ArrayRef<Tensor> arguments);

  std::shared_ptr<loader::Executable> whole_;
  std::vector<size_t> variables_;
  HeldModule module_;
  mlir::func::FuncOp entry_;
  llvm::MapVector<mlir::Operation*, std::shared_ptr<loader::Executable>> compiled_;
  llvm::MapVector<mlir::Operation*, std::unique_ptr<Variants>> deferred_;
  bool timed_ = false;
  OpTimes times_;
};

class Variants {
public:
  /// Beyond this, the variant that was used longest ago is let go.
  static constexpr size_t kCapacity = 16;

  struct Origin {
    /// Gives the selected module for some inputs. It is not called while the cache has whole programs.
    std::function<HeldModule(llvm::ArrayRef<passes::Input>)> module;
    /// See passes::shapeDecidingInputs.
    std::vector<unsigned> decidingInputs;
    /// Whether those leave out inputs of which only some entries decide shapes.
    bool hasDecidingEntries = false;
    /// Whether the module, and with it the deciding inputs and the variables, may differ from one call to the next.
    bool dependsOnInputs = false;
    Digest key;
    /// Null for a deferred cluster, which has no variables and defers nothing further.
    State* state = nullptr;
    /// The subfolder of the dump.
    std::string stage;
  };

  Variants(Compiler& compiler, Origin origin) : compiler_(compiler), origin_(std::move(origin)) {}

  /// The variant for these inputs and the present state, from memory, the disk cache or the compiler. The inputs at
  /// the positions `blank` stand only for their shapes: if the value of one is needed, the result is null.
  std::shared_ptr<Variant> select(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank = {});
  /// The one that select() gave last, or null.
  Variant* latest() const { return recent_.empty() ? nullptr : recent_.front().variant.get(); }
  /// Whether that one serves all inputs of its shapes, whatever their values.
  bool latestIgnoresValues() const { return recent_.front().values.empty() && recent_.front().entries.empty(); }

private:
  /// What the module for some inputs needs besides them.
  struct Needs {
    /// Further inputs whose values decide the module. Only if there are none are its slots known.
    std::vector<unsigned> values;
    /// Empty, or passes::decidingEntries.
    std::vector<uint32_t> entries;
    State::Slots slots;
  };

  /// A variant with all that selected it.
  struct Choice {
    struct Entry {
      unsigned position;
      int64_t index, value;
    };

    std::vector<Shape> shapes;
    std::vector<std::pair<unsigned, Tensor>> values;
    std::vector<Entry> entries;
    std::vector<std::pair<size_t, Shape>> variables;
    std::shared_ptr<Variant> variant;
  };

  bool fits(const Choice& choice, llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank) const;
  std::shared_ptr<Variant> add(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank);
  /// `key` covers all that the module depends on.
  const Needs& needsOf(llvm::ArrayRef<passes::Input> inputs, const Digest& key);
  std::shared_ptr<Variant> build(llvm::ArrayRef<passes::Input> inputs, llvm::ArrayRef<Tensor> values,
                                 const Needs& needs, const Digest& key);

  Compiler& compiler_;
  Origin origin_;
  std::list<Choice> recent_;
  std::map<std::pair<uint64_t, uint64_t>, Needs> needs_;
  int64_t built_ = 0;
};

/// The ops of a module, split into clusters or not, that do work in the interpreter, with those of one source node
/// joined. `times` gives the time of each op.
std::vector<Profile::InterpretedOp> interpretedOps(mlir::ModuleOp module, const OpTimes& times = OpTimes());

} // namespace tensmith::driver
