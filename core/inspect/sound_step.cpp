#include "core/inspect/sound_step.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// Empty for a sound checkpoint.
std::string objection_to(const Source& source, const HealthChecks& checks, const WorkOptions& options)
{
    const Health health = check_health(source, options, checks);
    if (health.is_sound()) {
        return {};
    }
    const std::size_t more = health.faults.size() + health.non_finite.size() - 1;
    return (health.faults.empty() ? describe(source.checkpoint(), health.non_finite.front())
                                  : health.faults.front().sentence) +
           (more > 0 ? fmt::format(" (and {})", count_of(more, "more fault")) : "");
}

std::string objection_to(const std::vector<SourcePtr>& parts, const HealthChecks& checks, const WorkOptions& options)
{
    // What is plainly incomplete is passed over without reading its values.
    for (const SourcePtr& part : parts) {
        for (const Leaf& leaf : part->checkpoint().leaves) {
            if (!leaf.damage.empty()) {
                return printable(fmt::format("cannot read {}: {}", quoted_name(leaf), leaf.damage));
            }
        }
    }
    for (const SourcePtr& part : parts) {
        if (std::string objection = objection_to(*part, checks, options); !objection.empty()) {
            return objection;
        }
    }
    return parts.empty() ? "it holds no checkpoint" : "";
}

} // namespace

SoundStep first_sound_step(std::vector<StepCandidate> steps, const HealthChecks& checks, const WorkOptions& options)
{
    SoundStep found;
    for (StepCandidate& step : steps) {
        std::vector<SourcePtr> parts;
        try {
            if (step.objection.empty()) {
                parts = open_step_parts(step.path);
                step.objection = objection_to(parts, checks, options);
            }
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Cancelled) {
                throw;
            }
            step.objection = error.what();
        }
        std::erase_if(found.passed_over, [&](const StepCandidate& earlier) { return earlier.path == step.path; });
        if (!step.objection.empty()) {
            found.passed_over.push_back(std::move(step));
            continue;
        }
        found.path = step.path;
        for (const SourcePtr& part : parts) {
            std::string caveat = checks.metadata_only ? "" : checksum_caveat(part->checkpoint());
            if (!caveat.empty() && std::ranges::count(found.caveats, caveat) == 0) {
                found.caveats.push_back(std::move(caveat));
            }
        }
        break;
    }
    return found;
}

} // namespace shardscope
