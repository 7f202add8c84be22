#include "core/cli/arguments/command.hpp"
#include "core/cli/arguments/completion.hpp"
#include "core/cli/arguments/help.hpp"
#include "core/cli/arguments/man_page.hpp"
#include "core/cli/arguments/parse.hpp"
#include "core/model/address.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <ostream>

namespace shardscope::cli {
namespace {

std::vector<Command> all_commands()
{
    std::vector commands{ls_command(),      cat_command(),     stats_command(), diff_command(), convert_command(),
                         restore_command(), reshard_command(), check_command(), run_command(),  verify_command(),
                         latest_command(),  ids_command(),     serve_command(), demo_command()};
    for (Command& command : commands) {
        command.options.push_back({"json", "", "Print the result as JSON"});
        command.options.push_back({"help", "", "Show this help"});
    }
    return commands;
}

const Command& command_named(const std::vector<Command>& commands, std::string_view name)
{
    std::vector<std::string_view> names;
    for (const Command& command : commands) {
        if (command.name == name) {
            return command;
        }
        names.push_back(command.name);
    }
    const std::string advice = did_you_mean(name, names);
    fail(ErrorKind::Usage, "there is no command '{}'{}", without_secrets(name),
         advice.empty() ? "; see 'shardscope --help'" : advice);
}

int dispatch(const std::vector<std::string>& words, const Console& console, Output& out)
{
    const std::vector<Command> commands = all_commands();
    if (words.empty()) {
        console.err << program_help(commands);
        return exit_error;
    }
    const std::string& first = words.front();
    if (first == "--version") {
        out << "shardscope " SHARDSCOPE_VERSION "\n";
        return exit_fine;
    }
    if (first == "--man") {
        out << man_page(commands, SHARDSCOPE_VERSION);
        return exit_fine;
    }
    if (first == "--completion") {
        out << completion_script(commands, words.size() == 2 ? words[1] : "");
        return exit_fine;
    }
    if (first == "--help" || first == "-h" || first == "help") {
        out << (words.size() > 1 ? command_help(command_named(commands, words[1])) : program_help(commands));
        return exit_fine;
    }
    const Command& command = command_named(commands, first);
    const Arguments arguments = parse_arguments(command, std::span(words).subspan(1));
    if (arguments.has("help")) {
        out << command_help(command);
        return exit_fine;
    }
    return command.run({arguments, console, out});
}

} // namespace

int run(const std::vector<std::string>& words, const Console& console)
{
    try {
        Output out(console.out);
        const int status = dispatch(words, console, out);
        out.flush();
        return status;
    } catch (const Error& error) {
        report(console, error.what());
        switch (error.kind()) {
        case ErrorKind::Conflict: return exit_finding;
        case ErrorKind::Cancelled: return exit_cancelled;
        default: return exit_error;
        }
    } catch (const std::bad_alloc&) {
        report(console, "there is not enough memory");
    } catch (const std::exception& error) {
        report(console, error.what());
    }
    return exit_error;
}

} // namespace shardscope::cli
