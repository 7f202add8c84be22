#include "core/families/conversion.hpp"

#include "core/families/layers.hpp"
#include "core/families/package.hpp"
#include "core/families/parallel.hpp"
#include "core/families/rules.hpp"
#include "core/families/settings.hpp"
#include "core/families/summary.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/keyword.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace shardscope::families {

namespace {

/// Its query is scaled, by a factor that depends on the family, and that has not been held against MaxText itself.
[[noreturn]] void fail_maxtext(const Message& subject)
{
    fail(ErrorKind::Unsupported,
         "{} the layout of MaxText, which we cannot convert rightly; use MaxText's own scripts to_huggingface and "
         "to_maxtext",
         subject);
}

class Converter {
public:
    Converter(Recipe recipe, const Checkpoint& tree, const Checkpoint& source)
        : recipe_(std::move(recipe)), tree_(tree), source_(source), converts_(!recipe_.to_layout.empty()),
          target_(converts_ ? named_by("as", recipe_.to_layout) : hugging_face_layout(nullptr)), model_(find_model())
    {
    }

    Conversion run() &&
    {
        require_usable_tensors();
        if (!recipe_.computing.quantize_block.empty() && !target_.is_hugging_face()) {
            fail(ErrorKind::Usage,
                 "the layout of {} has no place for the scales that {} makes; only Hugging Face's has", target_.title,
                 option_name("quantize"));
        }
        note(say("found {}{}", summary_of(model_).line,
                 model_.origin.empty() ? Message() : say(" (from {})", model_.origin)));
        std::ranges::move(model_.notices, std::back_inserter(notices_));
        if (!recipe_.layers.empty()) {
            const auto said = count_in(model_.numbers, layers_key);
            layer_count_ = said ? *said : count_layers(model_.weights);
            layers_ = parse_layers(recipe_.layers, layer_count_);
        }
        if (converts_) {
            add(rules_to_isolate(tree_, model_.weights));
            recipe_.format = recipe_.format.empty() ? target_.format : recipe_.format;
        }
        if (model_.weights.layout.is_hugging_face() && target_.is_hugging_face()) {
            keep_names();
        } else {
            change_layout();
        }
        recipe_.package = (recipe_.format == target_.format ? package() : Package()).text();
        return {std::move(recipe_), std::move(notices_), model_.numbers};
    }

private:
    static ModelLayout named_by(const char* option, const std::string& name)
    {
        return with_context(option_name(option), [&] {
            if (keyword_of(name) == "maxtext" && !is_file(name)) {
                fail_maxtext("that is");
            }
            return layout_named(name);
        });
    }

    void note(Message message, Notice::Level level = Notice::Level::Note)
    {
        notices_.push_back({level, std::move(message)});
    }

    void add(std::vector<Edit> edits) { std::ranges::move(edits, std::back_inserter(recipe_.edits)); }

    [[nodiscard]] Model find_model() const
    {
        for (const auto& [is_given, option] : {std::pair(!recipe_.package.empty(), option_name("package")),
                                               std::pair(recipe_.format == same_format, option_name("to", "same")),
                                               std::pair(!recipe_.fallbacks.empty(), option_name("fallback")),
                                               std::pair(!recipe_.like.empty(), option_name("like"))}) {
            if (is_given) {
                fail(ErrorKind::Usage,
                     "a model cannot be converted, or given its layers or its config, together with "
                     "{}; do that in a job of its own",
                     option);
            }
        }
        ModelHints hints{.config = recipe_.config,
                         .families = target_.own_families,
                         .is_resized = std::ranges::count(recipe_.edits, Edit::Kind::Resize, &Edit::kind) > 0,
                         .is_partial = !recipe_.marks.empty() || !recipe_.edits.empty()};
        if (!recipe_.from_layout.empty()) {
            hints.from = named_by("from", recipe_.from_layout);
            std::ranges::copy(hints.from->own_families, std::back_inserter(hints.families));
        }
        const auto is_of_maxtext = [](const Leaf& leaf) { return leaf.path.ends_with("token_embedder/embedding"); };
        if (!hints.from && std::ranges::any_of(tree_.leaves, is_of_maxtext)) {
            fail_maxtext(say("{} is in", file_name(source_.location)));
        }
        if (auto model = recognise(tree_, source_, hints)) {
            return *std::move(model);
        }
        for (const Leaf& leaf : source_.leaves) {
            require_undamaged(leaf.damage.empty() ? Message() : unreadable(leaf));
        }
        if (hints.from) {
            fail(ErrorKind::Conflict, "{} holds no model in the layout of {}", file_name(source_.location),
                 hints.from->title);
        }
        fail(ErrorKind::Conflict,
             "{} holds no model in a known layout; if it has Hugging Face's names, give its {}, and else a layout's "
             "file with {}",
             file_name(source_.location), remedy("config"), remedy("from"));
    }

