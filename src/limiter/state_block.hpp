#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "limiter/state.hpp"

namespace tidegate::limiter {

// A state on the heap, in as few bits as it needs:
//
//   | header, 16 B | block, 8 B | rate, 8 B | holds, 6 B | ring of segments |
//                    each of these three only if needed
//
// A segment is the low bits of its end, which the newest end in the header completes, and its
// count. While all counts are 1 they take no bits. The ring's capacity is kept in the slot.
//
// Most operations need only the oldest segment, the newest, and the sum of the rest. They work on
// that summary, as a state of three segments, and so take the same time however many there are.
class StateBlock {
 public:
  static constexpr std::size_t kSummarySegments = 3;

  // The header of a block for this state. `capacity` gets the number of segments that will fit.
  static StateBlock shaped_for(const State& state, Millis now_ms, std::size_t& capacity);

  [[nodiscard]] std::size_t bytes(std::size_t capacity) const {
    return sizeof(StateBlock) + head_bytes() + (((capacity * stride_bits()) + 7) / 8);
  }

  [[nodiscard]] Millis expiry_ms() const {
    return has_block_ ? std::max(newest_end_ms_, load_little_endian<Millis>(head_data()))
                      : newest_end_ms_;
  }

  void load(State& state, std::size_t capacity) const;
  // False, with nothing changed, if the state needs another shape.
  [[nodiscard]] bool store(const State& state, std::size_t capacity);
  // For a state of one segment.
  void set_end(Millis ends_ms) { newest_end_ms_ = ends_ms; }

  // False if the summary would not give the same result as the whole state.
  [[nodiscard, gnu::always_inline]] bool load_summary(State& state, std::size_t capacity,
                                                      Action action, const Step& step,
                                                      Millis now_ms) {
    if (count_ <= kSummarySegments || total_ == kUnknownTotal) return false;
    Segment oldest = older_segment(first_);
    for (; oldest.ends_ms <= now_ms; oldest = older_segment(first_)) {
      total_ -= static_cast<std::uint32_t>(oldest.count);
      first_ = place_of(1, capacity) & kSixBits;
      if (--count_ == kSummarySegments) return false;
    }
    const Millis middle_ms = end_at(place_of(count_ - 2U, capacity));
    const bool needs_middle = is_request(action)
                                  ? step.cost + total_ - oldest.count > step.capacity
                                  : !closes_hold(action) || step.ticket.mark_ms <= middle_ms;
    if (needs_middle) return false;
    const Units newest = count_at(place_of(count_ - 1U, capacity));
    load_head(state.head);
    state.head.segment_count = kSummarySegments;
    state.storage[0] = oldest;
    state.storage[1] = {.ends_ms = middle_ms, .count = total_ - oldest.count - newest};
    state.storage[2] = {.ends_ms = newest_end_ms_, .count = newest};
    return true;
  }

  // Takes back a summary whose newest segment was changed, or followed by one more.
  [[nodiscard, gnu::always_inline]] bool store_summary(const State& summary, std::size_t capacity) {
    const std::size_t added = summary.head.segment_count - kSummarySegments;
    if (added > 1 || count_ + added > capacity || !head_fits(summary.head)) return false;
    const Segment& changed = summary.storage[2];
    const Segment newest = added != 0 ? summary.storage[3] : changed;
    const Units total = summary.storage[0].count + summary.storage[1].count + changed.count +
                        (added != 0 ? newest.count : 0);
    const bool fits = count_fits(changed.count) && count_fits(newest.count) &&
                      (newest.ends_ms - summary.storage[0].ends_ms) >> end_bits_ == 0;
    if (!fits || total >= kUnknownTotal) return false;
    if (added != 0) set_end_at(place_of(count_ - 1U, capacity), changed.ends_ms);
    set_count_at(place_of(count_ - 1U, capacity), changed.count);
    if (added != 0) set_count_at(place_of(count_++, capacity), newest.count);
    newest_end_ms_ = newest.ends_ms;
    total_ = static_cast<std::uint32_t>(total);
    store_head(summary.head);
    return true;
  }

  // Turns a summary that has been changed into the whole state.
  void unfold(State& summary, std::size_t capacity) const;

 private:
  static constexpr Units kUnknownTotal = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::uint8_t kSixBits = 63;
  static constexpr std::size_t kHoldBytes = sizeof(std::uint32_t) + sizeof(std::uint16_t);

