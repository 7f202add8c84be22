#pragma once

#include "core/model/step_contents.hpp"

#include <array>
#include <span>

/// What each trainer's step consists of, by the names in its folder.
///
/// A *condition* is regular expressions with spaces between them. It holds if each matches the whole of some name in
/// the folder or, after a "!", of none. A folder whose own name is that of a step also counts as holding "<step>".
namespace shardscope {

struct MemberRule {
    enum class Kind : std::uint8_t {
        Each,     ///< Each name is a member, or with the group `rank` one rank's file of a member.
        Together, ///< The names are the files of one checkpoint.
        Nested,   ///< A folder whose own members join those of the step.
        Marker,   ///< No checkpoint, but a file that the trainer reads. It must not be empty, and JSON or YAML must
                  ///< parse.
    };

    /// A regular expression, which may have the groups `key`, `rank` and `world`.
    const char* names = nullptr;
    /// The member's key, up to any dot, unless `names` has that group. It also names what is missing. Null for what is
    /// only a companion.
    const char* key = "";
    StepMember::Role role = StepMember::Role::State;
    /// The condition under which it must be there, even if no earlier step has it.
    const char* needed_if = nullptr;
    Kind kind = Kind::Each;
    /// Whether the trainer writes it last, so that a step without it is unfinished.
    bool marks_the_end = false;
    /// For a file that has a rank's number only if there are several: the name with "{rank}", and that without.
    std::array<const char*, 2> rank_names{};
    /// It is not needed if the model has a leaf whose path starts so.
    const char* stand_in = nullptr;
};

/// The file in a run's folder that names the step to resume from.
struct Tracker {
    const char* file = nullptr;
    /// Matches the folder of a step. The group that matches is what the file holds.
    const char* step_names = nullptr;
    /// Whether the trainer takes a folder with the file and one step of any name.
    bool wraps_any_name = false;
};

struct Trainer {
    const char* name = nullptr;
    /// Conditions, any of which shows one of its steps.
    std::array<const char*, 4> signs{};
    /// The first rule that matches a name takes it.
    std::span<const MemberRule> members;
    /// Whether other files and folders that hold checkpoints are members too.
    bool takes_others = true;
    /// Whether a lone member's tree is the step's own, with no key above it.
    bool lone_member_is_top = false;
    Tracker tracker;
};

/// In the order in which their signs are tried.
std::span<const Trainer> trainers();

/// Null for an unknown name.
const Trainer* trainer_named(std::string_view name);

/// The rules for what Trainer::takes_others admits.
std::span<const MemberRule> other_member_rules();

/// The content of the companion `name`, as it must read in a step of that many ranks. Nothing for a file that
/// does not depend on them, which `read` is then not called for.
std::optional<std::string> companion_for_world(std::string_view name, const std::function<std::string()>& read,
                                               int ranks);

} // namespace shardscope
