#pragma once

#include "core/storage/byte_source.hpp"

#include <map>

namespace shardscope {

inline constexpr std::size_t max_archive_members = 1'000'000;

/// Whether a file that starts with `head` is a tar archive: ustar, GNU or pax.
bool has_tar_signature(std::string_view head);

/// The files of a tar archive by name, each a range of `file`. Names are lexically normal, a later member replaces an
/// earlier one of its name, and a link to another member stands for it. It is parsed here because readers need ranges,
/// which tar libraries do not give. Throws Corrupt, calling a truncated archive so, or Unsupported.
std::map<std::string, ByteSourcePtr> read_tar(const ByteSourcePtr& file);

} // namespace shardscope
