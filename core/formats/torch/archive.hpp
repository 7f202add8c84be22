#pragma once

#include "core/formats/codecs/pickle/emitter.hpp"
#include "core/formats/codecs/zip_writer.hpp"

#include <set>

namespace shardscope::torch {

/// The members of a torch.save zip while its pickle is being made.
class Archive {
public:
    /// A part's hole in the zip.
    struct Hole {
        std::size_t member = 0;
        std::size_t part = 0;
    };

    static constexpr Hole first_storage{.member = 3, .part = 0};

    Archive();

    pickle::Emitter& out() { return out_; }

    Hole add_storage(std::uint64_t size_bytes);

    /// A storage whose bytes are known now, so that it has nothing to fill.
    Hole add_known_storage(std::span<const std::byte> bytes);
    /// Leaves room at the present end of the pickle.
    Hole add_pickle_hole(std::uint64_t size_bytes);

    /// Emits the reference to a storage that holds `count` elements of its class.
    void emit_storage(Hole storage, std::string_view class_name, std::uint64_t count);
    /// The same, of the class that torch keeps a tensor of `type` in.
    void emit_storage(Hole storage, const TensorType& type);

    /// The function that makes a dense tensor, and then the tuple of its arguments.
    void emit_rebuild_function(DType dtype);
    void emit_rebuild_arguments(Hole storage, const TensorType& type, bool requires_grad);
    /// The backward hooks of a tensor that has none.
    void emit_no_hooks();

    /// What in the pickle `weights_only=True` refuses.
    [[nodiscard]] std::set<std::string> unsafe_contents() const;

    /// Ends the pickle. Nothing can be added after.
    std::shared_ptr<const ZipLayout> close();

private:
    pickle::Emitter out_;
    std::vector<ZipLayout::Member> members_;
};

/// The torch.save of one tensor, whose elements go into Archive::first_storage.
std::shared_ptr<const ZipLayout> single_tensor_layout(const TensorType& type);

} // namespace shardscope::torch
