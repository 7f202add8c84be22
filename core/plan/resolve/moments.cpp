#include "core/plan/resolve/moments.hpp"

#include "core/model/dotted_path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace shardscope {
namespace {

constexpr auto optimizer_names = std::to_array<std::string_view>(
    {"opt", "optim", "optims", "optimizer", "optimizers", "opt_state", "optim_state", "optimizer_state",
     "optimizer_states", "optimizer_state_dict", "opt_states", "param_states"});
/// These mark state even with no optimizer above them.
constexpr auto slot_names =
    std::to_array<std::string_view>({"exp_avg", "exp_avg_sq", "max_exp_avg_sq", "momentum_buffer", "momentum1",
                                     "momentum2", "Adam", "Adam_1", "Momentum", "RMSProp", "RMSProp_1", "Adagrad"});
constexpr std::string_view slot_marker = "/.OPTIMIZER_SLOT/";
constexpr std::string_view variable_suffix = "/.ATTRIBUTES/VARIABLE_VALUE";
/// Keys such as "model" or "params" that a parameter's path may have above the name that its moments repeat.
constexpr std::size_t most_wrappers = 3;

using Words = std::vector<std::string>;

Words words_of(std::string_view path)
{
    const std::string dotted = dotted_path(path);
    const auto words = split(dotted, '.');
    return {words.begin(), words.end()};
}

bool is_state(const Words& words, std::string_view path)
{
    return std::ranges::find_first_of(words, optimizer_names) != words.end() ||
           std::ranges::count(slot_names, words.back()) > 0 || path.find(slot_marker) != std::string_view::npos;
}

std::optional<std::int64_t> parameter_number(const Words& words)
{
    const bool has_form =
        words.size() >= 3 && words[words.size() - 3] == "state" && words.back() != "weight" && words.back() != "bias";
    return has_form ? parse_integer(words[words.size() - 2]) : std::nullopt;
}

class Parameters {
public:
    explicit Parameters(const std::vector<Leaf>& leaves) : leaves_(leaves) {}

    void add(std::size_t leaf, const Words& words)
    {
        in_order_.push_back(leaf);
        for (std::size_t skipped = 0; skipped < std::min(words.size(), most_wrappers + 1); ++skipped) {
            const auto [entry, is_new] =
                by_name_.try_emplace(key(std::span(words).subspan(skipped), leaf), Match{leaf, skipped});
            if (!is_new && skipped < entry->second.skipped) {
                entry->second = {leaf, skipped};
            } else if (!is_new && skipped == entry->second.skipped && skipped > 1) {
                entry->second.leaf.reset(); // "weight" could be any layer's; "model/w" against "ema/w" is the first.
            }
        }
    }

    /// By the longest end of the moment's name, with or without its last word, that is a parameter's.
    [[nodiscard]] std::optional<std::size_t> find(std::size_t moment, const Words& words) const
    {
        for (std::size_t length = words.size(); length > 0; --length) {
            for (const std::size_t end : {words.size(), words.size() - 1}) {
                const auto found = length <= end
                                       ? by_name_.find(key(std::span(words).subspan(end - length, length), moment))
                                       : by_name_.end();
                if (found != by_name_.end()) {
                    return found->second.leaf;
                }
            }
        }
        return std::nullopt;
    }

    /// `numbered` has one moment for each parameter number, in order. The parameters are among the model's tensors
    /// in that order, so a pairing is certain where the earliest and the latest possible ones agree.
    [[nodiscard]] std::vector<std::optional<std::size_t>> align(std::vector<std::size_t> numbered) const
    {
        const auto greedy = [&](auto at, const auto& end) {
            std::vector<std::optional<std::size_t>> paired;
            for (const std::size_t moment : numbered) {
                at = std::find_if(at, end, [&](std::size_t leaf) {
                    return leaves_[leaf].type->shape == leaves_[moment].type->shape;
                });
                paired.push_back(at == end ? std::nullopt : std::optional(*at++));
            }
            return paired;
        };
        auto earliest = greedy(in_order_.begin(), in_order_.end());
        std::ranges::reverse(numbered);
        const auto latest = greedy(in_order_.rbegin(), in_order_.rend());
        for (std::size_t i = 0; i < earliest.size(); ++i) {
            earliest[i] = earliest[i] == latest[latest.size() - 1 - i] ? earliest[i] : std::nullopt;
        }
        return earliest;
    }

private:
    struct Match {
        std::optional<std::size_t> leaf;
        std::size_t skipped;
    };

    [[nodiscard]] std::string key(std::span<const std::string> words, std::size_t leaf) const
    {
        return join(words, "/") + describe(leaves_[leaf].type->shape);
    }

    const std::vector<Leaf>& leaves_;
    std::vector<std::size_t> in_order_;
    std::unordered_map<std::string, Match> by_name_;
};

} // namespace

bool is_numbered_state(std::string_view path)
{
    return parameter_number(words_of(path)).has_value();
}

std::vector<std::optional<std::size_t>> parameters_of_moments(const Checkpoint& checkpoint)
{
    const std::vector<Leaf>& leaves = checkpoint.leaves;
    Parameters parameters(leaves);
    std::vector<std::pair<std::size_t, Words>> moments;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        const std::string& path = leaves[i].path;
        if (!leaves[i].type || leaves[i].type->shape.empty() || leaves[i].rank) {
            continue;
        }
        Words words = words_of(path);
        if (!is_state(words, path)) {
            parameters.add(i, words);
        } else if (const auto slot = path.find(slot_marker); slot != std::string::npos) {
            moments.emplace_back(i, words_of(path.substr(0, slot).append(variable_suffix)));
        } else {
            moments.emplace_back(i, std::move(words));
        }
    }

    std::vector<std::optional<std::size_t>> found(leaves.size());
    // By optimizer, then by parameter number.
    std::map<std::string, std::map<std::int64_t, std::vector<std::size_t>>> numbered;
    for (const auto& [moment, words] : moments) {
        if (const auto number = parameter_number(words)) {
            numbered[join(std::span(words).first(words.size() - 2), "/")][*number].push_back(moment);
        } else {
            found[moment] = parameters.find(moment, words);
        }
    }
    for (const auto& [optimizer, by_number] : numbered) {
        std::vector<std::size_t> firsts;
        for (const auto& [number, states] : by_number) {
            firsts.push_back(states.front());
        }
        const auto aligned = parameters.align(firsts);
        auto parameter = aligned.begin();
        for (const auto& [number, states] : by_number) {
            for (const std::size_t moment : states) {
                found[moment] =
                    leaves[moment].type->shape == leaves[states.front()].type->shape ? *parameter : std::nullopt;
            }
            ++parameter;
        }
    }
    return found;
}

} // namespace shardscope
