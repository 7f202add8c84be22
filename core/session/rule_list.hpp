#pragma once

#include <string>
#include <string_view>
#include <vector>

/// ReshardFields::rules as a list of plain phrases. Each change gives the new text.
namespace shardscope {

/// "Cast model.layers to bfloat16". Printable and plain; empty for an unknown option.
std::string rule_phrase(std::string_view option, std::string_view value);

struct ListedRule {
    /// For a line that is no rule, the line.
    std::string phrase;
    bool is_sound = false;
    /// What can be edited: the two sides of SUBJECT=SETTING, or a setting alone. A side with no caption is absent.
    std::string subject_caption;
    std::string subject;
    std::string setting_caption;
    std::string setting;
    /// Usual settings, to choose among.
    std::vector<std::string> choices;
    /// Only past a rule with which its order matters.
    bool can_rise = false;
    bool can_sink = false;
};

/// One for each line that is not blank.
std::vector<ListedRule> list_rules(std::string_view rules);

/// `position` is that in list_rules. One outside the list changes nothing.
std::string without_rule(std::string_view rules, std::size_t position);
std::string with_rule_moved(std::string_view rules, std::size_t position, bool up);
/// Throws Usage if that makes no rule.
std::string with_rule_edited(std::string_view rules, std::size_t position, std::string_view subject,
                             std::string_view setting);

} // namespace shardscope
