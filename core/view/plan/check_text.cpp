#include "core/view/plan/check_text.hpp"

#include "core/model/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shardscope {

std::string describe_load(const CheckReport& report)
{
    if (report.rank_bytes.empty()) {
        return "The load of the ranks is not known";
    }
    const std::uint64_t least = std::ranges::min(report.rank_bytes);
    const auto most = std::ranges::max_element(report.rank_bytes);
    std::string text =
        least == *most
            ? fmt::format("{} loads {}", report.rank_bytes.size() == 1 ? "The one rank" : "Each rank",
                          format_bytes(least))
            : fmt::format("Ranks load {} to {}; rank {} the most, {:.2f} times the mean", format_bytes(least),
                          format_bytes(*most), most - report.rank_bytes.begin(), report.imbalance());
    if (const auto limit = report.limits.rank_memory_bytes) {
        text += fmt::format(", which {} in {}", *most <= *limit ? "fits" : "does not fit", format_bytes(*limit));
    }
    return text;
}

std::string describe_disk(const CheckReport& report)
{
    const auto free = report.limits.free_disk_bytes;
    return fmt::format("Writes {}{}", format_bytes(report.disk_bytes),
                       free ? fmt::format("; {} is free there", format_bytes(*free)) : "");
}

} // namespace shardscope