    void require_usable_tensors() const
    {
        for (const Weight& tensor : model_.weights.tensors) {
            const Leaf& leaf = *tensor.leaf;
            if (!leaf.type) {
                fail(ErrorKind::Corrupt, "{}", unreadable(leaf));
            }
            if (tensor.name.find(".lora_") != std::string::npos ||
                tensor.name.find(".base_layer.") != std::string::npos) {
                fail(ErrorKind::Conflict,
                     "{} belongs to a LoRA adapter, which a model does not load; convert its base model, and give "
                     "this checkpoint with {}",
                     named(leaf), remedy("adapter"));
            }
        }
    }

    /// The source has the names that are wanted, so its family need not be known.
    void keep_names()
    {
        const auto& tensors = model_.weights.tensors;
        if (model_.family && converts_) {
            // transformers discards a tensor that its model lacks, as it would under the config of another family.
            if (has_only_roles(model_.config.json, *model_.family) &&
                std::ranges::any_of(tensors, [](const Weight& tensor) { return !tensor.row; })) {
                require_whole(model_, source_);
            }
            require_numbers(true);
            add(rules_to_tidy(model_));
        } else if (converts_ && (source_.format != target_.format || !recipe_.config.empty()) &&
                   model_.config.json.is_object()) {
            note(
                say("the family is not a known one, so nothing has checked that its config goes with names such as {}; "
                    "if a trainer has put a prefix before them, strip it with {}",
                    leaf_name(tensors.at(0).name), remedy("rename")),
                Notice::Level::Warning);
        }
        if (!layers_.empty()) {
            // A restore keeps the prefixes, and the optimizer's moments under the same names.
            const std::string stem = Renamer::quote(stem_of_layers(model_.weights, layer_count_));
            add(rules_to_keep_layers((converts_ ? "^" : "(?:^|[./])") + stem, layer_count_, layers_));
        }
    }

    void change_layout()
    {
        const ModelLayout& layout = model_.weights.layout;
        if (!converts_) {
            fail(ErrorKind::Usage, "{} is in the layout of {}; say which to write with {}", file_name(source_.location),
                 layout.title, remedy("as"));
        }
        if (!model_.family && model_.config.json.is_null()) {
            fail(ErrorKind::Usage, "{} has no config.json to say what model it is; give one with {}",
                 file_name(source_.location), remedy("config"));
        }
        if (!model_.family) {
            fail(ErrorKind::Conflict,
                 "{} is of the model type {}, which converts only under Hugging Face's names; describe it in a "
                 "layout's file for {} or {}",
                 model_.config.file, model_.config.json.at("model_type").dump(), option_name("as"),
                 option_name("from"));
        }
        const Family& family = *model_.family;
        if (target_.is_hugging_face()) {
            target_ = hugging_face_layout(&family);
        }
        for (const ModelLayout* side : {&layout, &std::as_const(target_)}) {
            if (!side->model_types.empty() && std::ranges::count(side->model_types, family.model_type) == 0) {
                fail(ErrorKind::Conflict, "the layout of {} is known for {} only, and not for {}", side->title,
                     join(side->model_types, " and "), family.model_type);
            }
        }
        require_values(model_.numbers, family.required, model_.origin,
                       fmt::format("which {} in the layout of {} cannot have", family.title,
                                   (layout.is_hugging_face() ? target_ : layout).title));
        require_values(model_.numbers, target_.required, model_.origin,
                       fmt::format("which the layout of {} cannot express", target_.title));
        require_whole(model_, source_);
        require_numbers(false);
        add(rules_to_convert(model_, target_, layers_));
        cut_for_layout(recipe_, model_, target_, source_);
        const bool has_window =
            count_in(model_.numbers, "sliding_window") && model_.numbers.value("use_sliding_window", Json()) != false;
        if (target_.settings == "args" && (has_window || model_.numbers.at(rope_key).at("rope_type") != "default")) {
            note(say("{} takes its settings from its command line, so give it the model's {} there; config.json has "
                     "them",
                     target_.title, has_window ? "sliding window" : "RoPE scaling"),
                 Notice::Level::Warning);
        }
        note(say("converting it to the layout of {}", target_.title));
    }

