#pragma once

#include "core/storage/bucket/claim.hpp"
#include "core/storage/store.hpp"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <set>

namespace shardscope::remote {

/// What one process sends for one job. Requests run in the background, and a write waits while too much is on its way.
/// The first failure is thrown by whatever is called next. Safe from any thread.
class Uploads : public std::enable_shared_from_this<Uploads> {
public:
    /// Does the last step of a write under that condition; as Bucket::put.
    using Commit = std::function<std::optional<std::string>(const Write& write)>;

    Uploads(Site site, std::string job, std::uint64_t memory_bytes);

    [[nodiscard]] const Site& site() const { return site_; }
    [[nodiscard]] const std::string& job() const { return job_; }

    /// A new object. It is sent as its parts fill, and ends when `size_bytes` have been written or it is closed.
    /// If it is the site's marker, all is done but the last step, which marker() then gives.
    std::unique_ptr<ByteSink> create(const std::string& key, std::uint64_t size_bytes);

    /// Empty until the marker has been written and flush() has returned.
    [[nodiscard]] Commit marker() const;

    /// An upload that is noted for clearing up.
    [[nodiscard]] Multipart begin(const std::string& key) const;

    /// Waits until all that is complete has arrived, or has been given up.
    void flush();

    /// Ends the requests that are running, and starts no more.
    void stop();

private:
    friend class Upload;

    /// Runs `request` once there is room for `size_bytes` more.
    void submit(std::uint64_t size_bytes, std::function<void()> request);
    void conclude(const std::string& key, Commit commit);

    Site site_;
    std::string job_;
    std::uint64_t memory_bytes_;
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::set<std::string> keys_;
    Commit marker_;
    std::size_t requests_ = 0;
    std::uint64_t sending_bytes_ = 0;
    std::exception_ptr failure_;
    std::atomic<bool> is_stopped_ = false;
};

} // namespace shardscope::remote
