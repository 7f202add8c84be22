#include "core/formats/onnx/onnx.hpp"
#include "core/formats/onnx/tensor.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

namespace shardscope::onnx {
namespace {

constexpr int max_graph_depth = 32;
constexpr std::size_t max_initializers = 5'000'000;

/// Field numbers, as onnx.proto gives them.
namespace number {
constexpr std::uint64_t model_graph = 7;
constexpr std::uint64_t model_operator_sets = 8;
constexpr std::uint64_t graph_node = 1;
constexpr std::uint64_t graph_initializer = 5;
constexpr std::uint64_t graph_sparse_initializer = 15;
constexpr std::uint64_t node_attribute = 5;
constexpr std::uint64_t attribute_tensor = 5;
constexpr std::uint64_t attribute_graph = 6;
constexpr std::uint64_t attribute_graphs = 11;
} // namespace number

class GraphWalk {
public:
    explicit GraphWalk(const Probe& probe)
        : model_{probe.file, DataFiles(folder_of(probe.path)), {"onnx", probe.path}}, stream_(*probe.file)
    {
    }

    SourcePtr open(const Location& path) &&
    {
        with_context(path, [&] {
            for_each_field(stream_, model_.file->size_bytes(), [&](const Field& field) {
                if (field.number == number::model_graph) {
                    add_graph(field.end, nullptr, 0);
                }
            });
        });
        Checkpoint& checkpoint = model_.builder.checkpoint();
        add_notice(checkpoint, "Only the model's initializers are read, not its graph.");
        if (constants_ > 0) {
            add_notice(checkpoint,
                       say(Cause::Unsupported,
                           "Left out {} within the graph's nodes, and sparse initializers, if there are any.",
                           count_of(constants_, "constant tensor")),
                       Notice::Level::Warning);
        }
        Fingerprint fingerprint;
        model_.beside.add_to(fingerprint.add_file(path));
        checkpoint.fingerprint = fingerprint.text();
        return std::move(model_.builder).build();
    }

private:
    void add_graph(std::uint64_t end, const std::string* path, int depth)
    {
        if (depth > max_graph_depth) {
            fail(ErrorKind::Unsupported, "its graphs nest deeper than the limit of {} levels", max_graph_depth);
        }
        for_each_field(stream_, end, [&](const Field& field) {
            if (field.number == number::graph_initializer) {
                if (model_.builder.checkpoint().leaves.size() == max_initializers) {
                    fail(ErrorKind::Unsupported, "it passes the limit of {}", count_of(max_initializers, "tensor"));
                }
                add_tensor(model_, stream_, field.end, path);
            } else if (field.number == number::graph_node) {
                for_each_field(stream_, field.end, [&](const Field& of_node) {
                    if (of_node.number == number::node_attribute) {
                        add_attribute(of_node.end, depth);
                    }
                });
            }
            constants_ += field.number == number::graph_sparse_initializer ? 1 : 0;
        });
    }

    /// The branches of an If may use one name twice, so each inner graph has a number of its own.
    void add_attribute(std::uint64_t end, int depth)
    {
        for_each_field(stream_, end, [&](const Field& field) {
            if (field.number == number::attribute_graph || field.number == number::attribute_graphs) {
                const std::string path = fmt::format("subgraphs/{}", inner_graphs_++);
                add_graph(field.end, &path, depth + 1);
            }
            constants_ += field.number == number::attribute_tensor ? 1 : 0;
        });
    }

    Model model_;
    ByteStream stream_;
    std::size_t inner_graphs_ = 0;
    std::size_t constants_ = 0;
};

/// A model has no signature. It starts with its small version number, and has a graph and operator sets.
bool is_model(const Probe& probe)
{
    if (probe.head.size() < 2 || probe.head[0] != '\x08' || probe.head[1] < 1 || probe.head[1] > 64) {
        return false;
    }
    if (probe.path.extension() == ".onnx") {
        return true;
    }
    bool has_graph = false;
    bool has_operator_sets = false;
    try {
        ByteStream stream(*probe.file);
        for_each_field(stream, probe.file->size_bytes(), [&](const Field& field) {
            has_graph = has_graph || (field.number == number::model_graph && field.has_content);
            has_operator_sets = has_operator_sets || field.number == number::model_operator_sets;
        });
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return false;
    }
    return has_graph && has_operator_sets;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (!is_model(probe)) {
        return nullptr;
    }
    SourcePtr source = GraphWalk(probe).open(probe.path);
    if (source->checkpoint().leaves.empty()) {
        fail(ErrorKind::Unsupported, "{} has no initializers: its weights are inputs or constants, or it is truncated",
             probe.path);
    }
    return source;
}

} // namespace shardscope::onnx
