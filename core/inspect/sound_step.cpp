#include "core/inspect/sound_step.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// Empty for a sound checkpoint. Real damage comes before what we merely cannot read.
Message objection_to(const Source& source, const HealthChecks& checks, const WorkOptions& options)
{
    Health health = check_health(source, options, checks);
    // The trainer resumes from the real weights beside them.
    std::erase_if(health.faults, [](const Fault& fault) { return fault.cause == Cause::Empty; });
    if (health.is_sound()) {
        return {};
    }
    const std::size_t more = health.faults.size() + health.non_finite.size() - 1;
    const std::string others = more > 0 ? fmt::format(" (and {})", count_of(more, "more fault")) : "";
    const auto damage = std::ranges::find_if(health.faults, is_damage, &Fault::cause);
    if (damage == health.faults.end() && !health.non_finite.empty()) {
        return describe(source.checkpoint(), health.non_finite.front()) + others;
    }
    const Fault& fault = damage == health.faults.end() ? health.faults.front() : *damage;
    return {{{.text = fault.sentence + others}}, {fault.cause, fault.file}};
}

Message objection_to(const std::vector<SourcePtr>& parts, const HealthChecks& checks, const WorkOptions& options)
{
    // What is plainly incomplete is passed over without reading its values.
    for (const SourcePtr& part : parts) {
        for (const Leaf& leaf : part->checkpoint().leaves) {
            if (is_damage(leaf.damage_details.facts().cause)) {
                return UnreadableLeaf(leaf, leaf.damage_details).message();
            }
        }
    }
    Message found = parts.empty() ? "it holds no checkpoint" : "";
    for (const SourcePtr& part : parts) {
        if (Message objection = objection_to(*part, checks, options); !objection.empty()) {
            found = std::move(objection);
            if (found.facts().cause != Cause::Unsupported) {
                break;
            }
        }
    }
    return found;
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
            step.objection = damage_from(error);
        }
        if (step.objection.facts().cause == Cause::Unsupported) {
            fail(ErrorKind::Unsupported, "cannot tell whether {} is sound: {}", step.path, step.objection);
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
