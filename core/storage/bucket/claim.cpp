#include "core/storage/bucket/claim.hpp"

#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/remote/url.hpp"
#include "core/storage/remote/waiting.hpp"
#include "core/storage/staging.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>

namespace shardscope::remote {
namespace {

constexpr std::chrono::seconds time_between_renewals{3};
constexpr std::chrono::seconds lease{30};
constexpr std::string_view upload_note_suffix = ".upload";

/// Equal for processes that can see each other. Empty if that cannot be told.
std::string this_machine()
{
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    std::error_code failed;
    const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", failed);
    return boot.empty() || failed ? "" : digest_text(digest_of(bytes_of(boot + space)));
}

bool is_known_dead(const ClaimRecord& record)
{
    const auto process = parse_integer(record.process);
    return !process || (!record.machine.empty() && record.machine == this_machine() && *process > 0 &&
                        ::kill(static_cast<pid_t>(*process), 0) != 0 && errno == ESRCH);
}

/// A poll that ends waits after `time`.
std::function<void()> poll_for(std::chrono::seconds time)
{
    return [end = std::chrono::steady_clock::now() + time] {
        if (std::chrono::steady_clock::now() > end) {
            throw Error(ErrorKind::Cancelled, "cancelled");
        }
    };
}

std::string version_of_object(const Bucket& bucket, const std::string& key)
{
    return bucket.head(key).value_or(Object()).version;
}

} // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attempt, job, marker, replaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClaimRecord, job, marker, replaces, machine, process, renewals, earlier)

std::string Site::claim_key() const
{
    const std::size_t name_start = key.rfind('/') + 1;
    return is_folder() ? fmt::format("{}{}", prefix(), staging_suffix)
                       : fmt::format("{}.{}{}", key.substr(0, name_start), key.substr(name_start), staging_suffix);
}

std::optional<ClaimRecord> ClaimRecord::parse(const std::string& text)
{
    try {
        ClaimRecord record = parse_json(text);
        // Files that no job wrote have an empty id, and must never pass for a dead job's.
        std::erase_if(record.earlier, [](const Attempt& attempt) { return attempt.job.empty(); });
        return record.job.empty() ? std::nullopt : std::optional(record);
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

Multipart begin_noted_upload(const Site& site, const std::string& job, const std::string& key)
{
    const Bucket& bucket = *site.bucket;
    const std::string scratch = site.scratch_of(job) + digest_text(digest_of(bytes_of(key)));
    Write note{scratch + std::string(upload_note_suffix), "note"};
    // The key comes first, for a job that never hears the id.
    note.replaces = bucket.written(note, bucket.put(note, bytes_of(percent_encoded(key) + ' '))).value_or("");
    Multipart upload = bucket.begin_upload(key, job, scratch);
    std::ignore = bucket.put(note, bytes_of(percent_encoded(key) + ' ' + percent_encoded(upload.id)));
    return upload;
}

Claim::Claim(Site site, const std::string& unpublished)
    : site_(std::move(site)), is_for_clearing_up_(!unpublished.empty())
{
    std::random_device random;
    job_ = fmt::format("{:08x}{:08x}", random(), random());
    record_ = {{job_, site_.marker}, this_machine(), std::to_string(::getpid())};
    if (is_for_clearing_up_) {
        unpublished_.push_back(unpublished);
    }
    acquire();
    try {
        if (const PollScope uncancelled({}); site_.bucket->put({site_.claim_key(), job_}, {})) {
            site_.bucket->remove(site_.claim_key());
            is_lost_ = is_for_clearing_up_ = true;
            fail(Cause::Unsupported,
                 "cannot write {}: its server ignores conditional writes, so one job could spoil another's result; "
                 "update the server, or write to a local folder and copy that",
                 site_.bucket->name_of(site_.key));
        }
        renewing_ = std::jthread([this](const std::stop_token& stop) { renew_until(stop); });
        clear_up();
        // Until now, the job before could still publish.
        if (const std::string now = version_of_object(*site_.bucket, site_.marker_key()); now != replaces_) {
            const std::scoped_lock lock(mutex_);
            record_.replaces = replaces_ = now;
            is_lost_ = is_lost_ || !write_record();
        }
    } catch (const Error&) {
        release();
        throw;
    }
}

Claim::~Claim()
{
    if (outcome_ == Outcome::Unpublished) {
        unpublished_.push_back(job_);
    }
    release();
}

void Claim::release() noexcept
{
    // A cancelled job clears up too.
    const PollScope uncancelled({});
    try {
        if (outcome_ != Outcome::Unknown) {
            clear_up();
            require_held();
            renewing_ = {};
            site_.bucket->remove(site_.claim_key());
            return;
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next job for this destination clears up
    }
    give_up();
    try {
        // What it wrote after it was taken for dead. Only the holder of a claim may remove anything.
        if (is_lost_ && outcome_ == Outcome::Unpublished && !is_for_clearing_up_) {
            const Claim again(site_, job_);
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the job that holds the claim clears up
    }
}

void Claim::acquire()
{
    for (std::string stale;; stale = await_death_of_holder()) {
        record_.replaces = replaces_ = version_of_object(*site_.bucket, site_.marker_key());
        version_ = stale;
        // A request that is broken off may still arrive.
        if (const PollScope uncancelled({}); write_record()) {
            return;
        }
    }
}

std::string Claim::await_death_of_holder()
{
    constexpr std::chrono::milliseconds time_between_looks{500};
    const Message destination = site_.bucket->name_of(site_.key);
    const auto found = site_.bucket->get(site_.claim_key());
    if (!found) {
        sleep_polling(time_between_looks);
        return {};
    }
    const auto holder = ClaimRecord::parse(found->second);
    if (!holder) {
        fail(ErrorKind::Usage, "{} is in the way, and no job of shardscope's wrote it; remove it",
             site_.bucket->name_of(site_.claim_key()));
    }
    for (const auto since = Clock::now(); !is_known_dead(*holder) && Clock::now() - since < lease;) {
        sleep_polling(time_between_looks);
        if (is_for_clearing_up_ || version_of_object(*site_.bucket, site_.claim_key()) != found->first.version) {
            fail(ErrorKind::Usage, "another job is writing {}; wait for it, or choose another destination",
                 destination);
        }
    }
    record_.earlier = holder->earlier;
    record_.earlier.push_back(*holder);
    return found->first.version;
}

bool Claim::write_record()
{
    ++record_.renewals;
    const auto start = Clock::now();
    const Write write{site_.claim_key(), job_, version_};
    // MinIO takes If-Match for met if there is no such object.
    if (!version_.empty() && !site_.bucket->head(write.key)) {
        return false;
    }
    const std::string text = Json(record_).dump(-1, ' ', false, Json::error_handler_t::replace);
    const auto version = site_.bucket->written(write, site_.bucket->put(write, bytes_of(text)));
    if (version) {
        version_ = *version;
        renewed_at_ = start;
    }
    return version.has_value();
}

void Claim::require_held()
{
    const std::scoped_lock lock(mutex_);
    is_lost_ = is_lost_ || (Clock::now() - renewed_at_ > lease / 3 && !write_record());
    if (is_lost_) {
        fail(ErrorKind::Usage, "another job for {} took this one for dead and removed its files; run it again",
             site_.bucket->name_of(site_.key));
    }
}

void Claim::confirm()
{
    remove_unpublished_files();
    if (const std::scoped_lock lock(mutex_); !is_lost_) {
        is_lost_ = !write_record();
    }
    require_held();
}

void Claim::renew_until(const std::stop_token& stop)
{
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, time_between_renewals, [&] { return is_lost_ || stop.stop_requested(); })) {
        try {
            is_lost_ = !write_record();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): require_held notices a lasting failure
        }
    }
}

void Claim::clear_up()
{
    abort_uploads();
    // Only this thread changes the list.
    for (const Attempt& attempt : record_.earlier) {
        const Object marker =
            site_.bucket->head(Site{site_.bucket, site_.key, attempt.marker}.marker_key()).value_or(Object());
        if (marker.version == attempt.replaces && marker.job != attempt.job) {
            unpublished_.push_back(attempt.job);
        }
    }
    remove_unpublished_files();
    const std::scoped_lock lock(mutex_);
    record_.earlier.clear();
}

void Claim::abort_uploads()
{
    const Bucket& bucket = *site_.bucket;
    const std::vector<Object> scratch = bucket.list_whole(site_.claim_key() + '.', Depth::All).objects;
    in_parallel(scratch.size(), [&](std::size_t i) {
        const std::string& key = scratch[i].key;
        if (const auto note = key.ends_with(upload_note_suffix) ? bucket.get(key) : std::nullopt) {
            const auto words = split(note->second, ' ');
            require_held();
            if (words.size() > 1 && !words.back().empty()) {
                bucket.abort_upload({percent_decoded(words.front()), percent_decoded(words.back())});
            }
            // An answer that was lost has begun another.
            bucket.abort_upload({percent_decoded(words.front()), ""});
        }
        require_held();
        bucket.remove(key);
    });
}

void Claim::remove_unpublished_files()
{
    if (!site_.is_folder() || unpublished_.empty()) {
        return;
    }
    const Bucket& bucket = *site_.bucket;
    const std::vector<Object> objects = bucket.list_whole(site_.prefix(), Depth::All).objects;
    in_parallel(objects.size(), [&](std::size_t i) {
        const std::string& key = objects[i].key;
        if (key != site_.claim_key() && std::ranges::count(unpublished_, bucket.head(key).value_or(Object()).job) > 0) {
            require_held();
            bucket.remove(key);
        }
    });
}

void Claim::give_up()
{
    renewing_ = {};
    record_.process.clear();
    try {
        const PollScope briefly(poll_for(time_between_renewals));
        is_lost_ = is_lost_ || !write_record();
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the claim then runs out by itself
    }
}

} // namespace shardscope::remote
