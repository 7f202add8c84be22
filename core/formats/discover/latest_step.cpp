#include "core/formats/discover/latest_step.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

constexpr std::size_t max_steps_explained = 5;

/// `sentence` with the run's path left out, which is shorter and keeps the path's words from being taken for a reason.
std::string within(const Location& run, std::string sentence)
{
    const std::string prefix = (run / "").text();
    for (std::size_t at = sentence.find(prefix); at != std::string::npos; at = sentence.find(prefix, at)) {
        sentence.erase(at, prefix.size());
    }
    return sentence;
}

bool tells_of_interruption(std::string_view sentence)
{
    constexpr auto words = std::to_array<std::string_view>({"unfinished", "missing", "truncated"});
    return std::ranges::any_of(words, [&](auto word) { return sentence.find(word) != std::string_view::npos; });
}

struct Attempt {
    SourcePtr source;
    /// Empty for a finished step.
    std::string objection;
    bool is_checkpoint = true;
};

Attempt attempt(const Location& run, const NumberedName& step, const OpenEntry& open)
{
    if (step.is_temporary) {
        return {nullptr, "its name marks an unfinished save"};
    }
    try {
        const SourcePtr source = open(run / step.name);
        if (!source) {
            return {nullptr, "it holds no checkpoint", false};
        }
        for (const Leaf& leaf : source->checkpoint().leaves) {
            if (!leaf.damage.empty() && tells_of_interruption(within(run, leaf.damage))) {
                return {source, within(run, leaf.damage)};
            }
        }
        return {source};
    } catch (const Error& error) {
        std::string sentence = within(run, error.what());
        if (error.kind() == ErrorKind::Usage || !tells_of_interruption(sentence)) {
            throw;
        }
        return {nullptr, std::move(sentence)};
    }
}

std::string explain(std::span<const std::string> passed)
{
    const std::size_t shown = std::min(passed.size(), max_steps_explained);
    return join(passed.first(shown), ", ") +
           (shown < passed.size() ? fmt::format(" and {} more", passed.size() - shown) : "");
}

} // namespace

SourcePtr open_latest_step(const Location& run, const Series& steps, const OpenEntry& open)
{
    std::vector<std::string> passed;
    SourcePtr damaged;
    std::string damaged_name;
    bool any_checkpoint = false;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        const Attempt tried = attempt(run, *step, open);
        if (tried.objection.empty()) {
            return with_note(tried.source,
                             fmt::format("Opened {}, the latest {}of {} in {}{}", step->name,
                                         passed.empty() ? "" : "finished one ", count_of(steps.size(), "step"), run,
                                         passed.empty() ? "" : "; passed over " + explain(passed)));
        }
        if (tried.source && !damaged) {
            damaged = tried.source;
            damaged_name = step->name;
        }
        any_checkpoint = any_checkpoint || tried.is_checkpoint;
        passed.push_back(fmt::format("{} ({})", step->name, tried.objection));
    }
    if (damaged) {
        return with_note(
            damaged, fmt::format("Opened {}, although no step in {} is whole: {}", damaged_name, run, explain(passed)));
    }
    if (any_checkpoint) {
        fail(ErrorKind::Corrupt, "{} holds no finished step: {}", run, explain(passed));
    }
    return nullptr;
}

} // namespace shardscope
