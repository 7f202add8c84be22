#include "core/plan/resolve/state_dict.hpp"

#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"

#include <set>

namespace shardscope {
namespace {

/// The torch.nn.Modules of a tree, known by their attributes. Each goes by its prefix: "" or "model/".
class Modules {
public:
    struct Member {
        std::string_view outermost;
        /// The path under state_dict()'s names. Absent for what that does not have.
        std::optional<std::string> path;
        /// What follows the innermost module's prefix, such as "_parameters/weight".
        std::string_view attribute;
    };

    /// Looks at the saved paths, which must outlive this.
    explicit Modules(const std::vector<Draft>& drafts)
    {
        std::set<std::string_view> with_parameters;
        for (const Draft& draft : drafts) {
            const std::string_view path = draft.saved->path;
            if (path.find("_parameters") == std::string_view::npos && path.find("_buffers") == std::string_view::npos) {
                continue;
            }
            for (const std::string_view key : split(path, '/')) {
                const std::string_view prefix(path.begin(), key.begin());
                const auto* name = std::get_if<std::string>(&draft.saved->value);
                if (key == "_parameters") {
                    with_parameters.insert(prefix);
                } else if (key == "_buffers") {
                    prefixes_.insert(prefix);
                } else if (key == "_non_persistent_buffers_set" && name != nullptr) {
                    transient_.insert(fmt::format("{}_buffers/{}", prefix, escape_key(*name)));
                }
            }
        }
        std::erase_if(prefixes_, [&](std::string_view prefix) { return !with_parameters.contains(prefix); });
    }

    [[nodiscard]] bool empty() const { return prefixes_.empty(); }

    /// Nothing for a path outside all modules. The result points into `path`.
    [[nodiscard]] std::optional<Member> member_at(std::string_view path) const
    {
        const auto keys = split(path, '/');
        const auto before = [&](std::size_t i) { return std::string_view(path.begin(), keys[i].begin()); };
        std::size_t i = 0;
        while (i < keys.size() && !prefixes_.contains(before(i))) {
            ++i;
        }
        if (i == keys.size()) {
            return std::nullopt;
        }
        Member member{before(i)};
        std::string name(member.outermost);
        for (; i + 2 < keys.size() && keys[i] == "_modules" && prefixes_.contains(before(i + 2)); i += 2) {
            name.append(keys[i + 1]) += '.';
        }
        member.attribute = path.substr(before(i).size());
        if (i + 1 < keys.size() && (keys[i] == "_parameters" || keys[i] == "_buffers") &&
            !transient_.contains(std::string(path.begin(), keys[i + 1].end()))) {
            member.path = name.append(path.substr(before(i + 1).size()));
        }
        return member;
    }

private:
    std::set<std::string_view> prefixes_;
    std::set<std::string> transient_;
};

/// Each outermost module becomes an OrderedDict, and only the nodes within its tensors remain below it.
void flatten_nodes(Checkpoint& frame, const Modules& modules, const std::set<std::string_view>& outermost)
{
    for (auto& [path, node] : std::exchange(frame.nodes, {})) {
        if (const auto member = modules.member_at(path); !member || member->path) {
            frame.nodes.emplace(member ? *member->path : path, std::move(node));
        }
    }
    for (const std::string_view prefix : outermost) {
        NodeInfo& node =
            prefix.empty() ? frame.root.emplace() : frame.nodes[std::string(prefix.substr(0, prefix.size() - 1))];
        node = {.container = ContainerKind::OrderedDict, .key = node.key};
    }
}

} // namespace

void take_state_dicts(Resolution& resolution)
{
    const Modules modules(resolution.drafts);
    std::set<std::string_view> outermost;
    const Leaf* custom = nullptr;
    for (Draft& draft : resolution.drafts) {
        const Leaf& saved = *draft.saved;
        const auto member = modules.member_at(saved.path);
        if (!member) {
            continue;
        }
        outermost.insert(member->outermost);
        const auto keys = split(member->attribute, '/');
        const bool is_none = keys.size() == 2 && saved.kind == LeafKind::Value && saved.value == Value{};
        if (member->path && !is_none) {
            draft.state_dict_path = draft.leaf.path = *member->path;
            if (saved.kind == LeafKind::Tensor && keys.size() == 2) { // state_dict() detaches them.
                draft.leaf.hints.erase("python.type");
                draft.leaf.hints.erase("torch.requires_grad");
            }
        } else if (keys.size() == 2 && keys[0] == "_modules" && std::holds_alternative<std::string>(saved.value)) {
            draft.conflict(say("{} is a module that is saved under another name, in a cycle that {} cannot follow; to "
                               "do without it, use {}",
                               named(saved), option_name("state-dict"), skip_remedy(saved.path)));
        } else {
            const bool is_custom =
                keys[0] == "_modules" ? saved.has_data() : keys[0] == "_state_dict_hooks" && keys.size() > 1;
            custom = custom == nullptr && is_custom ? &saved : custom;
            draft.leave_unused("not in the module's state dict");
        }
    }
    flatten_nodes(resolution.frame, modules, outermost);
    if (modules.empty()) {
        resolution.notices.push_back(
            {Notice::Level::Note, say("there is no pickled module, so {} changes nothing", option_name("state-dict"))});
    } else if (custom != nullptr) {
        resolution.notices.push_back(
            {Notice::Level::Warning, say("a module makes its state dict with code of its own ({}), which is not run, "
                                         "so its real state_dict() may differ",
                                         named(*custom))});
    }
}

void offer_state_dicts(Resolution& resolution)
{
    const Modules modules(resolution.drafts);
    for (const Draft& draft : modules.empty() ? std::span<Draft>() : resolution.drafts) {
        if (draft.verdict == Verdict::Load && draft.leaf.has_data() && modules.member_at(draft.saved->path)) {
            resolution.notices.push_back(
                {Notice::Level::Note, say("the source holds a pickled module; for its weights under the names that "
                                          "load_state_dict takes, add {}",
                                          remedy("state-dict"))});
            return;
        }
    }
}

} // namespace shardscope
