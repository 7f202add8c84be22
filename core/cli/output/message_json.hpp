#pragma once

#include "core/cli/output/json_writer.hpp"
#include "core/model/message.hpp"

namespace shardscope::cli {

/// Adds `cause`, `file`, `leaf` and `remedies` to the open object, each only if the message has it.
void write_facts(JsonWriter& json, const Message& message);

/// Adds `notices`: objects with a `level`, a `message` and its facts.
void write_notices(JsonWriter& json, std::span<const Notice> notices);

} // namespace shardscope::cli
