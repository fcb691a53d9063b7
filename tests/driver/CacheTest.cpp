// Records, and the cache's answer to damage, limits and other writers.
#include "driver/run/Cache.h"

#include "support/AtomicFile.h"
#include "support/Error.h"
#include "support/MappedFile.h"
#include "support/TemporaryFolder.h"

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

namespace tensmith::driver {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int64_t kRoomy = int64_t{1} << 30;

Cache::Entry entryOf(const std::string& record, int64_t payloadBytes) {
  Cache::Entry entry{record, loader::Region::plain(payloadBytes)};
  for (int64_t at = 0; at < payloadBytes; ++at) entry.payload.data()[at] = static_cast<std::byte>(at % 251);
  return entry;
}

bool holds(const Cache& cache, const Digest& key, const Cache::Entry& wanted) {
  const std::optional<Cache::Entry> entry = cache.load(key);
  return entry && entry->record == wanted.record && entry->payload.bytes() == wanted.payload.bytes();
}

std::string fileOf(const TemporaryFolder& folder, int key) { return folder / (Digest::of(key).hex() + ".entry"); }

TEST(Archive, RestoresTensorsOfEveryKind) {
  const std::vector<Tensor> tensors = {Tensor::of<float>({2}, {0, -0.0F}), Tensor(), Tensor(DType::I8, {0, 3}),
                                       Tensor::of<std::string>({2}, {"", std::string("a\0b", 3)}),
                                       Tensor(DType::F32, {1000, 1000})};
  const std::string bytes = Archive::encode(tensors);
  EXPECT_LT(bytes.size(), 200);
  for (const auto [restored, tensor] : llvm::zip_equal(Archive::decode<std::vector<Tensor>>(bytes), tensors))
    EXPECT_TRUE(tensor ? restored.identicalTo(tensor) : !restored);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(Archive::decode<std::vector<Tensor>>(bytes.substr(0, size)), Error);
}

TEST(Digest, KeepsValuesApart) {
  EXPECT_NE(Digest::of(std::string("ab"), std::string("c")), Digest::of(std::string("a"), std::string("bc")));
  EXPECT_NE(compilerBuild(), Digest::ofBytes(""));
}

TEST(Cache, ReturnsWhatWasStored) {
  const TemporaryFolder folder;
  const Cache cache(folder / "made/on/demand", kRoomy);
  for (const int bytes : {0, 1, 256 << 10, 700'001}) {
    EXPECT_FALSE(cache.load(Digest::of(bytes)));
    cache.store(Digest::of(bytes), entryOf("record", bytes));
    EXPECT_TRUE(holds(cache, Digest::of(bytes), entryOf("record", bytes)));
  }
}

TEST(Cache, TakesAnyDamageForAbsence) {
  const TemporaryFolder folder;
  const Cache cache(folder.path(), kRoomy);
  cache.store(Digest::of(1), entryOf("record", 20));
  const std::string bytes = MappedFile::open(fileOf(folder, 1))->text().str();
  const auto loadsFrom = [&](const std::string& content, int key = 1) {
    std::ofstream(fileOf(folder, key)) << content;
    return cache.load(Digest::of(key)).has_value();
  };
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= '\x80';
    EXPECT_FALSE(loadsFrom(flipped)) << at;
    EXPECT_FALSE(loadsFrom(bytes.substr(0, at))) << at;
  }
  EXPECT_FALSE(loadsFrom(bytes + "x"));
  EXPECT_FALSE(loadsFrom(bytes, 2));
  EXPECT_TRUE(loadsFrom(bytes));
}

TEST(Cache, DropsWhatWasUsedLongestAgoAndOnlyItsOwnFiles) {
  const TemporaryFolder folder;
  const Cache cache(folder.path(), 2500);
  const auto age = [](const std::string& path, auto by) { fs::last_write_time(path, fs::last_write_time(path) - by); };
  const std::string abandoned = fileOf(folder, 7) + ".1-2.tmp";
  const AtomicFile writer(fileOf(folder, 8));
  const std::string& underWay = writer.temporaryPath();
  for (const std::string& path : {folder / "notes.entry", abandoned}) std::ofstream(path) << std::string(5000, 'x');
  age(folder / "notes.entry", 100h);
  age(underWay, 100h);
  for (const int key : {1, 2}) cache.store(Digest::of(key), entryOf("", 1000));
  age(fileOf(folder, 1), 20min);
  age(fileOf(folder, 2), 10min);
  EXPECT_TRUE(cache.load(Digest::of(1)));

  cache.store(Digest::of(3), entryOf("", 1000));
  cache.store(Digest::of(4), entryOf("", 3000));
  for (const std::string& kept : {fileOf(folder, 1), fileOf(folder, 3), folder / "notes.entry", underWay})
    EXPECT_TRUE(fs::exists(kept)) << kept;
  EXPECT_EQ(folder.names().size(), 4);
}

TEST(Cache, BoundsTheNumberOfEntries) {
  const TemporaryFolder folder;
  for (int key = 0; key < 5000; ++key) std::ofstream(fileOf(folder, key)) << "x";
  const Cache cache(folder.path(), kRoomy);
  cache.store(Digest::of(-1), entryOf("record", 1));
  EXPECT_EQ(folder.names().size(), 4096);
  EXPECT_TRUE(cache.load(Digest::of(-1)));
}

TEST(Cache, WorksWithoutAUsableFolder) {
  const TemporaryFolder folder;
  std::ofstream(folder / "file") << "x";
  for (const Cache& cache : {Cache(), Cache(folder / "file", kRoomy)})
    for (const int value : {1, 2}) EXPECT_EQ(cache.remember(Digest::of(0), [&] { return value; }), value);
}

TEST(Cache, NeverShowsAReaderPartOfAnEntry) {
  const TemporaryFolder folder;
  const Cache cache(folder.path(), kRoomy);
  const Cache::Entry entry = entryOf("record", 300'000);
  cache.store(Digest::of(1), entry);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads)
    thread = std::thread([&] {
      for (int round = 0; round < 10; ++round) {
        cache.store(Digest::of(1), entry);
        EXPECT_TRUE(holds(cache, Digest::of(1), entry));
      }
    });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(folder.names().size(), 1);
}

} // namespace
} // namespace tensmith::driver
