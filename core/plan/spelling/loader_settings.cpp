#include "core/plan/spelling/loader_settings.hpp"

#include "core/model/fail.hpp"
#include "core/model/keyword.hpp"
#include "core/model/mesh.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/rule_text.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace shardscope {
namespace {

template <auto Member, std::int64_t Least, std::int64_t Most>
void set_number(LoaderSettings& settings, std::string_view text)
{
    const auto number = parse_integer(text);
    if (!number || *number < Least || *number > Most) {
        fail(ErrorKind::Usage, "'{}' is not a whole number from {} to {}", text, Least, Most);
    }
    settings.*Member = number;
}

template <auto Member>
void set_flag(LoaderSettings& settings, std::string_view text)
{
    settings.*Member = parse_flag(text);
}

struct Setting {
    std::string_view name;
    void (*set)(LoaderSettings&, std::string_view);
};

using Int64 = std::numeric_limits<std::int64_t>;

constexpr auto known = std::to_array<Setting>({
    {"ranks", set_number<&LoaderSettings::ranks, 1, max_ranks>},
    {"batch-size", set_number<&LoaderSettings::batch_size, 1, max_loader_batch_size>},
    {"layout",
     [](LoaderSettings& settings, std::string_view text) { settings.layout = parse_loader_layout(keyword_of(text)); }},
    {"drop-last", set_flag<&LoaderSettings::drop_last>},
    {"drop-uneven", set_flag<&LoaderSettings::drop_uneven>},
    {"pad", set_flag<&LoaderSettings::pad>},
    {"items", set_number<&LoaderSettings::items, 0, max_loader_items>},
    {"epoch", set_number<&LoaderSettings::epoch, 0, max_loader_items>},
    {"seed", set_number<&LoaderSettings::seed, Int64::min(), Int64::max()>},
    {"saved-ranks", set_number<&LoaderSettings::saved_ranks, 1, max_ranks>},
    {"shuffle", set_flag<&LoaderSettings::shuffle>},
    {"fingerprint", [](LoaderSettings& settings, std::string_view text) { settings.fingerprint = text; }},
});

void set(LoaderSettings& settings, std::string_view name, std::string_view value)
{
    const auto* const setting = std::ranges::find(known, name, &Setting::name);
    if (setting == known.end()) {
        std::array<std::string, known.size()> names;
        std::ranges::transform(known, names.begin(), &Setting::name);
        fail(ErrorKind::Usage, "a loader has no setting '{}'; use one of {}", name, join(names, ", "));
    }
    with_context(name, [&] { setting->set(settings, value); });
    settings.goes_beyond_ranks = settings.goes_beyond_ranks || !name.ends_with("ranks");
}

} // namespace

LoaderSettings::LoaderSettings(const std::vector<std::pair<std::string, std::string>>& settings)
{
    for (const auto& [name, value] : settings) {
        set(*this, name, value);
    }
}

void LoaderSettings::change(LoaderState& state) const
{
    state.batch_size = batch_size.value_or(state.batch_size);
    state.layout = layout.value_or(state.layout);
    state.drop_last = drop_last.value_or(state.drop_last);
    state.drop_uneven = drop_uneven.value_or(state.drop_uneven);
    state.pad = pad.value_or(state.pad);
}

std::pair<std::string, std::string> parse_loader_setting(std::string_view text)
{
    const std::size_t sign = text.find('=');
    if (sign == std::string_view::npos) {
        fail(ErrorKind::Usage, "'{}' is not NAME=VALUE, such as batch-size=32", text);
    }
    std::pair<std::string, std::string> setting(keyword_of(text.substr(0, sign)), trim(text.substr(sign + 1)));
    LoaderSettings checked;
    set(checked, setting.first, setting.second);
    return setting;
}

} // namespace shardscope
