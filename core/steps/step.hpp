#pragma once

#include "core/steps/numbered_names.hpp"
#include "core/steps/trainers.hpp"

namespace shardscope {

/// A folder that a trainer saved, as far as names tell. No file has been opened.
struct Step {
    struct Member : StepMember {
        /// Of a member with a file for each rank, from its own folder.
        Series rank_files;
        /// Whether only its suffix, or its being a folder, suggests a checkpoint.
        bool is_guess = false;
        /// The number of files that it had in the step before, if it has one for each rank.
        std::size_t ranks_before = 0;
    };

    /// A member or a marker that should be there.
    struct Absence {
        /// Empty for a marker.
        std::string key;
        Message fault;
        /// See MemberRule::stand_in.
        const char* stand_in = nullptr;
    };

    const Trainer* trainer = nullptr;
    Location folder;
    /// Whether it has none of its trainer's signs, and only the steps before it tell whose it is.
    bool is_inferred = false;
    /// Models come first.
    std::vector<Member> members;
    /// Markers included.
    std::vector<std::string> companions;
    std::vector<std::string> markers;
    std::vector<Absence> absent;

    /// Why its names show a save that never ended; empty if they do not.
    [[nodiscard]] Message unfinished() const;
};

/// Nothing if no trainer is known to save such a folder. `names` are its entries. The steps before it in its run tell
/// which members it should have.
std::optional<Step> step_at(const Location& folder, const std::vector<std::string>& names);

/// The same for any location. Nothing for a file.
std::optional<Step> step_at(const Location& location);

} // namespace shardscope
