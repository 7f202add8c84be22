#include "core/plan/computation_json.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/piece_json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iterator>

namespace shardscope {
namespace {

template <typename Item, typename Write>
Json list_to_json(const std::vector<Item>& items, const Write& write)
{
    Json json = Json::array();
    std::ranges::transform(items, std::back_inserter(json), write);
    return json;
}

Json computed_to_json(const ComputedTensor& tensor)
{
    Json json = {{"operation", name_of(tensor.operation)},
                 {"dtype", name_of(tensor.type.dtype)},
                 {"shape", tensor.type.shape},
                 {"operands", list_to_json(tensor.operands, ref_to_json)}};
    const Json optional = {{"numbers", tensor.numbers},
                           {"sizes", tensor.sizes},
                           {"variant", tensor.variant.empty() ? Json() : Json(tensor.variant)},
                           {"pieces", list_to_json(tensor.pieces, piece_to_json)}};
    for (const auto& [key, value] : optional.items()) {
        if (!value.empty()) {
            json[key] = value;
        }
    }
    return json;
}

ComputedTensor computed_from(const Json& json)
{
    const auto operation = operation_named(json.at("operation").get<std::string>());
    const auto dtype = dtype_named(json.at("dtype").get<std::string>());
    if (!operation || !dtype) {
        fail(ErrorKind::Corrupt, "{:.40} to {:.40} is not an operation of a plan", json["operation"].dump(),
             json["dtype"].dump());
    }
    ComputedTensor tensor{.operation = *operation,
                          .type = {*dtype, json_integers(json.at("shape"))},
                          .numbers = json.value("numbers", std::vector<double>()),
                          .sizes = json_integers(json.value("sizes", Json::array())),
                          .variant = json.value("variant", "")};
    validate(tensor.type);
    std::ranges::transform(json_array(json.at("operands")), std::back_inserter(tensor.operands), ref_from);
    const Json pieces = json.value("pieces", Json::array());
    std::ranges::transform(json_array(pieces), std::back_inserter(tensor.pieces), piece_from);
    return tensor;
}

} // namespace

Json computation_to_json(const Computation& computation)
{
    const auto change_to_json = [](const ConfigChange& change) {
        return Json{{"key", change.key}, {"value", change.value}};
    };
    return {{"inputs", sources_to_json(computation.inputs)},
            {"computed", list_to_json(computation.tensors, computed_to_json)},
            {"data", list_to_json(computation.data, ref_to_json)},
            {"config_changes", list_to_json(computation.config_changes, change_to_json)}};
}

Computation computation_from_json(const Json& plan)
{
    Computation computation{.inputs = sources_from(plan.at("inputs"))};
    std::ranges::transform(json_array(plan.at("computed")), std::back_inserter(computation.tensors), computed_from);
    std::ranges::transform(json_array(plan.at("data")), std::back_inserter(computation.data), ref_from);
    for (const Json& change : json_array(plan.at("config_changes"))) {
        computation.config_changes.push_back(
            {change.at("key").get<std::string>(), change.at("value").get<std::string>()});
    }
    return computation;
}

} // namespace shardscope
