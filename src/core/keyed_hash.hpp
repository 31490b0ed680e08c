#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tidegate {

struct HashKey {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

template <class Word>
Word load_little_endian(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  Word word{};
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The bytes after the last whole word, read without a loop or a variable-length copy.
inline std::uint64_t load_tail(std::string_view bytes) {
  const std::size_t size = bytes.size();
  const std::size_t tail = size % 8;
  const char* data = bytes.data();
  if (tail == 0) return 0;
  if (size >= 8) return load_little_endian<std::uint64_t>(data + size - 8) >> (64 - (8 * tail));
  const auto placed = [data]<class Word>(Word, std::size_t at) {
    return std::uint64_t{load_little_endian<Word>(data + at)} << (8 * at);
  };
  if (size >= 4) return placed(std::uint32_t{}, 0) | placed(std::uint32_t{}, size - 4);
  return placed(std::uint8_t{}, 0) | placed(std::uint8_t{}, size / 2) |
         placed(std::uint8_t{}, size - 1);
}

// SipHash in one shot. Boost.Hash2 has only the 2-4 variant, behind a streaming buffer; the tests
// compare this function's 2-4 form with it.
template <int kWordRounds, int kFinalRounds>
[[gnu::always_inline]] inline std::uint64_t siphash(const HashKey& key, std::string_view bytes) {
  std::uint64_t v0 = key.low ^ 0x736f6d6570736575;
  std::uint64_t v1 = key.high ^ 0x646f72616e646f6d;
  std::uint64_t v2 = key.low ^ 0x6c7967656e657261;
  std::uint64_t v3 = key.high ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      v0 += v1;
      v2 += v3;
      v1 = std::rotl(v1, 13) ^ v0;
      v3 = std::rotl(v3, 16) ^ v2;
      v0 = std::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = std::rotl(v1, 17) ^ v2;
      v3 = std::rotl(v3, 21) ^ v0;
      v2 = std::rotl(v2, 32);
    }
  };
  const auto absorb = [&](std::uint64_t word) {
    v3 ^= word;
    mix(kWordRounds);
    v0 ^= word;
  };
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    absorb(load_little_endian<std::uint64_t>(bytes.data() + at));
  }
  absorb(load_tail(bytes) | (std::uint64_t{bytes.size()} << 56));
  v2 ^= 0xff;
  mix(kFinalRounds);
  return v0 ^ v1 ^ v2 ^ v3;
}

// Never 0, which marks an empty slot. Snapshots hold these values, so the function is part of
// their format.
[[gnu::always_inline]] inline std::uint64_t keyed_hash(const HashKey& key, std::string_view bytes) {
  const std::uint64_t hash = siphash<1, 3>(key, bytes);
  return hash == 0 ? 1 : hash;
}

}  // namespace tidegate
