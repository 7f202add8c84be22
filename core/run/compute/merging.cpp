#include "core/run/compute/merging.hpp"

#include "core/families/config.hpp"
#include "core/model/damage.hpp"
#include "core/model/dotted_path.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/compute/dequantising.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardscope::compute {
namespace {

bool is_word_embedding(const std::string& name)
{
    static const RE2 form(R"((?:.*\.)?(?:embed_tokens|wte|word_embeddings|embed_in|tok_embeddings|tokens_embed|shared|)"
                          R"(backbone\.embeddings|transformer\.w)\.weight)",
                          RE2::Latin1);
    return RE2::FullMatch(name, form);
}

bool is_head_tensor(const std::string& name)
{
    static const RE2 form(R"((?:.*\.)?(?:lm_head|embed_out)\.(?:weight|bias))", RE2::Latin1);
    return RE2::FullMatch(name, form);
}

/// What a name starts with in an adapter, and what it does in the base. The first that fits counts.
using Spelling = std::vector<std::pair<std::string, std::string>>;

std::vector<Spelling> spellings_for(const Adapter& adapter)
{
    const auto first_key = [](const std::string& name) { return name.substr(0, name.find('.') + 1); };
    const Spelling::value_type text{"model.language_model.", "language_model.model."};
    const Spelling::value_type head{"lm_head.", "language_model.lm_head."};
    return {{},
            // A model with a head has one more key before its names than the same model without.
            {{first_key(adapter.modules.begin()->first), ""}},
            {{first_key(adapter.modules.rbegin()->first), ""}},
            {{"", "model."}},
            {{"", "transformer."}},
            // transformers saves some models under their older names, such as Nemotron-H, LLaVA and Qwen2-VL.
            {{"model.", "backbone."}},
            {text, head, {"model.", ""}},
            {text, head, {"model.vision_tower.", "vision_tower.vision_model."}, {"model.", ""}},
            {{"model.language_model.", "model."}, {"model.", ""}}};
}

std::string respelt(const std::string& name, const Spelling& spelling)
{
    const auto rule = std::ranges::find_if(spelling, [&](const auto& each) { return name.starts_with(each.first); });
    return rule != spelling.end() ? rule->second + name.substr(rule->first.size()) : name;
}

/// The base's tensors, in the spelling under which it has most of an adapter's.
class BaseNames {
public:
    BaseNames(const Tree& tree, const Adapter& adapter)
    {
        for (std::size_t i = 0; i < tree.slots.size(); ++i) {
            if (const Slot& slot = tree.slots[i];
                !slot.leaf.rank && slot.leaf.kind != LeafKind::Value && !slot.result.is_stranger) {
                positions_.emplace(dotted_path(slot.leaf.path), i);
            }
        }
        std::ptrdiff_t most = 0;
        for (const Spelling& spelling : spellings_for(adapter)) {
            const auto layers = std::ranges::count_if(adapter.modules, [&](const auto& module) {
                return positions_.contains(respelt(module.first + ".weight", spelling));
            });
            const auto whole = std::ranges::count_if(adapter.replacements, [&](const auto& replacement) {
                return positions_.contains(respelt(replacement.first, spelling));
            });
            if (layers > found_ || (layers == found_ && whole > most)) {
                std::tie(found_, most, spelling_) = std::tie(layers, whole, spelling);
            }
        }
    }

    /// How many of the adapter's layers the tree has.
    [[nodiscard]] std::size_t found() const { return found_; }
    /// That of an adapter's tensor.
    [[nodiscard]] std::string in_base(const std::string& name) const { return respelt(name, spelling_); }

    [[nodiscard]] std::optional<std::size_t> position_of(const std::string& name_in_base) const
    {
        const auto found = positions_.find(name_in_base);
        return found != positions_.end() ? std::optional(found->second) : std::nullopt;
    }

    void add(const std::string& name, std::size_t position) { positions_.emplace(name, position); }