  [[nodiscard]] const char* head_data() const { return reinterpret_cast<const char*>(this + 1); }
  [[nodiscard]] char* head_data() { return reinterpret_cast<char*>(this + 1); }
  [[nodiscard]] std::size_t head_bytes() const {
    return (has_block_ ? sizeof(Millis) : 0) + (has_rate_ ? sizeof(Units) : 0) +
           (has_holds_ ? kHoldBytes : 0);
  }
  [[nodiscard]] std::size_t stride_bits() const { return std::size_t{end_bits_} + count_bits_; }

  [[nodiscard]] bool head_fits(const StateHead& head) const {
    return (has_block_ || head.blocked_until_ms == 0) && (has_rate_ || head.bucket_limit == 0) &&
           (has_holds_ || head.open_holds == 0);
  }
  [[nodiscard]] bool count_fits(Units count) const {
    return count_bits_ == 0 ? count == 1 : static_cast<std::uint64_t>(count) <= mask(count_bits_);
  }

  template <class Head, class Visit>
  [[gnu::always_inline]] void visit_head(Head& head, Visit visit) const {
    if (has_block_) visit(head.blocked_until_ms);
    if (has_rate_) visit(head.bucket_limit);
    if (has_holds_) {
      visit(head.generation);
      visit(head.open_holds);
    }
  }
  [[gnu::always_inline]] void load_head(StateHead& head) const {
    head = {.is_lockout = is_lockout_};
    visit_head(head, [next = head_data()](auto& field) mutable {
      std::memcpy(&field, next, sizeof field);
      next += sizeof field;
    });
  }
  [[gnu::always_inline]] void store_head(const StateHead& head) {
    is_lockout_ = head.is_lockout;
    visit_head(head, [next = head_data()](const auto& field) mutable {
      std::memcpy(next, &field, sizeof field);
      next += sizeof field;
    });
  }

  [[nodiscard]] std::size_t place_of(std::size_t index, std::size_t capacity) const {
    const std::size_t place = first_ + index;
    return place >= capacity ? place - capacity : place;
  }

  static std::uint64_t mask(std::size_t bits) { return ~std::uint64_t{0} >> (64 - bits); }

  // A field is reached through the 8 bytes that end with it, which lie inside the block.
  struct Field {
    std::ptrdiff_t byte;
    std::size_t shift;
  };
  [[nodiscard]] Field field_at(std::size_t bit, std::size_t bits) const {
    const std::size_t end_byte = (bit + bits + 7) / 8;
    return {.byte = static_cast<std::ptrdiff_t>(head_bytes() + end_byte) - 8,
            .shift = 64 - ((8 * end_byte) - bit)};
  }
  [[nodiscard]] std::uint64_t read(std::size_t bit, std::size_t bits) const {
    const auto [byte, shift] = field_at(bit, bits);
    return (load_little_endian<std::uint64_t>(head_data() + byte) >> shift) & mask(bits);
  }
  void write(std::size_t bit, std::size_t bits, std::uint64_t value) {
    const auto [byte, shift] = field_at(bit, bits);
    auto word = load_little_endian<std::uint64_t>(head_data() + byte);
    word ^= (word ^ (value << shift)) & (mask(bits) << shift);
    std::memcpy(head_data() + byte, &word, sizeof word);
  }

  // Not for the newest segment.
  [[nodiscard]] Millis end_at(std::size_t place) const {
    const std::uint64_t low_bits = read(place * stride_bits(), end_bits_);
    return newest_end_ms_ - static_cast<Millis>((newest_end_ms_ - low_bits) & mask(end_bits_));
  }
  [[nodiscard]] Units count_at(std::size_t place) const {
    if (count_bits_ == 0) return 1;
    return static_cast<Units>(read((place * stride_bits()) + end_bits_, count_bits_));
  }
  [[nodiscard]] Segment older_segment(std::size_t place) const {
    return {.ends_ms = end_at(place), .count = count_at(place)};
  }
  void set_end_at(std::size_t place, Millis ends_ms) {
    write(place * stride_bits(), end_bits_, ends_ms);
  }
  void set_count_at(std::size_t place, Units count) {
    if (count_bits_ != 0) write((place * stride_bits()) + end_bits_, count_bits_, count);
  }

  Millis newest_end_ms_ = 0;
  std::uint32_t total_ = 0;  // of all counts
  std::uint8_t count_ : 6 = 0;
  bool has_block_ : 1 = false;
  bool is_lockout_ : 1 = false;
  std::uint8_t first_ : 6 = 0;
  bool has_rate_ : 1 = false;
  bool has_holds_ : 1 = false;
  std::uint8_t end_bits_ = 1;
  std::uint8_t count_bits_ = 0;
};

static_assert(sizeof(StateBlock) == 16);

}  // namespace tidegate::limiter
