#pragma once

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/plan/suggestions.hpp"

/// What a plan says to people, with the facts that its released structs hold beside their plain sentences.
namespace shardscope {

/// `path`, if there is one, also becomes the leaf among the message's facts.
Problem problem_of(Problem::Kind kind, std::optional<std::string> path, const Message& message,
                   std::optional<int> rank = {}, std::optional<Box> box = {});
Message details_of(const Problem& problem);

/// "cannot read 'w': …", with the cause and the file of its damage.
Message unreadable(const Leaf& saved);

void add_notice(Plan& plan, Message message, Notice::Level level);
/// A plan file keeps only the sentences, so those of a loaded plan are all warnings.
std::vector<Notice> notices_of(const Plan& plan);

/// describe(Suggestion), with each rename as a remedy.
Message details_of(const Suggestion& suggestion);

/// As with_context(named(leaf), body), but the name is made only if `body` throws.
template <typename Body>
decltype(auto) with_leaf_named(const Leaf& leaf, Body&& body)
{
    try {
        return std::forward<Body>(body)();
    } catch (const Error& error) {
        fail(error.kind(), "{}: {}", named(leaf), error);
    }
}

} // namespace shardscope