    [[nodiscard]] std::optional<std::size_t> only_embedding() const
    {
        std::vector<std::size_t> all;
        for (const auto& [name, position] : positions_) {
            if (is_word_embedding(name)) {
                all.push_back(position);
            }
        }
        return all.size() == 1 ? std::optional(all.front()) : std::nullopt;
    }

private:
    std::map<std::string, std::size_t> positions_;
    std::ptrdiff_t found_ = 0;
    Spelling spelling_;
};

class Merger {
public:
    Merger(Table& table, Tree& tree, const Adapter& adapter, const Json& config)
        : table_(table), tree_(tree), adapter_(adapter), config_(config), names_(tree, adapter),
          quantised_(quantised_weights(tree)), embedding_(names_.only_embedding()), head_name_(name_of_head())
    {
    }

    void run()
    {
        std::ranges::transform(tree_.slots, std::back_inserter(data_before_), &Slot::data);
        const bool was_tied = is_tied();
        const bool adds_head = was_tied && !names_.position_of(head_name_) && has_head();
        if (adds_head) {
            Slot head = tree_.slots[embedding_.value()];
            head.leaf.path = head_name_;
            head.result.opened.reset();
            head.result.other_names.clear();
            head.result.changes.emplace_back("untied from the embedding");
            add_slot(std::move(head));
        }
        const auto head = was_tied ? names_.position_of(head_name_) : std::nullopt;
        const auto before = data_at(embedding_);
        const auto head_before = data_at(head);

        bool has_own_embedding = false;
        for (const auto& [name, replacement] : adapter_.replacements) {
            replace(names_.in_base(name), replacement);
            has_own_embedding |= replacement.is_own_copy && is_word_embedding(name);
        }
        if (head && data_at(head) == head_before && (adapter_.keeps_ties || !has_own_embedding)) {
            follow_embedding(*head, before);
        }
        const auto head_unmerged = data_at(head);
        const auto unmerged = data_at(embedding_);
        for (const auto& [name, module] : adapter_.modules) {
            merge(name, module);
        }
        if (head && data_at(head) == head_unmerged && adapter_.keeps_ties) {
            follow_embedding(*head, unmerged);
        }

        const bool is_changed = data_at(embedding_) != before || data_at(head) != head_before;
        if (head && is_changed && data_at(head) != data_at(embedding_)) {
            untie(tree_.slots[*head]);
        } else if (adds_head) {
            tree_.slots[head.value()].is_spent = true;
        } else if (was_tied && !head && is_changed) {
            table_.notify(say("{} changes {}; if the model has a head that is tied to it, that changes too, as it does "
                              "in PEFT's merge",
                              file_name(adapter_.location), named(tree_.slots[embedding_.value()].leaf)),
                          Notice::Level::Warning);
        }
        if (const auto stored = names_.position_of(head_name_);
            !was_tied && config_.empty() && stored && embedding_ && *stored < data_before_.size() &&
            (is_changed || data_at(stored) != data_before_[*stored])) {
            table_.change_config(families::tied_key, false); // The config that convert is given may still tie them.
        }
        warn_of_parted_ties(head);
        follow_vocabulary();
        follow_new_head();
        std::erase_if(tree_.slots, [](const Slot& slot) { return slot.is_spent; });
        table_.notify(
            say("merging {} into {}", file_name(adapter_.location), count_of(adapter_.modules.size(), "layer")));
    }

private:
    [[nodiscard]] std::optional<LeafRef> data_at(std::optional<std::size_t> position) const
    {
        return position ? tree_.slots[*position].data : std::nullopt;
    }

    [[nodiscard]] std::string embedding_name() const
    {
        return embedding_ ? dotted_path(tree_.slots[*embedding_].leaf.path) : "";
    }

    /// That which it has in the base, or would have.
    [[nodiscard]] std::string name_of_head() const
    {
        if (std::string name = names_.in_base("lm_head.weight"); names_.position_of(name)) {
            return name;
        }
        return embedding_name().starts_with("language_model.model.") ? "language_model.lm_head.weight"
                                                                     : "lm_head.weight";
    }

    [[nodiscard]] bool is_tied() const
    {
        const Json said = setting_of(config_, families::tied_key);
        const auto head = names_.position_of(head_name_);
        const bool was_parted =
            std::ranges::count(table_.record.config_changes, families::tied_key, &ConfigChange::key) > 0;
        return embedding_ && !was_parted && (head ? said == true || tree_.slots[*head].leaf.tied_to : said != false);
    }

