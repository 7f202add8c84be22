#include "core/storage/local/staging_folder.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/staging.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <fstream>
#include <random>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

constexpr std::chrono::milliseconds time_between_beats{250};
/// Three seconds, since some file systems keep only whole ones.
constexpr int beats_missed_by_the_dead = 12;

std::string random_id()
{
    std::random_device device;
    return digest_text(std::uniform_int_distribution<std::uint64_t>()(device));
}

/// The same for all processes under one running kernel, which always see each other's locks.
const std::string& boot_id()
{
    static const std::string id = [] {
        std::string text;
        std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
        return text.empty() ? random_id() : digest_text(digest_of(bytes_of(text)));
    }();
    return id;
}

fs::path hidden_folder(const fs::path& destination)
{
    constexpr std::size_t longest_name = 200;
    const std::string name = destination.filename();
    return destination.parent_path() /
           fmt::format(".{}{}", name.size() <= longest_name ? name : digest_text(digest_of(bytes_of(name))),
                       staging_suffix);
}

void make_hidden_folder(const fs::path& folder)
{
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
        fail_system("write in", folder.parent_path(), errno);
    }
    if (std::error_code ignored; fs::is_symlink(folder, ignored)) {
        fail(ErrorKind::Usage, "{} is a symbolic link where the job needs a folder; remove it", file_name(folder));
    }
}

/// None if `folder` is absent, or is a link.
std::vector<fs::path> entries_of(const fs::path& folder)
{
    std::vector<fs::path> entries;
    std::error_code error;
    if (!fs::is_symlink(folder, error)) {
        for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
            entries.push_back(entry->path());
        }
    }
    return entries;
}

