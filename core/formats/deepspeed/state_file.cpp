#include "core/formats/deepspeed/state_file.hpp"

#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"

#include <algorithm>

namespace shardscope::deepspeed {
namespace {

using pickle::Node;

/// Calls `visit` for the entries of a map by path that are at or below `path`.
template <typename Map, typename Visit>
void for_each_within(const Map& by_path, const std::string& path, const Visit& visit)
{
    if (const auto own = by_path.find(path); own != by_path.end()) {
        visit(own->first, own->second);
    }
    const std::string start = path + "/";
    for (auto at = by_path.lower_bound(start); at != by_path.end() && at->first.starts_with(start); ++at) {
        visit(at->first, at->second);
    }
}

} // namespace

std::optional<Node> find_set(Node dict, std::string_view key)
{
    const auto found = dict.find(key);
    return found && !found->is(pickle::Kind::None) ? found : std::nullopt;
}

Node entry(Node dict, std::string_view key)
{
    const auto found = find_set(dict, key);
    if (!found) {
        fail(ErrorKind::Corrupt, "it lacks '{}', which a ZeRO checkpoint has", key);
    }
    return *found;
}

std::vector<std::pair<std::string_view, Node>> named_entries(const std::optional<Node>& dict)
{
    const pickle::Items entries = dict ? dict->entries() : pickle::Items();
    std::vector<std::pair<std::string_view, Node>> named;
    named.reserve(entries.size() / 2);
    for (std::size_t i = 0; i < entries.size(); i += 2) {
        named.emplace_back(entries[i].text(), entries[i + 1]);
    }
    return named;
}

std::unique_ptr<torch::SavedFile> StateFiles::open(const Location& path)
{
    auto file = series_.open(path);
    fingerprint_ = Fingerprint().add(fingerprint_).add(file->fingerprinted()).add_file(path).text();
    has_checksums_ = has_checksums_ && file->has_checksums();
    return file;
}

void StateFiles::describe(Checkpoint& checkpoint) const
{
    checkpoint.fingerprint = fingerprint_;
    checkpoint.has_checksums = has_checksums_;
}

SavedTree::SavedTree(torch::SavedFile& file)
{
    SourceBuilder builder("torch", file.name().facts().file);
    torch::graft(builder, file, std::nullopt, std::nullopt);
    source_ = std::move(builder).build();
    for (const Leaf& leaf : checkpoint().leaves) {
        positions_.emplace(leaf.path, positions_.size());
    }
}

const Leaf* SavedTree::leaf(const std::string& path) const
{
    const auto found = positions_.find(path);
    return found == positions_.end() ? nullptr : &checkpoint().leaves[found->second];
}

void SavedTree::copy(SourceBuilder& builder, const std::string& from, const std::string& to)
{
    for_each_within(checkpoint().nodes, from, [&](const std::string& path, NodeInfo info) {
        info.hints.erase(torch::hint::same_as);
        if (info != NodeInfo{}) {
            builder.checkpoint().nodes[to + path.substr(from.size())] = std::move(info);
        }
    });
    std::vector<std::size_t> positions;
    for_each_within(positions_, from, [&](std::string_view /*path*/, std::size_t i) { positions.push_back(i); });
    std::ranges::sort(positions);
    for (const std::size_t i : positions) {
        const Leaf& saved = checkpoint().leaves[i];
        Leaf moved = saved;
        moved.path = to + saved.path.substr(from.size());
        if (saved.tied_to) {
            const auto first = new_paths_.find(*saved.tied_to);
            moved.tied_to = first == new_paths_.end() ? std::nullopt : std::optional(first->second);
        }
        new_paths_.try_emplace(saved.path, moved.path);
        builder.add(std::move(moved), [source = source_, i] { return source->stored(i); });
    }
}

} // namespace shardscope::deepspeed
