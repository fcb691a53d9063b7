#include "aot/Linker.h"

#include "driver/source/Seal.h"
#include "support/AtomicFile.h"
#include "support/MappedFile.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace tensmith::aot {

std::string linkSharedLibrary(std::string object, llvm::StringRef soname) {
  llvm::SmallString<128> folder;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("tensmith", folder))
    fail("cannot make a temporary folder for the linker: {}", error.message());
  const llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::string input = format("{}/model.o", folder), output = format("{}/model.so", folder);
  const std::string name = format("--soname={}", soname);
  writeFile(input, std::string(std::move(object)));

  // lld keeps its state in globals.
  static std::mutex linker;
  const std::scoped_lock lock(linker);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // Android loads only libraries that suit pages of 16 KB.
  const lld::Result result = lld::lldMain({"ld.lld", "--shared", "--threads=1", "-Bsymbolic", "-zmax-page-size=16384",
                                           name.c_str(), input.c_str(), "-o", output.c_str()},
                                          stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) fail("cannot link the shared library: {}", llvm::StringRef(messages).trim());
  return driver::sealed(MappedFile::open(output)->text());
}

} // namespace tensmith::aot
