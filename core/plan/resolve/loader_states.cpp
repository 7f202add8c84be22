#include "core/plan/resolve/loader_states.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/torchdata_state.hpp"
#include "core/state/loader_node.hpp"
#include "core/state/loader_preview.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {
namespace {

/// The ranks that read different data.
std::int64_t loader_ranks(const Mesh& mesh)
{
    const auto axis = mesh.find("dp");
    return axis ? mesh.axes()[*axis].size : mesh.ranks();
}

/// Whether the draft is to be restored. That includes per-rank state that a change of world has made a conflict, which
/// this stage can settle.
bool is_wanted(const Draft& draft)
{
    return draft.verdict == Verdict::Load || (draft.verdict == Verdict::Conflict && draft.leaf.rank);
}

/// One loader's state among the drafts.
struct Node {
    /// "" or "loader/".
    std::string prefix;
    bool is_torchdata = false;
    /// The leaf by which it was recognised.
    Draft* anchor = nullptr;
    /// The drafts of its leaves on all ranks, whatever their verdicts.
    std::vector<Draft*> members;

    [[nodiscard]] std::string path() const { return prefix.substr(0, prefix.size() - 1); }
    [[nodiscard]] Message name() const
    {
        return say("the {} state{}", is_torchdata ? "torchdata" : "loader",
                   prefix.empty() ? Message() : say(" {}", leaf_name(path())));
    }
};

std::map<std::string, Node> find_nodes(std::vector<Draft>& drafts)
{
    std::map<std::string, Node> nodes;
    for (Draft& draft : drafts) {
        const std::string_view path = draft.leaf.path;
        if (draft.leaf.kind != LeafKind::Value || !draft.origin || !is_wanted(draft)) {
            continue;
        }
        const std::size_t key = path.rfind('/') + 1;
        const auto torchdata = torchdata_prefix(path);
        if (torchdata || path.substr(key) == loader_tag_key) {
            const std::string prefix(torchdata.value_or(path.substr(0, key)));
            nodes.try_emplace(prefix, Node{prefix, torchdata.has_value(), &draft});
        }
    }
    if (nodes.empty()) {
        return nodes;
    }
    const std::vector<Leaf> keys = loader_leaves("", {});
    for (Draft& draft : drafts) {
        const std::string& path = draft.leaf.path;
        std::size_t start = 0;
        do {
            const auto found = nodes.find(path.substr(0, start));
            const std::string_view below = std::string_view(path).substr(start);
            if (found != nodes.end() &&
                (!draft.origin || draft.origin->source == found->second.anchor->origin->source) &&
                (found->second.is_torchdata ? is_torchdata_path(below)
                                            : std::ranges::count(keys, below, &Leaf::path) > 0)) {
                found->second.members.push_back(&draft);
            }
            start = path.find('/', start) + 1;
        } while (start != 0);
    }
    return nodes;
}

LoaderState saved_state(const Node& node)
{
    LoaderValues values;
    for (const Draft* draft : node.members) {
        if (!is_wanted(*draft)) {
            continue;
        }
        const auto [first, is_new] = values.emplace(draft->leaf.path.substr(node.prefix.size()), draft->leaf.value);
        if (!is_new && first->second != draft->leaf.value) {
            fail(ErrorKind::Conflict, "the ranks were not saved at the same step: {} differs from another rank's",
                 named(draft->leaf));
        }
    }
    return loader_state_from(values);
}

void require_same_run(const LoaderState& state, const LoaderSettings& settings)
{
    require_same_dataset(state, settings.items.value_or(state.items), settings.fingerprint.value_or(""));
    const auto require = [](std::string_view name, const auto& told, auto saved) {
        if (told.value_or(saved) != saved) {
            fail(ErrorKind::Conflict, "it records {}={}, which {} cannot change", name, saved, option_name("loader"));
        }
    };
    require("epoch", settings.epoch, state.epoch);
    require("seed", settings.seed, state.seed);
    require("shuffle", settings.shuffle, state.shuffle);
    require("saved-ranks", settings.saved_ranks, state.ranks);
}

/// Makes the state a conflict, with one problem in place of one for each of its per-rank leaves.
void refuse_state(const Node& node, const Message& reason)
{
    for (Draft* draft : node.members) {
        if (is_wanted(*draft)) {
            draft->verdict = Verdict::Conflict;
            draft->problem.reset();
        }
    }
    const Message skip = node.prefix.empty() ? Message() : say("; to leave it out, use {}", skip_remedy(node.path()));
    node.anchor->problem =
        problem_of(Problem::Kind::Conflict, node.anchor->leaf.path, say("{} {}{}", node.name(), reason, skip));
}

class LoaderStage {
public:
    LoaderStage(Resolution& resolution, std::span<const Checkpoint* const> sources, const Recipe& recipe)
        : resolution_(resolution), sources_(sources), recipe_(recipe), settings_(recipe.loader_settings)
    {
    }

    void run()
    {
        const auto nodes = find_nodes(resolution_.drafts);
        if (nodes.empty() && !recipe_.loader_settings.empty()) {
            fail(ErrorKind::Usage, "{}: {} is given, but no loader state is restored",
                 file_name(sources_.front()->location), option_name("loader"));
        }
        for (const auto& [prefix, node] : nodes) {
            if (node.is_torchdata) {
                convert(node);
            } else {
                reshard(node);
            }
        }
        insert_additions();
    }

private:
    [[nodiscard]] const Mesh& saved_mesh(const Node& node) const { return sources_[node.anchor->origin->source]->mesh; }

