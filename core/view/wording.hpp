#pragma once

#include "core/model/message.hpp"
#include "core/plan/recipe.hpp"

#include <exception>

/// The library's messages name options as flags. The window and the page name their own controls instead.
namespace shardscope {

/// Who shows a message. A report counts as the command line, which made it.
enum class Face : std::uint8_t { CommandLine, Window, Page };

/// Whether the result can have paths that the saved tree lacks, so that marks may be typed as well as ticked.
bool changes_model(const Recipe& recipe);

/// Whether the table of controls has a row for `option`. One that has none is shown as its bare name.
bool has_wording(std::string_view option);

/// Printable. `recipe` is the one that the message is about, if there is one.
std::string worded(const Message& message, Face face, const Recipe& recipe = {});
std::string worded(const std::exception& error, Face face);

/// "Note: …" or "Warning: …"
std::string worded(const Notice& notice, Face face, const Recipe& recipe = {});

} // namespace shardscope
