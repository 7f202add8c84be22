#include "core/view/source_text.hpp"

#include "core/formats/joining/join.hpp"
#include "core/model/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace shardscope {
namespace {

/// The last `parts` names of a path.
std::string_view path_ending(std::string_view path, std::size_t parts)
{
    for (std::size_t at = path.size(); at-- > 0;) {
        if (path[at] == '/' && at + 1 < path.size() && --parts == 0) {
            return path.substr(at + 1);
        }
    }
    return path;
}

} // namespace

std::vector<std::string> distinct_titles(std::span<const TitledLocation> checkpoints)
{
    std::vector<std::string> titles;
    for (const TitledLocation& own : checkpoints) {
        std::size_t parts = 0;
        std::size_t earlier_copies = 0;
        for (const TitledLocation& other : checkpoints) {
            if (other.location == own.location) {
                earlier_copies += &other < &own ? 1 : 0;
            } else if (other.title == own.title) {
                parts = std::max<std::size_t>(parts, 1);
                while (path_ending(own.location, parts) == path_ending(other.location, parts)) {
                    ++parts;
                }
            }
        }
        const std::string title = printable(parts == 0 ? own.title : path_ending(own.location, parts));
        titles.push_back(earlier_copies == 0 ? title : fmt::format("{} ({})", title, earlier_copies + 1));
    }
    return titles;
}

std::vector<std::string> source_notes(const Checkpoint& checkpoint, int joined_ranks, Face face)
{
    constexpr std::size_t most_lines = 3; // The Node tab has all the notes.
    std::vector<std::string> lines;
    if (joined_ranks > 0) {
        lines.push_back(fmt::format("The pieces of {} are shown joined.", count_of(joined_ranks, "rank")));
    }
    for (const Notice& note : checkpoint.notices) {
        if (lines.size() == most_lines) {
            break;
        }
        if (!ranks::is_advice_on_joining(note)) {
            lines.push_back(worded(note.message, face));
        } else if (joined_ranks == 0) {
            lines.emplace_back("Each rank's piece is listed on its own: the files do not say how to join them.");
        } else {
            lines.emplace_back("Some leaves are still listed once for each rank.");
        }
    }
    return lines;
}

} // namespace shardscope
