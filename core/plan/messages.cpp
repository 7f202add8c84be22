#include "core/plan/messages.hpp"

namespace shardscope {

Problem problem_of(Problem::Kind kind, std::optional<std::string> path, const Message& message, std::optional<int> rank,
                   std::optional<Box> box)
{
    Problem problem{kind, std::move(path), message.text(), rank, std::move(box), message};
    if (problem.path && problem.path != message.facts().leaf) {
        Message::Facts facts = message.facts();
        facts.leaf = problem.path;
        problem.details = Message({message.parts().begin(), message.parts().end()}, std::move(facts));
    }
    return problem;
}

Message details_of(const Problem& problem)
{
    return detailed(problem.message, problem.details);
}

Message unreadable(const Leaf& saved)
{
    return say("cannot read {}: {}", named(saved), damage_of(saved));
}

void add_notice(Plan& plan, Message message, Notice::Level level)
{
    plan.warnings.push_back(message.text());
    plan.notices.push_back({level, std::move(message)});
}

std::vector<Notice> notices_of(const Plan& plan)
{
    return detailed(plan.warnings, plan.notices, Notice::Level::Warning);
}

} // namespace shardscope
