#include "core/cli/arguments/parse.hpp"

#include "core/cli/arguments/help.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/address_text.hpp"

// Slow to compile, so no other file includes it.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace shardscope::cli {
namespace {

void declare(CLI::App& parser, const Option& option)
{
    const std::string spelling = option.name == "help" ? "-h,--help" : "--" + std::string(option.name);
    CLI::Option* declared =
        option.value_name.empty() ? parser.add_flag(spelling)->disable_flag_override() : parser.add_option(spelling);
    declared->type_name(std::string(option.value_name))->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void check_value(const Command& command, const Option& option, std::string_view value, std::size_t times_given)
{
    if (times_given > 1 && !option.repeatable && !option.value_name.empty()) {
        fail(ErrorKind::Usage, "--{} may be given only once", option.name);
    }
    // Otherwise "--save-recipe --dry-run" would run the job.
    if (value.starts_with("--") && std::ranges::count(command.options, value.substr(2), &Option::name) > 0) {
        fail(ErrorKind::Usage, "--{} needs its {} before {}", option.name, option.value_name, value);
    }
}

std::vector<Arguments::Given> given_options(const Command& command, const CLI::App& parser)
{
    std::vector<Arguments::Given> given;
    std::map<const CLI::Option*, std::size_t> times_given;
    for (const CLI::Option* parsed : parser.parse_order()) {
        const std::string& name = parsed->get_lnames().front();
        const Option& option = *std::ranges::find(command.options, name, &Option::name);
        std::string value = option.value_name.empty() ? "true" : parsed->results().at(times_given[parsed]++);
        check_value(command, option, value, times_given[parsed]);
        given.push_back({name, std::move(value)});
    }
    return given;
}

[[noreturn]] void refuse_option(const Command& command, std::string_view word)
{
    word = word.substr(0, word.find('='));
    std::vector<std::string> spellings;
    spellings.reserve(command.options.size());
    for (const Option& option : command.options) {
        spellings.push_back("--" + std::string(option.name));
    }
    const std::string advice = did_you_mean(word, std::vector<std::string_view>(spellings.begin(), spellings.end()));
    fail(ErrorKind::Usage, "{} has no option '{}'{}", command.name, word,
         advice.empty() ? fmt::format("; see 'shardscope {} --help'", command.name) : advice);
}

void check_operands(const Command& command, const std::vector<std::string>& operands)
{
    const bool open_ended = !command.operands.empty() && command.operands.back().any_number;
    const std::size_t needed = command.operands.size() - (open_ended ? 1 : 0);
    if (operands.size() < needed) {
        fail(ErrorKind::Usage, "{} is missing; the usage is: {}", command.operands[operands.size()].name,
             usage_line(command));
    }
    if (operands.size() > needed && !open_ended) {
        fail(ErrorKind::Usage, "'{}' is one word too many (quote a pattern that has a *); the usage is: {}",
             operands[needed], usage_line(command));
    }
}

/// Also for the value of "--option=VALUE".
std::string word_without_credential(const std::string& word)
{
    const std::size_t start = word.starts_with("--") ? word.find('=') + 1 : 0;
    return word.substr(0, start) + with_credential_aside(word.substr(start));
}

} // namespace

Arguments parse_arguments(const Command& command, std::span<const std::string> typed)
{
    std::vector<std::string> words(typed.size());
    std::ranges::transform(typed, words.begin(), word_without_credential);

    CLI::App parser;
    parser.set_help_flag();
    // Operands are taken as extras, since CLI11 would read a positional such as "[a,b]" as a list.
    parser.allow_extras();
    for (const Option& option : command.options) {
        declare(parser, option);
    }

    const auto options_end = std::ranges::find(words, "--");
    try {
        parser.parse(std::vector<std::string>(std::make_reverse_iterator(options_end), words.rend()));
    } catch (const CLI::ParseError& error) {
        fail(ErrorKind::Usage, "{}; see 'shardscope {} --help'", error.what(), command.name);
    }

    Arguments arguments{parser.remaining(), given_options(command, parser)};
    if (arguments.has("help")) {
        return arguments;
    }
    for (const std::string& word : arguments.operands) {
        if (word.size() > 1 && word.front() == '-') {
            refuse_option(command, word);
        }
    }
    if (options_end != words.end()) {
        arguments.operands.insert(arguments.operands.end(), options_end + 1, words.end());
    }
    check_operands(command, arguments.operands);
    return arguments;
}

} // namespace shardscope::cli
