#pragma once

#include "core/view/tree/survey.hpp"

/// A survey in printable plain text.
namespace shardscope {

/// "3 NaN, 1 infinity", or nothing.
std::string describe_non_finite(const Statistics& statistics);

/// "on rank 2" or "on ranks 1, 3 and others": where a leaf's NaN and infinities lie. Nothing if it has no such rank.
std::string ranks_with_non_finite(const Survey& survey, NodeId leaf);

struct Alarm {
    /// The root for a fault that is tied to no leaf.
    NodeId node = root_node;
    std::string sentence;
};

/// A line for each faulty file, then for each leaf with damage, NaN or infinity. Past `most`, one line counts the rest.
std::vector<Alarm> alarms_of(const Survey& survey, std::size_t most);

/// The outcome of Survey::scanned, in a sentence.
std::string scan_summary(const Survey& survey);

} // namespace shardscope
