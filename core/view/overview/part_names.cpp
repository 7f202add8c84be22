#include "core/view/overview/part_names.hpp"

#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/outline_rows.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope {
namespace {

/// Whether `name` is one of the words of `list`, which has a space around each.
bool is_listed(std::string_view name, std::string_view list)
{
    return list.find(" " + std::string(name) + " ") != std::string_view::npos;
}

constexpr std::string_view tensor_names = " weight bias kernel scale weight_scale weight_scale_inv _extra_state "
                                          "qweight qzeros scales g_idx value ";
constexpr std::string_view block_names = " self_attn self_attention attention attn mlp feed_forward ffn "
                                         "block_sparse_moe moe * ";

constexpr auto part_labels = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"qkv", " qkv_proj linear_qkv query_key_value c_attn wqkv attn_qkv "},
    {"q", " q_proj wq query attn_q "},
    {"k", " k_proj wk key attn_k "},
    {"v", " v_proj wv attn_v "},
    {"o", " o_proj wo out_proj linear_proj attn_output "},
    {"router", " ffn_gate_inp "},
    {"gate", " gate_proj ffn_gate "},
    {"gate+up", " gate_up_proj "},
    {"fc1", " linear_fc1 "},
    {"up", " up_proj ffn_up c_fc dense_h_to_4h "},
    {"down", " down_proj ffn_down dense_4h_to_h "},
    {"fc2", " linear_fc2 "},
});

bool names_norm(std::string_view name)
{
    return lower_case(name).find("norm") != std::string::npos || name.starts_with("ln_");
}

} // namespace

std::vector<std::string_view> names_in_path(std::string_view path)
{
    std::vector<std::string_view> names;
    std::size_t start = 0;
    for (std::size_t at = 0; at < path.size();) {
        const std::size_t fold = at > start ? fold_length(path, at) : 0;
        if (fold != 0) {
            names.push_back(path.substr(start, at - start));
            start = at + fold;
        }
        at += std::max<std::size_t>(fold, 1);
    }
    names.push_back(path.substr(start));
    return names;
}

PartName part_named(std::span<const std::string_view> names)
{
    constexpr std::size_t unknown = part_labels.size();
    if (std::ranges::any_of(names, names_norm)) {
        return {"norms", "norms", 3 * unknown};
    }
    std::vector<std::string> key;
    std::vector<std::string> words;
    std::size_t order = unknown;
    bool is_expert = false;
    for (const std::string_view name : names) {
        // Anywhere but at the end, "value" is attention's.
        if (is_listed(name, tensor_names) && (name != "value" || name.data() == names.back().data())) {
            continue;
        }
        key.emplace_back(name);
        const auto* const known = std::ranges::find_if(
            part_labels, [&](const auto& row) { return row.first == name || is_listed(name, row.second); });
        const std::string_view word = known != part_labels.end() ? known->first : name;
        order = std::min<std::size_t>(order, known - part_labels.begin());
        is_expert = is_expert || name.find("expert") != std::string_view::npos;
        if (!is_listed(name, block_names) && (words.empty() || words.back() != word)) {
            words.emplace_back(word);
        }
    }
    if (key.empty()) {
        key.emplace_back(names.empty() ? "tensor" : names.back());
    }
    return {join(key, "."), join(words.empty() ? key : words, " "), order + (is_expert ? unknown + 1 : 0)};
}

bool names_layers(std::string_view name)
{
    return is_listed(name, " layers layer blocks block blk h ");
}

} // namespace shardscope
