#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardscope {

/// What becomes of the pieces that the ranks saved under one path.
struct Joining {
    enum class Kind : std::uint8_t {
        PerRank,    ///< They stay apart.
        Replicated, ///< They are copies of one thing.
        Along,      ///< They lie end to end along `dimension`, in the order of the ranks.
    };

    Kind kind = Kind::PerRank;
    std::size_t dimension = 0;

    bool operator==(const Joining&) const = default;
};

/// One `--merge` option. In a list, later rules override earlier ones.
struct MergeRule {
    std::string pattern;
    Joining joining;
    /// Stands for the rules of Meta's Llama layout; the fields above are then unused.
    bool is_llama_preset = false;

    bool operator==(const MergeRule&) const = default;
};

/// From "PATTERN=DIM", "PATTERN=replicated", "PATTERN=per-rank" or "llama". Throws Usage.
MergeRule parse_merge_rule(std::string_view text);

/// What parse_merge_rule reads.
std::string text_of(const MergeRule& rule);

} // namespace shardscope
