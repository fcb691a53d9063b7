// Atomic writes, mapped files, and .npy and .npz files that are damaged. tests/cli checks the formats against NumPy
// itself.
#include "support/AtomicFile.h"
#include "support/Error.h"
#include "support/Npy.h"
#include "support/TemporaryFolder.h"

#include <gmock/gmock.h>

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace tensmith {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string contentOf(const std::string& path) { return MappedFile::open(path)->text().str(); }

std::string npyWith(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string npyOf(const std::string& dtype, const std::string& shape, const std::string& data = "") {
  return npyWith("{'descr': " + dtype + ", 'fortran_order': False, 'shape': " + shape + "}", data);
}

TEST(AtomicFile, ReplacesOnlyOnCommit) {
  const TemporaryFolder folder;
  AtomicFile first(folder / "file");
  first.write("old");
  first.commit();
  {
    AtomicFile abandoned(folder / "file");
    abandoned.write("new");
    EXPECT_EQ(contentOf(folder / "file"), "old");
  }
  EXPECT_EQ(contentOf(folder / "file"), "old");
  EXPECT_THAT(folder.names(), ElementsAre("file"));
}

TEST(AtomicFile, RefusesWhatItCannotReplace) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { AtomicFile(folder / "pipe"); }, ThrowsMessage<Error>(HasSubstr("not a regular file")));
  EXPECT_THAT([&] { AtomicFile(folder / "no/file"); }, ThrowsMessage<Error>(HasSubstr("no/file': No such")));
  EXPECT_THAT([&] { makeFolder(folder / "pipe"); }, ThrowsMessage<Error>(HasSubstr("a file has that name")));
}

TEST(MappedFile, EvictionFreesMemoryAndKeepsTheContent) {
  const auto residentBytes = [] {
    int64_t mapped = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * sysconf(_SC_PAGESIZE);
  };
  const TemporaryFolder folder;
  const std::string content(size_t{16} << 20, 'x');
  std::ofstream(folder / "large") << content;
  const auto file = MappedFile::open(folder / "large");
  ASSERT_TRUE(file->text() == content);
  const int64_t before = residentBytes();
  file->evict();
  EXPECT_GT(before - residentBytes(), std::ssize(content) / 2);
  EXPECT_TRUE(file->text() == content);
}

TEST(Npy, NamesEachFault) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"text", "not a NumPy array"},
      {std::string("\x93NUMPY\x07\x00", 8), "version 7"},
      {npyOf("'<f4'", "(2, 3)", "12345678"), "float32 2x3 needs 24 bytes, but 8 follow"},
      {npyOf("'<f4'", "()", "12345678"), "needs 4 bytes, but 8 follow"},
      {npyOf("'<f4'", "(-1,)"), "expected a size"},
      {npyOf("'<f4'", "(4294967296, 4294967296)"), "past the limit"},
      {npyOf("'|S2000000000'", "(30000000000,)"), "past the limit"},
      {npyOf("'|S0'", "(1000000000,)"), "has no size"},
      {npyOf("'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "rank is past the limit of 16"},
      {npyOf("'<M8[s]'", "()"), "dtype '<M8[s]' is not supported"},
      {npyOf("''", "()"), "dtype '' is not supported"},
      {npyOf("'|O'", "()"), "pickled"},
      {npyOf("[('a', '<f4')]", "()"), "named fields"},
      {npyOf("'<U1'", "()", "\xff\xff\xff\xff"), "invalid code point"},
      {npyWith("{'descr': '<f4'}"), "lacks one of"},
  };
  for (const auto& [bytes, message] : faults)
    EXPECT_THAT([&] { decodeNpy(bytes); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(Npy, MakesBoolsZeroOrOne) {
  EXPECT_THAT(decodeNpy(npyOf("'|b1'", "(2,)", std::string("\x07\x00", 2))).bytes(),
              ElementsAre(std::byte{1}, std::byte{0}));
}

TEST(Npy, RefusesEveryTruncation) {
  const Tensor tensor = Tensor::of<int16_t>({2, 2}, {1, -2, 3, -4});
  const std::string bytes = encodeNpy(tensor);
  EXPECT_TRUE(decodeNpy(bytes).identicalTo(tensor));
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(decodeNpy(bytes.substr(0, size)), Error) << size;
}

TEST(Npz, GivesTheRightValuesOrAnErrorWhicheverByteIsDamaged) {
  const TemporaryFolder folder;
  const Tensor tensor = Tensor::of<float>({3}, {1, 2, 3});
  writeNpz(folder / "a.npz", {{"x", tensor}});
  const std::string bytes = contentOf(folder / "a.npz");
  size_t refused = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x55;
    try {
      const auto file = MappedFile::copyOf({reinterpret_cast<std::byte*>(damaged.data()), damaged.size()}, "a.npz");
      for (const NamedTensor& array : readNpz(*file)) EXPECT_TRUE(array.tensor.identicalTo(tensor)) << at;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("'a.npz'"));
      ++refused;
    }
  }
  EXPECT_GE(refused, encodeNpy(tensor).size());
}

} // namespace
} // namespace tensmith
