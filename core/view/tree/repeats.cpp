#include "core/view/tree/repeats.hpp"

#include "core/model/layout_pool.hpp"
#include "core/model/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace shardscope {
namespace {

/// Fewer evenly spaced numbers are as short written out.
constexpr std::size_t least_in_stride = 6;

/// Gives equal things one small number, so that no hash can make unlike subtrees alike.
template <typename Key>
class Numbering {
public:
    std::size_t operator()(Key key) { return numbers_.try_emplace(std::move(key), numbers_.size()).first->second; }

private:
    std::map<Key, std::size_t> numbers_;
};

/// For each node, a number that is the same for alike subtrees, whatever the node's own name.
std::vector<std::size_t> kinds_of_subtrees(const Outline& outline, const std::function<std::uint64_t(NodeId)>& trait)
{
    using Children = std::vector<std::pair<std::string_view, std::size_t>>;
    Numbering<std::tuple<std::string, std::uint64_t, Children>> number_of;
    LayoutMemo<std::string> layouts;
    std::vector<std::size_t> kinds(outline.size());
    for (NodeId node = outline.size(); node-- > 0;) {
        Children children;
        for (NodeId child = node + 1; child < outline[node].end; child = outline[child].end) {
            children.emplace_back(outline[child].name, kinds[child]);
        }
        std::string content;
        const Leaf* const leaf = outline.leaf(node);
        if (leaf != nullptr) {
            const bool has_layout = leaf->type && leaf->damage.empty() && !leaf->rank;
            // A Rank node has its rank in its name.
            const int lone_rank = outline[node].kind == OutlineNode::Kind::Leaf ? leaf->rank.value_or(-1) : -1;
            content = fmt::format(
                "{}|{}|{}|{}|{}|{}|{}|{}", lone_rank, name_of(leaf->kind),
                leaf->type ? describe(*leaf->type) : describe(leaf->value), leaf->opaque_type,
                describe(leaf->opaque_shape.value_or(Shape())), leaf->damage, leaf->tied_to.value_or(""),
                has_layout ? layouts.get(leaf->layout, leaf->type->shape, [&] { return describe_layout(*leaf); }) : "");
        }
        kinds[node] =
            number_of({std::move(content), outline[node].leaf && trait ? trait(node) : 0, std::move(children)});
    }
    return kinds;
}

} // namespace

std::optional<NumberedKey> NumberedKey::of(std::string_view name)
{
    constexpr std::string_view digits = "0123456789";
    const std::size_t begin = std::min(name.find_first_of(digits), name.size());
    const std::size_t end = std::min(name.find_first_not_of(digits, begin), name.size());
    const auto number = parse_integer(name.substr(begin, end - begin));
    return number ? std::optional(NumberedKey{name.substr(0, begin), *number, name.substr(end)}) : std::nullopt;
}

std::string describe_numbers(std::span<const std::int64_t> numbers)
{
    std::vector<std::string> runs;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        const auto gap_after = [&](std::size_t at) { return numbers[at + 1] - numbers[at]; };
        while (last + 1 < numbers.size() && gap_after(last) == gap_after(first)) {
            ++last;
        }
        if (last > first && gap_after(first) == 1) {
            runs.push_back(fmt::format("{}–{}", numbers[first], numbers[last]));
        } else if (last - first + 1 >= least_in_stride) {
            runs.push_back(fmt::format("{}, {}, …, {}", numbers[first], numbers[first + 1], numbers[last]));
        } else {
            last = first;
            runs.push_back(std::to_string(numbers[first]));
        }
    }
    return join(runs, ", ");
}

Repeats::Repeats(const Outline& outline, const std::function<std::uint64_t(NodeId)>& trait)
    : memberships_(outline.size())
{
    const std::vector<std::size_t> kinds = kinds_of_subtrees(outline, trait);
    for (NodeId parent = 0; parent < outline.size(); ++parent) {
        std::map<std::tuple<std::string_view, std::string_view, std::size_t>, std::pair<std::vector<NodeId>, Shape>>
            alike;
        for (NodeId child = parent + 1; child < outline[parent].end; child = outline[child].end) {
            if (const auto key = NumberedKey::of(outline[child].name)) {
                auto& [members, numbers] = alike[{key->before, key->after, kinds[child]}];
                members.push_back(child);
                numbers.push_back(key->number);
            }
        }
        for (auto& [key, found] : alike) {
            if (found.first.size() >= least_members) {
                groups_.push_back(
                    {std::move(found.first),
                     fmt::format("{}{}{}", std::get<0>(key), describe_numbers(found.second), std::get<1>(key))});
                for (const NodeId member : groups_.back().members) {
                    memberships_[member] = groups_.size();
                }
            }
        }
    }
}

const Repeats::Group* Repeats::group_of(NodeId node) const
{
    return memberships_[node] > 0 ? &groups_[memberships_[node] - 1] : nullptr;
}

} // namespace shardscope
