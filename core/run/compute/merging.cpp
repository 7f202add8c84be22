#include "core/run/compute/merging.hpp"

#include "core/families/config.hpp"
#include "core/model/damage.hpp"
#include "core/model/dotted_path.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/compute/base_names.hpp"
#include "core/run/compute/dequantising.hpp"
#include "core/run/compute/layer_kinds.hpp"
#include "core/run/compute/new_head.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace shardscope::compute {
namespace {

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
        describe_new_head(table_, new_tensors_, adapter_.task, config_);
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
        if (fits_transposed && is_transposed(name, adapter_, config_, [this](const std::string& other) {
                const auto data = data_at(names_.position_of(names_.in_base(other)));
                return data ? table_.type_of(*data).shape : Shape();
            })) {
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

void merge_adapter(Table& table, Tree& tree, const Adapter& adapter, const Json& config)
{
    Merger(table, tree, adapter, config).run();
}

} // namespace shardscope::compute
