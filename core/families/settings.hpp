#pragma once

#include "core/families/config.hpp"

#include <optional>
#include <vector>

/// What frameworks other than Hugging Face record about a model.
namespace shardscope::families {

struct Settings {
    /// Under the names of config.json.
    Json recorded = Json::object();
    /// What the framework's code takes where its file is silent. A config may say otherwise.
    Json implied = Json::object();
    /// Where they come from, in a sentence.
    Message owner;
    /// To be told unless there is a config.
    std::vector<Notice> notices;
};

/// Nothing if `layout` records none, or `source` lacks them. Throws Conflict for a setting that changes the model in a
/// way that a config cannot say.
std::optional<Settings> read_settings(const Checkpoint& source, const ModelLayout& layout);

/// Meta's params.json. Throws Conflict for a model that Meta's code would compute differently.
Json params_for(const Json& numbers);

} // namespace shardscope::families