    /// Whether the model is one that transformers gives an lm_head, and whose config can untie that.
    [[nodiscard]] bool has_head() const
    {
        static const RE2 generates("ForCausalLM|LMHeadModel|ForConditionalGeneration");
        // The heads of BERT's kin, and of these, have other names and parts.
        static const RE2 berts(R"(embeddings\.(?:word|tok)_embeddings\.)");
        static const RE2 other_family(R"(.(?:biogpt|trocr|whisper|gpt_neox_japanese|blt|prophetnet).)");
        if (config_.value("is_encoder_decoder", Json()) == true) {
            return false;
        }
        if (adapter_.modules.contains("lm_head") || adapter_.replacements.contains("lm_head.weight")) {
            return true;
        }
        const Json classes = config_.value("architectures", Json());
        const std::string embedding = embedding_name();
        return !RE2::PartialMatch(embedding, berts) &&
               !RE2::FullMatch(config_.value("model_type", Json()).dump(), other_family) &&
               (adapter_.task == "CAUSAL_LM" || RE2::PartialMatch(classes.dump() + adapter_.model_class, generates) ||
                (classes.empty() && embedding.starts_with("model.")));
    }

    void add_slot(Slot slot)
    {
        names_.add(slot.leaf.path, tree_.slots.size());
        tree_.slots.push_back(std::move(slot));
    }

    void follow_embedding(std::size_t head, std::optional<LeafRef> earlier)
    {
        if (const auto data = data_at(embedding_); data && data != earlier && tree_.slots[head].is_usable()) {
            table_.give(tree_.slots[head], *data, "as the embedding");
        }
    }

    void untie(const Slot& head)
    {
        if (config_.value("is_encoder_decoder", Json()) == true) {
            conflict(say("{} parts {} from the embedding, which the config of an encoder-decoder cannot say; merge it "
                         "with PEFT's merge_and_unload",
                         file_name(adapter_.location), named(head.leaf)));
        }
        table_.change_config(families::tied_key, false);
        table_.notify(
            say("the adapter was trained with {} apart from the embedding, so the result has both, and is not tied",
                named(head.leaf)));
    }

    [[nodiscard]] bool were_one(std::size_t one, std::size_t other) const
    {
        const auto first = data_before_[one];
        const auto second = data_before_[other];
        return first && second && table_.first_of_tied(*first) == table_.first_of_tied(*second);
    }

    /// Those other than that of `head`, for which a config has no word.
    void warn_of_parted_ties(std::optional<std::size_t> head)
    {
        for (std::size_t i = 0; i < data_before_.size(); ++i) {
            const Leaf& leaf = tree_.slots[i].leaf;
            const auto other = leaf.tied_to ? names_.position_of(dotted_path(*leaf.tied_to)) : std::nullopt;
            if (other && *other < data_before_.size() && i != head && other != head && were_one(i, *other) &&
                (data_at(i) != data_before_[i]) != (data_at(other) != data_before_[*other])) {
                table_.notify(say("{} changes only one of {} and {}, which were tied; load the result without that tie",
                                  file_name(adapter_.location), named(leaf), named(tree_.slots[*other].leaf)),
                              Notice::Level::Warning);
            }
        }
    }

    void follow_vocabulary()
    {
        if (!words_) {
            return;
        }
        for (const Slot& slot : tree_.slots) {
            const std::string name = dotted_path(slot.leaf.path);
            if (slot.leaf.type && !slot.is_spent && (is_word_embedding(name) || is_head_tensor(name)) &&
                !slot.leaf.type->shape.empty() && slot.leaf.type->shape.front() != *words_) {
                fail(ErrorKind::Conflict,
                     "{} has a vocabulary of {}, but nothing for {}, which is {}; name that layer in "
                     "modules_to_save, or save with save_embedding_layers=True if no embedding is a target",
                     file_name(adapter_.location), *words_, named(slot.leaf), describe(*slot.leaf.type));
            }
        }
        table_.change_config(families::vocabulary_key, *words_);
        table_.notify(say("the vocabulary becomes {}, as in the adapter", *words_));
    }