    /// Those that the rules and the config are made of.
    void require_numbers(bool only_for_tidying) const
    {
        std::vector<std::string> needed;
        if (!only_for_tidying) {
            needed = {heads_key, groups_key, head_size_key, layers_key, "rms_norm_eps", rope_key};
        }
        for (const Weight& tensor : model_.weights.tensors) {
            const Row* const row = tensor.row ? &model_.weights.layout.rows[*tensor.row] : nullptr;
            if (row != nullptr && tensor.numbers.layer + tensor.numbers.expert == 0 &&
                !(only_for_tidying && row->is_written)) {
                for (const std::string& id : row->roles) {
                    std::ranges::copy(model_.role(id).shape, std::back_inserter(needed));
                }
            }
        }
        for (const std::string& key : needed) {
            const Json value = model_.numbers.value(key, Json());
            if (!size_in(model_.numbers, key) && !value.is_object() && !(key == "rms_norm_eps" && value.is_number())) {
                fail(ErrorKind::Usage, "{} does not record the model's {}; give its config.json with {}",
                     file_name(source_.location), key, remedy("config"));
            }
        }
    }

    [[nodiscard]] Json config_to_write()
    {
        Json config = model_.config.json;
        if (config.is_null() && model_.family) {
            config = model_.numbers;
            config.update({{"model_type", model_.family->model_type},
                           {"architectures", Json::array({model_.family->architecture})},
                           {"bos_token_id", nullptr},
                           {"eos_token_id", nullptr}});
            config.emplace("hidden_act", model_.family->defaults.value("hidden_act", "silu"));
            note(say("the ids of the special tokens are not recorded, so generation stops at none unless it is told "
                     "which; a {} would bring them",
                     option_name("config")));
        }
        if (config.is_null()) {
            note(say("there is no config.json, without which transformers cannot load the result; give one with {}",
                     remedy("config")),
                 Notice::Level::Warning);
            return config;
        }
        if (!layers_.empty()) {
            keep_layers_in(text_part(config), layer_count_, layers_);
        }
        if (const auto words = count_in(model_.numbers, vocabulary_key); words && model_.family) {
            config[vocabulary_key] = *words;
        }
        config.erase("transformers_weights");
        return for_both_releases(std::move(config), model_.family ? &*model_.family : nullptr);
    }

    [[nodiscard]] Package package()
    {
        Package package = Package::parse(target_.package.dump());
        if (recipe_.mesh.value_or(Mesh()).ranks() == 1) {
            package.within = target_.package.value("within_on_one_rank", package.within);
        }
        package.config = config_to_write();
        if (!recipe_.config.empty()) {
            package.tokenizer = folder_of(model_.config.file).absolute().text();
        }
        if (target_.is_hugging_face()) {
            return package;
        }
        Json numbers = model_.numbers;
        numbers[layers_key] = layers_.empty() ? numbers[layers_key] : Json(layers_.size());
        if (target_.settings == "params.json") {
            package.files[target_.settings] = params_for(numbers).dump() + "\n";
        }
        for (const Row* row : rows_to_write(model_, target_)) {
            if (const std::size_t axes = model_.leading_axes(*row).size();
                axes > 0 && output_traits(target_.format).ranks == FormatTraits::Ranks::AsSaved &&
                output_traits(target_.format).even_cuts_for.empty()) {
                package.stacked[row->name.text] = axes;
            }
            for (const char* axis : row->objects.empty() ? std::vector<const char*>() : model_.leading_axes(*row)) {
                package.objects[row->objects].push_back(json_integer(numbers.at(axis)));
            }
        }
        return package;
    }

    Recipe recipe_;
    const Checkpoint& tree_;
    const Checkpoint& source_;
    /// False if only layers or a config are asked for.
    bool converts_;
    ModelLayout target_;
    Model model_;
    std::int64_t layer_count_ = 0;
    std::vector<std::int64_t> layers_;
    std::vector<Notice> notices_;
};

} // namespace

Conversion convert(Recipe recipe, const Checkpoint& tree, const Checkpoint& source)
{
    try {
        return Converter(std::move(recipe), tree, source).run();
    } catch (const Json::exception& error) {
        fail(ErrorKind::Corrupt, "a setting of the model in {} has the wrong type ({:.200})",
             file_name(source.location), error.what());
    }
}

} // namespace shardscope::families
