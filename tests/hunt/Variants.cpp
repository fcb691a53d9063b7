#include "hunt/Variants.h"

#include "aot/Compile.h"
#include "codegen/Emulator.h"
#include "codegen/Targets.h"
#include "dialects/hub/Types.h"
#include "driver/convert/Convert.h"
#include "hunt/Departures.h"
#include "support/AtomicFile.h"

#include <llvm/Object/ObjectFile.h>

namespace tensmith::hunt {
namespace {

/// Runs a step that may refuse a model for a reason of the model's own.
template <class Step>
auto mayRefuse(Step step) {
  try {
    return step();
  } catch (const Error& error) {
    if (llvm::StringRef(error.what()).contains("invalid IR")) throw;
    throw Refusal(error.what());
  }
}

/// An exporter lists one for each node.
llvm::StringRef lastReasonIn(llvm::StringRef message) {
  return message.contains("): ") ? message.rsplit("): ").second : message;
}

/// One alone, all but one, or about half.
template <class Names>
std::set<std::string> drawDisabled(const Names& names, Dice& dice) {
  const auto one = dice.among(names);
  const int64_t mode = dice.below(4);
  std::set<std::string> disabled;
  for (const auto& name : names)
    if (mode == 0 ? name == one : mode == 1 ? name != one : dice.chance(0.5)) disabled.emplace(name);
  return disabled;
}

/// One for each instruction set that this processor runs, besides its own.
std::string drawProcessor(Dice& dice) {
  static const std::vector<std::string> runnable = [] {
    std::vector<std::string> names;
    if (Target::host().architecture == Architecture::X86)
      for (const char* name : {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "alderlake", "cascadelake"})
        if (Target::named("", name).missingOnHost().empty()) names.emplace_back(name);
    return names;
  }();
  return runnable.empty() ? "" : dice.among(runnable);
}

/// Emulators are slow to start, so they get a small share.
std::string drawTarget(Dice& dice) {
  if (Target::host().architecture != Architecture::X86) return "host";
  if (dice.chance(0.12))
    return dice.oneOf({"arm_neon", "arm_neon", "arm_dotprod", "arm_i8mm", "other_riscv", "other_wasm"});
  return dice.oneOf({"host", "x86_avx512", "x86_avx512", "x86_vnni", "other_compact"});
}

driver::Options driverOptions(const Case& subject, const Variant& variant, int64_t threads) {
  return {.fastRounding = subject.fastRounding,
          .threads = threads,
          .fold = variant.fold,
          .disabled = variant.disabled,
          .cache = false,
          .guarded = true};
}

Runs runModel(driver::Model& model, const Runs& inputs) {
  driver::Function function(model);
  Runs outputs;
  for (const Tensors& run : inputs) {
    std::vector<NamedTensor> named;
    for (const auto [index, input] : llvm::enumerate(run))
      if (const std::string name = format("x{}", index); function.signature().findInput(name))
        named.push_back({name, input});
    outputs.push_back(function(function.signature().arrange(named)));
  }
  return outputs;
}

/// TensorFlow 2.19's reference kernels define the results of such an op.
bool roundsIntegers(mlir::Operation* op) {
  return hub::hasQuantizedTypes(op) || (mlir::isa<hub::ResizeOp>(op) && isInteger(hub::dtypeOf(op->getResult(0))));
}

bool callsLibraries(const codegen::Program& program) {
  const auto object = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({program.object, "program"}));
  return llvm::any_of(object->symbols(), [](const llvm::object::SymbolRef& symbol) {
    const llvm::StringRef name = llvm::cantFail(symbol.getName());
    return (llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0 && !name.empty() &&
           name != "__stack_pointer";
  });
}

} // namespace

std::string Variant::kind() const {
  constexpr std::array kNames = {"oracle", "passes", "jit", "target", "library", "read back", "runtime"};
  const std::string name = kNames[static_cast<int>(way)];
  return subject.empty() ? name : name + " " + subject;
}

std::string Variant::describe() const {
  std::string text = kind();
  if (!fold) text += " --no-fold";
  if (threads) text += " --threads 2";
  for (const std::string& name : disabled) text += " --disable " + name;
  return tinyCaches ? text + " with tiny caches" : text;
}

std::vector<Variant> drawVariants(const Case& subject, uint64_t seed, llvm::StringRef dialect) {
  if (!dialect.empty()) return {{Way::Oracle}, {Way::ReadBack, dialect.str()}, {Way::Runtime, dialect.str()}};
  Dice dice(~seed);
  const bool isLarge = subject.has([](mlir::Operation* op) {
    return op->getNumResults() > 0 && hub::hasStaticShape(op->getResult(0)) &&
           elementCount(hub::shapeOf(op->getResult(0))) > 3000;
  });
  std::vector<Variant> variants{{Way::Oracle},
                                {.way = Way::Passes, .disabled = drawDisabled(passes::optimizationNames(), dice)},
                                {.way = Way::Jit, .threads = dice.chance(isLarge ? 0.5 : 0.02)}};
  if (dice.chance(0.35)) return variants;
  Variant other{dice.chance(0.12) ? Way::Library : dice.chance(isLarge ? 0.7 : 0.4) ? Way::Target : Way::Jit};
  if (other.way == Way::Target) other.subject = drawTarget(dice);
  if (other.way != Way::Target && dice.chance(0.6)) other.subject = drawProcessor(dice);
  if (dice.chance(other.subject.empty() && other.way == Way::Jit ? 1 : 0.4))
    other.disabled = drawDisabled(driver::optimizationNames(), dice);
  other.fold = dice.chance(0.8);
  other.threads = isLarge && dice.chance(0.4);
  other.tinyCaches = other.way == Way::Target && (other.subject == "host" || dice.chance(0.5));
  variants.push_back(other);
  return variants;
}

Oracle& Trial::oracle(Arithmetic arithmetic) {
  std::optional<Oracle>& slot = oracles_[static_cast<int>(arithmetic)];
  return slot ? *slot : slot.emplace(subject_, arithmetic);
}

std::string Trial::faultOf(const Variant& variant) {
  std::string fault;
  excuse_.clear();
  try {
    fault = compare(variant);
  } catch (const Refusal& refusal) {
    const Variant plain{variant.way, variant.exports() ? variant.subject : ""};
    setting_.tally(format("refused by {}: {}", plain.kind(), gistOf(lastReasonIn(refusal.what()))), 1);
  } catch (const std::exception& error) {
    fault = format("error: {}", error.what());
  }
  return !fault.empty() && isExcused(variant, fault) ? "" : fault;
}

bool Trial::isExcused(const Variant& variant, llvm::StringRef fault) {
  if (!variant.exports() || !setting_.excuses) return false;
  excuse_ = excuseFor({subject_, oracle(Arithmetic::Foreign).roundoff(), warnings_, variant.kind(), fault});
  return !excuse_.empty();
}

std::string Trial::compare(const Variant& variant) {
  Oracle& judge = oracle(variant.exports() ? Arithmetic::Foreign : Arithmetic::Ours);
  if (variant.way == Way::Oracle) return {};
  const Runs found = run(variant, 1);
  if (const std::string suspect = judge.faultIn(found, kFewSamples); !suspect.empty()) {
    const std::string fault = setting_.isHasty ? suspect : judge.faultIn(found, kManySamples);
    if (!fault.empty()) return "wrong: " + fault;
  }

  setting_.tally("compared: " + variant.kind(), 1);
  setting_.tally("elements: equal", std::exchange(judge.equal, 0));
  setting_.tally("elements: allowed up to 0.1% of the largest", std::exchange(judge.close, 0));
  setting_.tally("elements: allowed more", std::exchange(judge.loose, 0));
  for (const std::string& name : variant.disabled) setting_.tally("switched off: " + name, 1);
  if (!variant.fold) setting_.tally("switched off: fold", 1);
  if (!variant.threads ||
      (variant.way == Way::Target && !codegen::targetNamed(variant.subject).triple.starts_with("x86")))
    return {};
  setting_.tally("compared: two threads with one", 1);
  const std::string difference = differenceBetween(run(variant, 2), found);
  return difference.empty() ? "" : "threads differ: " + difference;
}

Runs Trial::run(const Variant& variant, int64_t threads) {
  switch (variant.way) {
  case Way::Passes: return runPasses(variant);
  case Way::Target: return runForTarget(variant, threads);
  case Way::Library: return runLibrary(variant, threads);
  case Way::ReadBack:
  case Way::Runtime: return runExport(variant);
  default: break;
  }
  driver::Options options = driverOptions(subject_, variant, threads);
  options.cpu = variant.subject;
  driver::Model model(*subject_.module, options);
  return runModel(model, subject_.inputs);
}

Runs Trial::runPasses(const Variant& variant) {
  passes::Options options = subject_.passOptions();
  options.disabled = variant.disabled;
  return Specialized(subject_,
                     [&](mlir::ModuleOp module) {
                       for (const passes::Pass& pass : passes::pipeline()) {
                         const mlir::OperationFingerPrint before(module);
                         passes::runPipeline(module, options,
                                             [&](const passes::Pass& other) { return &other == &pass; });
                         if (pass.role == passes::Role::Optimization && before != mlir::OperationFingerPrint(module))
                           setting_.tally("rewrote: " + pass.name.str(), 1);
                       }
                     })
      .run();
}

Runs Trial::runForTarget(const Variant& variant, int64_t threads) {
  codegen::Options options{
      .target = codegen::targetNamed(variant.subject), .threads = threads, .disabled = variant.disabled};
  Target& target = options.target;
  if (target.architecture == Architecture::X86 && !target.missingOnHost().empty())
    target = codegen::onHostInstructions(target);
  if (variant.tinyCaches) std::tie(target.level1Bytes, target.level2Bytes) = std::pair(1 << 10, 4 << 10);
  passes::Options lowering = subject_.passOptions();
  lowering.disabled = variant.disabled;
  lowering.fold = variant.fold;
  const Specialized program(subject_, [&](mlir::ModuleOp module) {
    passes::lowerForExecution(module, lowering);
    passes::splitIntoClusters(module, codegen::isCompilable, /*defer=*/false);
  });

  const auto pool = std::make_shared<runtime::ThreadPool>(threads);
  std::map<mlir::Operation*, codegen::Program> compiled;
  const auto call = [&](mlir::func::FuncOp function, llvm::ArrayRef<Tensor> arguments) -> std::optional<Tensors> {
    if (!function->hasAttr(passes::kCompiledAttribute)) return std::nullopt;
    auto [entry, isNew] = compiled.try_emplace(function);
    if (isNew) entry->second = codegen::compile(function, options);
    const codegen::Program& code = entry->second;
    for (const codegen::KernelSummary& kernel :
         isNew ? llvm::ArrayRef(code.kernels) : llvm::ArrayRef<codegen::KernelSummary>())
      setting_.tally("kernel: " + llvm::StringRef(kernel.name).take_while(llvm::isAlpha).str(), 1);
    const loader::Interface interface = loader::Interface::of(function);
    if (target.missingOnHost().empty())
      return loader::Executable(code, interface, {pool, /*guarded=*/true}).call(arguments);
    if (callsLibraries(code)) throw std::domain_error("the code calls the C library");
    return codegen::emulate(code, target, interface, arguments);
  };
  try {
    return program.run({.call = call});
  } catch (const std::domain_error& error) {
    throw Refusal(error.what());
  }
}

Runs Trial::runLibrary(const Variant& variant, int64_t threads) {
  driver::Model model(*subject_.module, driverOptions(subject_, variant, threads));
  const auto compile = [&](const driver::Request& request) {
    aot::CompileOptions options{
        .entries = aot::entriesFor(model, {}, request), .prefix = "model", .soname = "model.so"};
    if (!variant.subject.empty()) options.platform.cpus = {variant.subject};
    return aot::compile(model, options).binary;
  };
  const std::string path = setting_.folder + "/model.so";
  try {
    writeFile(path, compile({}));
  } catch (const Error&) {
    // Dimensions that cannot stay free get an entry for each run.
    driver::Request request;
    for (const Tensors& run : subject_.inputs)
      if (&run == &subject_.inputs.front() || shapesOf(run) != shapesOf(subject_.inputs.front()))
        for (const auto [index, input] : llvm::enumerate(run))
          request.feeds.push_back({format("x{}", index), Shape(input.shape())});
    writeFile(path, mayRefuse([&] { return compile(request); }));
  }
  driver::Model library(path, {.threads = threads, .cache = false});
  return runModel(library, subject_.inputs);
}

Runs Trial::runExport(const Variant& variant) {
  const llvm::StringRef dialect = variant.subject;
  if (subject_.fastRounding && dialect == "tfl") throw Refusal("fast rounding");
  const std::string path = setting_.folder + (dialect == "tfl"  ? "/model.tflite"
                                              : dialect == "tf" ? "/model.pb"
                                                                : "/model.mlir");
  driver::Options options = driverOptions(subject_, variant, 1);
  options.engine = driver::Engine::Reference;
  driver::Model model(*subject_.module, options);
  warnings_ =
      mayRefuse([&] { return driver::convert(model, path, {.dialect = dialect.str(), .verify = false}); }).warnings;
  if (variant.way == Way::ReadBack) {
    driver::Model written(path, options);
    return runModel(written, subject_.inputs);
  }
  const llvm::StringRef runtime = dialect == "tf"                ? "tensorflow"
                                  : dialect == "stablehlo"       ? "xla"
                                  : subject_.has(roundsIntegers) ? "reference"
                                                                 : "litert";
  return setting_.runtimes->run(runtime, path, subject_.inputs, subject_.entry().getNumResults());
}

} // namespace tensmith::hunt
