#pragma once

#include "core/formats/codecs/pickle/arena.hpp"
#include "core/model/fail.hpp"
#include "core/storage/huge_pages.hpp"

#include <algorithm>
#include <map>

namespace shardscope::pickle {

inline constexpr std::size_t max_name_bytes = 1024;
inline constexpr std::size_t max_names = 100'000;

/// Makes and fills the objects of an Arena. It is all inline, as the parser calls it for nearly every opcode.
class ArenaWriter {
public:
    using Id = Arena::Id;

    explicit ArenaWriter(Arena& arena) : arena_(arena)
    {
        // Pages that stay untouched cost nothing, whereas growing would hold two copies at once.
        constexpr std::size_t max_reserved_words = std::size_t{256} << 20U;
        arena_.words.reserve(std::min(arena_.input.size(), max_reserved_words));
        constexpr std::size_t large_input_bytes = std::size_t{16} << 20U;
        if (arena_.input.size() >= large_input_bytes) {
            prefer_huge_pages(arena_.words.data(), arena_.words.capacity() * sizeof(std::uint32_t));
            recent_tuples_.resize(std::size_t{1} << 14U, Arena::empty_tuple);
        }
    }

    [[gnu::always_inline]] Id integer(std::int64_t number)
    {
        constexpr std::int64_t inline_limit = std::int64_t{1} << 30U;
        if (number >= -inline_limit && number < inline_limit) {
            return static_cast<Id>(number) << 1U | 1U;
        }
        return wide(Kind::Int, number);
    }

    Id wide(Kind kind, std::uint64_t bits) { return add(Arena::header(kind), bits, bits >> 32U); }

    /// Adds a string or bytes without copying them, so `bytes` must lie in the pickle's input.
    [[gnu::always_inline]] Id text(Kind kind, std::string_view bytes)
    {
        return add(Arena::header(kind), bytes.data() - arena_.input.data(), bytes.size());
    }

    Id payload(Kind kind, std::size_t position) { return add(Arena::header(kind) | Arena::flag, position); }

    [[gnu::always_inline]] Id fixed_sequence(Kind kind, std::span<const Id> items)
    {
        const std::uint32_t header = Arena::header(kind, checked_count(items.size()));
        Id* const recent = recent_like(items);
        if (recent != nullptr && arena_.words[*recent / 2] == header && holds(*recent, items)) {
            return *recent;
        }
        const Id id = add(header);
        arena_.words.append(items);
        return recent != nullptr ? *recent = id : id;
    }

    [[gnu::always_inline]] Id empty(Kind kind) { return add(Arena::header(kind), 0); }

    Id global(std::string_view module, std::string_view name)
    {
        module = module == "__builtin__" ? "builtins" : module == "copy_reg" ? "copyreg" : module;
        if (module.size() + name.size() > max_name_bytes || arena_.names.size() >= max_names) {
            fail(ErrorKind::Unsupported, "its pickle passes the limit of {} class names, of {} bytes each", max_names,
                 max_name_bytes);
        }
        const auto [entry, is_new] = globals_.try_emplace(std::string(module).append(".").append(name));
        if (is_new) {
            entry->second = add(Arena::header(Kind::Global), arena_.names.size());
            arena_.names.push_back(entry->first);
        }
        return entry->second;
    }

    [[gnu::always_inline]] Id object(Id callable, Id arguments, bool is_new_object)
    {
        require(arguments, Kind::Tuple);
        return add(Arena::header(Kind::Object) | (is_new_object ? Arena::flag : 0), callable, arguments, Arena::none);
    }

    Id persistent(Id id) { return arena_.persistents.emplace_back(add(Arena::header(Kind::Persistent), id)); }

    [[gnu::always_inline]] void set_state(Id object, Id state)
    {
        require(object, Kind::Object);
        arena_.words[object / 2 + 3] = state;
    }

