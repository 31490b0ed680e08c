#include "snapshot.hpp"

#include <emscripten/em_js.h>

// clang-format off
EM_JS(int, host_take_piece, (const char* address, std::size_t size), {
  return Module["takePiece"](address, size);
});
EM_JS(void, host_give_piece, (char* address, std::size_t size, std::size_t offset), {
  Module["givePiece"](address, size, offset >>> 0);
});
// clang-format on

namespace tidegate::wasm {

bool HostSink::write(std::string_view piece) {
  return host_take_piece(piece.data(), piece.size()) != 0;
}

void HostSource::read(std::size_t offset, std::span<char> piece) {
  host_give_piece(piece.data(), piece.size(), offset);
}

}  // namespace tidegate::wasm
