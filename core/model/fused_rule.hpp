#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardscope {

/// One `--fused` option: a dimension holds these parts end to end, and a rank holds its piece of each.
struct FusedRule {
    std::string pattern;
    std::size_t dimension = 0;
    std::vector<std::int64_t> parts;

    bool operator==(const FusedRule&) const = default;
};

} // namespace shardscope
