#include "core/cli/arguments/slice.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::cli {
namespace {

/// One entry for each dimension.
std::vector<std::string_view> entries_of(std::string_view text, std::size_t dimensions)
{
    text = trim(text);
    if (text.starts_with('[') && text.ends_with(']')) {
        text = text.substr(1, text.size() - 2);
    }
    std::vector<std::string_view> entries = split(text, ',');
    std::ranges::transform(entries, entries.begin(), trim);
    if (entries.back().empty()) {
        entries.pop_back();
    }
    auto gap = std::ranges::find(entries, "...");
    if (gap != entries.end()) {
        gap = entries.erase(gap);
    }
    if (entries.size() > dimensions) {
        fail(ErrorKind::Usage, "it has {} for {}", count_of(entries.size(), "entry", "entries"),
             count_of(dimensions, "dimension"));
    }
    entries.insert(gap, dimensions - entries.size(), ":");
    return entries;
}

/// A negative number counts from the end.
std::int64_t position_in(std::string_view text, std::int64_t size)
{
    const auto number = parse_integer(text);
    if (!number) {
        fail(ErrorKind::Usage, "'{}' is not a whole number; a slice looks like 0:4,-1,:", text);
    }
    return *number < 0 ? *number + size : *number;
}

std::int64_t bound_in(std::string_view text, std::int64_t size, std::int64_t if_absent)
{
    return trim(text).empty() ? if_absent : std::clamp<std::int64_t>(position_in(text, size), 0, size);
}

} // namespace

Slice parse_slice(std::string_view text, const Shape& shape)
{
    const std::vector<std::string_view> entries = entries_of(text, shape.size());
    Slice slice{Box::whole(shape), {}};
    for (std::size_t d = 0; d < shape.size(); ++d) {
        const std::vector<std::string_view> parts = split(entries[d], ':');
        std::int64_t& begin = slice.box.offset[d];
        if (parts.size() == 1) {
            begin = position_in(parts[0], shape[d]);
            if (begin < 0 || begin >= shape[d]) {
                fail(ErrorKind::Usage, "index {} is outside dimension {}, whose size is {}", parts[0], d, shape[d]);
            }
            slice.box.shape[d] = 1;
            continue;
        }
        if (parts.size() > 3 || (parts.size() == 3 && !trim(parts[2]).empty() && parse_integer(parts[2]) != 1)) {
            fail(ErrorKind::Usage, "'{}' has a step, but only START:STOP is supported", entries[d]);
        }
        begin = bound_in(parts[0], shape[d], 0);
        slice.box.shape[d] = std::max(begin, bound_in(parts[1], shape[d], shape[d])) - begin;
        slice.shape.push_back(slice.box.shape[d]);
    }
    return slice;
}

} // namespace shardscope::cli