    /// The number of ranks that will read data, or nothing if that stays. Writing one file does not change it.
    [[nodiscard]] std::optional<std::int64_t> new_ranks(const Node& node) const
    {
        const std::int64_t ranks = loader_ranks(resolution_.frame.mesh);
        const bool differs = ranks != loader_ranks(saved_mesh(node));
        const bool is_asked =
            recipe_.mesh ? differs || saved_mesh(node).ranks() == 1 : differs && !recipe_.like.empty();
        return settings_.ranks || !is_asked ? settings_.ranks : ranks;
    }

    void reshard(const Node& node)
    {
        const auto ranks = new_ranks(node);
        const bool is_asked = ranks || !recipe_.loader_settings.empty();
        try {
            const LoaderState saved = saved_state(node);
            require_same_run(saved, settings_);
            LoaderState state = saved;
            state.ranks = ranks.value_or(saved.ranks);
            settings_.change(state);
            if (state != saved || node.anchor->verdict == Verdict::Conflict) {
                rewrite(node, state);
            }
            if (is_asked || recipe_.mesh) {
                report(node, saved.ranks, state);
            }
        } catch (const Error& error) {
            if (is_asked) {
                refuse_state(node, say("cannot be resumed: {}", error));
            } else {
                resolution_.notices.push_back(
                    {Notice::Level::Warning, say("{} cannot be resumed: {}", node.name(), error)});
            }
        }
    }

    /// One copy of each leaf takes the new value, for all ranks.
    static void rewrite(const Node& node, const LoaderState& state)
    {
        LoaderValues values;
        for (Leaf& leaf : loader_leaves(node.path(), state)) {
            values.emplace(leaf.path, std::move(leaf.value));
        }
        for (Draft* draft : node.members) {
            const auto value = is_wanted(*draft) ? values.find(draft->leaf.path) : values.end();
            if (value == values.end()) {
                draft->leave_unused("all ranks share one loader state");
                continue;
            }
            if (draft->leaf.value != value->second) {
                draft->changes.push_back("was " + describe(draft->leaf.value, 30));
            }
            share(*draft, std::move(value->second));
            values.erase(value);
        }
    }

    static void share(Draft& draft, Value value)
    {
        draft.verdict = Verdict::Load;
        draft.problem.reset();
        draft.leaf.rank.reset();
        draft.leaf.layout = replicated_layout();
        draft.leaf.value = std::move(value);
    }

    void convert(const Node& node)
    {
        // One file does not say how many ranks the job had.
        const std::int64_t mesh_ranks = loader_ranks(saved_mesh(node));
        const auto saved_ranks =
            settings_.saved_ranks || saved_mesh(node).ranks() == 1 ? settings_.saved_ranks : mesh_ranks;
        const std::int64_t from = saved_ranks.value_or(1);
        const std::int64_t to = new_ranks(node).value_or(from);
        if (from == to && !settings_.goes_beyond_ranks) {
            return;
        }
        try {
            LoaderState state = convert_torchdata(node.members, node.prefix, settings_, saved_ranks);
            state.ranks = new_ranks(node).value_or(state.ranks);
            settings_.change(state);
            for (Leaf& leaf : loader_leaves(node.path(), state)) {
                additions_[node.anchor].push_back({.leaf = std::move(leaf),
                                                   .saved = node.anchor->saved,
                                                   .origin = node.anchor->origin,
                                                   .reason = "converted from torchdata's state"});
            }
            for (Draft* draft : node.members) {
                draft->leave_unused("converted to a loader state");
            }
            resolution_.notices.push_back(
                {Notice::Level::Warning,
                 say("{} becomes shardscope's loader state, which torchdata cannot load", node.name())});
            report(node, from, state);
        } catch (const Error& error) {
            const std::string need = from == to ? "cannot be converted"
                                                : fmt::format("would repeat or skip items on {} unless it is converted",
                                                              count_of(to, "rank"));
            refuse_state(node, say("{}: {}", need, error));
        }
    }

    void report(const Node& node, std::int64_t saved_ranks, const LoaderState& state)
    {
        resolution_.notices.push_back(
            {Notice::Level::Note,
             say("{}, saved on {}: {}", node.name(), count_of(saved_ranks, "rank"), describe_progress(state))});
        resolution_.notices.push_back({Notice::Level::Note, say("{}, {}", node.name(), describe_next_batches(state))});
    }

    void insert_additions()
    {
        if (additions_.empty()) {
            return;
        }
        for (Draft& draft : std::exchange(resolution_.drafts, {})) {
            if (const auto added = additions_.find(&draft); added != additions_.end()) {
                std::ranges::move(added->second, std::back_inserter(resolution_.drafts));
            }
            resolution_.drafts.push_back(std::move(draft));
        }
    }

    Resolution& resolution_;
    std::span<const Checkpoint* const> sources_;
    const Recipe& recipe_;
    LoaderSettings settings_;
    /// New drafts, by the one that they go before.
    std::map<const Draft*, std::vector<Draft>> additions_;
};

} // namespace

void reshard_loader_states(Resolution& resolution, std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    LoaderStage(resolution, sources, recipe).run();
}

} // namespace shardscope
