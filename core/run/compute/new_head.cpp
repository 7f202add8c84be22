#include "core/run/compute/new_head.hpp"

#include "core/model/text.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace shardscope::compute {
namespace {

/// The class that transformers has for the base with the adapter's head. Empty if that is not known.
std::string classifier_class(const std::string& peft_task, const Json& config)
{
    static const RE2 form(R"(\[.(\w+?)(?:ForCausalLM|LMHeadModel|ForMaskedLM|ForPreTraining|Model).\])");
    const char* const task = peft_task == "SEQ_CLS"     ? "ForSequenceClassification"
                             : peft_task == "TOKEN_CLS" ? "ForTokenClassification"
                                                        : nullptr;
    std::string family;
    return task != nullptr && RE2::FullMatch(config.value("architectures", Json()).dump(), form, &family)
               ? family + task
               : "";
}

} // namespace

void describe_new_head(Table& table, std::span<const std::pair<std::string, Shape>> new_tensors,
                       const std::string& task, const Json& config)
{
    constexpr std::int64_t most_labels = 1 << 20;
    static const RE2 last_layer(R"((?:score|classifier|classifier\.out_proj)\.weight)");
    const auto last = std::ranges::find_if(new_tensors, [](const auto& tensor) {
        return RE2::FullMatch(tensor.first, last_layer) && tensor.second.size() == 2 && tensor.second[0] <= most_labels;
    });
    const std::string model_class = classifier_class(task, config);
    if (last == new_tensors.end() || model_class.empty()) {
        for (const auto& [name, shape] : new_tensors) {
            table.notify(
                say("{} is new to the model, and its config does not describe it; load the result with the class "
                    "and the labels that it was trained with",
                    leaf_name(name)),
                Notice::Level::Warning);
        }
        return;
    }
    const std::int64_t labels = last->second[0];
    table.change_config("architectures", Json::array({model_class}));
    if (std::cmp_not_equal(config.value("id2label", Json()).size(), labels)) {
        Json names = Json::object();
        for (std::int64_t i = 0; i < labels; ++i) {
            names[std::to_string(i)] = fmt::format("LABEL_{}", i);
        }
        table.change_config("id2label", names);
        table.change_config("label2id", nullptr);
    }
    table.notify(say("{} is new to the model, which becomes a {} with {}; an adapter does not record their names "
                     "or the pad_token_id, so set those in the result's config",
                     leaf_name(last->first), model_class, count_of(labels, "label")),
                 Notice::Level::Warning);
}

} // namespace shardscope::compute
