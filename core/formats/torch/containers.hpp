#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/model/checkpoint.hpp"

namespace shardscope::torch {

inline constexpr std::size_t max_tree_nodes = 5'000'000;
inline constexpr std::size_t max_repeated_nodes = 500'000;
/// Of paths, values and hints, beyond the size of the pickle itself.
inline constexpr std::size_t max_tree_text_bytes = std::size_t{512} << 20U;

/// Counts what a pickle expands to, since shared references can make a huge tree of a tiny file.
/// Throws Unsupported past the limits above.
class TreeBudget {
public:
    explicit TreeBudget(std::size_t pickle_bytes) : text_bytes_left_(max_tree_text_bytes + pickle_bytes) {}

    void spend_nodes(std::size_t count, bool repeated);
    void spend_text(std::size_t size_bytes);

    /// pickle::append_tagged_json, or nothing if that cannot hold `node`.
    std::optional<std::string> tagged_json(pickle::Node node);

private:
    std::size_t nodes_ = 0;
    std::size_t repeated_nodes_ = 0;
    std::size_t text_bytes_left_;
};

struct Child {
    /// Not escaped, and unique among its siblings.
    std::string name;
    /// Only what is known of its key.
    NodeInfo info;
    /// The child is one node, or else a run of them that the pickle has no object for.
    std::variant<pickle::Node, pickle::Items> content;
};

struct Container {
    NodeInfo info;
    std::vector<Child> children;
};

/// How a collection, or an object of any class, nests in the tree. hints.hpp gives the rules.
Container container_of(pickle::Node node, TreeBudget& budget);

Container tuple_of(pickle::Items items);

} // namespace shardscope::torch
