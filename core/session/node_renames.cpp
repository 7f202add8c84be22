#include "core/session/node_renames.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/edit_text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/view/tree/node_patterns.hpp"

#include <algorithm>
#include <set>

namespace shardscope {
namespace {

constexpr std::string_view rename_start = "^(";
constexpr std::string_view rename_end = "($|[./]|%2F)";

/// What follows `folder` and its fold in `path`, if it lies below that.
std::optional<std::string> path_below(std::string_view path, std::string_view folder)
{
    const std::size_t fold = path.starts_with(folder) ? fold_length(path, folder.size()) : 0;
    return fold > 0 ? std::optional(std::string(path.substr(folder.size() + fold))) : std::nullopt;
}

/// Follows nodes through a recipe's root and renames.
class PresentNames {
public:
    PresentNames(const Outline& outline, const Recipe& recipe) : outline_(outline), root_(recipe.root)
    {
        for (const Edit& edit : recipe.edits) {
            if (edit.kind == Edit::Kind::Rename) {
                const EditTerms terms = parse_edit(edit);
                renamers_.emplace_back(terms.subject, terms.names.front());
            }
        }
    }

    /// Its folder with the fold, and its name, which is empty if it has none.
    [[nodiscard]] std::pair<std::string, std::string> of(NodeId node) const
    {
        const std::string whole = path_of_node(node);
        const std::string folder = path_of_node(outline_[node].parent);
        std::string name = folder.empty() ? whole : path_below(whole, folder).value_or(whole == folder ? "" : whole);
        return {whole.substr(0, whole.size() - name.size()), std::move(name)};
    }

private:
    [[nodiscard]] std::string path_of_node(NodeId node) const
    {
        const std::string_view saved = outline_[node].path;
        std::string path = root_ ? path_below(saved, *root_).value_or("") : std::string(saved);
        for (const Renamer& renamer : renamers_) {
            if (!path.empty()) {
                renamer.apply(path);
            }
        }
        return path;
    }

    const Outline& outline_;
    std::optional<std::string> root_;
    std::vector<Renamer> renamers_;
};

/// Matches each of `folders`, which differ only in numbers. Unless `any_number`, those are listed.
std::string expression_for(const std::vector<std::string>& folders, bool any_number)
{
    const std::size_t size = parted_at_numbers(folders.front()).size();
    std::vector<std::set<std::string>> seen(size);
    for (const std::string& folder : folders) {
        const std::vector<std::string_view> parts = parted_at_numbers(folder);
        for (std::size_t part = 0; part < size; ++part) {
            if (parts.size() != size ||
                (seen[part].insert(Renamer::quote(parts[part])).second && part % 2 == 0 && seen[part].size() > 1)) {
                fail(ErrorKind::Usage, "earlier rules have given these folders unlike names; rename each by itself");
            }
        }
    }
    std::string expression;
    for (const std::set<std::string>& options : seen) {
        std::vector<std::string> listed(options.begin(), options.end());
        std::ranges::sort(listed, natural_less);
        if (listed.size() == 1) {
            expression += listed.front();
        } else {
            expression += any_number ? R"(\d+)" : "(?:" + join(listed, "|") + ")";
        }
    }
    return expression;
}

} // namespace

std::optional<std::string> shared_name(const Outline& outline, const Recipe& recipe, const std::vector<NodeId>& nodes)
{
    const auto is_alike = [&](NodeId node) { return outline[node].name == outline[nodes.front()].name; };
    std::string name = PresentNames(outline, recipe).of(nodes.front()).second;
    return !name.empty() && std::ranges::all_of(nodes, is_alike) ? std::optional(std::move(name)) : std::nullopt;
}

void add_rename(Recipe& recipe, const Outline& outline, const std::vector<NodeId>& nodes, std::string_view name)
{
    const std::string old_name = shared_name(outline, recipe, nodes).value_or("");
    if (old_name.empty() || trim(name).empty()) {
        fail(ErrorKind::Usage, "a rename needs a present name and a new one");
    }
    if (trim(name) == old_name) {
        return;
    }
    const PresentNames names(outline, recipe);
    std::vector<std::string> folders;
    folders.reserve(nodes.size());
    for (const NodeId node : nodes) {
        if (auto [folder, own] = names.of(node); own == old_name) {
            folders.push_back(std::move(folder));
        }
    }
    std::string replacement;
    for (const char letter : trim(name)) {
        replacement.append(letter == '\\' ? 2 : 1, letter);
    }
    const bool is_every_number = folders.size() == nodes.size() && patterns_for(outline, nodes).size() == 1;
    Recipe alone;
    apply_option(alone, "rename",
                 fmt::format(R"({}{}){}{}=\1{}\2)", rename_start, expression_for(folders, is_every_number),
                             Renamer::quote(old_name), rename_end, replacement));
    recipe.edits.push_back(alone.edits.front());
}

void set_root(Recipe& recipe, std::string_view path)
{
    const auto further = recipe.root ? path_below(path, *recipe.root) : std::optional(std::string(path));
    for (Edit& edit : recipe.edits) {
        for (const char* fold : {R"(\.)", "/", "%2F", "."}) {
            const std::string start = std::string(rename_start) + Renamer::quote(further.value_or("")) + fold;
            if (further && edit.kind == Edit::Kind::Rename && edit.text.starts_with(start)) {
                edit.text.replace(0, start.size(), rename_start);
                break;
            }
        }
    }
    recipe.root = path;
}

std::string without_root(std::string_view expression, std::string_view root)
{
    std::string spelt(expression);
    if (expression.starts_with(rename_start) && expression.ends_with(rename_end)) {
        // The dot stands for either fold of one character.
        spelt.insert(rename_start.size(), Renamer::quote(root) + '.');
    }
    return spelt;
}

std::optional<std::pair<std::string, std::string>> plain_rename(std::string_view expression,
                                                                std::string_view replacement)
{
    if (!expression.starts_with(rename_start) || !expression.ends_with(rename_end) ||
        !replacement.starts_with(R"(\1)") || !replacement.ends_with(R"(\2)")) {
        return std::nullopt;
    }
    std::string_view rest = expression.substr(1, expression.size() - rename_end.size() - 1);
    std::string path;
    while (!rest.empty()) {
        std::size_t used = 1;
        if (rest.starts_with(R"(\d+)") || rest.starts_with("(?:")) {
            used = rest.front() == '(' ? std::min(rest.find(')'), rest.size() - 1) + 1 : 3;
            path += rest.front() == '(' ? '(' + std::string(rest.substr(3, used - 3)) : "*";
        } else if (rest.front() == '\\' && rest.size() > 1) {
            used = rest.starts_with(R"(\x3D)") ? 4 : 2;
            path += used == 4 ? '=' : rest[1];
        } else if (rest.front() != '(' && rest.front() != ')') {
            path += rest.front();
        }
        rest.remove_prefix(used);
    }
    return std::pair(std::move(path), std::string(replacement.substr(2, replacement.size() - 4)));
}

} // namespace shardscope
