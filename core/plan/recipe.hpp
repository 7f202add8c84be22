#pragma once

#include "core/model/layout.hpp"
#include "core/model/merge_rule.hpp"

namespace shardscope {

struct Mark {
    enum class Action : std::uint8_t {
        Skip, ///< Make it a Placeholder.
        Keep, ///< Take an earlier mark back.
        Only, ///< Make everything that no Only names a Placeholder. They act together, where the first one stands.
    };

    Action action = Action::Skip;
    std::string pattern;

    bool operator==(const Mark&) const = default;
};

struct ShardRule {
    std::string pattern;
    /// For each dimension its mesh axes, outermost first.
    std::vector<std::vector<std::string>> axes;

    bool operator==(const ShardRule&) const = default;
};

/// What a person wants made of a checkpoint. In each list, later rules override earlier ones.
struct Recipe {
    std::vector<Mark> marks;

    /// Absent to keep the source's mesh and layouts.
    std::optional<Mesh> mesh;
    std::vector<ShardRule> shard_rules;
    /// Ceiling if absent.
    std::optional<CutRule> cut;

    /// The output format; "hdf5" if empty.
    std::string format;

    /// For OpenOptions: they act when the source is opened, so the other rules see the joined leaves.
    std::vector<MergeRule> merge;

    bool operator==(const Recipe&) const = default;
};

} // namespace shardscope
