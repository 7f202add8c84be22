#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/codecs/pickle/word_list.hpp"

#include <mutex>
#include <span>

namespace shardscope::pickle {

/// The objects of one pickle, end to end in 32-bit words. An odd id is itself a 31-bit integer; an even one is twice
/// the position of a header, which holds the kind, a flag and a count. What follows the header:
///
///     Bool                    nothing; the flag is the value
///     Int, Float              the 64 bits
///     BigInt, String, bytes   offset and length in the input or, with the flag, a position in `payloads`
///     Tuple, FrozenSet        `count` ids
///     List, Dict, Set         the position of `count` ids or, with the flag, a position in `grown`
///     Global                  a position in `names`
///     Object                  callable, arguments, state; the flag is NEWOBJ; `count` is a position in `contents`
///     Persistent              its id
struct Arena {
    using Id = std::uint32_t;

    static constexpr std::uint32_t kind_mask = 15;
    static constexpr std::uint32_t flag = 16;
    static constexpr unsigned count_shift = 5;
    static constexpr std::size_t max_count = (std::size_t{1} << (32 - count_shift)) - 1;

    static constexpr Id none = 0;
    static constexpr Id false_id = 2;
    static constexpr Id true_id = 4;
    static constexpr Id empty_tuple = 6;

    /// The List and the Dict that take what is put into an Object; `none` until they are needed.
    struct Contents {
        Id items = none;
        Id entries = none;
    };

    static constexpr std::uint32_t header(Kind kind, std::size_t count = 0)
    {
        return static_cast<std::uint32_t>(kind) | static_cast<std::uint32_t>(count << count_shift);
    }

    [[nodiscard, gnu::always_inline]] Kind kind(Id id) const
    {
        return (id & 1U) != 0 ? Kind::Int : static_cast<Kind>(words[id / 2] & kind_mask);
    }

    /// The members of a List, Dict or Set; empty for `none`.
    [[nodiscard, gnu::always_inline]] std::span<const Id> members(Id id) const
    {
        const std::uint32_t* node = &words[id / 2];
        if ((node[0] & flag) != 0) {
            return grown[node[1]];
        }
        return {words.data() + node[1], node[0] >> count_shift};
    }

    /// A long string or bytes that stay in the file, or text that had to be converted, which has no `bytes`.
    struct Payload {
        ByteSourcePtr bytes;
        /// Read when it is first asked for as text.
        mutable std::optional<std::string> text;
    };

    std::string_view input;
    /// What `input` views, if the pickle was read from a file.
    std::string outline;
    std::vector<Payload> payloads;
    /// Guards the payloads' text and its total size.
    mutable std::mutex mutex;
    mutable std::uint64_t payload_text_bytes = 0;
    WordList words{header(Kind::None), header(Kind::Bool), header(Kind::Bool) | flag, header(Kind::Tuple)};
    /// Containers that were filled in more than one step.
    std::vector<std::vector<Id>> grown;
    std::vector<Contents> contents{1};
    std::vector<std::string> names;
    std::vector<Id> persistents;
};

} // namespace shardscope::pickle
