#pragma once

#include "core/cli/cli.hpp"
#include "core/cli/output/output.hpp"

#include <optional>
#include <string_view>

namespace shardscope::cli {

struct Option {
    std::string_view name;       ///< Without the dashes.
    std::string_view value_name; ///< Empty for a flag.
    std::string_view help;
    bool repeatable = false;
};

struct Operand {
    std::string_view name;
    std::string_view help;
    /// Takes all further words, which may be none. Only for the last operand.
    bool any_number = false;
};

struct Example {
    std::string_view purpose;
    std::string_view words; ///< What follows "shardscope".
};

/// A command line that fits its command: every operand is there, and only repeatable options repeat.
struct Arguments {
    struct Given {
        std::string name;
        std::string value; ///< "true" for a flag.
    };

    std::vector<std::string> operands;
    /// In the order of the command line.
    std::vector<Given> options;

    [[nodiscard]] bool has(std::string_view name) const { return value(name).has_value(); }
    [[nodiscard]] std::optional<std::string> value(std::string_view name) const;

    /// Throws Usage unless the value is a whole number from `least` to `most`.
    [[nodiscard]] std::optional<int> integer(std::string_view name, int least, int most) const;
};

struct Invocation {
    const Arguments& arguments;
    const Console& console;
    Output& out;

    [[nodiscard]] bool wants_json() const { return arguments.has("json"); }
};

/// A command as plain data, from which its parser and its help are made. `--json` and `--help` are added to all.
struct Command {
    std::string_view name;
    std::string_view summary;
    std::vector<Operand> operands;
    std::vector<Option> options;
    std::vector<Example> examples;
    /// Returns the exit status, or throws Error.
    int (*run)(const Invocation& call) = nullptr;
    /// For a command with too many options for one list: the names of those that lead it, parted by spaces.
    std::string_view common_options;
};

/// Writes one sentence to standard error.
void report(const Console& console, std::string_view sentence);

/// The first few, and a count of the rest.
void report_some(const Console& console, const std::vector<std::string>& sentences);

Command ls_command();
Command cat_command();
Command convert_command();
Command restore_command();
Command reshard_command();
Command check_command();
Command run_command();
Command verify_command();
Command latest_command();
Command stats_command();
Command diff_command();
Command ids_command();
Command serve_command();
Command demo_command();

} // namespace shardscope::cli
