#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

#include "core/byte_codec.hpp"
#include "core/keyed_hash.hpp"

// Memory that JavaScript reads and writes directly. Embind's strings and value objects would cost
// three times the work itself, so only numbers cross as arguments. Mirrored in
// bindings/js/runtime/wasm.ts.
namespace tidegate::wasm {

struct Exchange {
  std::array<double, 512> numbers;
  std::array<char, 65536> text;
};

inline Exchange exchange;

// For whatever has no fixed bound: snapshots, journals, commands and their replies.
inline ByteWriter input;
inline ByteWriter output;

inline std::int64_t whole(double number) { return static_cast<std::int64_t>(number); }

inline std::string_view text_between(std::size_t start, std::size_t end) {
  return {exchange.text.data() + start, end - start};
}

// The host puts 16 random bytes at the start of the text area.
inline HashKey hash_key_from_host() {
  return {.low = load_little_endian<std::uint64_t>(exchange.text.data()),
          .high = load_little_endian<std::uint64_t>(exchange.text.data() + 8)};
}

// An object's address; 0 is none.
using Handle = std::uintptr_t;

inline Handle handle_of(const void* object) { return std::bit_cast<Handle>(object); }

template <class Object>
Object* object_at(Handle handle) {
  return std::bit_cast<Object*>(handle);
}

// Gives 0 when the heap is spent, where `new` would abort.
template <class Object, class... Arguments>
Handle create(Arguments&&... arguments) {
  void* block = std::malloc(sizeof(Object));
  return block == nullptr ? 0
                          : handle_of(new (block) Object(std::forward<Arguments>(arguments)...));
}

template <class Object>
void destroy(Handle handle) {
  object_at<Object>(handle)->~Object();
  std::free(object_at<Object>(handle));
}

}  // namespace tidegate::wasm
