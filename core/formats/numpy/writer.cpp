#include "core/formats/numpy/writer.hpp"

#include "core/formats/codecs/npy_header.hpp"
#include "core/formats/codecs/zip_writer.hpp"
#include "core/formats/numpy/dtypes.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"

#include <algorithm>

namespace shardscope::numpy {
namespace {

std::shared_ptr<const ZipLayout> layout_of(const Checkpoint& target)
{
    if (target.leaves.empty()) {
        fail(ErrorKind::Conflict, "no tensor is left to write, and npz holds nothing else");
    }
    std::vector<ZipLayout::Member> members;
    members.reserve(target.leaves.size());
    for (const Leaf& leaf : target.leaves) {
        if (!descr_of(leaf.type->dtype)) {
            fail(ErrorKind::Unsupported, "{} is {}, which npz lacks", named(leaf), name_of(leaf.type->dtype));
        }
        members.push_back({unescape_key(leaf.path) + ".npy", {{npy_header(*leaf.type), leaf.size_bytes()}}});
    }
    return std::make_shared<const ZipLayout>(std::move(members));
}

/// The planner leaves only tensors, under flat names, so each leaf is the member at its position.
class NpzWriter final : public CheckpointWriter {
public:
    NpzWriter(const Checkpoint& target, const Location& path) : zip_(layout_of(target)), file_(path, zip_.size_bytes())
    {
        boxes_.reserve(target.leaves.size());
        for (const Leaf& leaf : target.leaves) {
            boxes_.emplace_back(std::vector{Box::whole(leaf.type->shape)});
        }
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return boxes_[leaf]; }

    void write(std::size_t leaf, std::size_t /*box*/, std::uint64_t offset_bytes,
               std::span<const std::byte> bytes) override
    {
        zip_.write(file_, leaf, 0, offset_bytes, bytes);
    }

    void finish() override
    {
        zip_.finish(file_);
        file_.close();
    }

private:
    ZipWriter zip_;
    OutputFile file_;
    std::vector<BoxIndex> boxes_;
};

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& /*context*/)
{
    return std::make_unique<NpzWriter>(target, path);
}

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    if (existing.is_folder() || !ZipArchive::has_signature(existing.head)) {
        return "it is not an npz file";
    }
    try {
        const ZipArchive zip(existing.file);
        for (const ZipArchive::Member& member : zip.members()) {
            if (!member.name.ends_with(".npy")) {
                return fmt::format("it holds '{}', which is no NumPy array", member.name);
            }
        }
    } catch (const Error&) {
        return "it is not a whole npz file";
    }
    return std::nullopt;
}

} // namespace shardscope::numpy
