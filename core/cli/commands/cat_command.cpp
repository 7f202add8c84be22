#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/message_json.hpp"
#include "core/cli/output/tensor_text.hpp"
#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"
#include "core/run/real_values.hpp"
#include "core/run/scan.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace shardscope::cli {
namespace {

void write_element(JsonWriter& json, DType dtype, const std::byte* element)
{
    switch (class_of(dtype)) {
    case DTypeClass::Float: json.real(to_double(dtype, element)); break;
    case DTypeClass::Complex:
    case DTypeClass::Packed:
        json.begin_array().real(to_double(dtype, element)).real(second_component(dtype, element)).end();
        break;
    default: json.literal(format_element(dtype, element));
    }
}

/// Nested arrays, as NumPy's tolist() gives them, but just [] for no elements.
void write_elements(JsonWriter& json, const Source& source, std::size_t leaf, const Slice& slice)
{
    if (slice.box.empty()) {
        json.begin_array().end();
        return;
    }
    const DType dtype = source.checkpoint().leaves[leaf].type->dtype;
    const std::size_t step_bytes = item_bytes(dtype);
    Shape left_in_open_arrays;
    stream_leaf(source, leaf, slice.box, [&](std::span<const std::byte> bytes) {
        for (std::size_t at = 0; at < bytes.size(); at += step_bytes) {
            while (left_in_open_arrays.size() < slice.shape.size()) {
                left_in_open_arrays.push_back(slice.shape[left_in_open_arrays.size()]);
                json.begin_array();
            }
            write_element(json, dtype, &bytes[at]);
            while (!left_in_open_arrays.empty() && --left_in_open_arrays.back() == 0) {
                left_in_open_arrays.pop_back();
                json.end();
            }
        }
    });
}

/// The leaf to print, and what must be said of a quantised one.
struct Subject {
    SourcePtr source;
    std::size_t position = 0;
    std::vector<Notice> notices;
};

Subject saved_subject(const SourcePtr& saved, const std::string& path, std::optional<int> rank)
{
    const Checkpoint& checkpoint = saved->checkpoint();
    Subject subject{saved, checkpoint.find(path, rank)};
    if (std::ranges::binary_search(dequantisable_weights(checkpoint), subject.position)) {
        subject.notices.push_back(
            stored_codes_note("Shown", say("the quantised weight {}", named(checkpoint.leaves[subject.position]))));
    }
    return subject;
}

/// `path` is a saved one, or else the one that a weight has with its real values. A scale is as it was saved.
Subject real_subject(const RealValues& real, const std::string& path, std::optional<int> rank)
{
    const Checkpoint& checkpoint = real.saved->checkpoint();
    const std::size_t saved =
        real.positions.empty() || std::ranges::count(checkpoint.leaves, path, &Leaf::path) > 0
            ? checkpoint.find(path, rank)
            : static_cast<std::size_t>(
                  std::ranges::find(real.positions, std::optional(real.source->checkpoint().find(path, rank))) -
                  real.positions.begin());
    const std::optional<std::size_t> position = real.position_of(saved);
    Subject subject{position ? real.source : real.saved, position.value_or(saved)};
    if (const auto change = real.changes.find(saved); change != real.changes.end()) {
        subject.notices.push_back(
            {Notice::Level::Note, say("Showing the real values of {}, {}.",
                                      named(real.source->checkpoint().leaves[subject.position]), change->second)});
    } else if (const auto conflict = real.conflicts.find(saved); conflict != real.conflicts.end()) {
        subject.notices.push_back({Notice::Level::Warning, say("Shown as stored: {}.", conflict->second)});
    }
    return subject;
}

void cat_data(const Invocation& call, const Source& source, std::size_t position, std::span<const Notice> notices)
{
    const Leaf& leaf = source.checkpoint().leaves[position];
    const std::string slice_text = call.arguments.value("slice").value_or("");
    const Slice slice = with_context(
        fmt::format("--slice '{}' does not fit {}, a {}", slice_text, quoted_name(leaf), describe(*leaf.type)),
        [&] { return parse_slice(slice_text, leaf.type->shape); });

    if (call.arguments.has("raw")) {
        stream_leaf(source, position, slice.box, [&](std::span<const std::byte> bytes) {
            call.out << std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        });
    } else if (call.wants_json()) {
        JsonWriter json(call.out);
        write_leaf_name(json.begin_object(), leaf);
        json.key("kind").string(name_of(leaf.kind)).key("dtype").string(name_of(leaf.type->dtype));
        write_elements(json.key("shape").integers(slice.shape).key("values"), source, position, slice);
        if (!notices.empty()) {
            write_notices(json, notices);
        }
        json.end();
    } else if (print_tensor(call.out, source, position, slice)) {
        call.out.line(describe(TensorType{leaf.type->dtype, slice.shape}) +
                      ", abbreviated; --slice shows a part, and --json or --raw all");
    }
}

void cat_value(const Invocation& call, const Leaf& leaf)
{
    if (call.arguments.has("slice")) {
        fail(ErrorKind::Usage, "{} is a value ({}), so it has no --slice", quoted_name(leaf), type_name(leaf.value));
    }
    if (call.wants_json()) {
        JsonWriter json(call.out);
        write_leaf_name(json.begin_object(), leaf);
        write_leaf_type(json, leaf);
        json.key("value").value(leaf.value).end();
    } else if (!call.arguments.has("raw")) {
        call.out.line(std::holds_alternative<double>(leaf.value) ? describe(leaf.value) : plain_json(leaf.value));
    } else if (const auto* text = std::get_if<std::string>(&leaf.value)) {
        call.out << *text;
    } else if (const auto* bytes = std::get_if<Bytes>(&leaf.value)) {
        call.out << bytes->data;
    } else {
        fail(ErrorKind::Usage, "{} is a value ({}) that has no raw bytes; leave out --raw", quoted_name(leaf),
             type_name(leaf.value));
    }
}

int run_cat(const Invocation& call)
{
    if (call.arguments.has("raw") && call.wants_json()) {
        fail(ErrorKind::Usage, "choose one of --raw and --json");
    }
    if (call.arguments.has("raw") && call.console.out_is_terminal) {
        fail(ErrorKind::Usage, "--raw does not write to a terminal; send it to a file or a pipe");
    }
    const std::optional<int> rank = call.arguments.integer("rank", 0, max_ranks - 1);
    const Computing asked = dequantising_of(call.arguments);
    const SourcePtr saved = open_source(call);
    report_notes(call, saved->checkpoint());
    const std::string& path = call.arguments.operands[1];
    const auto [source, position, notices] =
        asked.dequantize ? real_subject(real_values_of(saved, *asked.dequantize, asked.saved_block), path, rank)
                         : saved_subject(saved, path, rank);
    for (const auto& [level, message] : notices) {
        report(call.console, fmt::format("{}: {}", name_of(level), message));
    }
    const Leaf& leaf = source->checkpoint().leaves[position];
    if (rank && !leaf.rank) {
        fail(ErrorKind::Usage,
             "{} is not per-rank state, so --rank does not apply; 'ls --shards' gives the --slice "
             "that a rank holds",
             quoted_name(leaf));
    }
    if (leaf.kind == LeafKind::Placeholder || !leaf.damage.empty()) {
        require_readable(source->checkpoint(), position);
    }
    if (leaf.has_data()) {
        cat_data(call, *source, position, notices);
    } else {
        cat_value(call, leaf);
    }
    return exit_fine;
}

} // namespace

Command cat_command()
{
    return {
        .name = "cat",
        .summary = "Print the values of one leaf",
        .operands = {{"CKPT", checkpoint_help}, {"PATH", "The leaf's whole path, as 'ls --flat' shows it"}},
        .options = {{"slice", "RANGES", "Only this part, written as in Python: 0:4,: or -1 or ...,8:"},
                    {"rank", "N", "The rank whose copy to print, for per-rank state"},
                    {"raw", "", "Write the bytes, in C order and little-endian"},
                    dequantize_option,
                    merge_option,
                    step_option},
        .examples = {{"Look at a corner of a tensor", "cat model.safetensors lm_head.weight --slice 0:4,-3:"},
                     {"Print a saved number", "cat step-900 step"},
                     {"Extract a tensor's bytes", "cat model.safetensors lm_head.weight --raw > head.bin"}},
        .run = run_cat,
    };
}

} // namespace shardscope::cli
