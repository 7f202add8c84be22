#include "core/view/values/shown_leaf.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/model/text.hpp"

#include <utility>

namespace shardscope {
namespace {

/// A checkpoint of one tensor: the bytes of an opaque leaf.
SourcePtr bytes_of_opaque(const SourcePtr& source, std::size_t position)
{
    const Checkpoint& checkpoint = source->checkpoint();
    const Leaf& leaf = checkpoint.leaves[position];
    SourceBuilder builder(checkpoint.format, checkpoint.location);
    builder.add({.path = leaf.path, .type = leaf.type}, [source, position] { return source->stored(position); });
    return std::move(builder).build();
}

} // namespace

ShownLeaf shown_leaf(const RealValues& real, std::size_t saved, bool stored, Face face)
{
    if (const auto conflict = real.conflicts.find(saved); conflict != real.conflicts.end()) {
        return {real.saved, saved, false, printable("As stored: " + worded(conflict->second, face))};
    }
    const auto change = real.changes.find(saved);
    if (change == real.changes.end()) {
        return {real.saved, saved};
    }
    if (!stored) {
        return {real.source, real.position_of(saved).value(), true, printable("Real values, " + change->second)};
    }
    if (real.saved->checkpoint().leaves[saved].kind == LeafKind::Opaque) {
        return {bytes_of_opaque(real.saved, saved), 0, true, "The stored bytes, not the real values"};
    }
    return {real.saved, saved, true, "The stored codes, without their scales"};
}

} // namespace shardscope
