#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

#include "core/byte_codec.hpp"
#include "core/fault.hpp"
#include "core/keyed_hash.hpp"
#include "layout.hpp"

// Memory that JavaScript reads and writes directly. Embind's strings and value objects would cost
// three times the work itself, so only numbers cross as arguments.
namespace tidegate::wasm {

struct Exchange {
  std::array<double, kNumberCount> numbers;
  std::array<char, kTextBytes> text;
};

inline Exchange exchange;

// Buffers for data of unbounded size: journals, commands and their replies.
inline ByteWriter input;
inline ByteWriter output;

// Truncates.
inline std::int64_t whole(double number) {
  assert(number > -0x1p63 && number < 0x1p63);
  return static_cast<std::int64_t>(number);
}

inline Millis clock_ms() {
  return whole(exchange.numbers[static_cast<std::size_t>(HeadField::kClockMs)]);
}

// A fault goes to JavaScript as a negative result.
inline int negated(Fault fault) { return -static_cast<int>(fault); }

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

// A function's place in the module's table, through which JavaScript can call it without Embind's
// two wrappers.
template <class Result, class... Parameters>
Handle handle_of(Result (*function)(Parameters...)) {
  return std::bit_cast<Handle>(function);
}

template <class Object>
Object* object_at(Handle handle) {
  return std::bit_cast<Object*>(handle);
}

// Returns 0 if the heap is exhausted, where `new` would abort.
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
