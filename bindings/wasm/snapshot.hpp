#pragma once

#include "core/snapshot_frame.hpp"

// The two ends of a snapshot in JavaScript: see `save` and `load` in bindings/js/runtime/wasm.ts.
namespace tidegate::wasm {

struct HostSink : ByteSink {
  bool write(std::string_view piece) override;
};

class HostSource : public ByteSource {
 public:
  explicit HostSource(std::size_t size) : size_(size) {}

  [[nodiscard]] std::size_t size() const override { return size_; }
  void read(std::size_t offset, std::span<char> piece) override;

 private:
  std::size_t size_;
};

}  // namespace tidegate::wasm
