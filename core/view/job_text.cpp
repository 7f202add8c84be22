#include "core/view/job_text.hpp"

#include "core/model/say.hpp"
#include "core/model/text.hpp"

#include <cmath>

namespace shardscope {
namespace {

std::string format_duration(double seconds)
{
    if (seconds < 90) {
        return fmt::format("{:.0f} s", std::ceil(seconds));
    }
    return seconds < 90 * 60 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_rate(std::uint64_t size_bytes, double seconds)
{
    return format_bytes(static_cast<std::uint64_t>(static_cast<double>(size_bytes) / seconds)) + "/s";
}

} // namespace

std::string describe(const Progress& progress, double seconds)
{
    const bool moves_bytes = progress.phase == Phase::Copying || progress.phase == Phase::Verifying;
    if (!moves_bytes || progress.done_bytes == 0 || progress.done_bytes > progress.total_bytes || seconds <= 0) {
        return fmt::format("{}…", name_of(progress.phase));
    }
    const auto left_bytes = static_cast<double>(progress.total_bytes - progress.done_bytes);
    return fmt::format("{}{} · {} left", progress.phase == Phase::Verifying ? "reading " : "",
                       format_rate(progress.done_bytes, seconds),
                       format_duration(seconds * left_bytes / static_cast<double>(progress.done_bytes)));
}

std::string describe(const JobResult& result)
{
    std::string text = fmt::format("Wrote {} in {:.2f} s", format_bytes(result.bytes.written), result.seconds);
    if (result.seconds > 0) {
        text += fmt::format(" ({})", format_rate(result.bytes.written, result.seconds));
    }
    return text;
}

std::vector<Notice> notices_of(const JobResult& result)
{
    return detailed(result.warnings, result.notices, Notice::Level::Warning);
}

} // namespace shardscope
