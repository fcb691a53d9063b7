// The program tensmith-fuzz-text, which writes inputs as text. It needs no sanitizer.
//
//   tensmith-fuzz-text show FILE            a TFLite or GraphDef input as tests/fuzz/findings has it
//   tensmith-fuzz-text mlir FOLDER MODEL... each model in its own dialect and in the hub, as seeds
#include "formats/tensorflow/Graph.pb.h"
#include "formats/tensorflow/Messages.h"
#include "formats/tflite/Reader.h"
#include "fuzz/Exercise.h"
#include "fuzz/Tree.h"

#include <llvm/Support/Path.h>

namespace tensmith::fuzz {
namespace {

void show(const std::string& path) {
  const driver::File file = MappedFile::open(path);
  if (tflite::isTflite(file->bytes())) {
    llvm::outs() << toJson(fromTflite(file->text())) << "\n";
    return;
  }
  proto::GraphDef graph;
  graphdef::parseFile(*file, "GraphDef", graph);
  llvm::outs() << graphdef::toText(graph, /*oneLine=*/true) << "\n";
}

void writeMlir(llvm::StringRef folder, const std::string& path) {
  const auto write = [&](mlir::ModuleOp module, llvm::StringRef dialect) {
    std::error_code error;
    llvm::raw_fd_ostream file(tensmith::format("{}/{}-{}", folder, dialect, llvm::sys::path::filename(path)), error);
    module.print(file);
  };
  try {
    driver::Source source({MappedFile::open(path)}, sharedContext());
    write(source.edge()->get(), source.dialect());
    write(source.select({})->get(), "hub");
  } catch (const Error&) {
    // Some fixtures are made to be refused.
    return;
  }
}

} // namespace
} // namespace tensmith::fuzz

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2) tensmith::fail("usage: tensmith-fuzz-text show FILE | mlir FOLDER MODEL...");
  if (arguments[0] == "show") tensmith::fuzz::show(arguments[1]);
  for (const std::string& model : llvm::drop_begin(arguments, 2)) tensmith::fuzz::writeMlir(arguments[1], model);
} catch (const std::exception& error) {
  llvm::errs() << "error: " << error.what() << "\n";
  return 1;
}
