#include "core/cli/output/message_json.hpp"

#include "core/model/say.hpp"

namespace shardscope::cli {

void write_facts(JsonWriter& json, const Message& message)
{
    const auto& [cause, file, leaf] = message.facts();
    if (cause != Cause::None) {
        json.key("cause").string(name_of(cause));
    }
    if (!file.empty()) {
        json.key("file").string(file);
    }
    if (leaf) {
        json.key("leaf").string(*leaf);
    }
    if (const std::vector<Remedy> remedies = message.remedies(); !remedies.empty()) {
        json.key("remedies").begin_array();
        for (const auto& [option, value] : remedies) {
            json.begin_object().key("option").string(option).key("value").string(value).end();
        }
        json.end();
    }
}

void write_notices(JsonWriter& json, std::span<const Notice> notices)
{
    json.key("notices").begin_array();
    for (const auto& [level, message] : notices) {
        json.begin_object().key("level").string(name_of(level)).key("message").string(message.text());
        write_facts(json, message);
        json.end();
    }
    json.end();
}

} // namespace shardscope::cli
