// XlaCallModule, in which jax2tf and Keras's JAX backend wrap a whole module of StableHLO.
#include "dialects/stablehlo/Bytecode.h"
#include "import/stablehlo/Importer.h"
#include "import/tensorflow/Table.h"

namespace tensmith::import::flow {
namespace {

mlir::OwningOpRef<mlir::ModuleOp> moduleOf(Node& node) {
  try {
    return hlo::readPortable(node.textOption("module"), node.ir.getContext());
  } catch (const Error& error) {
    throw Unsupported(error.what());
  }
}

void callModule(Node& node) {
  if (const auto sizes = mlir::dyn_cast_if_present<mlir::ArrayAttr>(node.option("dim_args_spec"));
      sizes && !sizes.empty())
    unsupported("it is of a version that passes dimensions as arguments; export it again with a newer JAX");
  const mlir::OwningOpRef<mlir::ModuleOp> module = moduleOf(node);
  auto main = module.get().lookupSymbol<mlir::func::FuncOp>("main");
  if (!main) fail("its module has no function 'main'");
  Values arguments = node.inputs();
  // A module for several platforms first takes the index of the one that runs it.
  const auto platforms = mlir::dyn_cast_if_present<mlir::ArrayAttr>(node.option("platforms"));
  if (platforms && platforms.size() > 1 && main.getNumArguments() > 0) {
    const auto* cpu = llvm::find(platforms, node.ir.getStringAttr("CPU"));
    const int64_t index = cpu == platforms.end() ? 0 : cpu - platforms.begin();
    arguments.insert(arguments.begin(), node.integer(index, hub::dtypeOf(main.getArgumentTypes()[0])));
  }
  node.setResults(xla::Importer(*module).inlineFunction(main, node, arguments));
}

constexpr OpRow kRows[] = {{"XlaCallModule", callModule}};

} // namespace

Family xlaCallOps() { return kRows; }

} // namespace tensmith::import::flow
