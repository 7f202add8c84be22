#include "core/run/scan.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/slabs.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/part_faults.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope {
namespace {

/// Past this many, a damaged leaf is no longer searched for further bad files.
constexpr std::size_t max_further_findings = 200'000;

/// `reason` is `message`, or that without the name of the leaf.
Finding finding_of(std::optional<std::size_t> leaf, const Message& message, const Message& reason)
{
    return {leaf, message.text(), file_at_fault(reason), reason};
}

std::vector<Finding> read_leaves(Workers& workers, const Source& source, std::span<const std::size_t> leaves,
                                 const VerifyScope& scope, std::size_t& leaves_unchecked)
{
    std::vector<Finding> findings;
    std::mutex mutex;
    std::size_t next = 0;
    walk_leaves(workers, std::array{&source}, [&]() -> std::optional<LeafWalk> {
        if (next == leaves.size()) {
            return std::nullopt;
        }
        const std::size_t leaf = leaves[next++];
        LeafWalk walk = whole_leaf(source.checkpoint(), {0, leaf});
        walk.consume = [&scope, leaf](const Box& slab, std::span<const std::byte> bytes, WorkerMemory& /*memory*/) {
            if (scope.inspect) {
                scope.inspect(leaf, slab, bytes);
            }
        };
        walk.on_unchecked = [&] {
            const std::scoped_lock lock(mutex);
            ++leaves_unchecked;
        };
        walk.on_damage = [&, leaf](const Error& error) {
            Finding finding = finding_of(leaf, error.message(), reason_of(error));
            const std::scoped_lock lock(mutex);
            findings.push_back(std::move(finding));
        };
        return walk;
    });
    return findings;
}

std::vector<Finding> locate_leaves(const Workers& workers, const Source& source, std::span<const std::size_t> leaves)
{
    std::vector<Finding> findings;
    for (const std::size_t leaf : leaves) {
        workers.poll();
        try {
            const TensorReader reader(source, leaf);
            for (const Box& box : reader.chunks().boxes()) {
                std::ignore = reader.is_transposed(box); // Opens the chunk, and checks that it fits its file.
            }
        } catch (const Error& error) {
            findings.push_back(finding_of(leaf, damage_from(error), reason_of(error)));
        }
    }
    return findings;
}

/// `first`, and a finding for each other bad file, hole and overlap of its leaf.
std::vector<Finding> with_others(const Leaf& leaf, const Finding& first, const std::vector<Message>& faults)
{
    const auto key_of = [](const Finding& finding) { return finding.file.empty() ? finding.message : finding.file; };
    std::vector<Finding> findings;
    std::set<std::string> seen;
    // `faults` list every hole and overlap, of which `first` would only repeat one.
    if (faults.empty() || first.reason.facts().cause != Cause::Coverage) {
        seen.insert(key_of(findings.emplace_back(first)));
    }
    for (const Message& fault : faults) {
        Finding finding = finding_of(first.leaf, UnreadableLeaf(leaf, fault).message(), fault);
        if (seen.insert(key_of(finding)).second) {
            findings.push_back(std::move(finding));
        }
    }
    return findings;
}

/// A read ends at a leaf's first fault, so each damaged leaf is gone through again, part by part.
void add_further_faults(Workers& workers, const Source& source, VerifyReport& report)
{
    std::vector<std::vector<Finding>> by_leaf(report.findings.size());
    std::atomic<std::size_t> further = 0;
    std::size_t next = 0;
    workers.run([&]() -> Workers::Task {
        if (next == by_leaf.size()) {
            return {};
        }
        const bool is_full = further > max_further_findings;
        report.is_abridged = is_full;
        return [&, is_full, i = next++](WorkerMemory& memory) {
            const Finding& first = report.findings[i];
            by_leaf[i] =
                with_others(source.checkpoint().leaves[*first.leaf], first,
                            is_full ? std::vector<Message>{} : part_faults(source, *first.leaf, workers, memory));
            further += by_leaf[i].size() - 1;
        };
    });
    report.findings.clear();
    for (std::vector<Finding>& findings : by_leaf) {
        std::ranges::move(findings, std::back_inserter(report.findings));
    }
}

void add_faults_of_whole(const Workers& workers, const Source& source, const VerifyScope& scope,
                         std::vector<Finding>& findings)
{
    const Checkpoint& checkpoint = source.checkpoint();
    std::set<std::string, std::less<>> known;
    for (const Finding& finding : findings) {
        known.emplace(reason_of(checkpoint, finding));
    }
    if (!scope.metadata_only) {
        for (const auto& [leaf, fault] : id_table_messages(source)) {
            // A tensor of the table that cannot be read has its own finding.
            if (findings.empty() || !fault.facts().leaf) {
                findings.push_back(finding_of(leaf, fault, fault));
            }
        }
        std::ranges::stable_sort(findings, {}, &Finding::leaf);
    }
    for (const Message& fault : source.file_faults(!scope.metadata_only, [&] { workers.poll(); })) {
        if (known.insert(fault.text()).second) {
            findings.push_back(finding_of(std::nullopt, fault, fault));
        }
    }
}

} // namespace

void stream_leaf(const Source& source, std::size_t leaf, const std::optional<Box>& box,
                 const std::function<void(std::span<const std::byte>)>& consume)
{
    const TensorReader reader(source, leaf);
    const Box wanted = box.value_or(Box::whole(reader.type().shape));
    require_box_within(source.checkpoint(), source.checkpoint().leaves[leaf], wanted);
    const std::size_t item = item_bytes(reader.type().dtype);
    const std::size_t slab_bytes = std::size_t{reader.is_transposed(wanted) ? 32U : 1U} << 20U;

    WorkerMemory memory;
    TensorCursor cursor(reader, memory.scratch);
    SlabWalker slabs(wanted, static_cast<std::int64_t>(slab_bytes / item));
    while (const auto slab = slabs.next()) {
        const auto bytes = memory.slab.take(slab->element_count() * item);
        cursor.read(*slab, bytes);
        consume(bytes);
    }
    reader.finish();
}

std::string_view reason_of(const Checkpoint& /*checkpoint*/, const Finding& finding)
{
    return finding.reason.empty() ? finding.message : finding.reason.text();
}

VerifyReport verify_checkpoint(const Source& source, const WorkOptions& options, const VerifyScope& scope)
{
    const Checkpoint& checkpoint = source.checkpoint();
    std::vector<std::size_t> leaves = scope.leaves ? *scope.leaves : select_leaves(checkpoint, {});
    std::erase_if(leaves,
                  [&](auto i) { return !checkpoint.leaves[i].has_data() && checkpoint.leaves[i].damage.empty(); });
    VerifyReport report;
    for (const std::size_t i : scope.metadata_only ? std::span<const std::size_t>{} : leaves) {
        report.leaves_read += checkpoint.leaves[i].has_data() ? 1 : 0;
        report.bytes_read += checkpoint.leaves[i].size_bytes();
    }
    Workers workers(options);
    workers.begin(Phase::Verifying, report.bytes_read);
    report.findings = scope.metadata_only ? locate_leaves(workers, source, leaves)
                                          : read_leaves(workers, source, leaves, scope, report.leaves_unchecked);
    std::ranges::sort(report.findings, {}, &Finding::leaf);
    if (!scope.metadata_only) {
        add_further_faults(workers, source, report);
    }
    if (!scope.leaves) {
        add_faults_of_whole(workers, source, scope, report.findings);
    }
    return report;
}

} // namespace shardscope
