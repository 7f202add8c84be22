#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/json_writer.hpp"
#include "core/inspect/id_report.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/id_tables.hpp"

namespace shardscope::cli {
namespace {

void write_id_entry(JsonWriter& json, const IdEntry& entry)
{
    json.key("id").integer(entry.id).key("rank").integer(entry.rank).key("row").integer(entry.row);
    if (entry.count) {
        json.key("count").integer(*entry.count);
    }
    if (entry.last_access) {
        json.key("last_access").integer(*entry.last_access);
    }
}

void write_id_report(JsonWriter& json, const IdReport& report)
{
    json.begin_object()
        .key("name")
        .string(report.name)
        .key("policy")
        .string(report.policy)
        .key("rows")
        .integer(report.rows);
    json.key("step").integer(report.step).key("faults").strings(report.faults).key("occupancy").begin_array();
    for (const auto& [held, room] : report.occupancy) {
        json.begin_object().key("ids").integer(held).key("capacity").integer(room).end();
    }
    json.end().key("count_histogram").integers(report.count_histogram);
    for (const auto& [key, entries] : {std::pair{"hottest", &report.hottest}, {"next_evicted", &report.next_evicted}}) {
        json.key(key).begin_array();
        for (const IdEntry& entry : *entries) {
            write_id_entry(json.begin_object(), entry);
            json.end();
        }
        json.end();
    }
    if (report.found) {
        write_id_entry(json.key("found").begin_object(), *report.found);
        json.key("embedding").begin_array();
        for (const std::string& element : report.embedding) {
            const bool is_number = element.find_first_not_of("0123456789+-.e") == std::string::npos;
            is_number ? json.literal(element) : json.string(element);
        }
        json.end().end();
    }
    json.end();
}

int run_ids(const Invocation& call)
{
    IdQuery query{.listed = static_cast<std::size_t>(call.arguments.integer("top", 0, 1'000'000).value_or(5))};
    Recipe recipe;
    for (const auto& [name, value] : call.arguments.options) {
        if (name == "id-hash-size") {
            apply_option(recipe, name, value);
        } else if (name == "lookup") {
            query.id = parse_integer(value);
            if (!query.id) {
                fail(ErrorKind::Usage, "--lookup: '{}' is not a 64-bit integer", value);
            }
        }
    }
    const SourcePtr source = open_source(call);
    const Checkpoint& checkpoint = source->checkpoint();
    report_notes(call, checkpoint);
    std::vector<std::pair<IdReport, IdQuery>> reports;
    bool is_sound = true;
    for (const IdTableLeaves& table : find_id_tables(checkpoint)) {
        query.hash_size = id_setting(recipe.id_hash_sizes, checkpoint, table);
        is_sound = reports.emplace_back(report_on(*source, table, query), query).first.faults.empty() && is_sound;
    }
    if (call.wants_json()) {
        JsonWriter json(call.out);
        json.begin_object().key("ok").boolean(is_sound).key("tables").begin_array();
        for (const auto& [report, asked] : reports) {
            write_id_report(json, report);
        }
        json.end().end();
    } else if (reports.empty()) {
        call.out.line(fmt::format("{} has no id table", checkpoint.location));
    } else {
        for (const auto& [report, asked] : reports) {
            for (const std::string& line : lines_of(report, asked)) {
                call.out.line(line);
            }
        }
    }
    return is_sound ? exit_fine : exit_finding;
}

} // namespace

Command ids_command()
{
    return {
        .name = "ids",
        .summary = "Show and check TorchRec's id tables",
        .operands = {{"CKPT", checkpoint_help}},
        .options = {{"lookup", "ID", "Show this raw id's rank, row and embedding"},
                    {"top", "N", "How many of the hottest ids, and of the next to be evicted; 5 by default"},
                    {"id-hash-size", "[PATTERN=]N", "Check the routing too, by TorchRec's input_hash_size", true},
                    merge_option,
                    step_option},
        .examples = {{"Occupancy, hottest ids and integrity", "ids step-900"},
                     {"Where one id lies", "ids step-900 --lookup 7"}},
        .run = run_ids,
    };
}

} // namespace shardscope::cli
