#include "core/formats/codecs/pickle/arena.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <array>
#include <cstring>

namespace shardscope::pickle {
namespace {

template <typename Number>
Number wide_number(const std::uint32_t* node)
{
    Number number{};
    std::memcpy(&number, node + 1, sizeof number);
    return number;
}

Items items_of(const Arena* arena, std::span<const Arena::Id> ids)
{
    return {arena, ids.data(), ids.size()};
}

} // namespace

std::string_view name_of(Kind kind)
{
    constexpr std::array names{"None",        "a bool",      "an integer", "a huge integer", "a float", "a string",
                               "bytes",       "a bytearray", "a tuple",    "a list",         "a dict",  "a set",
                               "a frozenset", "a name",      "an object",  "a storage"};
    return names[static_cast<std::size_t>(kind)];
}

void Node::fail_kind(Kind expected) const
{
    fail(ErrorKind::Corrupt, "its pickle holds {} where {} is expected", name_of(kind()), name_of(expected));
}

void Items::fail_short(std::size_t position) const
{
    fail(ErrorKind::Corrupt, "its pickle holds {} items where at least {} are expected", size_, position + 1);
}

Kind Node::kind() const
{
    return arena_->kind(id_);
}

[[gnu::always_inline]] inline const std::uint32_t* Node::words(Kind expected) const
{
    if (arena_->kind(id_) != expected) {
        fail_kind(expected);
    }
    return &arena_->words[id_ / 2];
}

bool Node::boolean() const
{
    return (*words(Kind::Bool) & Arena::flag) != 0;
}

std::int64_t Node::integer() const
{
    return (id_ & 1U) != 0 ? static_cast<std::int32_t>(id_) >> 1 : wide_number<std::int64_t>(words(Kind::Int));
}

double Node::real() const
{
    return wide_number<double>(words(Kind::Float));
}

std::string_view Node::text() const
{
    const Kind own = arena_->kind(id_);
    const std::uint32_t* node =
        words(own == Kind::Bytes || own == Kind::ByteArray || own == Kind::BigInt ? own : Kind::String);
    if ((node[0] & Arena::flag) == 0) {
        return {arena_->input.data() + node[1], node[2]};
    }
    const std::scoped_lock lock(arena_->mutex);
    const ByteSourcePtr& bytes = arena_->payloads[node[1]].bytes;
    std::optional<std::string>& loaded = arena_->payloads[node[1]].text;
    if (!loaded) {
        if (bytes->size_bytes() > max_pickle_bytes - arena_->payload_text_bytes) {
            fail(ErrorKind::Unsupported, "the strings and bytes in its pickle pass the limit of {}",
                 format_bytes(max_pickle_bytes));
        }
        loaded = bytes->read_string(0, bytes->size_bytes());
        arena_->payload_text_bytes += bytes->size_bytes();
    }
    return *loaded;
}

ByteSourcePtr Node::payload() const
{
    if (!is(Kind::String) && !is(Kind::Bytes) && !is(Kind::ByteArray)) {
        return nullptr;
    }
    const std::uint32_t* node = words(kind());
    return (node[0] & Arena::flag) != 0 ? arena_->payloads[node[1]].bytes : nullptr;
}

Items Node::items() const
{
    switch (const Kind own = arena_->kind(id_)) {
    case Kind::Tuple:
    case Kind::FrozenSet: return {arena_, words(own) + 1, *words(own) >> Arena::count_shift};
    case Kind::List:
    case Kind::Set: return items_of(arena_, arena_->members(id_));
    case Kind::Object:
        return items_of(arena_, arena_->members(arena_->contents[*words(own) >> Arena::count_shift].items));
    default: fail_kind(Kind::List);
    }
}

Items Node::entries() const
{
    const Kind own = arena_->kind(id_);
    if (own == Kind::Object) {
        return items_of(arena_, arena_->members(arena_->contents[*words(Kind::Object) >> Arena::count_shift].entries));
    }
    if (own != Kind::Dict) {
        fail_kind(Kind::Dict);
    }
    return items_of(arena_, arena_->members(id_));
}

std::optional<Node> Node::find(std::string_view key) const
{
    const Items all = entries();
    for (std::size_t i = 0; i < all.size(); i += 2) {
        if (all[i].is(Kind::String) && all[i].text() == key) {
            return all[i + 1];
        }
    }
    return std::nullopt;
}

std::string_view Node::name() const
{
    const Node named = is(Kind::Object) ? callable() : *this;
    return named.is(Kind::Global) ? std::string_view(arena_->names[named.words(Kind::Global)[1]]) : std::string_view();
}

Node Node::callable() const
{
    return {arena_, words(Kind::Object)[1]};
}

Items Node::arguments() const
{
    return Node(arena_, words(Kind::Object)[2]).items();
}

Node Node::state() const
{
    return {arena_, words(Kind::Object)[3]};
}

bool Node::is_new_object() const
{
    return (*words(Kind::Object) & Arena::flag) != 0;
}

std::optional<Node> Node::find_attribute(std::string_view key) const
{
    const Node attributes = state();
    return attributes.is(Kind::Dict) ? attributes.find(key) : std::nullopt;
}

Node Node::attribute(std::string_view key) const
{
    if (const auto found = find_attribute(key)) {
        return *found;
    }
    fail(ErrorKind::Corrupt, "its pickle holds a {} that lacks '{}'", name(), key);
}

Node Node::persistent_id() const
{
    return {arena_, words(Kind::Persistent)[1]};
}

std::vector<std::int64_t> Node::integers() const
{
    if (is(Kind::Object) && name() != "torch.Size") {
        fail_kind(Kind::Tuple);
    }
    const Items all = is(Kind::Object) ? arguments()[0].items() : items();
    std::vector<std::int64_t> numbers;
    numbers.reserve(all.size());
    for (const Node item : all) {
        numbers.push_back(item.integer());
    }
    return numbers;
}

Items Graph::persistents() const
{
    return items_of(arena_.get(), arena_->persistents);
}

} // namespace shardscope::pickle
