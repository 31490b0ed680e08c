#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

// Each target defines this.
void fuzz(std::string_view input);

inline void expect(bool condition) {
  if (!condition) std::abort();
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one source file of each program includes this
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
