#pragma once

#include "core/model/message.hpp"
#include "core/storage/byte_source.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/location.hpp"

#include <map>
#include <vector>

namespace shardscope {

/// The files that a checkpoint's index names. Each is examined once, and none is opened before it is read.
class DataFiles {
public:
    /// A range of one of the files.
    struct Extent {
        std::uint64_t offset_bytes = 0;
        std::uint64_t size_bytes = 0;
        std::uint32_t file = 0;
    };

    explicit DataFiles(Location folder) : folder_(std::move(folder)) {}

    /// The number of the file; new names count up from 0. Throws Corrupt for a name outside the folder.
    std::uint32_t add(std::string_view name);

    /// All of the file, or nothing of a missing one.
    [[nodiscard]] Extent whole(std::uint32_t file) const;

    /// Why the extent cannot be read (its file is missing or short), or an empty message.
    [[nodiscard]] Message damage(const Extent& extent) const;

    /// The extent's bytes. Throws its damage, if it has any, as Corrupt.
    [[nodiscard]] ByteSourcePtr open(const Extent& extent) const;

    void add_to(Fingerprint& fingerprint) const;

private:
    struct File {
        /// Null if there is damage.
        ByteSourcePtr bytes;
        Message damage;
        std::optional<StoreEntry> entry;
    };

    Location folder_;
    std::map<std::string, std::uint32_t, std::less<>> numbers_;
    std::vector<File> files_;
};

} // namespace shardscope
