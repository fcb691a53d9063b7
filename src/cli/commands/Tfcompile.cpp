// tensmith tfcompile, and tensmith saved_model_cli aot_compile_cpu
#include "aot/Tfcompile.h"

#include "cli/commands/Compiling.h"
#include "support/Text.h"

#include <llvm/Support/Path.h>
#include <llvm/TargetParser/Triple.h>

namespace tensmith::cli {
namespace {

/// TensorFlow's code takes its threads from the program, and ours must know how many there will be.
constexpr int64_t kUsualThreads = 4;

struct DropInArguments : Arguments {
  std::string className, triple = "x86_64-pc-linux", cpu, features, entryPoint;
  std::string header = "out.h", object = "out_model.o", metadata = "out_helper.o";

  void declareShared(Flags& flags) {
    flags.text("--cpp_class", "NAME", className, "The C++ class, as in app::Net");
    flags.text("--target_triple", "TRIPLE", triple, "The system (default: x86_64-pc-linux)");
    flags.text("--target_cpu", "NAME", cpu, "The processor (default: any, with faster code for AVX2 on x86)");
    declareThreads(flags);
  }

  aot::CompileOptions compileOptions() const {
    if (className.empty()) throw UsageError("--cpp_class is required");
    aot::CompileOptions chosen{
        .platform = {.target = triple.empty() ? "x86_64-pc-linux" : triple, .features = features},
        .prefix = parseClassName(className).prefix()};
    if (!entryPoint.empty() && !aot::isIdentifier(entryPoint))
      throw UsageError(format("--entry_point must be an identifier, but is '{}'", entryPoint));
    if (!entryPoint.empty()) chosen.prefix = entryPoint;
    if (!cpu.empty())
      chosen.platform.cpus = {cpu};
    else if (features.empty() && llvm::Triple(chosen.platform.target).isX86())
      chosen.platform.cpus = {"x86-64", "x86-64-v3"};
    checkPlatform(chosen.platform);
    return chosen;
  }

