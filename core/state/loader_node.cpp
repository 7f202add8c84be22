#include "core/state/loader_node.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

namespace shardscope {
namespace {

constexpr std::string_view version = "version 1";
constexpr std::string_view no_ranges = "none";

std::string prefix_of(std::string_view path)
{
    return path.empty() ? "" : std::string(path) + "/";
}

/// "0:4,12:16"
std::string text_of(const std::vector<PositionRange>& ranges)
{
    std::string text;
    for (const auto& [begin, end] : ranges) {
        text += fmt::format("{}{}:{}", text.empty() ? "" : ",", begin, end);
    }
    return text.empty() ? std::string(no_ranges) : text;
}

std::vector<PositionRange> parse_ranges(std::string_view text)
{
    std::vector<PositionRange> ranges;
    if (text == no_ranges) {
        return ranges;
    }
    for (const std::string_view range : split(text, ',')) {
        const auto ends = split(range, ':');
        const auto begin = parse_integer(ends.front());
        const auto end = parse_integer(ends.back());
        if (ends.size() != 2 || !begin || !end) {
            fail(ErrorKind::Corrupt, "'consumed' should hold ranges like 0:4, but has '{:.40}'", range);
        }
        ranges.push_back({*begin, *end});
    }
    return ranges;
}

template <typename T>
T field(const LoaderValues& values, std::string_view key)
{
    const auto found = values.find(key);
    if (found == values.end()) {
        fail(Cause::Missing, "the value '{}' is missing", key);
    }
    // In Orbax, numbers and flags are kept as text.
    if (const auto* text = std::get_if<std::string>(&found->second)) {
        if constexpr (std::is_same_v<T, std::int64_t>) {
            if (const auto number = parse_integer(*text)) {
                return *number;
            }
        } else if constexpr (std::is_same_v<T, bool>) {
            if (*text == "true" || *text == "false") {
                return *text == "true";
            }
        }
    }
    if (!std::holds_alternative<T>(found->second)) {
        fail(ErrorKind::Corrupt, "'{}' should be of type {}, but is {}", key, type_name(T{}), describe(found->second));
    }
    return std::get<T>(found->second);
}

} // namespace

std::vector<Leaf> loader_leaves(std::string_view path, const LoaderState& state)
{
    validate(state);
    std::vector<Leaf> leaves;
    const auto add = [&](std::string_view key, Value value) {
        leaves.push_back({.path = prefix_of(path).append(key), .kind = LeafKind::Value, .value = std::move(value)});
    };
    add(loader_tag_key, std::string(version));
    add("items", state.items);
    add("fingerprint", state.fingerprint);
    add("shuffle", state.shuffle);
    add("seed", state.seed);
    add("epoch", state.epoch);
    add("layout", std::string(name_of(state.layout)));
    add("drop_last", state.drop_last);
    add("drop_uneven", state.drop_uneven);
    add("pad", state.pad);
    add("batch_size", state.batch_size);
    add("ranks", state.ranks);
    add("consumed", text_of(state.consumed));
    return leaves;
}

LoaderState loader_state_from(const LoaderValues& values)
{
    if (const auto found = field<std::string>(values, loader_tag_key); found != version) {
        fail(ErrorKind::Unsupported, "it is of '{:.40}', and this shardscope reads {}; install a newer one", found,
             version);
    }
    try {
        LoaderState state;
        state.items = field<std::int64_t>(values, "items");
        state.fingerprint = field<std::string>(values, "fingerprint");
        state.shuffle = field<bool>(values, "shuffle");
        state.seed = field<std::int64_t>(values, "seed");
        state.epoch = field<std::int64_t>(values, "epoch");
        state.layout = parse_loader_layout(field<std::string>(values, "layout"));
        state.drop_last = field<bool>(values, "drop_last");
        state.drop_uneven = field<bool>(values, "drop_uneven");
        state.pad = field<bool>(values, "pad");
        state.batch_size = field<std::int64_t>(values, "batch_size");
        state.ranks = field<std::int64_t>(values, "ranks");
        state.consumed = parse_ranges(field<std::string>(values, "consumed"));
        validate(state);
        return state;
    } catch (const Error& error) {
        throw Error(ErrorKind::Corrupt, error.what());
    }
}

LoaderState read_loader_state(const Checkpoint& checkpoint, std::string_view path, int rank)
{
    const std::string prefix = prefix_of(path);
    LoaderValues values;
    for (const Leaf& leaf : checkpoint.leaves) {
        if (leaf.kind == LeafKind::Value && leaf.rank.value_or(rank) == rank && leaf.path.starts_with(prefix)) {
            values.emplace(leaf.path.substr(prefix.size()), leaf.value);
        }
    }
    if (!values.contains(loader_tag_key)) {
        fail(ErrorKind::NotFound, "{}: there is no loader state at {}", file_name(checkpoint.location),
             leaf_name(std::string(path)));
    }
    return with_context(say("{}: the loader state {}", file_name(checkpoint.location), leaf_name(std::string(path))),
                        [&] { return loader_state_from(values); });
}

} // namespace shardscope
