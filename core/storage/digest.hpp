#pragma once

#include "core/storage/store.hpp"

#include <cstdint>
#include <span>
#include <string>

namespace shardscope {

/// XXH3, 64 bits, with no seed unless one is given.
std::uint64_t digest_of(std::span<const std::byte> bytes);
std::uint64_t digest_of(const ByteSource& source, std::uint64_t seed = 0);

/// 16 hexadecimal digits.
std::string digest_text(std::uint64_t digest);

/// Builds Checkpoint::fingerprint for a format that has no digest of its own content.
class Fingerprint {
public:
    Fingerprint& add(std::string_view metadata);
    Fingerprint& add(const ByteSource& metadata);

    /// Its size and version, or that it is missing.
    Fingerprint& add_file(const Location& file);
    Fingerprint& add_entry(const std::optional<StoreEntry>& file);

    [[nodiscard]] std::string text() const { return "files:" + digest_text(digest_); }

private:
    std::uint64_t digest_ = 0;
};

} // namespace shardscope
