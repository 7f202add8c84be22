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

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClaimRecord, job, marker, replaces, machine, process, renewals, unpublished)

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
        std::erase(record.unpublished, "");
        return record.job.empty() ? std::nullopt : std::optional(record);
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

void note_upload(const Bucket& bucket, const std::string& scratch, const Multipart& upload)
{
    const std::string note = percent_encoded(upload.key) + ' ' + percent_encoded(upload.id);
    std::ignore = bucket.put({scratch + std::string(upload_note_suffix), "note"}, bytes_of(note));
}

Claim::Claim(Site site) : site_(std::move(site))
{
    std::random_device random;
    job_ = fmt::format("{:08x}{:08x}", random(), random());
    record_ = {.job = job_, .marker = site_.marker, .machine = this_machine(), .process = std::to_string(::getpid())};
    acquire();
    try {
        if (site_.bucket->put({site_.claim_key(), job_}, {})) {
            site_.bucket->remove(site_.claim_key());
            is_lost_ = true;
            fail(Cause::Unsupported,
                 "cannot write {}: its server ignores conditional writes, so one job could spoil another's result; "
                 "update the server, or write to a local folder and copy that",
                 site_.bucket->name_of(site_.key));
        }
        renewing_ = std::jthread([this](const std::stop_token& stop) { renew_until(stop); });
        clear_up();
    } catch (const Error&) {
        give_up();
        throw;
    }
}

Claim::~Claim()
{
    // A cancelled job clears up too.
    const PollScope uncancelled({});
    try {
        if (outcome_ != Outcome::Unknown) {
            if (const std::scoped_lock lock(mutex_); outcome_ == Outcome::Unpublished) {
                record_.unpublished.push_back(job_);
            }
            clear_up();
            require_held();
            renewing_ = {};
            site_.bucket->remove(site_.claim_key());
            return;
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next job for this destination clears up
    }
    give_up();
}

void Claim::acquire()
{
    for (std::string stale;; stale = await_death_of_holder()) {
        record_.replaces = replaces_ = version_of_object(*site_.bucket, site_.marker_key());
        version_ = stale;
        if (write_record()) {
            break;
        }
    }
    // Another job may have published and left between the two requests.
    if (const std::string now = version_of_object(*site_.bucket, site_.marker_key()); now != replaces_) {
        record_.replaces = replaces_ = now;
        is_lost_ = !write_record();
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
        if (version_of_object(*site_.bucket, site_.claim_key()) != found->first.version) {
            fail(ErrorKind::Usage, "another job is writing {}; wait for it, or choose another destination",
                 destination);
        }
    }
    record_.unpublished = holder->unpublished;
    if (version_of_object(*site_.bucket, Site{site_.bucket, site_.key, holder->marker}.marker_key()) ==
        holder->replaces) {
        record_.unpublished.push_back(holder->job);
    }
    return found->first.version;
}

bool Claim::write_record()
{
    ++record_.renewals;
    const auto start = Clock::now();
    const Write write{site_.claim_key(), job_, version_};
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
    const Bucket& bucket = *site_.bucket;
    const std::string scratch = site_.claim_key() + '.';
    const std::vector<std::string> unpublished = [&] {
        const std::scoped_lock lock(mutex_);
        return record_.unpublished;
    }();
    const bool has_files = site_.is_folder() && !unpublished.empty();
    const std::vector<Object> objects = bucket.list_whole(has_files ? site_.prefix() : scratch, Depth::All).objects;
    in_parallel(objects.size(), [&](std::size_t i) {
        const std::string& key = objects[i].key;
        const bool is_scratch = key.starts_with(scratch);
        if (const auto note = is_scratch && key.ends_with(upload_note_suffix) ? bucket.get(key) : std::nullopt) {
            const auto words = split(note->second, ' ');
            require_held();
            bucket.abort_upload({percent_decoded(words.front()), percent_decoded(words.back())});
        }
        if (is_scratch || (key != site_.claim_key() &&
                           std::ranges::count(unpublished, bucket.head(key).value_or(Object()).job) > 0)) {
            require_held();
            bucket.remove(key);
        }
    });
    const std::scoped_lock lock(mutex_);
    record_.unpublished.clear();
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
