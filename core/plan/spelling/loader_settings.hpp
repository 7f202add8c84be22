#pragma once

#include "core/state/loader_state.hpp"

#include <optional>

namespace shardscope {

/// Recipe::loader_settings, parsed. A later setting overrides an earlier one.
struct LoaderSettings {
    LoaderSettings() = default;
    /// Throws Usage for an unknown name or a value that does not suit it.
    explicit LoaderSettings(const std::vector<std::pair<std::string, std::string>>& settings);

    /// Sets how the rest of the epoch is dealt out, but for the ranks.
    void change(LoaderState& state) const;

    std::optional<std::int64_t> ranks, batch_size;
    std::optional<LoaderLayout> layout;
    std::optional<bool> drop_last, drop_uneven, pad;

    /// Facts about the saved run.
    std::optional<std::int64_t> items, epoch, seed, saved_ranks;
    std::optional<bool> shuffle;
    std::optional<std::string> fingerprint;

    /// Whether there is a setting other than `ranks` and `saved_ranks`.
    bool goes_beyond_ranks = false;
};

/// From "NAME=VALUE". Throws as LoaderSettings does.
std::pair<std::string, std::string> parse_loader_setting(std::string_view text);

} // namespace shardscope
