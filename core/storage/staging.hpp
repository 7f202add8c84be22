#pragma once

#include "core/storage/files.hpp"
#include "core/storage/system.hpp"

namespace shardscope {

/// Ends the name of the hidden folder in which a job writes.
inline constexpr std::string_view staging_suffix = ".shardscope-tmp";

/// A locked folder beside a destination, in which its new content is built and from which it is renamed into place.
/// Whatever has not been published is removed with this object, or by the next Staging for that destination.
class Staging {
public:
    /// Creates the destination's parent folders. Throws Usage if another job holds the lock.
    explicit Staging(const Location& destination);
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    ~Staging();

    /// Where to create the new file or folder. It has the destination's name.
    [[nodiscard]] Location path() const { return staged_; }

    /// Makes everything under path() durable.
    void sync() const;

    /// Drops what sync() has made durable from the page cache, so that reading it back tests the disk.
    void evict() const;

    /// Renames it into place, after sync(). An existing destination is an error unless `replace` is set.
    void publish(bool replace);

private:
    void lock();
    void clear();
    void publish_in_steps(bool replace);

    std::filesystem::path destination_;
    std::filesystem::path folder_;
    std::filesystem::path staged_;
    Descriptor lock_;
};

/// As Staging::evict, for one synced file.
void evict_file(const std::filesystem::path& path);

/// Puts a small file in place, whole or not at all.
void replace_file(const Location& file, std::string_view bytes);

} // namespace shardscope
