#include "core/cli/arguments/command.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <ostream>

namespace shardscope::cli {

std::optional<std::string> Arguments::value(std::string_view name) const
{
    const auto given = std::ranges::find(options, name, &Given::name);
    return given == options.end() ? std::nullopt : std::optional(given->value);
}

std::optional<int> Arguments::integer(std::string_view name, int least, int most) const
{
    const auto text = value(name);
    if (!text) {
        return std::nullopt;
    }
    const auto number = parse_integer(*text);
    if (!number || *number < least || *number > most) {
        fail(ErrorKind::Usage, "--{} needs a whole number from {} to {}, not '{}'", name, least, most, *text);
    }
    return static_cast<int>(*number);
}

void report(const Console& console, std::string_view sentence)
{
    console.err << "shardscope: " + printable(sentence) + "\n" << std::flush;
    if (console.on_report) {
        console.on_report(sentence);
    }
}

void report_some(const Console& console, const std::vector<std::string>& sentences)
{
    const std::size_t shown = std::min<std::size_t>(sentences.size(), 20);
    for (const std::string& sentence : std::span(sentences).first(shown)) {
        report(console, sentence);
    }
    if (shown < sentences.size()) {
        report(console,
               fmt::format("and {}; --json lists them all", count_of(sentences.size() - shown, "more problem")));
    }
}

} // namespace shardscope::cli
