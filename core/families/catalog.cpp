#include "core/families/catalog.hpp"

#include "core/families/built_in.hpp"
#include "core/model/enum_names.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

namespace shardscope::families {

namespace {

using Words = std::vector<std::string>;

/// A misspelt member would silently convert to other weights.
void require_members(const Json& object, std::initializer_list<std::string_view> known)
{
    if (!object.is_object()) {
        fail(ErrorKind::Usage, "expected an object, but found {:.60}", object.dump());
    }
    for (const auto& [key, value] : object.items()) {
        if (std::ranges::count(known, key) == 0) {
            fail(ErrorKind::Usage, "there is no member '{}'{}", key, did_you_mean(key, {known.begin(), known.end()}));
        }
    }
}

/// Roles become parts of paths and rules.
std::string role_id(const std::string& id)
{
    if (id.empty() || id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        fail(ErrorKind::Usage, "the role '{}' is not a word in small letters", id);
    }
    return id;
}

NameForm name_form(const Json& json)
{
    NameForm form{json.get<std::string>()};
    if (form.text.empty() || form.with("", "").find_first_of("{}/\\*$=%~") != std::string::npos ||
        (form.has(expert_hole) && form.text.find(layer_hole) > form.text.find(expert_hole))) {
        fail(ErrorKind::Usage, "'{}' is not a dotted name with {} and then perhaps {}", form.text, layer_hole,
             expert_hole);
    }
    return form;
}

Row row_from(const Json& json, bool is_written)
{
    constexpr auto joins = std::to_array<std::string_view>({"none", "fused", "grouped", "stacked"});
    require_members(json, {"name", "roles", "join", "padded", "tp", "objects"});
    Row row{.name = name_form(json.at("name")),
            .is_padded = json.value("padded", false),
            .is_written = is_written,
            .objects = json.value("objects", "")};
    std::ranges::transform(json.at("roles").get<Words>(), std::back_inserter(row.roles), role_id);
    const auto join = enum_named<Row::Join>(joins, json.value("join", "none"));
    if (!join || row.roles.empty() || (join == Row::Join::None) != (row.roles.size() == 1) ||
        (row.is_padded && row.roles.size() > 1)) {
        fail(ErrorKind::Usage, "'{}' needs one role, or several and the join fused, grouped or stacked", row.name.text);
    }
    row.join = *join;
    if (json.contains("tp")) {
        row.tp = json["tp"].get<std::size_t>();
    }
    return row;
}

/// `json`, over the family that it extends.
Json inherited(const Json& json)
{
    if (!json.contains("extends")) {
        return json;
    }
    const auto files = family_files();
    const auto base = std::ranges::find(files, json["extends"].get<std::string>(), &BuiltInFile::name);
    if (base == files.end()) {
        fail(ErrorKind::Usage, "there is no family {} to extend", json["extends"].dump());
    }
    Json merged = inherited(parse_json(base->json));
    merged.merge_patch(json);
    return merged;
}

Family family_from(const Json& own)
{
    require_members(own, {"model_type", "title", "architecture", "extends", "needs_config", "defaults", "require",
                          "tensors", "also_read"});
    const Json json = inherited(own);
    Family family{.model_type = own.at("model_type").get<std::string>(),
                  .title = own.value("title", own["model_type"].get<std::string>()),
                  .architecture = own.at("architecture").get<std::string>(),
                  .needs_config = own.value("needs_config", false),
                  .defaults = json.value("defaults", Json::object()),
                  .required = json.value("require", Json::object())};
    for (const auto& [id, tensor] : json.at("tensors").items()) {
        require_members(tensor, {"name", "shape"});
        family.roles.push_back({role_id(id), name_form(tensor.at("name")), tensor.at("shape").get<Words>()});
        if (family.roles.back().shape.empty()) {
            fail(ErrorKind::Usage, "the role '{}' has no shape", id);
        }
    }
    for (const Json& row : json.value("also_read", Json::array())) {
        family.also_read.push_back(row_from(row, false));
    }
    return family;
}

ModelLayout layout_from(std::string name, const Json& json)
{
    require_members(json, {"title", "format", "tensors", "also_read", "stacks_layers", "families", "new_families",
                           "interleaved", "ignore", "repeats_tied_head", "settings", "require_settings", "require",
                           "package"});
    ModelLayout layout{.name = std::move(name),
                       .title = json.at("title").get<std::string>(),
                       .format = std::string(output_traits(json.value("format", "safetensors")).name),
                       .model_types = json.value("families", Words()),
                       .interleaved = json.value("interleaved", Words()),
                       .ignored = json.value("ignore", Words()),
                       .repeats_tied_head = json.value("repeats_tied_head", false),
                       .settings = json.value("settings", ""),
                       .required_settings = json.value("require_settings", Json::object()),
                       .required = json.value("require", Json::object()),
                       .package = json.value("package", Json::object())};
    for (const auto& [member, is_written] : {std::pair("tensors", true), std::pair("also_read", false)}) {
        for (const Json& item : is_written ? json.at(member) : json.value(member, Json::array())) {
            Row row = row_from(item, is_written);
            if (json.value("stacks_layers", false) && row.name.has(layer_hole) && !row.name.has(expert_hole)) {
                layout.rows.emplace_back(row).name = row.name.stacked();
                row.is_written = false;
            }
            layout.rows.push_back(std::move(row));
        }
    }
    for (const Json& family : json.value("new_families", Json::array())) {
        layout.own_families.push_back(family_from(family));
    }
    return layout;
}

} // namespace

std::string NameForm::with(std::string_view layer, std::string_view expert) const
{
    std::string name = text;
    for (const auto& [hole, number] : {std::pair(layer_hole, layer), std::pair(expert_hole, expert)}) {
        if (const auto at = name.find(hole); at != std::string::npos) {
            name.replace(at, hole.size(), number);
        }
    }
    return name;
}

std::optional<NameForm::Numbers> NameForm::match(std::string_view name) const
{
    Numbers numbers;
    for (std::string_view form = text;;) {
        const std::string_view literal = form.substr(0, form.find('{'));
        if (literal.size() == form.size()) {
            return name == literal ? std::optional(numbers) : std::nullopt;
        }
        if (!name.starts_with(literal)) {
            return std::nullopt;
        }
        name.remove_prefix(literal.size());
        form.remove_prefix(literal.size());
        const std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
        const auto number = parse_integer(digits);
        if (!number || digits.size() > 9 || (digits.size() > 1 && digits.front() == '0')) {
            return std::nullopt;
        }
        (form.starts_with(layer_hole) ? numbers.layer : numbers.expert) = *number;
        name.remove_prefix(digits.size());
        form.remove_prefix(form.find('}') + 1);
    }
}

NameForm NameForm::stacked() const
{
    NameForm all = *this;
    const auto at = text.find(layer_hole);
    all.text.erase(at > 0 ? at - 1 : at, layer_hole.size() + 1);
    return all;
}

const Role* Family::role(std::string_view id) const
{
    const auto found = std::ranges::find(roles, id, &Role::id);
    return found != roles.end() ? &*found : nullptr;
}

ModelLayout hugging_face_layout(const Family* family)
{
    ModelLayout layout{.name = std::string(hugging_face),
                       .title = "Hugging Face",
                       .format = "safetensors",
                       .ignored = {R"(rotary_emb\.inv_freq$)"},
                       .package = Json::object()};
    if (family != nullptr) {
        for (const Role& role : family->roles) {
            layout.rows.push_back({.name = role.name, .roles = {role.id}});
        }
        std::ranges::copy(family->also_read, std::back_inserter(layout.rows));
    }
    return layout;
}

std::span<const ModelLayout> built_in_layouts()
{
    static const std::vector<ModelLayout> layouts = [] {
        std::vector<ModelLayout> all;
        for (const BuiltInFile& file : layout_files()) {
            all.push_back(layout_from(std::string(file.name), parse_json(file.json)));
        }
        return all;
    }();
    return layouts;
}

std::span<const Family> built_in_families()
{
    static const std::vector<Family> known = [] {
        std::vector<Family> all;
        for (const BuiltInFile& file : family_files()) {
            all.push_back(family_from(parse_json(file.json)));
        }
        return all;
    }();
    return known;
}

ModelLayout layout_named(const std::string& name)
{
    constexpr std::uint64_t max_layout_bytes = std::uint64_t{1} << 20U;
    Words names{std::string(hugging_face)};
    if (name == hugging_face) {
        return hugging_face_layout(nullptr);
    }
    for (const ModelLayout& layout : built_in_layouts()) {
        if (layout.name == name) {
            return layout;
        }
        names.push_back(layout.name);
    }
    const Location file = name;
    if (!is_file(file)) {
        fail(ErrorKind::Usage, "there is no layout '{}'; use {}, or the file of your own", name, join(names, ", "));
    }
    ModelLayout layout;
    interpret_json(file, [&] {
        layout = layout_from(name, parse_json(read_all(*open_input(file), max_layout_bytes), JsonKeys::Unique));
    });
    return layout;
}

} // namespace shardscope::families
