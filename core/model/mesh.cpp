#include "core/model/mesh.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {

Mesh::Mesh(std::vector<MeshAxis> axes) : axes_(std::move(axes))
{
    constexpr std::size_t max_axes = 32;
    if (axes_.empty() || axes_.size() > max_axes) {
        fail(ErrorKind::Usage, "a mesh has 1 to {} axes, not {}", max_axes, axes_.size());
    }
    std::int64_t total = 1;
    for (const MeshAxis& axis : axes_) {
        if (axis.size < 1) {
            fail(ErrorKind::Usage, "the mesh axis '{}' has size {}, and needs at least 1", axis.name, axis.size);
        }
        if (std::ranges::count(axes_, axis.name, &MeshAxis::name) > 1) {
            fail(ErrorKind::Usage, "the mesh names the axis '{}' twice", axis.name);
        }
        total *= axis.size;
        if (total > max_ranks) {
            fail(ErrorKind::Unsupported, "the mesh passes the limit of {}", count_of(max_ranks, "rank"));
        }
    }
}

Mesh Mesh::unnamed(int ranks)
{
    return Mesh({{"", ranks}});
}

Mesh Mesh::parse(std::string_view text)
{
    const auto size_of = [](std::int64_t size) {
        return static_cast<int>(std::clamp<std::int64_t>(size, -max_ranks, max_ranks + 1));
    };
    if (const auto ranks = parse_integer(text)) {
        return Mesh({{"ranks", size_of(*ranks)}});
    }
    std::vector<MeshAxis> axes;
    for (const std::string_view part : split(text, ',')) {
        const auto sides = split(part, '=');
        const std::string_view name = trim(sides.front());
        const auto size = parse_integer(sides.back());
        // `+`, `-` and `:` have a meaning in the rules that name axes.
        if (sides.size() != 2 || !size || name.empty() || name == "-" || !is_utf8(name) ||
            name.find_first_of("+:") != std::string_view::npos) {
            fail(ErrorKind::Usage, "'{}' is not a mesh; write it like dp=4,tp=2", text);
        }
        axes.push_back({std::string(name), size_of(*size)});
    }
    return Mesh(std::move(axes));
}

int Mesh::ranks() const
{
    int total = 1;
    for (const MeshAxis& axis : axes_) {
        total *= axis.size;
    }
    return total;
}

std::optional<std::size_t> Mesh::find(std::string_view axis_name) const
{
    const auto found = std::ranges::find(axes_, axis_name, &MeshAxis::name);
    return found == axes_.end() ? std::nullopt : std::optional<std::size_t>(found - axes_.begin());
}

int Mesh::coordinate(int rank, std::size_t axis) const
{
    for (std::size_t inner = axis + 1; inner < axes_.size(); ++inner) {
        rank /= axes_[inner].size;
    }
    return rank % axes_[axis].size;
}

std::string Mesh::to_string() const
{
    if (!is_named()) {
        return std::to_string(ranks());
    }
    std::vector<std::string> parts;
    parts.reserve(axes_.size());
    for (const MeshAxis& axis : axes_) {
        parts.push_back(fmt::format("{}={}", axis.name, axis.size));
    }
    return join(parts, ",");
}

std::string describe(const Mesh& mesh)
{
    if (!mesh.is_named() || (mesh.axes().size() == 1 && mesh.find("ranks"))) {
        return count_of(mesh.ranks(), "rank");
    }
    std::vector<std::string> parts;
    for (const MeshAxis& axis : mesh.axes()) {
        parts.push_back(fmt::format("{} {}", printable(axis.name), axis.size));
    }
    return join(parts, " × ");
}

} // namespace shardscope
