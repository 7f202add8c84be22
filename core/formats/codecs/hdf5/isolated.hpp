#pragma once

#include "core/formats/codecs/hdf5/listing.hpp"
#include "core/storage/byte_source.hpp"
#include "core/storage/child_process.hpp"
#include "core/storage/local_copy.hpp"
#include "core/storage/location.hpp"

#include <map>
#include <mutex>

namespace shardscope::hdf5 {

/// Where an HDF5 file lies within another, such as a zip. The default is the whole file.
struct Extent {
    std::uint64_t offset_bytes = 0;
    std::uint64_t size_bytes = 0;
};

/// Reads HDF5 files that no checksum has vouched for, in a child process, because the library can crash on a damaged
/// one. Safe to use from several threads, which take turns. Errors name the file.
class IsolatedReader : public std::enable_shared_from_this<IsolatedReader> {
public:
    [[nodiscard]] Listing list(const Location& file, Extent extent = {});

    /// A dataset's elements as the file types them, in C order, whatever its chunks and filters. `witness`, if given,
    /// is the HDF5 file as it was opened: a read fails if that has changed, and check_whole is passed on to it.
    [[nodiscard]] ByteSourcePtr dataset(const Location& file, const std::string& name, Extent extent = {},
                                        ByteSourcePtr witness = nullptr);

    /// What list_deflated_chunks says of a dataset.
    [[nodiscard]] std::string deflated_chunks(const Location& file, const std::string& name, Extent extent = {});

    /// Sends a request about `file` to the child, starting one if need be.
    std::string ask(const Location& file, Extent extent, std::string_view request);

    /// Ends the child until it is next needed.
    void rest();

private:
    /// The library needs a local file, so one of another store is copied first.
    std::string path_for_child(const Location& file);

    std::mutex mutex_;
    std::unique_ptr<ChildProcess> child_;
    /// Kept because the program may change its folder before a child starts.
    Location working_folder_ = Location().absolute();
    std::map<Location, LocalCopy> copies_;
};

} // namespace shardscope::hdf5
