#include "core/run/compute/earlier_steps.hpp"

#include "core/formats/discover/whereabouts.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/steps/step.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::compute {
namespace {

/// Null, with the reason, for a step whose save was not finished.
SourcePtr open_if_finished(const Location& step, const std::string& part, const OpenOptions& options, Message& why)
{
    try {
        const auto saved = step_at(step);
        why = saved ? saved->unfinished() : Message();
        const Location same_part = step.with_suffix(part);
        const SourcePtr source =
            why.empty() ? open_checkpoint((examine(same_part) ? same_part : step).text(), options) : nullptr;
        for (const Leaf& leaf : source ? std::span(source->checkpoint().leaves) : std::span<const Leaf>()) {
            why = is_interruption(leaf.damage_details.facts().cause) ? leaf.damage_details : why;
        }
        return why.empty() ? source : nullptr;
    } catch (const Error& error) {
        if (!is_interruption(error.message().facts().cause)) {
            throw;
        }
        why = error.message();
        return nullptr;
    }
}

} // namespace

std::vector<SourcePtr> open_earlier_steps(const Checkpoint& step, std::size_t count, const OpenOptions& options,
                                          std::vector<Notice>& notices)
{
    const Whereabouts around = whereabouts_of(step.location);
    if (around.steps.empty()) {
        fail(ErrorKind::Usage, "{} is no step of a run, so {} has none to take; name the checkpoints with {}",
             file_name(step.location), option_name("last"), remedy("average"));
    }
    const std::string own = Location(step.location).absolute().normal().text();
    const std::string part = own.substr(std::min(own.size(), around.steps[around.step].path.text().size()));
    std::vector<SourcePtr> found;
    for (std::size_t i = around.step; i-- > 0 && found.size() < count;) {
        Message why;
        if (SourcePtr source = open_if_finished(around.steps[i].path, part, options, why)) {
            found.push_back(std::move(source));
        } else {
            notices.push_back(
                {Notice::Level::Warning, say("the average passes over {}: {}", around.steps[i].name, why)});
        }
    }
    if (found.size() < count) {
        fail(ErrorKind::Usage, "{} asks for {}, but the run has only {} up to {}; ask for fewer", option_name("last"),
             count_of(count + 1, "step"), count_of(found.size() + 1, "finished one"), around.steps[around.step].name);
    }
    std::ranges::reverse(found);
    return found;
}

} // namespace shardscope::compute
