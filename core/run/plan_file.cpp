#include "core/run/plan_file.hpp"

#include "core/model/fail.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/plan_stream.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"
#include "core/storage/staging.hpp"

#include <utility>

namespace shardscope {

namespace fs = std::filesystem;

void save_plan(const Plan& plan, const fs::path& destination, const fs::path& file)
{
    if (is_file(file) && open_input(file)->size_bytes() > 0 && !is_plan_file(file)) {
        fail(ErrorKind::Usage, "{} exists and is not a plan, so it was not replaced; choose another name",
             Location(file));
    }
    check_side_file(file, plan, destination);
    SavedPlan saved{{.sources = plan.sources, .recipe = plan.recipe}, Location(destination).absolute().text()};
    for (PlanSource& source : saved.plan.sources) {
        source.location =
            Location(source.location).absolute().text(); // Links stay, as a cache snapshot is made of them.
    }
    if (plan.computed) {
        const auto computed = std::make_shared<Computation>(*plan.computed);
        for (PlanSource& input : computed->inputs) {
            input.location = Location(input.location).absolute().text();
        }
        saved.plan.computed = computed;
        saved.plan.recipe.computing = located_computing(saved.plan);
    }
    replace_file_by(file, [&](const Location& staged) {
        const OutputFile output(staged, 0);
        std::uint64_t size_bytes = 0;
        write_plan_json(saved, plan, [&](std::string_view part) {
            output.write_at(std::exchange(size_bytes, size_bytes + part.size()), bytes_of(part));
        });
        output.close();
    });
}

SavedPlan load_plan(const fs::path& file)
{
    constexpr std::uint64_t max_plan_bytes = std::uint64_t{1} << 30U;
    if (!is_file(file)) {
        fail(ErrorKind::NotFound, "{} is not a plan file; write one with {}", file_name(file.string()),
             option_name("save-plan"));
    }
    const auto input = open_input(file);
    if (input->size_bytes() > 0 &&
        input->read_string(0, std::min<std::uint64_t>(input->size_bytes(), 64)).find('\0') != std::string::npos) {
        fail(ErrorKind::Corrupt, "{} is not UTF-8 text, so it is not a plan; write one with {}",
             file_name(file.string()), option_name("save-plan"));
    }
    const std::string text = read_all(*input, max_plan_bytes);
    return with_context(file_name(file.string()), [&] { return plan_from_json(text); });
}

bool is_plan_file(const fs::path& file)
{
    constexpr std::uint64_t head_bytes = 4096;
    if (!is_file(file)) {
        return false;
    }
    const auto input = open_input(file);
    return is_plan_json(input->read_string(0, std::min(head_bytes, input->size_bytes())));
}

std::optional<std::uint64_t> free_disk_bytes(const fs::path& destination)
{
    const Location location = destination;
    return location.store().free_bytes(location);
}

} // namespace shardscope
