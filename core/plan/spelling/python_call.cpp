#include "core/plan/spelling/python_call.hpp"

#include "core/model/address.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"

namespace shardscope {
namespace {

/// In ASCII, so that nothing in it is invisible. A byte that is not UTF-8 becomes what os.fsdecode makes of it.
std::string literal(std::string_view text)
{
    std::string quoted = "\"";
    while (!text.empty()) {
        std::uint32_t code = static_cast<unsigned char>(text.front());
        const std::size_t length = code < 0x80 ? 1 : std::max<std::size_t>(utf8_sequence_length(text), 1);
        if (length > 1) {
            code &= 0x7FU >> length;
            for (const char byte : text.substr(1, length - 1)) {
                code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
            }
        } else if (code >= 0x80) {
            code += 0xDC00;
        }
        if (code >= ' ' && code <= '~') {
            quoted += code == '"' || code == '\\' ? "\\" : "";
            quoted += text.front();
        } else {
            quoted += code > 0xFFFF ? "\\U" : "\\u";
            for (int shift = code > 0xFFFF ? 28 : 12; shift >= 0; shift -= 4) {
                quoted += std::string_view("0123456789abcdef")[code >> shift & 0xFU];
            }
        }
        text.remove_prefix(length);
    }
    return quoted + '"';
}

std::string recipe_argument(const Recipe& recipe)
{
    std::string rules;
    for (const auto& [name, value] : options_of(recipe)) {
        rules += "\n    (" + literal(name) + ", " + literal(value) + "),";
    }
    return rules.empty() ? "" : ", recipe=shardscope.Recipe([" + rules + "\n])";
}

} // namespace

bool says_how_to_write(const Recipe& recipe)
{
    return recipe.mesh || !recipe.format.empty() || !recipe.to_layout.empty() || !recipe.package.empty();
}

std::string python_job(const Recipe& recipe, std::string_view source, std::string_view destination,
                       std::string_view keywords)
{
    return "import shardscope\n\nshardscope.reshard(" + literal(without_secrets(source)) + ", " +
           literal(without_secrets(destination)) + recipe_argument(recipe) + std::string(keywords) + ")\n";
}

std::string python_call(const Recipe& recipe, std::string_view source, std::string_view destination)
{
    return says_how_to_write(recipe) ? python_job(recipe, source, destination, {})
                                     : "import shardscope\n\nstate = shardscope.restore(" +
                                           literal(without_secrets(source)) + recipe_argument(recipe) + ")\n";
}

} // namespace shardscope
