#pragma once

#include "core/storage/local/system.hpp"

#include <optional>
#include <string>
#include <thread>

namespace shardscope {

/// One job's claim on the hidden folder beside a destination, which holds:
///
///     lock              locked by the running job
///     job-ID-BOOT-PID   the job's pulse: its modification time moves for as long as the job lives
///     new/ID/NAME       what the job builds
///     new/NAME          a link to that, for scripts that watch a job; no job relies on it
///     old-ID            the old checkpoint, between the two renames of a file system that cannot swap names
///
/// On Lustre and NFS a lock may be local to a node, so only the pulse tells a running job from a killed one. Whatever
/// has no pulse is cleared away, or put back if it is the only checkpoint. A job that stalls for long enough to be
/// taken for dead loses its pulse first, and can then never publish.
class StagingFolder {
public:
    /// `destination` is resolved, and its parent exists. Throws Usage if another job is writing it.
    explicit StagingFolder(std::filesystem::path destination);
    StagingFolder(const StagingFolder&) = delete;
    StagingFolder& operator=(const StagingFolder&) = delete;
    ~StagingFolder();

    /// staged() of the job with that id, if this machine sees it.
    static std::optional<std::filesystem::path> find(const std::filesystem::path& destination, const std::string& id);

    /// Throws unless a file, or a folder, can be made and renamed where a job for `destination` would do that.
    static void rehearse(const std::filesystem::path& destination, bool is_folder);

    [[nodiscard]] const std::string& id() const { return id_; }
    [[nodiscard]] std::filesystem::path staged() const { return folder_ / "new" / id_ / destination_.filename(); }
    [[nodiscard]] std::filesystem::path old() const { return folder_ / ("old-" + id_); }

    /// False once another job has taken this one for dead.
    [[nodiscard]] bool is_held() const;

    /// Leaves staged() for the next job to clear.
    void spare() { is_spared_ = true; }

private:
    bool lock();
    void bury_dead_jobs(bool has_lock) const;
    void start_pulse();
    void clear() const;
    void leave() noexcept;

    std::filesystem::path destination_;
    std::filesystem::path folder_;
    std::string id_;
    std::filesystem::path pulse_;
    bool is_spared_ = false;
    Descriptor lock_;
    std::jthread heart_;
};

} // namespace shardscope