/// The time of the latest beat, or -1. Opening the file makes NFS ask its server.
std::int64_t latest_beat(const fs::path& pulse)
{
    const Descriptor file(::open(pulse.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    const int result = file ? ::fstat(file.get(), &status) : ::stat(pulse.c_str(), &status);
    return result == 0 ? status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000 : -1;
}

/// Compares the file only with itself, since the clocks of two machines may differ.
bool is_beating(const fs::path& pulse)
{
    const std::int64_t first = latest_beat(pulse);
    for (int missed = 0; first >= 0 && missed < beats_missed_by_the_dead; ++missed) {
        std::this_thread::sleep_for(time_between_beats);
        if (const std::int64_t now = latest_beat(pulse); now != first) {
            return now >= 0;
        }
    }
    return false;
}

[[noreturn]] void fail_busy(const fs::path& destination)
{
    fail(ErrorKind::Usage, "another job is writing {}; wait for it, or choose another destination",
         file_name(destination));
}

} // namespace

StagingFolder::StagingFolder(fs::path destination)
    : destination_(std::move(destination)), folder_(hidden_folder(destination_)), id_(random_id()),
      pulse_(folder_ / fmt::format("job-{}-{}-{}", id_, boot_id(), ::getpid()))
{
    bury_dead_jobs(lock());
    try {
        start_pulse();
        clear();
        // What will replace a checkpoint is private until it has been given that one's permissions.
        if ((::mkdir((folder_ / "new").c_str(), 0777) != 0 && errno != EEXIST) ||
            ::mkdir(staged().parent_path().c_str(), is_present(destination_) ? 0700 : 0777) != 0) {
            fail_system("write in", destination_.parent_path(), errno);
        }
        std::error_code ignored;
        fs::create_symlink(id_ / destination_.filename(), folder_ / "new" / destination_.filename(), ignored);
    } catch (...) {
        leave();
        throw;
    }
}

StagingFolder::~StagingFolder()
{
    leave();
}

/// False on a file system that has no locks.
bool StagingFolder::lock()
{
    const fs::path file = folder_ / "lock";
    // A job that is just ending removes the folder and its lock file, so a lock counts only if the file is still there.
    for (int attempt = 0; attempt < 100; ++attempt) {
        make_hidden_folder(folder_);
        lock_ = Descriptor(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
        if (!lock_ && errno != ENOENT) {
            fail_system("write in", destination_.parent_path(), errno);
        }
        const bool has_lock = lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
        if (!has_lock && errno == EWOULDBLOCK) {
            break;
        }
        struct stat held{};
        struct stat named{};
        if (lock_ && ::fstat(lock_.get(), &held) == 0 && ::stat(file.c_str(), &named) == 0 &&
            held.st_ino == named.st_ino) {
            return has_lock;
        }
    }
    fail_busy(destination_);
}

void StagingFolder::bury_dead_jobs(bool has_lock) const
{
    for (const fs::path& entry : entries_of(folder_)) {
        const std::string name = entry.filename();
        const auto words = split(name, '-');
        if (words.size() != 4 || words[0] != "job") {
            continue;
        }
        const bool died_here = has_lock && words[2] == boot_id() &&
                               ::getpgid(static_cast<pid_t>(parse_integer(words[3]).value_or(0))) < 0 && errno == ESRCH;
        if (!died_here && is_beating(entry)) {
            fail_busy(destination_);
        }
        ::unlink(entry.c_str());
    }
}

void StagingFolder::start_pulse()
{
    Descriptor file(::open(pulse_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) {
        fail_system("write in", destination_.parent_path(), errno);
    }
    try {
        heart_ = std::jthread([this](const std::stop_token& stop) {
            std::mutex mutex;
            std::unique_lock held(mutex);
            std::condition_variable_any rest;
            while (!rest.wait_for(held, stop, time_between_beats, [&] { return stop.stop_requested(); })) {
                ::utimensat(AT_FDCWD, pulse_.c_str(), nullptr, 0);
            }
        });
    } catch (const std::system_error&) {
        return; // With no thread to spare, the job only risks being taken for dead.
    }
}

bool StagingFolder::is_held() const
{
    return latest_beat(pulse_) >= 0;
}

/// What cannot be removed, such as another user's leftovers, is in no job's way.
void StagingFolder::clear() const
{
    // Listed before the pulses, because a job makes its pulse before anything else.
    std::vector<fs::path> entries = entries_of(folder_ / "new");
    std::ranges::copy(entries_of(folder_), std::back_inserter(entries));
    const std::vector<fs::path> pulses = entries_of(folder_);
    for (const fs::path& entry : entries) {
        const std::string name = entry.filename();
        const bool is_new = entry.parent_path() != folder_;
        const bool is_old = !is_new && name.starts_with("old");
        const auto is_its_pulse = [start = fmt::format("job-{}-", name.substr(name.find('-') + 1))](
                                      const fs::path& pulse) { return pulse.filename().native().starts_with(start); };
        if (!(is_new || is_old || name.starts_with("scrap-")) || std::ranges::any_of(pulses, is_its_pulse) ||
            (is_spared_ && name == id_)) {
            continue;
        }
        if (is_old && !is_present(destination_)) {
            rename_path(entry, destination_);
            continue;
        }
        // Renamed first, so that nothing half removed can be published or put back.
        const fs::path scrap = folder_ / ("scrap-" + random_id());
        std::error_code error;
        fs::rename(entry, scrap, error);
        fs::remove_all(error && !is_old ? entry : scrap, error);
    }
}

void StagingFolder::leave() noexcept
{
    heart_ = {};
    ::unlink(pulse_.c_str());
    try {
        clear();
        ::rmdir((folder_ / "new").c_str());
        ::unlink((folder_ / "lock").c_str());
    } catch (const std::exception&) {
        return; // What is left is for the next job to clear or to put back.
    }
    lock_ = Descriptor(); // NFS cannot remove a folder while a file in it is open.
    ::rmdir(folder_.c_str());
}

std::optional<fs::path> StagingFolder::find(const fs::path& destination, const std::string& id)
{
    fs::path folder = destination.parent_path();
    // Opening each folder on the way makes NFS drop what it remembers of it.
    const auto opens = [&] {
        return static_cast<bool>(Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    };
    for (const fs::path& name : hidden_folder(destination).filename() / "new" / id) {
        opens();
        folder /= name;
    }
    return opens() ? std::optional(folder / destination.filename()) : std::nullopt;
}

void StagingFolder::rehearse(const fs::path& destination, bool is_folder)
{
    // Not in the job's own hidden folder, which a program that watches the job would see come and go.
    const fs::path first = first_absent(destination);
    const fs::path folder = hidden_folder(
        first.parent_path() / digest_text(digest_of(bytes_of(first.filename().native()))).insert(0, "trial"));
    make_hidden_folder(folder);
    const fs::path scrap = folder / ("scrap-" + random_id());
    // The folder has a file in it, since some mounts of buckets rename only empty ones.
    const fs::path file = scrap / "a/file";
    const bool is_made = ::mkdir(scrap.c_str(), 0777) == 0 && ::mkdir(file.parent_path().c_str(), 0777) == 0 &&
                         Descriptor(::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    const bool is_renamed = is_made && hook_allows(FileOperation::Rename, scrap / "b") &&
                            ::rename((is_folder ? file.parent_path() : file).c_str(), (scrap / "b").c_str()) == 0;
    const int error = is_renamed ? 0 : errno;
    // With what a killed job left there. Two jobs that do this at once can each stop the other half way.
    std::error_code unremoved;
    for (int attempt = 0; attempt == 0 || (unremoved && attempt < 10); ++attempt) {
        fs::remove_all(folder, unremoved);
    }
    if (error == 0 || error == ENOENT) { // Another job may have cleared the scrap away.
        return;
    }
    if (!is_made || error == ENOSPC || error == EDQUOT) {
        fail_system("write in", folder.parent_path(), error);
    }
    fail(Cause::Denied,
         "cannot publish {}: {} cannot be renamed there ({}); write to another disk, and copy the result",
         file_name(destination), is_folder ? "a folder" : "a file", std::generic_category().message(error));
}

} // namespace shardscope
