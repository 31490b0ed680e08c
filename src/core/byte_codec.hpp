#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tidegate {

// A growing buffer. When the heap runs out it stops growing and `failed()` says so, where a
// std::string would abort.
class ByteWriter {
 public:
  ByteWriter() = default;
  ByteWriter(const ByteWriter&) = delete;
  ByteWriter& operator=(const ByteWriter&) = delete;
  ~ByteWriter();

  // Space for `count` more bytes, or null.
  [[nodiscard]] char* extend(std::size_t count) {
    if (count > capacity_ - size_ && !grow(count)) return nullptr;
    size_ += count;
    return data_ + size_ - count;
  }

  void write_byte(std::uint8_t byte) {
    if (char* out = extend(1)) *out = static_cast<char>(byte);
  }
  void write_fixed64(std::uint64_t value);
  void write_varint(std::uint64_t value);
  void write_raw(std::string_view bytes);
  void write_sized(std::string_view bytes);

  void fail() { failed_ = true; }
  void truncate(std::size_t size) { size_ = size; }
  void drop_front(std::size_t count);
  // Empties the buffer, and gives its memory back if one large job made it big.
  void reset() {
    size_ = 0;
    failed_ = false;
    if (capacity_ > kKeptBytes) release();
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] char* data() { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {data_, size_}; }

 private:
  static constexpr std::size_t kKeptBytes = std::size_t{256} * 1024;

  bool grow(std::size_t count);
  void release();

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  bool failed_ = false;
};

// Reads untrusted bytes. After the first fault every read gives zero or nothing, so a caller may
// check `failed()` once at the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::uint8_t read_byte();
  std::uint64_t read_fixed64();
  // A value above `max` is a fault.
  std::int64_t read_varint(std::int64_t max);
  std::string_view read_raw(std::size_t count);
  std::string_view read_sized();

  void require(bool condition) {
    if (condition) return;
    failed_ = true;
    rest_ = {};
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace tidegate
