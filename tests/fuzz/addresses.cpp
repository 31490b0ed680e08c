// A key reads back as its address, and no text in front of a chain changes the client.
#include <string>

#include "net/client.hpp"
#include "target.hpp"

using namespace tidegate;
using namespace tidegate::net;

void fuzz(std::string_view input) {
  CidrSet proxies;
  const bool is_range = proxies.add(input) == Fault::kNone;
  proxies.seal();
  if (const auto address = parse_address(input)) expect(is_range && proxies.contains(*address));

  for (const bool is_rfc_7239 : {false, true}) {
    const Trust trust{.hops = 1, .is_rfc_7239 = is_rfc_7239};
    const std::string appended =
        is_rfc_7239 ? R"(,for="[2001:db8::1]:1";host="a,b")" : ",2001:db8::1";
    expect(find_client("", std::string(input) + appended, trust) == parse_address("2001:db8::1"));
    find_client(input, input, {.proxies = &proxies, .is_rfc_7239 = is_rfc_7239});
    if (const auto client = find_client("", input, trust)) {
      KeyBuffer buffer;
      expect(parse_address(format_key(unwrap(*client), 128, buffer)) == unwrap(*client));
    }
  }
}
