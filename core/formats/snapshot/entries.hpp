#pragma once

#include "core/formats/chunks/data_files.hpp"
#include "core/formats/kit/saved_boxes.hpp"
#include "core/model/json.hpp"

namespace shardscope::snapshot {

/// What one rank lists under a path.
struct Entry {
    int rank = 0;
    const Json* json = nullptr;

    [[nodiscard]] const std::string& type() const;
};

/// Turns the manifest's entries, other than containers, into leaves.
class LeafAdder {
public:
    /// `builder` must outlive this, and have its mesh.
    LeafAdder(SourceBuilder& builder, std::shared_ptr<DataFiles> files);

    /// `entries` are those of all ranks for `path`, by rising rank.
    void add(const std::string& path, std::span<const Entry> entries);

private:
    struct Gathered;

    void add_own(const std::string& path, const Entry& entry, std::optional<int> rank);
    void add_tensor(Leaf leaf, Gathered gathered, Holders holders);
    void gather(Gathered& gathered, int rank, const Shape& offset, const Shape& shape, const Json& tensor);
    void gather_all(Gathered& gathered, int rank, const Json& shards);
    DataFiles::Extent extent_of(const Json& entry);

    SourceBuilder& builder_;
    std::shared_ptr<DataFiles> files_;
    PieceJoiner joiner_;
};

} // namespace shardscope::snapshot
