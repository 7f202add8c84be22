#include "core/run/engine/team_steps.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <future>

namespace shardscope {
namespace {

constexpr std::chrono::milliseconds time_between_reports{100};

enum class State : std::uint8_t { Busy, Done, Failed };

/// What a member tells the others.
struct Report {
    State state = State::Busy;
    ErrorKind kind = ErrorKind::Io;
    Progress progress;
    /// What the step gave, if it is done.
    Json message;
    Message failure;
    /// Not sent: a failure that is no Error, which its own member throws as it is.
    std::exception_ptr foreign;
};

std::string encode(const Report& report)
{
    const auto& [phase, done_bytes, total_bytes] = report.progress;
    std::string bytes;
    Json::to_cbor(Json::array({report.state, report.kind, phase, done_bytes, total_bytes, report.message,
                               encode_message(report.failure)}),
                  bytes);
    return bytes;
}

Report decode(std::string_view bytes)
{
    try {
        const Json fields = Json::from_cbor(bytes);
        return {fields.at(0),
                fields.at(1),
                {fields.at(2), fields.at(3), fields.at(4)},
                fields.at(5),
                decode_message(fields.at(6).get<std::string>())};
    } catch (const Json::exception&) {
        fail(ErrorKind::Usage, "the processes are out of step; every one must start the same job at the same point");
    }
}

Report attempt(const TeamSteps::Body& body)
{
    const auto foreign = [](std::string sentence) {
        return Report{.state = State::Failed, .failure = std::move(sentence), .foreign = std::current_exception()};
    };
    try {
        return {.state = State::Done, .message = body()};
    } catch (const Error& error) {
        return {.state = State::Failed, .kind = error.kind(), .failure = error.message()};
    } catch (const std::bad_alloc&) {
        return foreign("there is not enough memory");
    } catch (const std::exception& error) {
        return foreign(printable(error.what()));
    } catch (...) {
        return foreign("it failed for an unknown reason");
    }
}

std::vector<Report> trade(Team& team, const Report& own)
{
    const std::vector<std::string> messages = team.exchange(encode(own));
    if (std::ssize(messages) != team.size()) {
        fail(ErrorKind::Usage, "{} of {} processes answered", messages.size(), team.size());
    }
    std::vector<Report> reports(messages.size());
    std::ranges::transform(messages, reports.begin(), decode);
    reports[team.member()].foreign = own.foreign;
    return reports;
}

/// Throws the first failure, or else a cancel, which a failure brings about in the others.
std::vector<Json> conclude(const std::vector<Report>& reports)
{
    const auto first = std::ranges::min_element(reports, {}, [](const Report& report) {
        return std::pair(report.state != State::Failed, report.kind == ErrorKind::Cancelled);
    });
    if (first->foreign) {
        std::rethrow_exception(first->foreign);
    }
    if (first->state == State::Failed) {
        if (first == reports.begin() || first->kind == ErrorKind::Cancelled) {
            throw Error(first->failure, first->kind);
        }
        fail(first->kind, "process {}: {}", first - reports.begin(), first->failure);
    }
    std::vector<Json> messages(reports.size());
    std::ranges::transform(reports, messages.begin(), &Report::message);
    return messages;
}

Progress summed_progress(const std::vector<Report>& reports)
{
    Progress sum{.phase = reports.front().progress.phase};
    for (const Report& report : reports) {
        if (report.progress.phase == sum.phase) {
            sum.done_bytes += report.progress.done_bytes;
            sum.total_bytes += report.progress.total_bytes;
        }
    }
    return sum;
}

} // namespace

TeamSteps::TeamSteps(Team& team, const WorkOptions& work)
    : team_(team), outer_(work), inner_(work), forward_stop_(work.stop, [this] { stop_.request_stop(); })
{
    inner_.stop = stop_.get_token();
    inner_.on_progress = [this](const Progress& progress) {
        const std::scoped_lock lock(mutex_);
        progress_ = progress;
    };
}

std::vector<Json> TeamSteps::brief(const Body& body)
{
    return team_.size() == 1 ? std::vector<Json>(1, body()) : conclude(trade(team_, attempt(body)));
}

std::vector<Json> TeamSteps::watched(const Body& body)
{
    if (team_.size() == 1) {
        return brief(body);
    }
    std::future<Report> running;
    // The failure to start a thread or to show progress, which counts once the body has ended.
    Report aside = attempt([&] { running = std::async(std::launch::async, [&] { return attempt(body); }); });
    Report own = aside.state == State::Failed ? aside : Report{};
    try {
        while (true) {
            if (running.valid() && running.wait_for(time_between_reports) == std::future_status::ready) {
                own = running.get();
            }
            if (own.state != State::Busy && aside.state == State::Failed) {
                own = aside;
            }
            {
                const std::scoped_lock lock(mutex_);
                own.progress = progress_;
            }
            const std::vector<Report> reports = trade(team_, own);
            const auto show = [&] {
                if (outer_.on_progress) {
                    outer_.on_progress(summed_progress(reports));
                }
            };
            if (std::ranges::count(reports, State::Busy, &Report::state) == 0) {
                std::vector<Json> messages = conclude(reports);
                brief([&] { aside.state == State::Failed ? static_cast<void>(conclude({aside})) : show(); });
                return messages;
            }
            if (aside.state != State::Failed) {
                aside = attempt(show);
            }
            // A member that is done still passes on a cancel.
            if (aside.state != State::Failed && outer_.stop.stop_requested()) {
                aside = {.state = State::Failed, .kind = ErrorKind::Cancelled, .failure = "cancelled"};
            }
            if (aside.state == State::Failed || std::ranges::count(reports, State::Failed, &Report::state) > 0) {
                stop_.request_stop();
            }
        }
    } catch (...) {
        stop_.request_stop(); // `running` waits for the body.
        throw;
    }
}

} // namespace shardscope
