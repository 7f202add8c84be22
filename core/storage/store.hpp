#pragma once

#include "core/storage/byte_source.hpp"
#include "core/storage/location.hpp"

#include <optional>
#include <vector>

namespace shardscope {

/// What a store has under one name. Links are followed.
struct StoreEntry {
    enum class Kind : std::uint8_t {
        File,
        Folder,
        BrokenLink,
        Other, ///< A device or a pipe.
    };

    std::string name;
    Kind kind = Kind::File;
    std::uint64_t size_bytes = 0;
    /// Differs once the file has been written again: a modification time, an ETag. Stored plans depend on its form.
    std::string version;
    /// Equal for two names of one file or folder, in any store.
    std::string identity;
    bool is_link = false;
};

/// A file that is being written.
class ByteSink {
public:
    ByteSink() = default;
    ByteSink(const ByteSink&) = delete;
    ByteSink& operator=(const ByteSink&) = delete;
    virtual ~ByteSink() = default;

    /// In any order, and from several threads at once. A distant store wants each byte once, and holds it in memory
    /// until its neighbours have come.
    virtual void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const = 0;

    /// Throws if an earlier write turns out to have been lost.
    virtual void close() const = 0;
};

class Staging;

/// How a result is to be published. A store that can rename needs only `threads`.
struct StagingTerms {
    /// The file, within a destination that is a folder, whose arrival makes that a checkpoint. Empty for one file.
    std::string marker;
    /// For bytes on their way to the store.
    std::uint64_t memory_bytes = std::uint64_t{64} << 20U;
    /// Whether the result will be read before it is published.
    bool reads_back = false;
    /// How many files may be synced at once.
    unsigned threads = 1;
};

/// A tree of named files: the local disk, or anything else in which checkpoints lie. Readers, writers and the search
/// for checkpoints reach files only through it, mostly by the functions of files.hpp. Safe to use from several threads.
///
/// Only a certain absence is reported as one. A store that cannot tell throws an Io error, which is never damage.
class Store {
public:
    Store() = default;
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    virtual ~Store() = default;

    /// What stands before a key in an address, such as "s3://bucket"; empty for the local disk.
    [[nodiscard]] virtual std::string address() const = 0;

    /// What leads back to `key` when it is typed.
    [[nodiscard]] virtual std::string address_of(const std::string& key) const { return address() + key; }

    /// Whether each call is a round trip over a network, so that calls had better be few, and made side by side.
    [[nodiscard]] virtual bool is_distant() const { return false; }

    /// Nothing if there is no such name.
    [[nodiscard]] virtual std::optional<StoreEntry> examine(const Location& location) const = 0;

    /// examine(), for a file that can be done without. Servers call a missing name forbidden if they do not let it be
    /// listed, so here that counts as absence.
    [[nodiscard]] virtual std::optional<StoreEntry> look_for(const Location& location) const
    {
        return examine(location);
    }

    /// In any order. Throws NotFound if there is no such folder.
    [[nodiscard]] virtual std::vector<StoreEntry> list(const Location& folder) const = 0;

    /// The names of list(), for a store in which they alone are cheaper.
    [[nodiscard]] virtual std::vector<std::string> names(const Location& folder) const;

    /// Every file under `folder`, named from there, if the store can give that in one listing.
    [[nodiscard]] virtual std::optional<std::vector<StoreEntry>> list_all(const Location& /*folder*/) const
    {
        return std::nullopt;
    }

    /// Whether a job has begun to write `folder` in place, and has not published it.
    [[nodiscard]] virtual bool is_unpublished(const Location& /*folder*/) const { return false; }

    /// The version of `file` that `entry` describes. Costs nothing until it is read; a read fails with Cause::Changed
    /// if the file has another version by then.
    [[nodiscard]] virtual ByteSourcePtr open(const Location& file, const StoreEntry& entry) const = 0;

    /// Absolute, and with no link, ".." or trailing slash. It need not exist.
    [[nodiscard]] virtual Location resolve(const Location& location) const { return location.normal(); }

    // The writing half. A store that leaves it out is read-only, and says so with an Unsupported error.

    /// Throws if a file, or a folder, could not be staged and then published at `destination`. Leaves nothing behind.
    virtual void check_publishing(const Location& destination, bool is_folder) const;

    /// Throws Usage if another job is writing `destination`.
    [[nodiscard]] virtual std::unique_ptr<Staging> stage(const Location& destination, const StagingTerms& terms) const;

    /// Staging::path of the staging with that id, which another process holds. Nothing if this one cannot see it.
    [[nodiscard]] virtual std::optional<Location> find_staged(const Location& destination, const std::string& id,
                                                              const StagingTerms& terms) const;

    /// Creates the file if need be. `size_bytes` is what it will have at least, so that a lack of space shows at once.
    [[nodiscard]] virtual std::unique_ptr<ByteSink> create(const Location& file, std::uint64_t size_bytes) const;

    /// With any parents that it lacks.
    virtual void create_folder(const Location& folder) const;

    /// Removes a file of a distant store, or all that lies under a folder of one.
    virtual void remove(const Location& location) const;

    /// Makes a closed file durable. Staging::seal cannot do that for a file that another machine wrote.
    virtual void sync(const Location& /*file*/) const {}

    /// Forgets any cached bytes of a durable file, or of all files in a folder, so that reading back tests the store.
    virtual void evict(const Location& /*location*/) const {}

    /// What can be written at `location`, which need not exist; nothing if that is not known.
    [[nodiscard]] virtual std::optional<std::uint64_t> free_bytes(const Location& /*location*/) const { return {}; }
};

} // namespace shardscope
