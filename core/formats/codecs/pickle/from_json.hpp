#pragma once

#include "core/formats/codecs/pickle/emitter.hpp"

#include <functional>

namespace shardscope::pickle {

/// Emits what {"storage": class, "size_bytes": n} stands for.
using EmitStorage = std::function<void(std::string_view class_name, std::uint64_t size_bytes)>;

/// The reverse of append_tagged_json. Throws Corrupt for anything that it does not write.
void emit_tagged_json(Emitter& out, std::string_view json, const EmitStorage& storage = {});

} // namespace shardscope::pickle
