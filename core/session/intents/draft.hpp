#pragma once

#include "core/session/intent.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// What the forms need to know of the model. A number that is not known is 0.
struct ModelFacts {
    bool is_known = false;
    /// Whether it has Hugging Face's names, and whether it also is of a family that the presets can cut.
    bool has_usual_names = false;
    bool fits_presets = false;
    int layers = 0;
    int key_value_heads = 0;
    int experts = 0;
};

ModelFacts model_facts(const Checkpoint& checkpoint);

/// A form in the making. Each call that adds a field gives its value, so that an intent reads as a list of questions.
class IntentDraft {
public:
    IntentDraft(const Snapshot& snapshot, const IntentRequest& asked);

    /// `field.value` is the default, which also replaces a value that the field does not offer.
    std::string ask(FormField field);
    /// Asks for one of `choices`, and gives the recipe that value of `option` unless it is empty.
    std::string choose(const char* option, const char* row, std::vector<FormChoice> choices, std::string usual = {});
    /// The same for the candidates that `suits` accepts. `none` labels the empty choice.
    std::string choose_path(const char* option, const char* row, const char* none, bool (*suits)(const Location&),
                            std::vector<FormChoice> more = {});
    bool tick(std::string name, std::string row, std::string label, bool usual);
    int number(std::string name, std::string row, std::string label, int usual, int least, int most);
    void note(std::string text);

    /// Starts the recipe from the session's ticks and rules, unless the person declines them.
    void take_choices(bool with_layout);
    void ask_dtype();
    /// `first` is offered before the formats that can be written, unless it has no label.
    void ask_format(FormChoice first, std::string usual);
    /// Whether the checkpoint can be written in the form that it was saved in.
    [[nodiscard]] bool can_write_same() const;
    /// Adds the applied fixes and the destination. `name` is the default, to which a format may add its suffix.
    void finish(std::string name);

    const Snapshot& state;
    const IntentRequest& request;
    const OpenCheckpoint& opened;
    const Checkpoint& checkpoint;
    IntentForm form;
};

void ask_export(IntentDraft& draft);
void ask_merge(IntentDraft& draft);
void ask_average(IntentDraft& draft);
void ask_resume(IntentDraft& draft);
void ask_keep(IntentDraft& draft);

} // namespace shardscope
