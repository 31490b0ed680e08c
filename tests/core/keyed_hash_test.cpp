#include "core/keyed_hash.hpp"

#include <boost/hash2/siphash.hpp>
#include <catch2/catch_test_macros.hpp>
#include <string>

using namespace tidegate;

TEST_CASE("SipHash-2-4 agrees with Boost at every length") {
  const HashKey key{.low = 0x0706050403020100, .high = 0x0f0e0d0c0b0a0908};
  std::string bytes;
  while (bytes.size() < 300) {
    boost::hash2::siphash_64 reference(reinterpret_cast<const unsigned char*>(&key), sizeof key);
    reference.update(bytes.data(), bytes.size());
    REQUIRE(siphash<2, 4>(key, bytes) == reference.result());
    bytes.push_back(static_cast<char>(bytes.size() * 37));
  }
}

TEST_CASE("The hash depends on both halves of its key") {
  CHECK(keyed_hash({.low = 1}, "a") != keyed_hash({}, "a"));
  CHECK(keyed_hash({.high = 1}, "a") != keyed_hash({}, "a"));
}
