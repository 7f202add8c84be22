#pragma once

#include "core/session/fixing.hpp"
#include "core/view/form.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Jobs that start from what a person wants. A GUI keeps an IntentRequest, and after each change of it draws
/// intent_form and then order_intent. Both read files, so neither belongs on a GUI's thread.
namespace shardscope {

class IntentDraft;

struct Intent {
    const char* name;
    const char* title;
    /// Of the button that starts the job, and of its row among the jobs.
    const char* verb;
    const char* purpose;
    void (*ask)(IntentDraft& draft);
};

std::span<const Intent> intents();

struct IntentRequest {
    /// Intent::name
    std::string intent;
    /// By field, only what the person has set. The other fields have defaults, which follow these.
    std::map<std::string, std::string> values;
    /// The fixes that were applied, and that no field stands for.
    std::vector<Fix> fixes;

    /// The other checkpoints that may be offered, by path.
    std::vector<FormChoice> candidates;
    /// Where results go.
    std::string folder;
    /// If not, only candidates and the run's own steps can be chosen, and the result lies within `folder`.
    bool can_browse = false;
    std::optional<std::uint64_t> rank_memory_bytes;
};

struct IntentForm {
    const Intent* intent = nullptr;
    /// Why the intent does not apply to this checkpoint. There are then no fields.
    std::string obstacle;
    std::vector<FormField> fields;
    /// What must be given or changed before there can be a plan.
    Message lack;
    Recipe recipe;
    JobForm job;

    /// The field that stands for `option`, or null. A Fix that asks for something leads there, or else to the rules.
    [[nodiscard]] const FormField* field_for(std::string_view option) const;
};

/// Does not plan. Throws Usage for an unknown intent.
IntentForm intent_form(const Snapshot& state, const IntentRequest& request);

/// Plans the form's job. The order leaves the session's settings as they are.
OrderAttempt order_intent(const Snapshot& state, const IntentForm& form);

/// `form` is that of `request`. A Fix of the kind Choose must have been given its value.
IntentRequest with_fix(IntentRequest request, const IntentForm& form, const Fix& fix);

/// The settings with which the Plan tab takes over from a form that has no field for what a conflict needs.
Recipe settings_to_edit(const Snapshot& state, const IntentForm& form);

} // namespace shardscope
