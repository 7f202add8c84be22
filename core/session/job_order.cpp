#include "core/session/job_order.hpp"

#include "core/families/expansion.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/addresses.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/stores.hpp"
#include "core/view/job_text.hpp"

#include <utility>

namespace shardscope {
namespace {

Recipe settings_for(const Snapshot& state, bool reshards)
{
    return reshards ? state.settings : with_saved_layout(state.settings);
}

Recipe settings_of(const Snapshot& state, const JobForm& form)
{
    Recipe settings = settings_for(state, form.reshards);
    if (form.fields) {
        settings.format.clear();
        settings.one_of_tied = false;
        if (*form.fields != reshard_fields(settings)) {
            settings = with_reshard_fields(settings, *form.fields);
        }
        if (!settings.format.empty() || settings.one_of_tied) {
            fail(ErrorKind::Usage, "'to' and 'tied' are not typed here; use the boxes beside Format");
        }
        settings.one_of_tied = form.one_of_tied;
    }
    if (!form.format.empty()) {
        apply_option(settings, "to", form.format);
    }
    if (form.reshards && !settings.mesh) {
        fail(ErrorKind::Usage, "give a new mesh under {}: a number of ranks, such as 4, or axes, such as dp=4,tp=2",
             option_name("mesh"));
    }
    return settings;
}

Recipe with_conversion(Recipe recipe, const JobForm& form)
{
    for (const auto& [option, value] :
         {std::pair("as", form.layout), std::pair("config", form.config), std::pair("dtype", form.dtype)}) {
        if (!form.layout.empty() && !value.empty()) {
            apply_option(recipe, option, value);
        }
    }
    return recipe;
}

} // namespace

std::vector<std::string_view> layout_choices()
{
    return families::layout_names();
}

std::vector<std::string_view> dtype_choices()
{
    return {name_of(DType::BFloat16), name_of(DType::Float16), name_of(DType::Float32)};
}

std::vector<std::string_view> format_choices()
{
    std::vector<std::string_view> names(output_format_names().begin(), output_format_names().end());
    names.push_back(same_format);
    return names;
}

JobForm job_form(const Snapshot& state, bool reshards)
{
    Recipe settings = settings_for(state, reshards);
    JobForm form{.reshards = reshards,
                 .one_of_tied = std::exchange(settings.one_of_tied, false),
                 .format = std::exchange(settings.format, {})};
    form.fields = reshard_fields(settings);
    if (reshards && !settings.mesh) {
        form.fields->mesh = state.maker.opened->outline.checkpoint().mesh.to_string();
    }
    return form;
}

JobOrder order_job(const Snapshot& state, const JobForm& form)
{
    Recipe settings = settings_of(state, form);
    Recipe recipe = with_conversion(with_marks_first(settings, state.selection->marks()), form);
    for (const std::string& pattern : form.left_out) {
        apply_option(recipe, "skip", pattern);
    }
    JobOrder order = order_recipe(state, form, std::move(recipe));
    order.settings = std::move(settings);
    return order;
}

JobOrder order_recipe(const Snapshot& state, const JobForm& form, Recipe recipe)
{
    JobOrder order{.opened = state.maker.opened, .form = form, .settings = state.settings};
    const Location destination = absolute_destination(form.destination);
    if (destination.store().is_distant()) {
        forget_listings();
    }
    order.form.destination = destination.text();
    order.recipe =
        with_format_for(with_credentials_aside(std::move(recipe)), order.opened->source->checkpoint(), destination);
    const bool is_named = !destination.empty();
    const auto preview = std::make_shared<PlanPreview>(*state.maker.preview(order.recipe));
    preview->set_limits({form.rank_memory_bytes, is_named ? free_disk_bytes(form.destination) : std::nullopt});
    preview->verify = form.verify;
    order.preview = preview;
    try {
        if (!is_named) {
            fail(ErrorKind::Usage, "Give a destination: the file or folder that the new checkpoint will be");
        }
        // Only the job rehearses publishing, since this runs at every keystroke.
        require_replaceable(order.preview->plan(), form.destination, form.overwrite);
        preview->set_destination(destination, form.overwrite);
    } catch (const Error& error) {
        order.refusal = error;
    }
    return order;
}

std::string JobOrder::command() const
{
    return job_command(recipe, opened->source->checkpoint().location, form.destination,
                       {form.overwrite, form.verify, form.rank_memory_bytes});
}

std::string JobOrder::python() const
{
    return job_python(recipe, opened->source->checkpoint().location, form.destination,
                      {form.overwrite, form.verify, form.rank_memory_bytes});
}

const char* JobOrder::verb() const
{
    if (own_verb != nullptr) {
        return own_verb;
    }
    if (!recipe.to_layout.empty()) {
        return "Convert";
    }
    return recipe.mesh ? "Reshard" : "Restore";
}

Task::Work JobOrder::work() const
{
    if (refusal) {
        throw Error(*refusal);
    }
    if (!preview->check().passed()) {
        fail(ErrorKind::Conflict, "{}", preview->text_of(preview->check().problems.front()));
    }
    return [prepared = preview, asked = form](const WorkOptions& options) {
        const JobResult result = prepared->run(asked.destination, {options, asked.overwrite, asked.verify});
        return Task::Outcome{describe(result) + (asked.verify ? " · verified" : ""), notices_of(result)};
    };
}

} // namespace shardscope
