#include "gui/web/server/call.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace shardscope::web {
namespace {

[[noreturn]] void expected(const char* name, std::string_view what)
{
    fail(ErrorKind::Usage, "the request's '{}' must be {}", name, what);
}

bool is_within(const Json& number, std::int64_t least, std::int64_t most)
{
    if (number.is_number_unsigned()) {
        const auto value = number.get<std::uint64_t>();
        return std::cmp_greater_equal(value, least) && std::cmp_less_equal(value, most);
    }
    return number.is_number_integer() && number.get<std::int64_t>() >= least && number.get<std::int64_t>() <= most;
}

} // namespace

const Json* Fields::member(const char* name) const
{
    const auto found = object_.find(name);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
}

bool Fields::flag(const char* name) const
{
    const Json* found = member(name);
    if (found != nullptr && !found->is_boolean()) {
        expected(name, "true or false");
    }
    return found != nullptr && found->get<bool>();
}

std::string Fields::text(const char* name, std::size_t most_bytes) const
{
    const Json* found = member(name);
    if (found != nullptr && (!found->is_string() || found->get_ref<const std::string&>().size() > most_bytes)) {
        expected(name, fmt::format("text of at most {} bytes", most_bytes));
    }
    return found != nullptr ? found->get<std::string>() : "";
}

double Fields::real(const char* name, double least, double most, double otherwise) const
{
    const Json* found = member(name);
    if (found != nullptr && (!found->is_number() || found->get<double>() < least || found->get<double>() > most)) {
        expected(name, fmt::format("a number from {} to {}", least, most));
    }
    return found != nullptr ? found->get<double>() : otherwise;
}

std::int64_t Fields::integer(const char* name, std::int64_t least, std::int64_t most,
                             std::optional<std::int64_t> otherwise) const
{
    const Json* found = member(name);
    if (found != nullptr ? !is_within(*found, least, most) : !otherwise) {
        expected(name, fmt::format("a whole number from {} to {}", least, most));
    }
    return found != nullptr ? found->get<std::int64_t>() : *otherwise;
}

std::size_t Fields::position(const char* name, std::size_t count, std::optional<std::int64_t> otherwise) const
{
    return static_cast<std::size_t>(integer(name, 0, static_cast<std::int64_t>(count) - 1, otherwise));
}

std::vector<std::int64_t> Fields::integers(const char* name, std::int64_t least, std::int64_t most) const
{
    const Json* found = member(name);
    if (found == nullptr) {
        return {};
    }
    if (!found->is_array() ||
        !std::all_of(found->begin(), found->end(), [&](const Json& each) { return is_within(each, least, most); })) {
        expected(name, fmt::format("a list of whole numbers from {} to {}", least, most));
    }
    return found->get<std::vector<std::int64_t>>();
}

std::map<std::string, std::string> Fields::texts(const char* name) const
{
    const Fields members = object(name);
    std::map<std::string, std::string> all;
    for (const auto& each : members.object_.items()) {
        all[each.key()] = members.text(each.key().c_str());
    }
    return all;
}

Fields Fields::object(const char* name) const
{
    static const Json empty = Json::object();
    const Json* found = member(name);
    if (found != nullptr && !found->is_object()) {
        expected(name, "an object");
    }
    return Fields(found != nullptr ? *found : empty);
}

const std::shared_ptr<ServedSession>& Call::shared_session() const
{
    if (!held) {
        held = workspace.sessions().at(checkpoint());
    }
    return held;
}

Snapshot Call::seen() const
{
    Snapshot state = session().now();
    if (given.integer("revision", 0, std::numeric_limits<std::int64_t>::max(), state.revision) != state.revision) {
        throw Refusal(409, "the choices were changed in another tab, so nothing was done; look at them and try again");
    }
    return state;
}

ShownRows Call::shown_rows(const Snapshot& state, RowOrder order) const
{
    std::optional<int> rank;
    if (given.has("rank")) {
        rank = static_cast<int>(given.integer("rank", 0, std::numeric_limits<int>::max()));
    }
    return session().shown_rows(state, given.text("filter"), order, rank);
}

std::size_t Call::step(const char* name) const
{
    const std::size_t steps = workspace.steps_of(session().opened()).size();
    if (steps == 0) {
        throw Refusal(403, "other steps are not served; name their run on the command line of 'shardscope serve'");
    }
    return workspace.step(checkpoint(), given.position(name, steps));
}

Json Call::start(std::string title, Task::Work task) const
{
    const auto number = workspace.tasks().start(std::move(title), std::move(task), workspace.work(), Face::Page);
    if (!number) {
        throw Refusal(429,
                      fmt::format("{} tasks are running already; wait for one, or cancel it", TaskList::max_running));
    }
    return {{"task", *number}};
}

std::optional<std::uint64_t> Call::rank_memory_bytes() const
{
    const std::string size = given.text("rank_memory");
    if (trim(size).empty()) {
        return std::nullopt;
    }
    return with_context(option_name("rank-memory"), [&] { return parse_size_bytes(size); });
}

WorkOptions Call::work() const
{
    WorkOptions options = workspace.work();
    std::stop_source stopper;
    options.stop = stopper.get_token();
    options.on_progress = [stopper, is_abandoned = request.is_abandoned](const Progress&) mutable {
        if (is_abandoned()) {
            stopper.request_stop();
        }
    };
    return options;
}

} // namespace shardscope::web
