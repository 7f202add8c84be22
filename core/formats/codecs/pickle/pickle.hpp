#pragma once

#include "core/storage/byte_source.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Python pickles (protocols 0 to 5) as inert data. Nothing is imported or called: a call is only recorded.
namespace shardscope::pickle {

inline constexpr std::uint64_t max_pickle_bytes = std::uint64_t{2} << 30U;

enum class Kind : std::uint8_t {
    None,
    Bool,
    Int,
    BigInt, ///< Outside int64.
    Float,
    String, ///< Not checked to be UTF-8.
    Bytes,
    ByteArray,
    Tuple,
    List,
    Dict,
    Set,
    FrozenSet,
    Global,     ///< A class or function, by name.
    Object,     ///< The result of a call (REDUCE, NEWOBJ), with whatever was then put into it.
    Persistent, ///< A reference to something outside the pickle.
};

std::string_view name_of(Kind kind);

struct Arena;
class Items;

/// A handle on one object of a Graph, cheap to copy, and valid as long as the Graph. Objects may be shared and may
/// hold themselves. An accessor for another kind throws Corrupt: "its pickle holds a list where an integer is
/// expected".
class Node {
public:
    Node(const Arena* arena, std::uint32_t id) : arena_(arena), id_(id) {}

    [[nodiscard]] Kind kind() const;
    [[nodiscard]] bool is(Kind wanted) const { return kind() == wanted; }

    /// Equal for two handles on the same object, such as a string that the pickle repeats through its memo.
    [[nodiscard]] std::uint32_t id() const { return id_; }

    [[nodiscard]] bool boolean() const;
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] double real() const;

    /// Of a String, Bytes or ByteArray; of a BigInt, its little-endian two's complement. Valid as long as the Graph.
    [[nodiscard]] std::string_view text() const;

    /// Where the text lies, if Graph::read left it in the file; null for any other node.
    [[nodiscard]] ByteSourcePtr payload() const;

    /// Of a Tuple, List, Set or FrozenSet; of an Object, what was appended to it.
    [[nodiscard]] Items items() const;

    /// Keys and values in turn, of a Dict; of an Object (an OrderedDict, say), what was set in it by key.
    [[nodiscard]] Items entries() const;

    /// The value under a string key among entries(), by a linear search.
    [[nodiscard]] std::optional<Node> find(std::string_view key) const;

    /// "torch.Size", of a Global or of an Object whose callable is one; else empty. `__builtin__` and `copy_reg` are
    /// given their Python 3 names.
    [[nodiscard]] std::string_view name() const;

    /// The class or function that made an Object.
    [[nodiscard]] Node callable() const;
    [[nodiscard]] Items arguments() const;
    /// The state that the BUILD opcode gave an Object, or None.
    [[nodiscard]] Node state() const;
    /// Whether it was made by NEWOBJ, which passes over `__init__`, rather than by a call.
    [[nodiscard]] bool is_new_object() const;

    /// The value under `key` in an Object's state, if that is a dict. The second throws Corrupt if there is none.
    [[nodiscard]] std::optional<Node> find_attribute(std::string_view key) const;
    [[nodiscard]] Node attribute(std::string_view key) const;

    /// The id that a Persistent refers to, such as the key of a torch storage.
    [[nodiscard]] Node persistent_id() const;

    /// The items of a tuple or list of integers, or of a torch.Size.
    [[nodiscard]] std::vector<std::int64_t> integers() const;

private:
    [[nodiscard]] const std::uint32_t* words(Kind expected) const;
    [[noreturn]] void fail_kind(Kind expected) const;

    const Arena* arena_;
    std::uint32_t id_;
};

/// A run of nodes.
class Items {
public:
    struct Iterator {
        const Arena* arena;
        const std::uint32_t* at;

        Node operator*() const { return {arena, *at}; }
        void operator++() { ++at; }
        bool operator==(const Iterator&) const = default;
    };

    Items() = default;
    Items(const Arena* arena, const std::uint32_t* first, std::size_t size) : arena_(arena), first_(first), size_(size)
    {
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] Iterator begin() const { return {arena_, first_}; }
    [[nodiscard]] Iterator end() const { return {arena_, first_ + size_}; }

    /// Throws Corrupt past the end.
    Node operator[](std::size_t position) const
    {
        if (position >= size_) {
            fail_short(position);
        }
        return {arena_, first_[position]};
    }

private:
    [[noreturn]] void fail_short(std::size_t position) const;

    const Arena* arena_ = nullptr;
    const std::uint32_t* first_ = nullptr;
    std::size_t size_ = 0;
};

/// One parsed pickle. Its errors name no file, so callers use with_context. Safe to read from several threads.
class Graph {
public:
    /// The pickle that starts `bytes`, which must outlive the result. Throws Corrupt or Unsupported.
    static Graph parse(std::string_view bytes);

    /// The pickle at `offset_bytes` of `file`. Long strings and bytes stay there until they are asked for, so a pickle
    /// of arrays may have any size.
    static Graph read(const ByteSourcePtr& file, std::uint64_t offset_bytes = 0);

    [[nodiscard]] Node root() const { return {arena_.get(), root_}; }

    /// Every Persistent in the pickle, reachable or not.
    [[nodiscard]] Items persistents() const;

    /// How much of the input the pickle took.
    [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

private:
    Graph(std::shared_ptr<const Arena> arena, std::uint32_t root, std::size_t size_bytes)
        : arena_(std::move(arena)), root_(root), size_bytes_(size_bytes)
    {
    }

    std::shared_ptr<const Arena> arena_;
    std::uint32_t root_;
    std::size_t size_bytes_;
};

/// Whether `head` starts as a pickle of protocol 2 to 5 does.
bool has_signature(std::string_view head);

} // namespace shardscope::pickle
