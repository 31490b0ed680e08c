#include "net/client.hpp"

#include <catch2/catch_test_macros.hpp>
#include <string>

using namespace tidegate;
using namespace tidegate::net;
using namespace std::string_view_literals;

namespace {

std::string key_of(const std::optional<Address>& address) {
  KeyBuffer buffer;
  return address ? std::string(format_key(unwrap(*address), 128, buffer)) : "none";
}

}  // namespace

TEST_CASE("Addresses get their shortest spelling") {
  CHECK(key_of(parse_endpoint(" [2001:DB8:0:0:1:0:0:1%25en0]:443 ")) == "2001:db8::1:0:0:1");
  CHECK(key_of(parse_endpoint("1:0:2:3:4:5:6:7")) == "1:0:2:3:4:5:6:7");
  CHECK(key_of(parse_endpoint("::1")) == "::1");
  CHECK(key_of(parse_endpoint("203.0.113.7\0junk"sv)) == "none");
}

TEST_CASE("Overlapping ranges merge, and the two families stay apart") {
  CidrSet set;
  for (const auto cidr : {"10.1.0.0/16"sv, "10.0.0.0/8"sv, "10.2.3.4"sv, "::/1"sv})
    REQUIRE(set.add(cidr) == Fault::kNone);
  CHECK(set.add("10.0.0.0/") == Fault::kDamaged);
  set.seal();
  const auto has = [&](std::string_view text) {
    return set.contains(parse_address(text).value_or(Address{}));
  };
  CHECK((has("10.255.255.255") && has("2001:db8::1")));
  CHECK_FALSE((has("11.0.0.0") || has("9.255.255.255") || has("8000::")));
}

TEST_CASE("A chain is believed only as far as its proxies are") {
  CidrSet proxies;
  REQUIRE(proxies.add("10.0.0.0/8") == Fault::kNone);
  proxies.seal();
  const std::string_view chain = "junk, 203.0.113.7, 10.0.0.2";
  CHECK(key_of(find_client("10.0.0.1", chain, {.proxies = &proxies})) == "203.0.113.7");
  CHECK(key_of(find_client("192.0.2.1", chain, {.proxies = &proxies})) == "192.0.2.1");
  CHECK(key_of(find_client("10.0.0.1", "", {.proxies = &proxies})) == "none");
  CHECK(key_of(find_client("10.0.0.1", chain, {.hops = 2})) == "203.0.113.7");
  CHECK(key_of(find_client("10.0.0.1", chain, {.hops = 4})) == "none");
}
