#include "formats/savedmodel/Checksum.h"

#include <llvm/Support/Endian.h>

#include <array>

namespace tensmith::savedmodel {
namespace {

constexpr uint32_t kPolynomial = 0x82f63b78;

/// Entry [k][b] is the sum of the byte b followed by k zeros, so eight bytes take eight independent look-ups.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t sum = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * kPolynomial);
      table[byte] = sum;
    }
  }
  return tables;
}();

uint32_t addWords(uint32_t state, const char* bytes, size_t words) {
  for (size_t i = 0; i < words; ++i) {
    const uint64_t word = llvm::support::endian::read64le(bytes + 8 * i) ^ state;
    state = 0;
    for (int byte = 0; byte < 8; ++byte) state ^= kTables[7 - byte][word >> (8 * byte) & 0xff];
  }
  return state;
}

#if defined(__x86_64__)
[[gnu::target("crc32")]] uint32_t addWordsNatively(uint32_t state, const char* bytes, size_t words) {
  for (size_t i = 0; i < words; ++i) {
    uint64_t word = 0;
    __builtin_memcpy(&word, bytes + 8 * i, sizeof word);
    state = static_cast<uint32_t>(__builtin_ia32_crc32di(state, word));
  }
  return state;
}
#endif

} // namespace

Checksum& Checksum::add(llvm::StringRef bytes) {
  auto* adder = addWords;
#if defined(__x86_64__)
  // Short runs, which every checkpoint has, keep the portable code in use.
  if (bytes.size() >= 256 && __builtin_cpu_supports("sse4.2")) adder = addWordsNatively;
#endif
  state_ = adder(state_, bytes.data(), bytes.size() / 8);
  for (const uint8_t byte : bytes.take_back(bytes.size() % 8).bytes())
    state_ = (state_ >> 8) ^ kTables[0][(state_ ^ byte) & 0xff];
  return *this;
}

} // namespace tensmith::savedmodel