    /// `target` is of `kind`, or an Object that acts as one.
    void extend(Id target, Kind kind, std::span<const Id> members)
    {
        if (kind == Kind::Dict && members.size() % 2 != 0) {
            fail(ErrorKind::Corrupt, "its pickle holds a key with no value");
        }
        if (arena_.kind(target) == Kind::Object) {
            target = contents_of(target, kind == Kind::Dict);
        } else {
            require(target, kind);
        }
        std::uint32_t* node = &arena_.words[target / 2];
        if (node[0] == Arena::header(arena_.kind(target))) {
            node[0] |= checked_count(members.size()) << Arena::count_shift;
            node[1] = arena_.words.size();
            arena_.words.append(members);
            return;
        }
        if ((node[0] & Arena::flag) == 0) {
            const auto present = arena_.members(target);
            arena_.grown.emplace_back(present.begin(), present.end());
            node[0] |= Arena::flag;
            node[1] = arena_.grown.size() - 1;
        }
        std::vector<Id>& grown = arena_.grown[node[1]];
        grown.insert(grown.end(), members.begin(), members.end());
    }

private:
    template <typename... Words>
    [[gnu::always_inline]] Id add(Words... words)
    {
        const std::size_t position = arena_.words.size();
        if (position >= INT32_MAX) {
            fail_size();
        }
        std::uint32_t* to = arena_.words.extend(sizeof...(words));
        ((*to++ = static_cast<std::uint32_t>(words)), ...);
        return static_cast<Id>(position * 2);
    }

    /// Tuples cannot change, so equal ones can be one. Most of a large pickle's are the same few shapes and offsets.
    [[gnu::always_inline]] Id* recent_like(std::span<const Id> items)
    {
        constexpr std::size_t longest_shared = 4;
        if (recent_tuples_.empty() || items.size() > longest_shared) {
            return nullptr;
        }
        std::uint64_t hash = 0;
        for (const Id item : items) {
            hash = (hash + item) * 0x9E3779B97F4A7C15U;
        }
        return &recent_tuples_[hash >> 50U];
    }

    /// For a tuple of the same size. So few items are not worth the call to memcmp that std::equal makes.
    [[nodiscard, gnu::always_inline]] bool holds(Id tuple, std::span<const Id> items) const
    {
        Id differences = 0;
        for (std::size_t i = 0; i < items.size(); ++i) {
            differences |= items[i] ^ arena_.words[tuple / 2 + 1 + i];
        }
        return differences == 0;
    }

    Id contents_of(Id object, bool by_key)
    {
        if (arena_.words[object / 2] >> Arena::count_shift == 0) {
            arena_.words[object / 2] |= checked_count(arena_.contents.size()) << Arena::count_shift;
            arena_.contents.emplace_back();
        }
        Arena::Contents& contents = arena_.contents[arena_.words[object / 2] >> Arena::count_shift];
        Id& id = by_key ? contents.entries : contents.items;
        if (id == Arena::none) {
            id = empty(by_key ? Kind::Dict : Kind::List);
        }
        return id;
    }

    [[gnu::always_inline]] void require(Id id, Kind kind) const
    {
        if (arena_.kind(id) != kind) {
            fail_treated_as(id, kind);
        }
    }

    [[noreturn]] void fail_treated_as(Id id, Kind kind) const
    {
        fail(ErrorKind::Corrupt, "its pickle treats {} as {}", name_of(arena_.kind(id)), name_of(kind));
    }

    static std::uint32_t checked_count(std::size_t count)
    {
        if (count > Arena::max_count) {
            fail_size();
        }
        return static_cast<std::uint32_t>(count);
    }

    [[noreturn]] static void fail_size() { fail(ErrorKind::Unsupported, "its pickle holds too many objects"); }

    Arena& arena_;
    std::map<std::string, Id> globals_;
    /// Tuples that an equal one can reuse, by the top 14 bits of their hash. Not kept for a small pickle.
    std::vector<Id> recent_tuples_;
};

} // namespace shardscope::pickle
