#include "core/byte_codec.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/keyed_hash.hpp"

namespace tidegate {

ByteWriter::~ByteWriter() { release(); }

void ByteWriter::release() {
  std::free(data_);
  data_ = nullptr;
  capacity_ = 0;
}

bool ByteWriter::grow(std::size_t count) {
  constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  failed_ = failed_ || count > kMaxBytes - size_;
  if (failed_) return false;
  const std::size_t capacity = std::min(std::max(size_ + count, (2 * capacity_) + 256), kMaxBytes);
  void* grown = std::realloc(data_, capacity);
  failed_ = grown == nullptr;
  if (failed_) return false;
  data_ = static_cast<char*>(grown);
  capacity_ = capacity;
  return true;
}

void ByteWriter::drop_front(std::size_t count) {
  std::ranges::copy(view().substr(count), data_);
  size_ -= count;
}

void ByteWriter::write_fixed64(std::uint64_t value) {
  if (char* out = extend(sizeof value)) std::memcpy(out, &value, sizeof value);
}

void ByteWriter::write_varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) write_byte(static_cast<std::uint8_t>(value | 0x80));
  write_byte(static_cast<std::uint8_t>(value));
}

void ByteWriter::write_raw(std::string_view bytes) {
  if (char* out = extend(bytes.size())) std::ranges::copy(bytes, out);
}

void ByteWriter::write_sized(std::string_view bytes) {
  write_varint(bytes.size());
  write_raw(bytes);
}

std::string_view ByteReader::read_raw(std::size_t count) {
  require(count <= rest_.size());
  if (failed_) return {};
  const std::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return bytes;
}

std::uint8_t ByteReader::read_byte() {
  const std::string_view bytes = read_raw(1);
  return failed_ ? 0 : static_cast<std::uint8_t>(bytes[0]);
}

std::uint64_t ByteReader::read_fixed64() {
  const std::string_view bytes = read_raw(8);
  return failed_ ? 0 : load_little_endian<std::uint64_t>(&bytes.front());
}

std::int64_t ByteReader::read_varint(std::int64_t max) {
  std::int64_t value = 0;
  std::uint8_t byte = 0x80;
  for (int shift = 0; byte >= 0x80 && shift < 63; shift += 7) {
    byte = read_byte();
    value |= std::int64_t{byte & 0x7f} << shift;
  }
  require(byte < 0x80 && value <= max);
  return failed_ ? 0 : value;
}

std::string_view ByteReader::read_sized() {
  return read_raw(static_cast<std::size_t>(read_varint(static_cast<std::int64_t>(rest_.size()))));
}

}  // namespace tidegate
