#include "core/cli/launch/launch.hpp"

#include "core/cli/arguments/command.hpp"
#include "core/cli/launch/mpi_team.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <cstdlib>
#include <sstream>

namespace shardscope::cli {
namespace {

/// Each process says once that it is about to run the job, or else why it has ended, so that none waits for ever.
constexpr std::string_view ready = "ready";

/// Null but inside run_launched.
MpiTeam* team = nullptr;
bool has_answered = false;

std::optional<std::int64_t> variable(const char* name)
{
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? parse_integer(value) : std::nullopt;
}

std::int64_t launched_processes()
{
    // SLURM_NTASKS would not do: it is set in a batch script too, outside srun.
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        if (const auto count = variable(name)) {
            return *count;
        }
    }
    return 1;
}

int run_as_member(const std::vector<std::string>& words, const Console& console)
{
    std::ostringstream unseen;
    std::string last_sentence;
    const Console quiet{.out = unseen,
                        .err = unseen,
                        .catch_interrupts = console.catch_interrupts,
                        .on_report = [&](std::string_view sentence) { last_sentence = sentence; }};
    const int status = run(words, is_first_process() ? console : quiet);
    if (!has_answered) {
        const auto answers = team->exchange(fmt::format("{}{}", status == exit_fine ? '+' : '-', last_sentence));
        if (status != exit_fine && answers.front().starts_with('+')) {
            report(console, fmt::format("process {}: {}", team->member(), last_sentence));
        }
    }
    return status;
}

} // namespace

int run_launched(const std::vector<std::string>& words, const Console& console)
{
    const bool writes = !words.empty() &&
                        (words[0] == "run" || words[0] == "convert" || words[0] == "restore" || words[0] == "reshard");
    const std::int64_t count = launched_processes();
    if (!writes || count <= 1 || variable("SHARDSCOPE_ALONE") == 1) {
        return run(words, console);
    }
    std::unique_ptr<MpiTeam> joined;
    int status = exit_error;
    try {
        joined = join_mpi_team();
        if (!joined || joined->size() != count) {
            fail(ErrorKind::Usage,
                 "this is one of {} launched processes, but {}; or set SHARDSCOPE_ALONE=1 if each has a job of its own",
                 count,
                 joined ? "MPI does not connect them; use mpirun or srun --mpi=pmix"
                        : "shardscope was built without MPI; start only one, or build it with -DSHARDSCOPE_MPI=ON");
        }
        team = joined.get();
        status = run_as_member(words, console);
    } catch (const Error& error) {
        report(console, error.what());
    }
    team = nullptr;
    return status;
}

bool is_first_process()
{
    return team == nullptr || team->member() == 0;
}

JobResult run_job_as_launched(const PreparedPlan& prepared, const Location& destination, const JobOptions& options)
{
    if (team == nullptr) {
        return prepared.run(destination, options);
    }
    has_answered = true;
    team->give_up_after(options.work.stop);
    const std::vector<std::string> answers = team->exchange(std::string(ready));
    for (std::size_t member = 0; member < answers.size(); ++member) {
        if (answers[member] != ready) {
            fail(ErrorKind::Usage, "process {}: {}", member,
                 answers[member].size() > 1 ? answers[member].substr(1) : "it ended without starting the job");
        }
    }
    return prepared.run(destination, options, team);
}

} // namespace shardscope::cli