    void conflict(Message message) { table_.record.conflicts.push_back(std::move(message)); }

    /// The slot for `tensor` to go into. Null if it is left out or cannot take it, which is then accounted for.
    Slot* base_for(const std::string& name, const AdapterTensor& tensor)
    {
        const auto position = names_.position_of(name);
        Slot* const slot = position ? &tree_.slots[*position] : nullptr;
        if (slot == nullptr || !slot->data) {
            if (slot == nullptr || slot->leaf.damage.empty()) {
                conflict(say("{} of {} has no base, as {} lacks {}; use the model that it was trained on, or give the "
                             "tensors its names with {}",
                             leaf_name(tensor.path), file_name(adapter_.location), file_name(tree_.frame.location),
                             leaf_name(name), remedy("rename")));
            }
            return nullptr;
        }
        if (const auto scheme = quantised_.find(*position);
            scheme != quantised_.end() && slot->result.conflict.empty()) {
            slot->result.conflict = say("{} is quantised ({}), so nothing can be added to it; merge into its real "
                                        "values with {}, and add {} to have them quantised again",
                                        named(slot->leaf), scheme->second, remedy("dequantize", "bfloat16"),
                                        option_name("quantize", "fp8"));
        }
        return slot->is_usable() ? slot : nullptr;
    }

    void account_for(const AdapterTensor& tensor, const std::string& name)
    {
        const auto position = names_.position_of(name);
        const bool is_left_out = position && tree_.slots[*position].leaf.kind == LeafKind::Placeholder;
        table_.record.spent.push_back({tensor.path, is_left_out ? Verdict::Unused : Verdict::Consumed,
                                       fmt::format("{} '{}'", is_left_out ? "left out with" : "into", name),
                                       is_left_out ? table_.type_of(tensor.data).size_bytes() : 0});
    }

    void misfit(Slot& base, const AdapterTensor& tensor)
    {
        base.result.conflict =
            say("{} of {} is {}, which does not fit {}, a {}; use the model that it was trained on",
                leaf_name(tensor.path), file_name(adapter_.location), describe(table_.type_of(tensor.data)),
                named(base.leaf), describe(base.leaf.type.value()));
    }

    void replace(const std::string& name, const Replacement& replacement)
    {
        const AdapterTensor& tensor = replacement.tensor;
        const TensorType type = table_.type_of(tensor.data);
        account_for(tensor, name);
        if (replacement.is_own_copy && !names_.position_of(name)) {
            add_new(name, tensor);
            return;
        }
        Slot* const base = base_for(name, tensor);
        if (base == nullptr) {
            return;
        }
        const TensorType old = base->leaf.type.value();
        const bool has_words =
            (is_word_embedding(name) || is_head_tensor(name)) && !old.shape.empty() && !type.shape.empty();
        const bool shapes_fit =
            has_words ? std::equal(old.shape.begin() + 1, old.shape.end(), type.shape.begin() + 1, type.shape.end())
                      : old.shape == type.shape;
        if (!shapes_fit || (old.dtype != type.dtype && !(is_plain_float(old.dtype) && is_plain_float(type.dtype)))) {
            misfit(*base, tensor);
            return;
        }
        words_ = old.shape != type.shape ? std::optional(type.shape.front()) : words_;
        table_.give(*base, table_.recast(tensor.data, {old.dtype, type.shape}), "from the adapter");
    }

    /// A head for a new task.
    void add_new(const std::string& name, const AdapterTensor& tensor)
    {
        Slot slot{.leaf = {.path = name}};
        table_.give(slot, tensor.data, "from the adapter");
        add_slot(std::move(slot));
        new_tensors_.emplace_back(name, table_.type_of(tensor.data).shape);
    }

