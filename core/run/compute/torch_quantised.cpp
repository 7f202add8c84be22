#include "core/run/compute/torch_quantised.hpp"

#include "core/formats/kit/python_hints.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace shardscope::compute {
namespace {

constexpr auto storage_types = std::to_array<std::pair<std::string_view, DType>>({
    {"torch.QInt8Storage", DType::Int8},
    {"torch.QUInt8Storage", DType::UInt8},
    {"torch.QInt32Storage", DType::Int32},
    {"torch.DoubleStorage", DType::Float64},
    {"torch.FloatStorage", DType::Float32},
    {"torch.LongStorage", DType::Int64},
    {"torch.IntStorage", DType::Int32},
});

class QuantisedCall {
public:
    QuantisedCall(Table& table, LeafRef bytes) : table_(table), bytes_(bytes)
    {
        constexpr std::int64_t longest_line = 8192;
        const std::int64_t size = std::min(longest_line, table.type_of(bytes).shape.at(0));
        line_.resize(size);
        table.inputs.at(bytes.source - 1)->read(bytes.leaf, {{0}, {size}}, std::as_writable_bytes(std::span(line_)));
        line_.resize(std::min(line_.find('\n'), line_.size()));
        next_storage_ = std::ssize(line_) + 1;
    }

    std::optional<LeafRef> values(DType dtype)
    {
        Json call = parse_json(line_);
        while (call.at("call").at("global") != "torch._utils._rebuild_qtensor") { // A Parameter holds it.
            call = Json(call.at("arguments").at(0));
        }
        const auto codes = view_of(call);
        const Json& scheme = call.at("arguments").at(4).at("tuple");
        Shape shape = codes ? table_.type_of(*codes).shape : Shape();
        if (shape.empty() || element_count(shape) == 0) {
            return std::nullopt;
        }
        ComputedTensor tensor{
            .operation = Operation::Scale, .type = {dtype, shape}, .operands = {*codes}, .sizes = shape};
        Shape grid(shape.size(), 1);
        if (scheme.size() == 4) {
            const auto axis = static_cast<std::size_t>(json_integer(scheme.at(3)));
            if (axis >= shape.size()) {
                return std::nullopt;
            }
            std::swap(grid[axis], tensor.sizes[axis]);
        }
        for (const Json& part : {scheme.at(1), scheme.at(2)}) {
            const auto numbers = part.contains("call") ? view_of(part) : constant(part, grid);
            if (!numbers || element_count(table_.type_of(*numbers).shape) != element_count(grid)) {
                return std::nullopt;
            }
            tensor.operands.push_back(table_.recast(*numbers, {table_.type_of(*numbers).dtype, grid}));
        }
        return table_.add(std::move(tensor));
    }

private:
    std::optional<LeafRef> constant(const Json& json, const Shape& grid)
    {
        const double number =
            json.is_number() ? json.get<double>() : Json::parse(json.at("float").get<std::string>()).get<double>();
        return table_.add({.operation = Operation::Constant, .type = {DType::Float32, grid}, .numbers = {number}});
    }

    /// Of the tensor that `call` rebuilds from the next storage.
    std::optional<LeafRef> view_of(const Json& call)
    {
        const Json& arguments = call.at("arguments");
        const auto* const type = std::ranges::find(storage_types, arguments.at(0).at("storage").get<std::string>(),
                                                   &std::pair<std::string_view, DType>::first);
        if (type == storage_types.end()) {
            return std::nullopt;
        }
        ComputedTensor view{.operation = Operation::View,
                            .type = {type->second, json_integers(arguments.at(2).at("tuple"))},
                            .operands = {bytes_},
                            .sizes = json_integers(arguments.at(3).at("tuple"))};
        validate(view.type);
        const auto item = static_cast<std::int64_t>(item_bytes(type->second));
        const std::int64_t size_bytes = json_integer(arguments.at(0).at("size_bytes"));
        const std::int64_t first = json_integer(arguments.at(1));
        auto last = static_cast<long double>(first);
        for (std::size_t d = 0; d < std::min(view.sizes.size(), view.type.shape.size()); ++d) {
            last += view.sizes[d] < 0 ? HUGE_VALL : static_cast<long double>(view.type.shape[d] - 1) * view.sizes[d];
        }
        if (first < 0 || first > max_tensor_bytes || view.sizes.size() != view.type.shape.size() ||
            (last + 1) * item > size_bytes || size_bytes < 0 ||
            size_bytes > table_.type_of(bytes_).shape.at(0) - next_storage_) {
            fail(ErrorKind::Corrupt, "a {} does not lie within its storage", describe(view.type));
        }
        view.sizes.push_back(next_storage_ + first * item);
        next_storage_ += size_bytes;
        return table_.add(std::move(view));
    }

    Table& table_;
    LeafRef bytes_;
    std::string line_;
    std::int64_t next_storage_ = 0;
};

} // namespace

bool is_torch_quantised(const Leaf& leaf)
{
    return leaf.kind == LeafKind::Opaque && leaf.opaque_type.starts_with("quantised ");
}

std::optional<LeafRef> real_values_of_torch(Table& table, const Slot& slot, DType dtype)
{
    std::optional<LeafRef> values;
    if (!slot.leaf.hints.contains(torch::hint::byte_order)) {
        interpret_json(named(slot.leaf), [&] { values = QuantisedCall(table, slot.data.value()).values(dtype); });
    }
    return values;
}

} // namespace shardscope::compute
