#pragma once

#include "core/storage/byte_source.hpp"
#include "core/storage/child_process.hpp"

#include <mutex>

namespace shardscope::hdf5 {

/// Reads HDF5 files that no checksum has vouched for, in a child process, because the library can crash on a damaged
/// one. Safe to use from several threads, which take turns.
class IsolatedReader : public std::enable_shared_from_this<IsolatedReader> {
public:
    /// A dataset's elements as the file types them, in C order, whatever its chunks and filters. Reads must be of
    /// whole elements.
    [[nodiscard]] ByteSourcePtr dataset(const std::filesystem::path& file, const std::string& name);

    /// Sends a request about `file` to the child, starting one if need be. Errors name the file.
    std::string ask(const std::filesystem::path& file, std::string_view request);

private:
    std::mutex mutex_;
    std::unique_ptr<ChildProcess> child_;
};

} // namespace shardscope::hdf5
