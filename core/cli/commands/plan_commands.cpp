#include "core/cli/commands/plan_steps.hpp"
#include "core/cli/commands/report_file.hpp"
#include "core/run/plan_file.hpp"

namespace shardscope::cli {
namespace {

constexpr Operand plan_operand{"PLAN", "A file written by --save-plan"};
constexpr Option destination_option{"destination", "DST", "In place of the destination that the plan names"};
constexpr Option all_messages_option{all_option.name, "",
                                     "List every problem and warning, instead of grouping like ones"};

template <Extent How>
int with_saved_plan(const Invocation& call)
{
    SavedPlan saved = load_plan(call.arguments.operands.front());
    const std::string destination = call.arguments.value(destination_option.name).value_or(saved.destination);
    PreparedPlan prepared = prepare_saved_plan(std::move(saved.plan));
    if (destination != saved.destination) {
        prepared = prepared.for_destination(destination);
    }
    report_notes(call, *prepared.checkpoints().at(0), folding_of(call.arguments));
    return carry_out(call, std::move(prepared), destination, How);
}

} // namespace

Command check_command()
{
    return {
        .name = "check",
        .summary = "Prove a saved plan from the metadata of its source",
        .operands = {plan_operand},
        .options = {rank_memory_option, destination_option, all_messages_option, report_option},
        .examples = {{"Will it come back right, and fit?", "check plan.json --rank-memory 80GB"}},
        .run = with_saved_plan<Extent::Check>,
    };
}

Command run_command()
{
    return {
        .name = "run",
        .summary = "Check a saved plan and carry it out",
        .operands = {plan_operand},
        .options = {destination_option, verify_option, rank_memory_option, overwrite_option, all_messages_option,
                    memory_option, threads_option},
        .examples = {{"Run it, and compare the result with the source", "run plan.json --verify"}},
        .run = with_saved_plan<Extent::Run>,
    };
}

} // namespace shardscope::cli
