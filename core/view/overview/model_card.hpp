#pragma once

#include "core/view/overview/shade.hpp"
#include "core/view/tree/survey.hpp"

#include <string>
#include <vector>

namespace shardscope {

/// The head of the overview, as printable plain text.
struct ModelCard {
    /// "Llama in the layout of Hugging Face"
    std::string title;
    /// "layers 30 · hidden 576 · …"
    std::string facts;
    /// Where the bytes are, largest first.
    std::vector<Swatch> shares;
    /// Of the whole, one for each of `shares`.
    std::vector<double> fractions;
    /// The health of the whole, and then that of each member of a step.
    std::vector<Swatch> health;
};

/// Linear in the leaves.
ModelCard model_card(const Survey& survey);

} // namespace shardscope
