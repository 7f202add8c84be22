#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/session/intent.hpp"
#include "gui/web/offers.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/routes/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace shardscope::web {
namespace {

IntentRequest intent_request_of(const Call& call)
{
    IntentRequest request{.intent = call.given.text("intent"),
                          .values = call.given.texts("values"),
                          .folder = call.workspace.output_dir().value_or("").string(),
                          .rank_memory_bytes = call.rank_memory_bytes()};
    for (std::size_t number = 0; number < call.workspace.sessions().named(); ++number) {
        request.candidates.push_back({call.workspace.sessions().location(number), call.workspace.title_of(number)});
    }
    if (call.given.has("applied")) {
        const auto fixes =
            call.session().applied.find(call.given.integer("applied", 0, std::numeric_limits<std::int64_t>::max()));
        if (!fixes) {
            fail(ErrorKind::NotFound, "the remedies of this form are no longer kept; close it and open it again");
        }
        request.fixes = *fixes;
    }
    return request;
}

/// Takes out what tells of the other steps of a run that the command line does not name.
void hide_unserved_steps(std::vector<FormField>& fields, const IntentRequest& request)
{
    if (const auto last = std::ranges::find(fields, "last", &FormField::name); last != fields.end()) {
        const auto is_note = [](const FormField& field) { return field.kind == FormField::Kind::Note; };
        fields.erase(last, std::find_if_not(last + 1, fields.end(), is_note));
    }
    for (FormField& field : fields) {
        std::erase_if(field.choices, [&](const FormChoice& choice) {
            return field.kind == FormField::Kind::Path && !choice.value.empty() &&
                   std::ranges::count(request.candidates, choice.value, &FormChoice::value) == 0;
        });
    }
}

/// A step keeps its name, in a run of its own. That run's folder is then what Workspace::destination must allow.
std::filesystem::path intent_destination(const Workspace& workspace, const std::string& name)
{
    constexpr std::size_t max_step_bytes = 200;
    const std::size_t slash = name.find('/');
    std::filesystem::path path = workspace.destination(name.substr(0, slash));
    if (slash != std::string::npos) {
        const std::string step = name.substr(slash + 1);
        std::error_code ignored;
        if (step.empty() || step.size() > max_step_bytes || step.starts_with('.') ||
            step.find('/') != std::string::npos || printable(step) != step ||
            std::filesystem::is_symlink(path / step, ignored)) {
            throw Refusal(403, "give a name such as “model” or “run/step-900”, with at most one '/' and no leading "
                               "'.', that is not a link");
        }
        path /= step;
    }
    return path;
}

/// A form that keeps to what the server may read, with the choices that it was made of.
struct ServedIntent {
    explicit ServedIntent(const Call& call)
        : state(call.seen()), request(intent_request_of(call)), form(intent_form(state, request))
    {
        form.recipe = call.confined(form.recipe);
    }

    [[nodiscard]] bool is_complete() const { return form.obstacle.empty() && form.lack.empty(); }

    /// Refuses a destination that the server may not write, before anything looks at it.
    [[nodiscard]] OrderAttempt order(const Workspace& workspace) const
    {
        IntentForm placed = form;
        if (is_complete()) {
            placed.job.destination = intent_destination(workspace, std::string(trim(form.field_for("name")->value)));
        }
        return order_intent(state, placed);
    }

    /// With no output folder, the destination is only for the text to copy, and is not looked at.
    [[nodiscard]] OrderAttempt plan(const Workspace& workspace) const
    {
        if (workspace.output_dir()) {
            return order(workspace);
        }
        IntentForm unplaced = form;
        unplaced.job.destination.clear();
        OrderAttempt attempt = order_intent(state, unplaced);
        if (attempt.order.preview) {
            attempt.order.form.destination = form.job.destination;
            attempt.fault.clear();
        }
        return attempt;
    }

    Snapshot state;
    IntentRequest request;
    IntentForm form;
};

const JobOrder& planned_order(const OrderAttempt& attempt)
{
    if (!attempt.order.preview) {
        throw Refusal(400, attempt.fault);
    }
    return attempt.order;
}

Json form_field_json(const FormField& field)
{
    constexpr std::array kinds{"choice", "path", "tick", "number", "text", "note"};
    Json choices = Json::array();
    for (const auto& [value, label] : field.choices) {
        choices.push_back({{"value", value}, {"label", label}});
    }
    return {{"kind", kinds.at(static_cast<std::size_t>(field.kind))},
            {"name", field.name},
            {"row", field.row},
            {"label", field.label},
            {"choices", std::move(choices)},
            {"value", field.value},
            {"least", field.least},
            {"most", field.most}};
}

Json answer_intent_form(const Call& call)
{
    const IntentRequest request = intent_request_of(call);
    IntentForm form = intent_form(call.seen(), request);
    if (call.workspace.steps_of(call.session().opened()).empty()) {
        hide_unserved_steps(form.fields, request);
    }
    Json fields = Json::array();
    for (const FormField& field : form.fields) {
        fields.push_back(form_field_json(field));
    }
    return {{"obstacle", form.obstacle}, {"fields", std::move(fields)}};
}

Json answer_intent_plan(const Call& call)
{
    constexpr std::size_t most_listed = 20;
    const OrderAttempt attempt = ServedIntent(call).plan(call.workspace);
    return {{"planned", attempt.order.preview != nullptr},
            {"can_start", attempt.can_start()},
            {"verdict", attempt_panel(attempt, most_listed).json()}};
}

Json answer_intent_fix(const Call& call)
{
    const ServedIntent served(call);
    const Fix fix = offered_fix(call, served.plan(call.workspace));
    if (fix.kind != Fix::Kind::Apply) {
        const FormField* const field = served.form.field_for(fix.option());
        return {{"field", field != nullptr ? field->name : ""}};
    }
    IntentRequest fixed = with_fix(served.request, served.form, fix);
    const auto kept = std::make_shared<const std::vector<Fix>>(std::move(fixed.fixes));
    return {{"values", fixed.values}, {"applied", call.session().applied.add(kept)}};
}

Json answer_intent_settings(const Call& call)
{
    const ServedIntent served(call);
    return changing_choices(
        call, [&](Session& session) { session.set_settings(settings_to_edit(served.state, served.form)); });
}

Json answer_intent_text(const Call& call)
{
    const OrderAttempt attempt = ServedIntent(call).plan(call.workspace);
    return texts_of_order(planned_order(attempt));
}

Json answer_intent_start(const Call& call)
{
    if (!call.given.has("revision")) {
        fail(ErrorKind::Usage, "the request's 'revision' must be that of the choices that were seen");
    }
    const OrderAttempt attempt = ServedIntent(call).order(call.workspace);
    const JobOrder& order = planned_order(attempt);
    return call.start(fmt::format("{} → {}", order.verb(), order.form.destination), order.work());
}

} // namespace

std::vector<Route> intent_routes()
{
    return {{"intent-form", answer_intent_form, Route::Cost::Heavy},
            {"intent-plan", answer_intent_plan, Route::Cost::Heavy},
            {"intent-fix", answer_intent_fix, Route::Cost::Heavy},
            {"intent-settings", answer_intent_settings, Route::Cost::Heavy},
            {"intent-text", answer_intent_text, Route::Cost::Heavy},
            {"intent-start", answer_intent_start, Route::Cost::Heavy}};
}

} // namespace shardscope::web
