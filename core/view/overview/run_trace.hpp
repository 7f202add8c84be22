#pragma once

#include "core/formats/discover/whereabouts.hpp"
#include "core/model/merge_rule.hpp"
#include "core/run/progress.hpp"
#include "core/run/real_values.hpp"
#include "core/view/overview/shade.hpp"
#include "core/view/tree/outline.hpp"
#include "core/view/wording.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

/// The steps of a run along a line. All text is printable.
namespace shardscope {

/// The tensors to follow from step to step.
struct TraceSubject {
    std::string name;
    /// As real_values_of names them. If empty, only metadata is read.
    std::vector<std::string> paths;
};

/// "all weights" for the root, or else the node's path.
std::string subject_name(const Outline& outline, NodeId node);
/// For the nodes of a folded row, of which there is at least one: "layers.0.mlp and 29 repeats".
std::string repeats_name(const Outline& outline, std::span<const NodeId> nodes);
/// The tensors at or below `nodes`. The root stands for the weights alone.
TraceSubject trace_subject(const Outline& outline, const RealValues& real, std::span<const NodeId> nodes,
                           std::string name);

struct TracedStep {
    enum class Health : std::uint8_t {
        Unknown, ///< It cannot be read now, or by us, or lacks the tensors.
        Listed,  ///< Its metadata is sound, and no data was read.
        Good,
        Bad,
    };

    std::string name;
    /// Its number, for the axis.
    std::string label;
    Health health = Health::Unknown;
    /// Why it is Bad or Unknown.
    std::string trouble;
    std::uint64_t size_bytes = 0;
    /// Of the finite numbers of the subject.
    std::optional<double> norm;
    /// ‖this - earlier‖ / ‖earlier‖, from the nearest earlier step that was read.
    std::optional<double> change;

    Shade shade;
    /// "first bad", "last good" or nothing.
    std::string mark;
    /// The read-out.
    std::string sentence;
};

/// One figure over the steps.
struct TraceCurve {
    /// "norm 1.2 to 30"
    Swatch key;
    /// For each step, from 0 to 1 on a logarithmic scale.
    std::vector<std::optional<double>> heights;
};

struct RunTrace {
    std::vector<TracedStep> steps;
    std::optional<std::size_t> first_bad;
    /// The newest step against which nothing was found.
    std::optional<std::size_t> last_good;
    /// The size or, with a subject, its norm and its change.
    std::vector<TraceCurve> curves;
    std::string verdict;
};

/// Opens each step in turn. One is bad if it is damaged, if the subject has NaN or infinity, or if a tensor has blown
/// up: its norm is ten times that in the last good step, and above every norm there. Progress counts steps. Throws
/// only Cancelled.
RunTrace trace_run(std::span<const RunStep> steps, const std::vector<MergeRule>& merge, const TraceSubject& subject,
                   Face face, const WorkOptions& work = {});

} // namespace shardscope
