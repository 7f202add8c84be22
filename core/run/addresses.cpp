#include "core/run/addresses.hpp"

#include "core/model/address.hpp"
#include "core/model/text.hpp"
#include "core/plan/computation.hpp"
#include "core/storage/address_text.hpp"
#include "core/storage/store.hpp"

#include <algorithm>
#include <fmt/format.h>

#include <cmath>

namespace shardscope {
namespace {

bool lies_afar(const Checkpoint& checkpoint)
{
    return is_address(checkpoint.location) && Location(checkpoint.location).store().is_distant();
}

/// Some bytes, and how many of them come from afar.
struct FarShare {
    double far = 0;
    double all = 0;

    void add(const FarShare& other, double part = 1)
    {
        far += other.far * part;
        all += other.all * part;
    }
    [[nodiscard]] double fraction() const { return all > 0 ? far / all : 0; }
};

/// For each leaf of `source`, the fraction of what is read for it that comes from afar.
std::vector<double> far_fractions(const Checkpoint& source)
{
    std::vector<double> fractions(source.leaves.size(), lies_afar(source) ? 1 : 0);
    if (!source.computed) {
        return fractions;
    }
    const Computation& computed = *source.computed;
    std::vector<bool> is_far;
    is_far.reserve(computed.checkpoints.size());
    for (const auto& input : computed.checkpoints) {
        is_far.push_back(lies_afar(*input));
    }
    std::vector<FarShare> shares;
    const auto share_of = [&](LeafRef tensor) {
        if (tensor.source == computed_here) {
            return shares.at(tensor.leaf);
        }
        const auto size =
            static_cast<double>(computed.checkpoints.at(tensor.source - 1)->leaves.at(tensor.leaf).size_bytes());
        return FarShare{is_far[tensor.source - 1] ? size : 0, size};
    };
    for (const ComputedTensor& tensor : computed.tensors) {
        FarShare sum;
        for (const LeafRef operand : tensor.operands) {
            sum.add(share_of(operand));
        }
        shares.push_back(sum);
    }
    for (std::size_t leaf = 0; leaf < fractions.size(); ++leaf) {
        if (computed.results.at(leaf).saved_bytes > 0) {
            fractions[leaf] = share_of(computed.data.at(leaf)).fraction();
        }
    }
    return fractions;
}

} // namespace

Recipe with_credentials_aside(Recipe recipe)
{
    const auto strip = [](std::string& location) { location = with_credential_aside(location); };
    for (std::string* location : {&recipe.like, &recipe.config, &recipe.to_layout, &recipe.from_layout}) {
        strip(*location);
    }
    std::ranges::for_each(recipe.fallbacks, strip, &Fallback::location);
    std::ranges::for_each(recipe.computing.averaged, strip);
    std::ranges::for_each(recipe.computing.adapters, strip);
    return recipe;
}

NetworkBytes network_bytes(const PreparedPlan& prepared, const Location& destination)
{
    NetworkBytes bytes{.up = destination.store().is_distant() ? prepared.check().disk_bytes : 0};
    std::vector<std::vector<double>> fractions;
    for (const Checkpoint* source : prepared.checkpoints()) {
        fractions.push_back(far_fractions(*source));
    }
    for (const PlanEntry& entry : prepared.plan().entries) {
        FarShare share;
        for (const Piece& piece : entry.pieces) {
            // A plan from a file may name leaves that its sources no longer have.
            if (const auto [source, leaf] = piece.origin;
                !piece.is_fill && source < fractions.size() && leaf < fractions[source].size()) {
                share.add({fractions[source][leaf], 1}, static_cast<double>(piece.from.element_count()));
            }
        }
        bytes.down += static_cast<std::uint64_t>(std::round(share.fraction() * static_cast<double>(entry.bytes.read)));
    }
    return bytes;
}

std::string summarize(const PreparedPlan& prepared, const Location& destination)
{
    std::string summary = summarize(prepared.plan());
    const auto [down, up] = network_bytes(prepared, destination);
    for (const auto& [verb, size] : {std::pair("downloads", down), std::pair("uploads", up)}) {
        summary += size == 0 ? "" : fmt::format(" · {} {}", verb, format_bytes(size));
    }
    return summary;
}

} // namespace shardscope
