#include "keyspace/commands/scan_options.hpp"

#include <algorithm>
#include <limits>

#include "keyspace/limits.hpp"

namespace tidegate::keyspace {

std::string_view checked_pattern(const Request& request, std::size_t index) {
  const std::string_view pattern = request.args[index];
  const bool fits = request.require(pattern.size() <= kMaxPatternBytes,
                                    "ERR pattern exceeds maximum allowed size (1 KiB)");
  return fits ? pattern : "";
}

std::uint64_t parse_cursor(const Request& request, std::size_t index) {
  std::string_view text = request.args[index];
  if (text.starts_with('+')) text.remove_prefix(1);
  return request.take(parse_decimal<std::uint64_t>(text), "ERR invalid cursor");
}

void reply_with_cursor(const Request& request, std::uint64_t cursor) {
  ShortText buffer;
  request.reply.array(2);
  request.reply.text(format_integer(static_cast<std::int64_t>(cursor), buffer));
}

ScanOptions::ScanOptions(const Request& request, Type scanned) {
  const bool scans_keys = scanned == Type::kNone;
  for (std::size_t index = scans_keys ? 1 : 2; index < request.args.size(); ++index) {
    if (request.is(index, "count", 1)) {
      const std::int64_t wanted = request.integer(++index);
      request.require(wanted >= 1);
      count = static_cast<std::size_t>(
          std::clamp<std::int64_t>(wanted, 1, std::numeric_limits<int>::max()));
    } else if (request.is(index, "match", 1)) {
      pattern.compile(checked_pattern(request, ++index));
    } else if (scans_keys && request.is(index, "type", 1)) {
      type_name = request.args[++index];
    } else {
      request.require(request.is(index, "novalues"));
      omits_values =
          request.require(scanned == Type::kHash, "ERR NOVALUES option can only be used in HSCAN");
    }
  }
}

}  // namespace tidegate::keyspace
