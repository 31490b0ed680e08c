#include "net/cidr_set.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace tidegate::net {

Fault CidrSet::add(std::string_view cidr) {
  const bool has_prefix = cidr.contains('/');
  const std::string_view host = trimmed(take_until(cidr, '/'));
  const auto address = parse_address(host);
  if (!address) return Fault::kDamaged;
  int prefix = address->width();
  if (has_prefix) {
    const int mapped_bits = host.contains(':') ? 128 - address->width() : 0;
    prefix = parse_decimal<std::uint8_t>(trimmed(cidr)).value_or(255) - mapped_bits;
    if (prefix < 0 || prefix > address->width()) return Fault::kDamaged;
  }
  char* space = storage_.extend(sizeof(Range));
  if (space == nullptr) return Fault::kOutOfMemory;
  const Bits mask = address->host_mask(prefix);
  *reinterpret_cast<Range*>(space) = {
      .first = address->bits & ~mask, .last = address->bits | mask, .is_v6 = address->is_v6};
  return Fault::kNone;
}

void CidrSet::seal() {
  const std::span all(reinterpret_cast<Range*>(storage_.data()), storage_.size() / sizeof(Range));
  // A heap sort is a tenth of the code of std::sort, and this runs once.
  std::ranges::make_heap(all, {}, &Range::start);
  std::ranges::sort_heap(all, {}, &Range::start);
  std::size_t kept = 0;
  for (const Range& range : all) {
    if (kept == 0 || range.start() > all[kept - 1].end()) {
      all[kept++] = range;
    } else if (range.last > all[kept - 1].last) {
      all[kept - 1].last = range.last;
    }
  }
  ranges_ = all.first(kept);
}

bool CidrSet::contains(const Address& address) const {
  const auto range = std::ranges::lower_bound(ranges_, address, {}, &Range::end);
  return range != ranges_.end() && range->start() <= address;
}

}  // namespace tidegate::net
