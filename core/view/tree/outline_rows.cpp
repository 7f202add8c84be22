#include "core/view/tree/outline_rows.hpp"

#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/bookkeeping.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

bool holds(std::string_view text, std::string_view word)
{
    if (word.ends_with('$')) {
        const std::size_t star = word.rfind('*');
        const std::size_t start = star == std::string_view::npos ? 0 : star + 1;
        const std::string_view last = word.substr(start, word.size() - start - 1);
        if (text.ends_with(last) && holds(text.substr(0, text.size() - last.size()), word.substr(0, start))) {
            return true;
        }
    }
    for (const std::string_view part : split(word, '*')) {
        const std::size_t found = text.find(part);
        if (found == std::string_view::npos) {
            return false;
        }
        text.remove_prefix(found + part.size());
    }
    return true;
}

/// "float" finds bfloat16 too, but a word as short as "a" or "16" is meant for the paths, and "int8" is not uint8.
bool names_dtype(std::string_view word, DType dtype)
{
    const std::string_view name = name_of(dtype);
    const auto is_kind = [&](std::string_view kind) { return word == kind; };
    if (std::ranges::any_of(std::array{"float", "bfloat", "float4", "float8", "int", "uint", "complex"}, is_kind)) {
        return holds(name, word);
    }
    return name == word;
}

bool passes(const Leaf& leaf, const std::vector<std::string_view>& words)
{
    const std::string path = lower_case(leaf.path);
    const std::string as_shown = lower_case(unescape_key(leaf.path));
    return std::ranges::all_of(words, [&](std::string_view word) {
        return holds(path, word) || holds(as_shown, word) || (leaf.type && names_dtype(word, leaf.type->dtype));
    });
}

} // namespace

std::string lower_case(std::string_view text)
{
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') {
            letter = static_cast<char>(letter - 'A' + 'a');
        }
    }
    return lower;
}

OutlineRows::OutlineRows(const Outline& outline, std::string_view filter, const std::vector<bool>& among)
    : filtered_(!trim(filter).empty()), shown_(outline.size()), children_(outline.size()), rows_(outline.size())
{
    const std::string lower = lower_case(trim(filter));
    const std::vector<std::string_view> words = split(lower, ' ');
    for (NodeId node = outline.size(); node-- > 0;) {
        const Leaf* leaf = outline.leaf(node);
        if (leaf != nullptr && (among.empty() || among[node]) && (!filtered_ || passes(*leaf, words))) {
            shown_[node] = true;
            ++shown_leaves_;
        }
        if (shown_[node]) {
            shown_[outline[node].parent] = true;
        }
    }
    for (NodeId node = root_node + 1; node < outline.size(); ++node) {
        if (shown_[node]) {
            auto& siblings = children_[outline[node].parent];
            rows_[node] = siblings.size();
            siblings.push_back(node);
        }
    }
}

void OutlineRows::sort(const std::function<bool(NodeId, NodeId)>& before)
{
    for (std::vector<NodeId>& siblings : children_) {
        std::ranges::stable_sort(siblings, std::cref(before));
        for (std::size_t row = 0; row < siblings.size(); ++row) {
            rows_[siblings[row]] = row;
        }
    }
}

void OutlineRows::hide(const std::function<bool(NodeId)>& is_hidden)
{
    for (NodeId node = 0; node < children_.size(); ++node) {
        shown_[node] = shown_[node] && !is_hidden(node);
        std::erase_if(children_[node], std::cref(is_hidden));
        for (std::size_t row = 0; row < children_[node].size(); ++row) {
            rows_[children_[node][row]] = row;
        }
    }
}

std::vector<NodeId> OutlineRows::folders_open_at_first(const Outline& outline) const
{
    // Siblings open together or not at all.
    const std::size_t most_rows = filtered_ ? 500 : 30;
    std::vector<NodeId> opened{root_node};
    std::size_t rows = children(root_node).size();
    for (std::size_t next = 0; next < opened.size(); ++next) {
        std::vector<NodeId> folders;
        std::size_t added = 0;
        for (const NodeId child : children(opened[next])) {
            if (!children(child).empty() && (filtered_ || bookkeeping_key(outline, child).empty())) {
                folders.push_back(child);
                added += children(child).size();
            }
        }
        if (rows + added <= most_rows) {
            rows += added;
            opened.insert(opened.end(), folders.begin(), folders.end());
        }
    }
    opened.erase(opened.begin());
    // Folders of settings would push the tensors out of sight.
    if (!filtered_ && outline[root_node].size_bytes != 0) {
        std::erase_if(opened, [&](NodeId folder) { return outline[folder].size_bytes == 0; });
    }
    return opened;
}

} // namespace shardscope