    /// The class that transformers has for the base with the adapter's head. Empty if that is not known.
    [[nodiscard]] std::string classifier_class() const
    {
        static const RE2 form(R"(\[.(\w+?)(?:ForCausalLM|LMHeadModel|ForMaskedLM|ForPreTraining|Model).\])");
        const char* const task = adapter_.task == "SEQ_CLS"     ? "ForSequenceClassification"
                                 : adapter_.task == "TOKEN_CLS" ? "ForTokenClassification"
                                                                : nullptr;
        std::string family;
        return task != nullptr && RE2::FullMatch(config_.value("architectures", Json()).dump(), form, &family)
                   ? family + task
                   : "";
    }

    void follow_new_head()
    {
        constexpr std::int64_t most_labels = 1 << 20;
        static const RE2 last_layer(R"((?:score|classifier|classifier\.out_proj)\.weight)");
        const auto last = std::ranges::find_if(new_tensors_, [](const auto& tensor) {
            return RE2::FullMatch(tensor.first, last_layer) && tensor.second.size() == 2 &&
                   tensor.second[0] <= most_labels;
        });
        const std::string model_class = classifier_class();
        if (last == new_tensors_.end() || model_class.empty()) {
            for (const auto& [name, shape] : new_tensors_) {
                table_.notify(
                    say("{} is new to the model, and its config does not describe it; load the result with the class "
                        "and the labels that it was trained with",
                        leaf_name(name)),
                    Notice::Level::Warning);
            }
            return;
        }
        const std::int64_t labels = last->second[0];
        table_.change_config("architectures", Json::array({model_class}));
        if (std::cmp_not_equal(config_.value("id2label", Json()).size(), labels)) {
            Json names = Json::object();
            for (std::int64_t i = 0; i < labels; ++i) {
                names[std::to_string(i)] = fmt::format("LABEL_{}", i);
            }
            table_.change_config("id2label", names);
            table_.change_config("label2id", nullptr);
        }
        table_.notify(say("{} is new to the model, which becomes a {} with {}; an adapter does not record their names "
                          "or the pad_token_id, so set those in the result's config",
                          leaf_name(last->first), model_class, count_of(labels, "label")),
                      Notice::Level::Warning);
    }

    /// Whether the layer is a Conv1D, which holds its weight as [in, out]. PEFT goes by each layer's class, and saves
    /// the setting of whichever layer it met last, so the base has the first word.
    [[nodiscard]] bool is_transposed(const std::string& layer) const
    {
        static const RE2 gpt2_like(R"((.*\.)(?:c_attn|q_attn|c_proj|c_fc2?))", RE2::Latin1);
        static const RE2 head(R"((?:.*\.)?(?:lm_head|score|classifier))", RE2::Latin1);
        static const RE2 linear(R"(.*\.(?:(?:[qkvo]|out|gate|up|down)_proj|query|key|value|dense))", RE2::Latin1);
        if (is_conv1d(layer, config_)) {
            return true;
        }
        if (std::string block; RE2::FullMatch(layer, gpt2_like, &block)) {
            for (const char* widening : {"c_attn.weight", "c_fc.weight"}) {
                const auto data = data_at(names_.position_of(names_.in_base(block + widening)));
                if (const Shape shape = data ? table_.type_of(*data).shape : Shape();
                    shape.size() == 2 && shape[0] != shape[1]) {
                    return shape[0] < shape[1];
                }
            }
        }
        return adapter_.fan_in_fan_out && !RE2::FullMatch(layer, head) &&
               !(config_.contains("model_type") && RE2::FullMatch(layer, linear));
    }

    /// How the factors fit the weight, or nothing.
    [[nodiscard]] std::string_view variant_for(const std::string& name, const LowRankModule& module,
                                               const Shape& weight) const
    {
        const Shape& a = table_.type_of(module.a.value().data).shape;
        const Shape& b = table_.type_of(module.b.value().data).shape;
        if (a.size() != 2 || b.size() != 2 || a[0] != b[1] || a[0] == 0) {
            return {};
        }
        const bool fits_transposed = weight == Shape{a[1], b[0]};
        if (module.is_embedding) {
            return fits_transposed ? lora_embedding : "";
        }
        if (fits_transposed && is_transposed(name)) {
            return lora_transposed;
        }
        return weight == Shape{b[0], a[1]} ? lora_linear : "";
    }

