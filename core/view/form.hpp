#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardscope {

struct FormChoice {
    std::string value;
    std::string label;

    bool operator==(const FormChoice&) const = default;
};

/// One control of a form, as plain data that either GUI draws. All text is plain, and printable but for values.
struct FormField {
    enum class Kind : std::uint8_t {
        Choice, ///< One of `choices`.
        Path,   ///< One of `choices`, or any folder in a GUI that can browse.
        Tick,   ///< "true", or empty.
        Number, ///< From `least` to `most`.
        Text,
        Note, ///< Only `label`, to be read.
    };

    Kind kind = Kind::Choice;
    /// Unique in its form. Where the field stands for an option of a recipe, it has that option's name.
    std::string name;
    /// The title of its row, which neighbours with the same title share.
    std::string row;
    /// Beside the control. Empty where the row's title says enough.
    std::string label;
    std::vector<FormChoice> choices;
    std::string value;
    int least = 0;
    int most = 0;

    bool operator==(const FormField&) const = default;
};

} // namespace shardscope