  /// All that a program needs is in the first object, but its build links the second too.
  void write(const aot::Compilation& done, const aot::CompileOptions& chosen,
             std::vector<std::pair<std::string, llvm::StringRef>> files = {}) const {
    const std::string text =
        aot::headerFor(done.manifest, {parseClassName(className), /*tensorflowNames=*/true, done.readOnlyVariables});
    const std::string empty = aot::emptyObject(chosen.platform);
    files.insert(files.end(), {{object, done.binary}, {metadata, empty}, {header, text}});
    writeFiles(files);
  }
};

struct TfcompileArguments : DropInArguments {
  std::string config;
  bool dumpFetchNodes = false, programShape = false, nameToIndex = false;
};

void tfcompile(const TfcompileArguments& arguments) {
  if (arguments.programShape)
    throw UsageError("--gen_program_shape needs XLA's protocol buffers; the class has argN_count() and its kin");
  const std::optional<aot::CompileOptions> options =
      arguments.dumpFetchNodes ? std::nullopt : std::optional(arguments.compileOptions());
  if (options && arguments.model.empty()) throw UsageError("--graph is required");
  const auto config = graphdef::Config::read(*decodeText(MappedFile::open(arguments.config)));
  if (!options) {
    std::set<std::string> nodes;
    for (const graphdef::Config::Item& fetch : config.fetches) nodes.insert(fetch.node);
    llvm::outs() << llvm::join(nodes, ",");
    return;
  }
  driver::Model model(arguments.model, arguments.options);
  arguments.write(aot::compileByConfig(model, config, *options), *options);
}

struct SavedModelArguments : DropInArguments {
  std::string command, prefix, tags, variables, multithreading;
};

std::vector<std::string> splitList(llvm::StringRef list) {
  std::vector<std::string> items;
  for (const llvm::StringRef item : llvm::split(list, ','))
    if (!item.empty()) items.push_back(item.str());
  return items;
}

void compileSavedModel(SavedModelArguments& arguments) {
  if (arguments.command != "aot_compile_cpu")
    throw UsageError(format("only aot_compile_cpu is offered here; for '{}', see 'tensmith show' and 'tensmith run'",
                            arguments.command));
  const aot::CompileOptions options = arguments.compileOptions();
  arguments.options.loading.tags = splitList(arguments.tags);
  const bool threaded = !llvm::is_contained({"", "f", "false", "0"}, llvm::StringRef(arguments.multithreading).lower());
  if (threaded && arguments.options.threads == 1) arguments.options.threads = kUsualThreads;
  arguments.header = arguments.prefix + ".h";
  arguments.object = arguments.prefix + ".o";
  arguments.metadata = arguments.prefix + "_metadata.o";
  const llvm::StringRef variables =
      llvm::StringRef(arguments.variables).equals_insensitive("all") ? "*" : arguments.variables.c_str();
  driver::Model model(arguments.model, arguments.options);
  const llvm::StringRef folder = llvm::sys::path::parent_path(arguments.prefix);
  const std::string makefile = format("INC =\nLIB = -L{}\nCXXFLAGS ={}\n", folder.empty() ? "." : folder,
                                      arguments.options.threads > 1 ? " -pthread" : "");
  arguments.write(aot::compileSignature(model, arguments.signature, splitList(variables), options), options,
                  {{arguments.prefix + "_makefile.inc", makefile}});
}

} // namespace

Action declareTfcompile(Flags& flags) {
  auto& arguments = flags.keep<TfcompileArguments>();
  arguments.options.cache = false;
  flags.text("--graph", "FILE", arguments.model, "A GraphDef, as .pb or .pbtxt");
  flags.text("--config", "FILE", arguments.config, "The feeds, fetches and variables").required();
  arguments.declareShared(flags);
  flags.text("--target_features", "LIST", arguments.features, "Changes to the processor's features, as in +avx2,+fma");
  flags.text("--entry_point", "NAME", arguments.entryPoint,
             "Starts the names of the object's functions (default: after the class)");
  flags.text("--out_header", "FILE", arguments.header, "The header (default: out.h)");
  flags.text("--out_function_object", "FILE", arguments.object, "The object (default: out_model.o)");
  flags.text("--out_metadata_object", "FILE", arguments.metadata,
             "A second object, which is empty (default: out_helper.o)");
  flags.flag("--gen_name_to_index", arguments.nameToIndex, "Has no effect: LookupArgIndex and its kin always work");
  flags.flag("--gen_program_shape", arguments.programShape, "Not offered");
  flags.flag("--dump_fetch_nodes", arguments.dumpFetchNodes, "Only print the fetched nodes, between commas");
  flags.examples({"tensmith tfcompile --graph=frozen.pb --config=graph.config.pbtxt --cpp_class=app::Net"});
  return [&arguments] { tfcompile(arguments); };
}

Action declareSavedModelCli(Flags& flags) {
  auto& arguments = flags.keep<SavedModelArguments>();
  arguments.options.cache = false;
  flags.text("COMMAND", "", arguments.command, "aot_compile_cpu").required();
  flags.text("--dir", "DIR", arguments.model, "The SavedModel").required();
  flags.text("--tag_set", "TAGS", arguments.tags, "Those of its graph, between commas (default: serve)");
  flags.text("--signature_def_key", "KEY", arguments.signature, "The signature (default: serving_default)");
  flags.text("--output_prefix", "PATH", arguments.prefix, "Write PATH.h, PATH.o, PATH_metadata.o and PATH_makefile.inc")
      .required();
  arguments.declareShared(flags);
  flags.text("--checkpoint_path", "PREFIX", arguments.options.loading.checkpoint, "Other values for the variables");
  flags.text("--variables_to_feed", "NAMES", arguments.variables,
             "The variables that are not frozen, between commas; or all");
  flags.text("--multithreading", "BOOL", arguments.multithreading,
             "Whether to use 4 threads, unless --threads says how many");
  flags.examples({"tensmith saved_model_cli aot_compile_cpu --dir saved_model --tag_set serve --output_prefix out/net "
                  "--cpp_class Net"});
  return [&arguments] { compileSavedModel(arguments); };
}

} // namespace tensmith::cli
