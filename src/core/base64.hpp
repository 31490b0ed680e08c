#pragma once

#include <string_view>

#include "core/byte_codec.hpp"

// Unpadded base64url, for stores that carry only text.
namespace tidegate {

void write_base64(ByteWriter& out, std::string_view bytes);
// False on any other letter.
[[nodiscard]] bool read_base64(ByteWriter& out, std::string_view text);

}  // namespace tidegate
