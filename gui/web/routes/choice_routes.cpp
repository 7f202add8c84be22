#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/layout_presets.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/session/intent.hpp"
#include "core/session/job_order.hpp"
#include "core/session/reshard_fields.hpp"
#include "core/session/rule_list.hpp"
#include "core/view/job_text.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/selection_presets.hpp"
#include "core/view/tree/survey_text.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace shardscope::web {
namespace {

template <typename Named>
Json names_of(std::span<const Named> things)
{
    Json names = Json::array();
    for (const Named& thing : things) {
        names.push_back(thing.name);
    }
    return names;
}

Json answer_about(const Call& call)
{
    Json checkpoints = Json::array();
    for (std::size_t number = 0; number < call.workspace.sessions().named(); ++number) {
        const Session& session = *call.workspace.sessions().at(number);
        const Checkpoint& checkpoint = session.outline().checkpoint();
        checkpoints.push_back({{"title", printable(session.opened().around.title)},
                               {"label", call.workspace.label_of(number)},
                               {"location", checkpoint.location},
                               {"headline", headline(session.outline())},
                               {"mesh", printable(describe(checkpoint.mesh))},
                               {"restore_name", session.opened().suggested_name(false)},
                               {"reshard_name", session.opened().suggested_name(true)},
                               {"convert_name", session.opened().suggested_name("converted")}});
    }
    Json offered = Json::array();
    for (const Intent& intent : intents()) {
        offered.push_back(
            {{"name", intent.name}, {"title", intent.title}, {"verb", intent.verb}, {"purpose", intent.purpose}});
    }
    const auto& output_dir = call.workspace.output_dir();
    return {{"checkpoints", std::move(checkpoints)}, {"output_dir", output_dir ? Json(output_dir->string()) : Json()},
            {"presets", names_of(presets())},        {"layout_presets", names_of(layout_presets())},
            {"formats", format_choices()},           {"rules_help", rules_help()},
            {"layouts", layout_choices()},           {"dtypes", dtype_choices()},
            {"intents", std::move(offered)}};
}

Json listed_rules_json(std::span<const ListedRule> rules)
{
    constexpr std::size_t most_rules = 200;
    Json listed = Json::array();
    for (const ListedRule& rule : rules.first(std::min(rules.size(), most_rules))) {
        listed.push_back({{"phrase", rule.phrase},
                          {"subject_caption", rule.subject_caption},
                          {"subject", rule.subject},
                          {"setting_caption", rule.setting_caption},
                          {"setting", rule.setting},
                          {"choices", rule.choices},
                          {"can_rise", rule.can_rise},
                          {"can_sink", rule.can_sink}});
    }
    return listed;
}

Json answer_state(const Call& call)
{
    constexpr std::size_t most_alarms = 100;
    const Snapshot state = call.session().now();
    const ReshardFields fields = reshard_fields(state.settings);
    const std::vector<ListedRule> rules = list_rules(fields.rules);
    Json alarms = Json::array();
    for (const Alarm& alarm : alarms_of(*state.survey, most_alarms)) {
        alarms.push_back({{"node", alarm.node}, {"sentence", alarm.sentence}});
    }
    return {{"revision", state.revision},
            {"can_undo", state.can_undo},
            {"can_redo", state.can_redo},
            {"damaged", state.survey->damaged(root_node)},
            {"alarms", std::move(alarms)},
            {"rules", listed_rules_json(rules)},
            {"rule_count", rules.size()},
            {"fields",
             {{"mesh", fields.mesh},
              {"preset", fields.preset},
              {"cut", fields.cut},
              {"rules", fields.rules},
              {"like", fields.like},
              {"strict", fields.strict}}}};
}

Json select(const Call& call, const std::function<Selection(const Snapshot&)>& choose)
{
    return changing_choices(call, [&](Session& session) { session.select(choose); });
}

Json answer_toggle(const Call& call)
{
    Session& session = call.session();
    const std::vector<std::int64_t> numbers = call.given.integers("nodes", 0, std::ssize(session.outline()) - 1);
    std::vector<NodeId> nodes(numbers.begin(), numbers.end());
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    const auto rows = call.shown_rows(session.now()).rows;
    return select(call, [&](const Snapshot& state) { return state.selection->toggled(nodes, *rows); });
}

Json answer_preset(const Call& call)
{
    const std::string name = call.given.text("name");
    const auto preset = std::ranges::find(presets(), name, &Preset::name);
    if (preset == presets().end()) {
        fail(ErrorKind::NotFound, "there is no preset '{}'; choose from {}", name, names_of(presets()).dump());
    }
    return select(call, [&](const Snapshot&) { return apply_preset(*preset, call.session().outline()); });
}

Json answer_skip_damaged(const Call& call)
{
    return select(call, [](const Snapshot& state) { return state.survey->without_damaged(*state.selection); });
}

Json answer_fields(const Call& call)
{
    const Fields given = call.given.object("fields");
    const Recipe settings = call.confined(with_reshard_fields({}, {.mesh = given.text("mesh"),
                                                                   .preset = given.text("preset"),
                                                                   .cut = given.text("cut"),
                                                                   .rules = given.text("rules", max_body_bytes),
                                                                   .like = given.text("like"),
                                                                   .strict = given.flag("strict")}));
    return changing_choices(call, [&](Session& session) { session.set_settings(settings, call.given.text("typing")); });
}

std::string with_asked_rule_change(const std::string& rules, const Fields& given)
{
    const std::size_t position = given.position("position", list_rules(rules).size());
    const std::string action = given.text("action");
    if (action == "remove") {
        return without_rule(rules, position);
    }
    if (action == "up" || action == "down") {
        return with_rule_moved(rules, position, action == "up");
    }
    if (action != "edit") {
        fail(ErrorKind::Usage, "the request's 'action' must be edit, up, down or remove");
    }
    return with_rule_edited(rules, position, given.text("subject"), given.text("setting"));
}

Json answer_rule(const Call& call)
{
    return changing_choices(call, [&](Session& session) {
        const Recipe settings = session.now().settings;
        ReshardFields fields = reshard_fields(settings);
        fields.rules = with_asked_rule_change(fields.rules, call.given);
        session.set_settings(call.confined(with_reshard_fields(settings, fields)));
    });
}

Json answer_load_recipe(const Call& call)
{
    const Recipe recipe = call.confined(recipe_from_json(call.given.text("text", max_body_bytes)));
    if (const std::optional<Choices> choices = call.session().choices_for(recipe)) {
        return changing_choices(call,
                                [&](Session& session) { session.change([&](const Snapshot&) { return *choices; }); });
    }
    if (!call.given.flag("may_join")) {
        fail(ErrorKind::Usage, "this recipe joins the ranks in another way; give its rules to {}",
             option_name("merge"));
    }
    const std::size_t number = call.workspace.join(call.checkpoint(), recipe.merge);
    const auto joined = call.workspace.sessions().at(number);
    const std::scoped_lock lock(joined->changing);
    joined->change([&](const Snapshot&) { return joined->choices_for(recipe).value(); });
    Json answer = answer_state(call);
    answer["loaded_into"] = number;
    return answer;
}

Json answer_recipe(const Call& call)
{
    const Session& session = call.session();
    const Recipe recipe = call.seen().recipe();
    const std::string& source = session.outline().checkpoint().location;
    const std::string destination =
        call.workspace.output_dir().value_or("") / session.opened().suggested_name(recipe.mesh.has_value());
    const JobSwitches switches{.rank_memory_bytes = call.rank_memory_bytes()};
    return {{"recipe", recipe_to_json(with_absolute_paths(recipe))},
            {"command", job_command(recipe, source, destination, switches)},
            {"python", choices_python(recipe, source, destination, switches)}};
}

template <void (Session::*Step)()>
Json answer_step(const Call& call)
{
    return changing_choices(call, [](Session& session) { (session.*Step)(); });
}

} // namespace

Json changing_choices(const Call& call, const std::function<void(Session&)>& change)
{
    const std::scoped_lock lock(call.session().changing);
    std::ignore = call.seen();
    change(call.session());
    return answer_state(call);
}

std::vector<Route> choice_routes()
{
    return {{"about", answer_about},
            {"state", answer_state},
            {"toggle", answer_toggle},
            {"preset", answer_preset},
            {"skip-damaged", answer_skip_damaged},
            {"undo", answer_step<&Session::undo>},
            {"redo", answer_step<&Session::redo>},
            {"fields", answer_fields},
            {"rule", answer_rule},
            {"load-recipe", answer_load_recipe, Route::Cost::Heavy},
            {"recipe", answer_recipe}};
}

} // namespace shardscope::web
