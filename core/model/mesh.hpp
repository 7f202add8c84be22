#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

inline constexpr int max_ranks = 1 << 17;

struct MeshAxis {
    std::string name;
    int size = 1;

    bool operator==(const MeshAxis&) const = default;
};

/// Ranks arranged along named axes. Ranks count through it row-major: the last axis is the fastest.
class Mesh {
public:
    /// One rank, with no named axis.
    Mesh() = default;

    /// Throws Usage for a repeated name or a size below 1, and Unsupported past max_ranks.
    explicit Mesh(std::vector<MeshAxis> axes);

    /// For formats that record how many ranks saved, but no mesh: one axis with an empty name.
    static Mesh unnamed(int ranks);

    /// "dp=4,tp=2"; a bare number N is "ranks=N". Throws Usage.
    static Mesh parse(std::string_view text);

    [[nodiscard]] const std::vector<MeshAxis>& axes() const { return axes_; }
    [[nodiscard]] int ranks() const;
    [[nodiscard]] bool is_named() const { return !axes_.front().name.empty(); }
    [[nodiscard]] std::optional<std::size_t> find(std::string_view axis_name) const;
    [[nodiscard]] int coordinate(int rank, std::size_t axis) const;

    /// What parse() reads.
    [[nodiscard]] std::string to_string() const;

    bool operator==(const Mesh&) const = default;

private:
    std::vector<MeshAxis> axes_{MeshAxis{}};
};

/// "dp 4 × tp 2", or "8 ranks".
std::string describe(const Mesh& mesh);

} // namespace shardscope
