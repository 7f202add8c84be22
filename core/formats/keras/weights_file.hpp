#pragma once

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/codecs/hdf5/isolated.hpp"

namespace shardscope::keras {

/// Whether the HDF5 signature is at the start, or after a user block.
bool is_hdf5(const ByteSource& file);

/// One HDF5 file of weights, listed.
class WeightsFile {
public:
    /// `bytes` are those of `extent` of `path`.
    WeightsFile(std::shared_ptr<hdf5::IsolatedReader> library, const Location& path, ByteSourcePtr bytes,
                hdf5::Extent extent = {});

    [[nodiscard]] const Checkpoint& tree() const { return listing_.tree; }
    [[nodiscard]] bool is_from_keras() const;

    /// Adds the leaves that `wanted` accepts (all, if it is empty), and the nodes, notes and metadata that are new.
    void add_to(SourceBuilder& builder, const std::function<bool(const Leaf&)>& wanted = {}) &&;

private:
    void add_leaf(SourceBuilder& builder, Leaf leaf, const hdf5::Storage& storage) const;

    std::shared_ptr<hdf5::IsolatedReader> library_;
    Location path_;
    ByteSourcePtr bytes_;
    hdf5::Extent extent_;
    hdf5::Listing listing_;
};

} // namespace shardscope::keras
