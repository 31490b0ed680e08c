#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>

namespace tidegate {

// The heap memory of one instance, counted with the allocator's own overhead.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  static constexpr std::size_t footprint(std::size_t bytes) {
    return std::max<std::size_t>((bytes + sizeof(void*) + 7) & ~std::size_t{7}, 16);
  }

  // Null when the budget or the heap is spent.
  [[nodiscard]] void* allocate(std::size_t bytes) {
    if (footprint(bytes) > free_bytes()) return nullptr;
    void* block = std::malloc(bytes);
    if (block != nullptr) used_bytes_ += footprint(bytes);
    return block;
  }

  void release(void* block, std::size_t bytes) {
    used_bytes_ -= footprint(bytes);
    std::free(block);
  }

  void set_max_bytes(std::size_t max_bytes) { max_bytes_ = max_bytes; }
  [[nodiscard]] std::size_t max_bytes() const { return max_bytes_; }
  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t free_bytes() const {
    return max_bytes_ - std::min(max_bytes_, used_bytes_);
  }

 private:
  std::size_t max_bytes_;
  std::size_t used_bytes_ = 0;
};

}  // namespace tidegate
