#include "core/families/package.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <functional>

namespace shardscope::families {

namespace {

void require_inside(const std::string& name)
{
    const auto leads_away = [](std::string_view part) { return part.empty() || part == "." || part == ".."; };
    if (std::ranges::any_of(split(name, '/'), leads_away)) {
        fail(ErrorKind::Usage, "'{}' is not a name within the destination", name);
    }
}

} // namespace

Package Package::parse(const std::string& text)
{
    constexpr std::int64_t most_objects = 1'000'000;
    Package package;
    try {
        interpret_json(option_name("package"), [&] {
            const Json json = parse_json(text);
            package = {.within = json.value("within", ""),
                       .config = json.value("config", Json()),
                       .tokenizer = json.value("tokenizer", ""),
                       .files = json.value("files", package.files),
                       .saved = json.value("saved", package.saved),
                       .objects = json.value("objects", package.objects),
                       .stacked = json.value("stacked", package.stacked)};
            require_inside(package.within.empty() ? "weights" : package.within);
            for (const char* member : {"files", "saved"}) {
                const Json by_name = json.value(member, Json::object());
                for (const auto& item : by_name.items()) {
                    require_inside(item.key());
                }
            }
            for (const auto& [key, shape] : package.objects) {
                validate(TensorType{DType::UInt8, shape});
                if (element_count(shape) > most_objects) {
                    fail(ErrorKind::Usage, "'{}' has more than {}", key, count_of(most_objects, "object"));
                }
            }
            for (const auto& [name, numbers] : package.saved) {
                if (!numbers.is_object() ||
                    !std::all_of(numbers.begin(), numbers.end(), std::mem_fn(&Json::is_number))) {
                    fail(ErrorKind::Usage, "'{}' may hold only named numbers", name);
                }
            }
            if (!package.config.is_null() && !package.config.is_object()) {
                fail(ErrorKind::Usage, "its config is not an object");
            }
        });
    } catch (const Error& error) {
        throw Error(error.message(), ErrorKind::Usage);
    }
    return package;
}

std::string Package::text() const
{
    const Json all = {{"within", within}, {"config", config},   {"files", files},    {"tokenizer", tokenizer},
                      {"saved", saved},   {"objects", objects}, {"stacked", stacked}};
    Json json = Json::object();
    for (const auto& [key, value] : all.items()) {
        if (!value.empty() && value != Json("")) {
            json[key] = value;
        }
    }
    return json.dump();
}

} // namespace shardscope::families
