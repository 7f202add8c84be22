#pragma once

#include "core/storage/location.hpp"

#include <string>
#include <vector>

namespace shardscope::deepspeed {

/// Whether DeepSpeed gives such a name to a file of a checkpoint.
bool is_state_file(std::string_view name);

/// Whether only a ZeRO checkpoint has a file of this name.
bool is_zero_file(std::string_view name);

/// The number after "mp_rank_", which counts pipeline stages and tensor-parallel ranks; 0 for any other file.
std::int64_t model_parallel_rank_of(std::string_view name);

/// Throws Unsupported. `kind` is an adjective such as "pipeline-parallel", and `sign` says what shows it.
[[noreturn]] void refuse(const Location& folder, std::string_view kind, std::string_view sign);

/// The files of the data-parallel ranks that hold one part of the model, in the folder of one tag.
class FileSet {
public:
    /// Refuses what the names show to be a mix of two saves.
    FileSet(Location folder, const std::vector<std::string>& names, int model_parallel_rank = 0);

    [[nodiscard]] const Location& folder() const { return folder_; }

    /// These throw Corrupt if the file is missing. Only stage 3 has a model file for each rank.
    [[nodiscard]] Location optimizer_file(int rank) const;
    [[nodiscard]] Location model_file(int rank, bool is_stage_3) const;

    /// Throws Corrupt if there is a file of a rank past these.
    void require_no_more_than(int ranks) const;

    /// Throws Corrupt, naming them, if several optimizer files are missing of at least that many ranks.
    void name_lost_ranks(int ranks) const;

    [[nodiscard]] std::string optimizer_name(std::int64_t rank) const;
    [[nodiscard]] std::string model_name(int rank, bool is_stage_3) const;

private:
    [[nodiscard]] Location existing(const std::string& name, int rank) const;

    Location folder_;
    int model_parallel_rank_;
    /// Of the optimizer files: "", "bf16_" or "fp16_".
    std::string prefix_;
    std::int64_t last_rank_ = 0;
    std::string last_name_;
};

} // namespace shardscope::deepspeed
