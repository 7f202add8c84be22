#pragma once

#include "core/view/plan/plan_preview.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace shardscope {

/// A button beside a conflict.
struct Fix {
    enum class Kind : std::uint8_t {
        Apply,  ///< The remedies are complete.
        Choose, ///< The one remedy lacks its value, which is a folder that the person must choose.
        Show,   ///< It leads to the control in which the person must say more.
    };

    Kind kind = Kind::Apply;
    /// Printable.
    std::string label;
    /// Never empty, and all of one option.
    std::vector<Remedy> remedies;

    [[nodiscard]] const std::string& option() const { return remedies.front().option; }
};

Fix fix_of(const Remedy& remedy);

/// One for each remedy of `message` that a GUI has a way to.
std::vector<Fix> fixes_for(const Message& message);

/// Those of that problem and, where others among the first thousand have remedies of the same option, one for them all.
std::vector<Fix> fixes_for(const PlanPreview& preview, std::size_t problem);

} // namespace shardscope
