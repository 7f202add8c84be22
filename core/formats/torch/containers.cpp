#include "core/formats/torch/containers.hpp"

#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/numpy_objects.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <unordered_set>

namespace shardscope::torch {
namespace {

using pickle::Items;
using pickle::Kind;
using pickle::Node;

[[noreturn]] void fail_nodes()
{
    fail(ErrorKind::Unsupported, "its tree passes the limit of {}", count_of(max_tree_nodes, "node"));
}

/// As Python's str() gives it.
std::string key_text(const Value& key)
{
    if (const auto* text = std::get_if<std::string>(&key)) {
        return *text;
    }
    if (const auto* bytes = std::get_if<Bytes>(&key)) {
        return bytes->data;
    }
    if (const auto* flag = std::get_if<bool>(&key)) {
        return *flag ? "True" : "False";
    }
    return std::holds_alternative<std::monostate>(key) ? "None" : describe(key, SIZE_MAX);
}

/// A readable name for a key that is no plain value: "(0, 'q')", "torch.float32", or else "#" and its position.
std::string complex_key_text(Node key, std::size_t position)
{
    if (key.is(Kind::Global)) {
        return std::string(key.name());
    }
    std::vector<std::string> parts;
    for (const Node item : key.is(Kind::Tuple) ? key.items() : Items()) {
        const auto value = pickle::plain_value(item);
        if (!value) {
            return fmt::format("#{}", position);
        }
        parts.push_back(item.is(Kind::String) ? fmt::format("'{}'", key_text(*value)) : key_text(*value));
    }
    return key.is(Kind::Tuple) ? fmt::format("({}{})", join(parts, ", "), parts.size() == 1 ? "," : "")
                               : fmt::format("#{}", position);
}

class ContainerMaker {
public:
    explicit ContainerMaker(TreeBudget& budget) : budget_(budget) {}

    Container make(Node node) &&
    {
        switch (node.kind()) {
        case Kind::Dict: add_entries(node.entries()); break;
        case Kind::List: set_sequence(ContainerKind::List, node.items()); break;
        case Kind::Tuple: set_sequence(ContainerKind::Tuple, node.items()); break;
        case Kind::Set: set_sequence(ContainerKind::Set, node.items()); break;
        case Kind::FrozenSet: set_sequence(ContainerKind::Set, node.items(), "builtins.frozenset"); break;
        default:
            if (!set_known_class(node)) {
                set_unknown_class(node);
            }
        }
        separate_equal_names();
        return std::move(made_);
    }

private:
    void set_sequence(ContainerKind kind, Items items, std::string_view class_name = {})
    {
        made_.children = tuple_of(items).children;
        made_.info.container = kind;
        if (!class_name.empty()) {
            made_.info.class_name = class_name;
        }
    }

    void add_entry(Node key, Node value)
    {
        Child child{.content = value};
        if (key.is(Kind::String)) {
            child.name = key.text();
        } else if (auto plain = pickle::plain_value(key)) {
            child.name = key_text(*plain);
            child.info.key = std::move(plain);
        } else if (const auto scalar = numpy_scalar(key)) {
            child.name = key_text(scalar->value);
            child.info.key = scalar->value;
        } else {
            const auto json = budget_.tagged_json(key);
            child.name =
                json ? complex_key_text(key, made_.children.size()) : fmt::format("#{}", made_.children.size());
            child.info.hints[hint::key] = json.value_or("");
        }
        budget_.spend_text(child.name.size());
        made_.children.push_back(std::move(child));
    }

    void add_entries(Items entries)
    {
        if (entries.size() / 2 > max_tree_nodes) {
            fail_nodes();
        }
        for (std::size_t i = 0; i < entries.size(); i += 2) {
            add_entry(entries[i], entries[i + 1]);
        }
        has_keys_ = true;
    }

    void add_part(const char* name, std::variant<Node, Items> content)
    {
        made_.children.push_back({.name = name, .content = content});
    }

    bool set_known_class(Node node)
    {
        const std::string_view name = node.name();
        const Items arguments = node.arguments();
        if (arguments.size() > 1 || !node.items().empty()) {
            return false;
        }
        // No Python class stands behind a TorchScript module, so only as a dict can it be loaded again.
        if (name.starts_with("__torch__.") && node.state().is(Kind::Dict)) {
            add_entries(node.state().entries());
            return true;
        }
        const Kind argument = arguments.empty() ? Kind::None : arguments[0].kind();
        const bool is_sequence = argument == Kind::List || argument == Kind::Tuple;
        if (name == "collections.OrderedDict" && (arguments.empty() || is_sequence)) {
            made_.info.container = ContainerKind::OrderedDict;
            // Python 2 passed the entries as a list of pairs.
            for (const Node pair : is_sequence ? arguments[0].items() : Items()) {
                add_entry(pair.items()[0], pair.items()[1]);
            }
        } else if (name == "collections.Counter" && argument == Kind::Dict) {
            made_.info.class_name = name;
            add_entries(arguments[0].entries());
        } else if (name == "collections.defaultdict") {
            made_.info.class_name = name;
            if (!arguments.empty() && !set_hint(hint::default_factory, arguments[0])) {
                add_part(hint::arguments_key, arguments);
            }
        } else if (is_sequence && (name == "builtins.set" || name == "builtins.frozenset")) {
            set_sequence(ContainerKind::Set, arguments[0].items(), name == "builtins.set" ? "" : name);
        } else if (is_sequence && name == "torch.Size") {
            set_sequence(ContainerKind::Tuple, arguments[0].items(), name);
        } else {
            return false;
        }
        add_entries(node.entries());
        if (!node.state().is(Kind::None) && !set_hint(hint::attributes, node.state())) {
            add_part(hint::state_key, node.state());
        }
        return true;
    }

