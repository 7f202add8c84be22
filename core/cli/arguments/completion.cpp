#include "core/cli/arguments/completion.hpp"

#include "core/model/fail.hpp"

namespace shardscope::cli {
namespace {

std::string escaped(std::string_view text, std::string_view special)
{
    std::string result;
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos) {
            result += '\\';
        }
        result += letter;
    }
    return result;
}

std::string zsh_word(std::string_view text)
{
    return '"' + escaped(text, "\\\"$`") + '"';
}

std::string fish_word(std::string_view text)
{
    return '\'' + escaped(text, "\\'") + '\'';
}

std::string bash_script(const std::vector<Command>& commands)
{
    std::string names;
    std::string cases;
    for (const Command& command : commands) {
        names += fmt::format("{} ", command.name);
        cases += fmt::format("        {}) words='", command.name);
        for (const Option& option : command.options) {
            cases += fmt::format(" --{}", option.name);
        }
        cases += "' ;;\n";
    }
    return fmt::format(R"sh(_shardscope() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} words=
    if ((COMP_CWORD == 1)); then
        words='{}--help --version'
    elif [[ $word == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{}        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -o bashdefault -F _shardscope shardscope
)sh",
                       names, cases);
}

std::string zsh_script(const std::vector<Command>& commands)
{
    std::string names;
    std::string cases;
    for (const Command& command : commands) {
        names += fmt::format("        {}\n", zsh_word(fmt::format("{}:{}", command.name, command.summary)));
        cases += fmt::format("    {}) _arguments \\\n", command.name);
        for (const Option& option : command.options) {
            const bool is_flag = option.value_name.empty();
            const std::string value = is_flag ? "" : fmt::format(":{}:_files", escaped(option.value_name, ":"));
            cases += fmt::format("        {} \\\n",
                                 zsh_word(fmt::format("{}--{}{}[{}]{}", option.repeatable ? "*" : "", option.name,
                                                      is_flag ? "" : "=", escaped(option.help, "\\[]"), value)));
        }
        cases += "        '*:path:_files' ;;\n";
    }
    return fmt::format(R"sh(#compdef shardscope
if ((CURRENT == 2)); then
    local -a names=(
{}    )
    _describe command names
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)sh",
                       names, cases);
}

std::string fish_script(const std::vector<Command>& commands)
{
    std::string script = R"sh(function __shardscope_runs
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
)sh";
    for (const Command& command : commands) {
        script += fmt::format("complete -c shardscope -n __shardscope_runs -f -a {} -d {}\n", command.name,
                              fish_word(command.summary));
        for (const Option& option : command.options) {
            script += fmt::format("complete -c shardscope -n '__shardscope_runs {}' -l {}{} -d {}\n", command.name,
                                  option.name, option.value_name.empty() ? "" : " -r", fish_word(option.help));
        }
    }
    return script;
}

} // namespace

std::string completion_script(const std::vector<Command>& commands, std::string_view shell)
{
    if (shell == "bash") {
        return bash_script(commands);
    }
    if (shell == "zsh") {
        return zsh_script(commands);
    }
    if (shell == "fish") {
        return fish_script(commands);
    }
    fail(ErrorKind::Usage, "--completion takes one shell: bash, zsh or fish");
}

} // namespace shardscope::cli
