#include "core/formats/torch/saved_writer.hpp"

#include "core/formats/torch/emit_tree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_source.hpp"

#include <algorithm>
#include <cstring>

namespace shardscope::torch {

SavedWriter::SavedWriter(const Branch& top, const ShapeOf& shape_of, const WriterContext& context,
                         std::uint64_t offset_bytes, std::set<std::string>& unsafe, ShardEmitter* shards)
{
    Archive archive;
    DataEmitter data(archive, places_, shape_of, context, shards);
    emit_tree(archive.out(), data, top);
    unsafe.merge(archive.unsafe_contents());
    zip_.emplace(archive.close(), offset_bytes);
    for (const auto& [leaf, place] : places_) {
        if (place.shares_with) {
            shared_crcs_.insert({{leaf, 0}, {*place.shares_with, 0}});
        }
    }
}

void SavedWriter::write(const OutputFile& file, std::size_t leaf, std::uint64_t offset_bytes,
                        std::span<const std::byte> bytes)
{
    const DataPlace& place = places_.at(leaf);
    if (const auto crc = shared_crcs_.find(leaf); crc != shared_crcs_.end()) {
        add_to_crc(crc->second, place.size_bytes, offset_bytes, bytes);
    }
    for (const auto& [begin, end, hole] : place.ranges) {
        const std::uint64_t from = std::max(begin, offset_bytes);
        const std::uint64_t to = std::min(end, offset_bytes + bytes.size());
        if (place.is_latin1) {
            if (const auto whole = gather(leaf, offset_bytes, bytes)) {
                zip_->write(file, hole.member, hole.part, 0, bytes_of(pickle::padded_latin1(*whole)));
            }
        } else if (from < to) {
            zip_->write(file, hole.member, hole.part, from - begin, bytes.subspan(from - offset_bytes, to - from));
        }
    }
}

std::optional<std::string> SavedWriter::gather(std::size_t leaf, std::uint64_t offset_bytes,
                                               std::span<const std::byte> bytes)
{
    const std::scoped_lock lock(mutex_);
    Gathered& gathered = gathered_[leaf];
    gathered.bytes.resize(places_.at(leaf).size_bytes);
    std::memcpy(&gathered.bytes[offset_bytes], bytes.data(), bytes.size());
    gathered.received_bytes += bytes.size();
    if (gathered.received_bytes < gathered.bytes.size()) {
        return std::nullopt;
    }
    return std::move(gathered_.extract(leaf).mapped().bytes);
}

void SavedWriter::finish(const OutputFile& file)
{
    for (const auto& [leaf, crc] : shared_crcs_) {
        const DataPlace& place = places_.at(leaf);
        if (place.shares_with && crc != shared_crcs_.at(*place.shares_with)) {
            fail(ErrorKind::Conflict,
                 "{} is marked as tied to {}, but their values differ; leave out the wrong one with {}",
                 named(*place.leaf), named(*places_.at(*place.shares_with).leaf), remedy("skip"));
        }
    }
    zip_->finish(file);
}

std::string list_briefly(const std::set<std::string>& contents)
{
    constexpr std::size_t most_named = 8;
    std::vector<std::string> named(contents.begin(), contents.end());
    named.resize(std::min(named.size(), most_named));
    const std::size_t rest = contents.size() - named.size();
    return printable(join(named, ", ")) + (rest > 0 ? fmt::format(" and {} more", rest) : "");
}

} // namespace shardscope::torch
