#pragma once

#include <string_view>

namespace tidegate::keyspace {

// Redis's glob syntax, in time proportional to the pattern's length times the text's.
bool glob_matches(std::string_view pattern, std::string_view text);

}  // namespace tidegate::keyspace
