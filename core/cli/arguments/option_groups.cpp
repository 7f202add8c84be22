#include "core/cli/arguments/option_groups.hpp"

#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope::cli {
namespace {

struct OptionTopic {
    std::string_view heading;
    /// Parted by spaces.
    std::string_view names;
};

constexpr auto option_topics = std::to_array<OptionTopic>({
    {"Opening the source", "step merge state-dict skip-damaged"},
    {"Choosing leaves", "skip keep only root drop"},
    {"Converting the model", "as from config layers package"},
    {"Cutting for ranks", "ranks mesh preset shard fused place cut"},
    {"Per-rank state, data loaders and id tables", "per-rank loader id-hash-size id-buckets on-overflow"},
    {"Fitting a changed model",
     "like strict fallback rename transpose reshape resize split concat unstack stack copy tie"},
    {"Merging, averaging and quantising", "adapter average last weights ema dequantize quantize"},
    {"Writing the result", "to dtype cast tied max-shard-size overwrite verify"},
    {"Previews, recipes and plans", "dry-run all depth report rank-memory recipe save-recipe save-plan"},
    {"Running", "memory threads json help"},
});

} // namespace

std::vector<OptionGroup> option_groups(const Command& command)
{
    std::vector<OptionGroup> groups;
    std::vector<Option> left = command.options;
    const auto take = [&](const OptionTopic& topic) {
        OptionGroup group{.heading = topic.heading};
        for (const std::string_view name : split(topic.names, ' ')) {
            if (const auto found = std::ranges::find(left, name, &Option::name); found != left.end()) {
                group.options.push_back(*found);
                left.erase(found);
            }
        }
        if (!group.options.empty()) {
            groups.push_back(std::move(group));
        }
    };
    if (!command.common_options.empty()) {
        take({"Common options", command.common_options});
        std::ranges::for_each(option_topics, take);
    }
    if (!left.empty()) {
        groups.push_back({groups.empty() ? "Options" : "Other options", std::move(left)});
    }
    return groups;
}

} // namespace shardscope::cli
