#pragma once

#include "core/model/checkpoint.hpp"
#include "core/storage/location.hpp"

namespace shardscope::native {

inline constexpr const char* manifest_name = "manifest.json";
inline constexpr const char* virtual_file_name = "checkpoint.h5";

struct RankFileInfo {
    std::string name;
    std::uint64_t size_bytes = 0;
    std::uint64_t index_offset_bytes = 0;
    std::uint64_t index_size_bytes = 0;
    std::string index_digest;
};

/// What the manifest says beside the tree.
struct FileList {
    /// Random, and part of each rank file's name.
    std::string id;
    /// By rank.
    std::vector<RankFileInfo> ranks;
    /// Empty if there is no checkpoint.h5.
    std::string virtual_file_digest;
};

struct Manifest {
    Checkpoint checkpoint;
    FileList files;
};

std::string manifest_text(const Checkpoint& checkpoint, const FileList& files);

/// Checks the version and the digest, which becomes the fingerprint.
Manifest read_manifest(const Location& file);

/// Whether the file looks like a manifest, even a damaged one.
bool is_manifest(const Location& file);

std::string rank_file_name(int rank, std::string_view id);
bool is_rank_file_name(std::string_view name);

} // namespace shardscope::native
