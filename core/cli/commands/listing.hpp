#pragma once

#include "core/cli/output/folding.hpp"
#include "core/cli/output/output.hpp"
#include "core/model/checkpoint.hpp"

namespace shardscope::cli {

/// What `ls` shows.
struct Listing {
    const Checkpoint& checkpoint;
    /// Positions in the checkpoint, rising.
    std::vector<std::size_t> leaves;
    /// By position in the checkpoint; empty if not asked for.
    std::vector<std::string> sha256;
    bool with_shards = false;
    /// Whole paths in the saved order, instead of a tree.
    bool flat = false;
    /// Those that chose the leaves.
    std::vector<std::string> patterns;
    /// Of the text alone.
    Folding folding;

    [[nodiscard]] std::string sha256_of(std::size_t leaf) const { return sha256.empty() ? "" : sha256[leaf]; }

    /// A damaged leaf's layout has not been validated, so its shards cannot be worked out.
    [[nodiscard]] bool shows_shards_of(const Leaf& leaf) const
    {
        return with_shards && leaf.has_data() && leaf.damage.empty();
    }
};

void print_listing_text(Output& out, const Listing& listing);
void print_listing_json(Output& out, const Listing& listing);

} // namespace shardscope::cli