    bool set_hint(const char* key, Node node)
    {
        auto json = budget_.tagged_json(node);
        return json && made_.info.hints.emplace(key, *std::move(json)).second;
    }

    void set_unknown_class(Node node)
    {
        Node callable = node.callable();
        Items arguments = node.arguments();
        Node state = node.state();
        const char* made_by = node.is_new_object() ? "new" : "call";
        if (node.name() == "torch._tensor._rebuild_from_type_v2" &&
            arguments[0].name() == "torch._utils._rebuild_wrapper_subclass") {
            callable = arguments[1];
            state = arguments[3];
            arguments = arguments[2].items();
            made_by = "wrapper";
        } else if (node.name() == "copyreg._reconstructor" && arguments[1].name() == "builtins.object") {
            callable = arguments[0];
            arguments = {};
            made_by = "new";
        }
        // In the legacy form a module's class is ("module", class, file, source), outside the pickle. The first
        // format has no "module".
        if (callable.is(Kind::Persistent)) {
            const Items id = callable.persistent_id().items();
            callable = id[id[0].is(Kind::Global) ? 0 : 1];
        }
        made_.info = {.container = ContainerKind::Object,
                      .class_name = printable(callable.name()),
                      .hints = {{hint::made_by, made_by}}};
        set_parts(node, arguments, state);
        if (!callable.is(Kind::Global)) {
            add_part(hint::callable_key, callable);
        }
    }

    /// The part that Python code would reach by key, index or attribute gives the children; the rest go under names.
    void set_parts(Node node, Items arguments, Node state)
    {
        Items items = node.items();
        bool has_state = !state.is(Kind::None);
        const bool has_slots = state.is(Kind::Tuple) && state.items().size() == 2 && state.items()[0].is(Kind::None) &&
                               state.items()[1].is(Kind::Dict);
        std::string& part = made_.info.hints[hint::children];
        if (!node.entries().empty()) {
            part = "entries";
            made_.info.container = ContainerKind::Dict;
            add_entries(node.entries());
        } else if (!items.empty()) {
            part = "items";
            set_sequence(ContainerKind::List, std::exchange(items, {}));
        } else if (state.is(Kind::Dict) || has_slots) {
            part = has_slots ? "slots" : "attributes";
            add_entries((has_slots ? state.items()[1] : state).entries());
            has_state = false;
        } else {
            part = "arguments";
            set_sequence(ContainerKind::Object, std::exchange(arguments, {}));
        }
        if (!arguments.empty()) {
            add_part(hint::arguments_key, arguments);
        }
        if (!items.empty()) {
            add_part(hint::items_key, items);
        }
        if (has_state) {
            add_part(hint::state_key, state);
        }
    }

    /// The keys 1 and "1" differ in Python. A string keeps its name, and the other gets "~" and its position.
    void separate_equal_names()
    {
        if (!has_keys_) {
            return;
        }
        std::unordered_set<std::string_view> taken;
        for (const bool strings : {true, false}) {
            for (std::size_t i = 0; i < made_.children.size(); ++i) {
                Child& child = made_.children[i];
                if (strings != (!child.info.key && child.info.hints.empty())) {
                    continue;
                }
                while (!taken.insert(child.name).second) {
                    if (strings) {
                        fail(ErrorKind::Corrupt, "the key '{}' occurs twice", child.name);
                    }
                    child.name += fmt::format("~{}", i);
                }
            }
        }
    }

    TreeBudget& budget_;
    Container made_;
    bool has_keys_ = false;
};

} // namespace

void TreeBudget::spend_nodes(std::size_t count, bool repeated)
{
    nodes_ += count;
    repeated_nodes_ += repeated ? count : 0;
    if (nodes_ > max_tree_nodes) {
        fail_nodes();
    }
    if (repeated_nodes_ > max_repeated_nodes) {
        fail(ErrorKind::Unsupported, "its shared references expand past the limit of {}",
             count_of(max_repeated_nodes, "node"));
    }
}

void TreeBudget::spend_text(std::size_t size_bytes)
{
    if (size_bytes > text_bytes_left_) {
        fail(ErrorKind::Unsupported, "its keys and values expand past the limit of {}",
             format_bytes(max_tree_text_bytes));
    }
    text_bytes_left_ -= size_bytes;
}

std::optional<std::string> TreeBudget::tagged_json(Node node)
{
    constexpr std::size_t max_hint_bytes = std::size_t{16} << 20U;
    std::string json;
    const bool complete = pickle::append_tagged_json(json, node, max_hint_bytes);
    spend_text(json.size());
    return complete ? std::optional(std::move(json)) : std::nullopt;
}

Container container_of(Node node, TreeBudget& budget)
{
    return ContainerMaker(budget).make(node);
}

Container tuple_of(Items items)
{
    if (items.size() > max_tree_nodes) {
        fail_nodes();
    }
    Container tuple{.info = {.container = ContainerKind::Tuple}};
    tuple.children.reserve(items.size());
    for (const Node item : items) {
        tuple.children.push_back({.name = std::to_string(tuple.children.size()), .content = item});
    }
    return tuple;
}

} // namespace shardscope::torch
