#include "core/model/say.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/python/bindings.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>

namespace shardscope::python {
namespace {

/// An option of the library, as the package's functions take it.
struct Keyword {
    std::string name;
    bool is_flag = false;
    bool is_list = false;
};

std::optional<Keyword> keyword_for(std::string option)
{
    const auto found = std::ranges::find(recipe_options(), option, &RecipeOption::name);
    if (found != recipe_options().end()) {
        std::ranges::replace(option, '-', '_');
        return Keyword{option, found->value_name.empty(), found->repeatable};
    }
    if (option == "overwrite" || option == "verify" || option == "finite" || option == "prefix") {
        return Keyword{option, option != "prefix"};
    }
    return std::nullopt;
}

/// What the package has in place of an option that is no keyword.
std::string stand_in_for(const std::string& option)
{
    static const std::map<std::string, std::string> stand_ins{
        {"save-plan", "Plan.save()"}, {"save-recipe", "Recipe.save()"}, {"rank", "an index, as in tree[path][rank]"}};
    const auto found = stand_ins.find(option);
    return found != stand_ins.end() ? found->second : fmt::format("the command line's option '{}'", option);
}

std::string keyword_text(const Message::Part& part)
{
    const std::optional<Keyword> keyword = keyword_for(part.name);
    if (!keyword) {
        return stand_in_for(part.name);
    }
    if (keyword->is_flag) {
        return keyword->name + (part.value == "false" ? "=False" : "=True");
    }
    if (part.value.empty()) {
        return keyword->name + "=…";
    }
    // A JSON string is a Python literal too.
    const std::string literal =
        nlohmann::json(part.value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    return keyword->name + "=" + (keyword->is_list ? "[" + literal + "]" : literal);
}

/// Pairs of a keyword and what to pass for it, which is None where the person must choose.
nb::tuple remedies_of(const Message& message)
{
    nb::list pairs;
    for (const auto& [option, value] : message.remedies()) {
        if (const std::optional<Keyword> keyword = keyword_for(option)) {
            const nb::object text = value.empty() ? nb::none() : nb::object(to_text(value));
            pairs.append(nb::make_tuple(keyword->name, keyword->is_flag ? nb::cast(value != "false") : text));
        }
    }
    return nb::tuple(pairs);
}

} // namespace

nb::str to_sentence(const Message& message)
{
    return to_text(reworded(message, [](Message::Part& part) {
                       if (part.kind == Message::Part::Kind::Option || part.kind == Message::Part::Kind::Remedy) {
                           part.text = keyword_text(part);
                       }
                   }).text());
}

std::vector<nb::str> to_sentences(std::span<const Notice> notices, Notice::Level least)
{
    std::vector<nb::str> sentences;
    for (const auto& [level, message] : notices) {
        if (level >= least) {
            sentences.push_back(to_sentence(message));
        }
    }
    return sentences;
}

nb::object to_exception(const Error& error)
{
    constexpr std::array names{"UsageError",       "NotFoundError", "CorruptError", "UnsupportedError",
                               "PlaceholderError", "ConflictError", "StorageError", "CancelledError"};
    const nb::object type =
        nb::module_::import_("shardscope.errors").attr(names.at(static_cast<std::size_t>(error.kind())));
    nb::object raised = type(to_sentence(error.message()));
    const auto& [cause, file, leaf] = error.message().facts();
    if (cause != Cause::None) {
        raised.attr("cause") = to_text(name_of(cause));
    }
    if (!file.empty()) {
        raised.attr("file") = to_text(file);
    }
    if (leaf) {
        raised.attr("leaf") = to_text(*leaf);
    }
    raised.attr("remedies") = remedies_of(error.message());
    return raised;
}

} // namespace shardscope::python