    void merge(const std::string& layer, const LowRankModule& module)
    {
        const std::string name = names_.in_base(layer + ".weight");
        std::vector<const AdapterTensor*> parts;
        for (const auto* part : {&module.a, &module.b, &module.magnitudes}) {
            if (*part) {
                account_for(**part, name);
                parts.push_back(&**part);
            }
        }
        const Shape a = table_.type_of(parts[0]->data).shape;
        const auto rank = static_cast<double>(a.empty() ? 1 : a[0]);
        const double scale = module.alpha / (adapter_.uses_rslora ? std::sqrt(rank) : rank);
        if (module.bias) {
            merge_bias(names_.in_base(layer + ".bias"), *module.bias, scale);
        }
        Slot* const base = base_for(name, *parts[0]);
        if (base == nullptr) {
            return;
        }
        const TensorType type = base->leaf.type.value();
        if (a.size() > 2 || type.dtype == DType::Float64) {
            base->result.conflict =
                say(Cause::Unsupported, "{} is {}, which we cannot merge an adapter into; use PEFT's merge_and_unload",
                    named(base->leaf), a.size() > 2 ? "a convolution" : "float64");
            return;
        }
        ComputedTensor sum{.operation = Operation::LowRank,
                           .type = type,
                           .operands = {base->data.value()},
                           .numbers = {scale},
                           .variant = std::string(variant_for(layer, module, type.shape))};
        for (const AdapterTensor* part : parts) {
            const TensorType& own = table_.type_of(part->data);
            const bool is_a = part == parts[0];
            const bool fits = !sum.variant.empty() ? (sum.operands.size() < 3 ||
                                                      own.shape == Shape{table_.type_of(parts[1]->data).shape[0]})
                                                   : is_a && a.size() == 2 && std::ranges::count(type.shape, a[1]) > 0;
            if (!fits || !is_plain_float(own.dtype) || !is_plain_float(type.dtype)) {
                misfit(*base, *part);
                return;
            }
            sum.operands.push_back(part->data);
        }
        table_.give(*base, table_.add(std::move(sum)),
                    fmt::format("merged with {} of rank {}", module.magnitudes ? "DoRA" : "LoRA", a[0]));
    }

    void merge_bias(const std::string& name, const AdapterTensor& bias, double scale)
    {
        account_for(bias, name);
        if (Slot* const base = base_for(name, bias); base != nullptr) {
            const TensorType type = base->leaf.type.value();
            const TensorType& own = table_.type_of(bias.data);
            if (own.shape != type.shape || !is_plain_float(own.dtype) || !is_plain_float(type.dtype)) {
                misfit(*base, bias);
            } else {
                table_.give(*base, table_.add({Operation::AddScaled, type, {base->data.value(), bias.data}, {scale}}),
                            "merged with LoRA's bias");
            }
        }
    }

    Table& table_;
    Tree& tree_;
    const Adapter& adapter_;
    const Json& config_;
    BaseNames names_;
    std::map<std::size_t, std::string> quantised_;
    std::optional<std::size_t> embedding_;
    std::string head_name_;
    std::vector<std::optional<LeafRef>> data_before_;
    std::vector<std::pair<std::string, Shape>> new_tensors_;
    /// Set if the adapter's vocabulary is not the base's.
    std::optional<std::int64_t> words_;
};

} // namespace

bool fits_names(const Adapter& adapter, const Tree& tree)
{
    return 2 * BaseNames(tree, adapter).found() > adapter.modules.size();
}

void merge_adapter(Table& table, Tree& tree, const Adapter& adapter, const Json& config)
{
    Merger(table, tree, adapter, config).run();
}

bool is_conv1d(const std::string& layer, const Json& config)
{
    static const RE2 family(R"(.(?:gpt2|openai-gpt|imagegpt|decision_transformer|clvp).)");
    static const RE2 name(R"((?:.*\.)?(?:c_attn|q_attn|c_proj|c_fc))", RE2::Latin1);
    return RE2::FullMatch(layer, name) && RE2::FullMatch(config.value("model_type", Json()).dump(), family);
}

} // namespace shardscope::compute
