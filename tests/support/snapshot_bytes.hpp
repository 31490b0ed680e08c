#pragma once

#include <algorithm>
#include <string>

#include "core/snapshot_frame.hpp"

// A snapshot in memory, to write to and to read from.
struct SnapshotBytes : tidegate::ByteSink, tidegate::ByteSource {
  std::string bytes;

  SnapshotBytes() = default;
  SnapshotBytes(tidegate::SnapshotKind kind, std::string_view payload) {
    tidegate::SnapshotWriter writer(*this, kind);
    for (const char byte : payload) writer.next().write_byte(byte);
    if (writer.finish() != tidegate::Fault::kNone) bytes.clear();
  }

  bool write(std::string_view piece) override {
    bytes += piece;
    return true;
  }
  [[nodiscard]] std::size_t size() const override { return bytes.size(); }
  void read(std::size_t offset, std::span<char> piece) override {
    std::ranges::copy(std::string_view(bytes).substr(offset, piece.size()), piece.begin());
  }
};
