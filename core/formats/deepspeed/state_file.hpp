#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/torch/file_series.hpp"
#include "core/storage/location.hpp"

#include <unordered_map>

namespace shardscope::deepspeed {

/// The value under `key` of a dict. The first gives nothing, and the second throws Corrupt, if it is absent or None.
std::optional<pickle::Node> find_set(pickle::Node dict, std::string_view key);
pickle::Node entry(pickle::Node dict, std::string_view key);

/// The entries of a dict with string keys; none if there is no dict.
std::vector<std::pair<std::string_view, pickle::Node>> named_entries(const std::optional<pickle::Node>& dict);

/// Opens the torch.save files of one checkpoint, and keeps account of them.
class StateFiles {
public:
    std::unique_ptr<torch::SavedFile> open(const Location& path);

    /// Sets its fingerprint and has_checksums from the files opened so far.
    void describe(Checkpoint& checkpoint) const;

private:
    torch::FileSeries series_;
    std::string fingerprint_;
    bool has_checksums_ = true;
};

/// The whole tree of one file, from which branches are copied to other places in a checkpoint.
class SavedTree {
public:
    explicit SavedTree(torch::SavedFile& file);

    [[nodiscard]] const Checkpoint& checkpoint() const { return source_->checkpoint(); }

    /// Null if `path` is not a leaf.
    [[nodiscard]] const Leaf* leaf(const std::string& path) const;

    /// The value of that leaf, if it is one of that type.
    template <typename Type>
    [[nodiscard]] std::optional<Type> value(const std::string& path) const
    {
        const Leaf* found = leaf(path);
        const Type* held = found != nullptr ? std::get_if<Type>(&found->value) : nullptr;
        return held != nullptr ? std::optional(*held) : std::nullopt;
    }

    /// Adds the leaf or branch at `from` as `to`. Ties are kept only within what was copied to other places before.
    void copy(SourceBuilder& builder, const std::string& from, const std::string& to);

private:
    SourcePtr source_;
    std::map<std::string_view, std::size_t> positions_;
    std::unordered_map<std::string_view, std::string> new_paths_;
};

} // namespace shardscope::deepspeed
