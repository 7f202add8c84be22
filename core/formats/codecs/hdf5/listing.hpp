#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope::hdf5 {

/// How the bytes of a leaf lie.
struct Storage {
    /// From the start of the HDF5 file, if the bytes are one plain run. Otherwise only the library can read them.
    std::optional<std::uint64_t> offset_bytes;
    bool is_big_endian = false;
};

/// The tree of an HDF5 file. The root's attributes are its metadata, and all others are hints: "attribute:NAME", with
/// the value as JSON.
struct Listing {
    /// Leaves, nodes, metadata and notes. Damage does not name the file.
    Checkpoint tree;
    /// One for each leaf of `tree`, in order.
    std::vector<Storage> storage;
};

/// The form in which a listing leaves the child process.
std::string encode(Listing listing);
Listing decode_listing(std::string_view text);

} // namespace shardscope::hdf5
