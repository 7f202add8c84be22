#include "core/formats/deepspeed/file_set.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

namespace shardscope::deepspeed {

namespace {

constexpr std::string_view zero_word = "zero_pp_rank_";
constexpr std::string_view model_parallel_word = "mp_rank_";
constexpr std::string_view optimizer_suffix = "_optim_states.pt";

/// The number between `word` and the next underscore.
std::optional<std::int64_t> number_after(std::string_view name, std::string_view word)
{
    const std::size_t at = name.find(word);
    return at == std::string_view::npos ? std::nullopt : parse_integer(split(name.substr(at + word.size()), '_')[0]);
}

std::string_view prefix_of(std::string_view name)
{
    return name.substr(0, name.find(zero_word));
}

} // namespace

bool is_state_file(std::string_view name)
{
    const bool is_state =
        name.ends_with(optimizer_suffix) || name.ends_with("_model_states.pt") || name.ends_with("-model_states.pt");
    const std::string_view prefix = prefix_of(name);
    return is_state &&
           (prefix.empty() || prefix == "bf16_" || prefix == "fp16_" || name.starts_with("layer_") ||
            name.starts_with(model_parallel_word) || name.starts_with("expp_rank_") || name.starts_with("expert_"));
}

bool is_zero_file(std::string_view name)
{
    return is_state_file(name) && number_after(name, zero_word).has_value();
}

std::int64_t model_parallel_rank_of(std::string_view name)
{
    return is_state_file(name) ? number_after(name, model_parallel_word).value_or(0) : 0;
}

void refuse(const Location& folder, std::string_view kind, std::string_view sign)
{
    fail(ErrorKind::Unsupported,
         "{} is a DeepSpeed checkpoint that is {} ({}), which is not supported; consolidate it with the tools of its "
         "training code, or copy one file to another folder to open that alone",
         folder, kind, sign);
}

FileSet::FileSet(Location folder, const std::vector<std::string>& names, int model_parallel_rank)
    : folder_(std::move(folder)), model_parallel_rank_(model_parallel_rank)
{
    const std::string* first = nullptr;
    for (const std::string& name : names) {
        if (!is_zero_file(name)) {
            continue;
        }
        if (const std::int64_t rank = number_after(name, zero_word).value_or(0); rank > last_rank_) {
            last_rank_ = rank;
            last_name_ = name;
        }
        if (name.ends_with(optimizer_suffix)) {
            first = first != nullptr ? first : &name;
            prefix_ = prefix_of(*first);
            if (prefix_of(name) != prefix_) {
                fail(ErrorKind::Corrupt, "{} holds both {} and {}, which are of different saves; move one set away",
                     folder_, *first, name);
            }
        }
    }
}

Location FileSet::optimizer_file(int rank) const
{
    return existing(optimizer_name(rank), rank);
}

std::string FileSet::optimizer_name(std::int64_t rank) const
{
    return fmt::format("{}{}{}_mp_rank_{:02}{}", prefix_, zero_word, rank, model_parallel_rank_, optimizer_suffix);
}

std::string FileSet::model_name(int rank, bool is_stage_3) const
{
    return fmt::format("{}mp_rank_{:02}_model_states.pt", is_stage_3 ? fmt::format("{}{}_", zero_word, rank) : "",
                       model_parallel_rank_);
}

void FileSet::name_lost_ranks(int ranks) const
{
    constexpr std::size_t max_named = 64;
    std::vector<std::string> lost;
    std::int64_t rank = 0;
    for (; rank < std::max<std::int64_t>(ranks, last_rank_ + 1) && lost.size() < max_named; ++rank) {
        if (!is_file(folder_ / optimizer_name(rank))) {
            lost.push_back(optimizer_name(rank));
        }
    }
    if (lost.size() > 1) {
        fail(Cause::Missing, "{} is missing, and so {} {}{}; copy them from the machines of those ranks",
             (folder_ / lost.front()), lost.size() > 2 ? "are" : "is", join(std::span(lost).subspan(1), ", "),
             lost.size() == max_named ? " and perhaps more" : "");
    }
}

Location FileSet::model_file(int rank, bool is_stage_3) const
{
    return existing(model_name(rank, is_stage_3), rank);
}

void FileSet::require_no_more_than(int ranks) const
{
    if (last_rank_ >= ranks) {
        fail(ErrorKind::Corrupt, "{} was saved by {}, but also holds {}, which is left from another save; move it away",
             folder_, count_of(ranks, "rank"), last_name_);
    }
}

Location FileSet::existing(const std::string& name, int rank) const
{
    if (!is_file(folder_ / name)) {
        fail(Cause::Missing, "{} is missing; copy it from the machine of rank {}{}", (folder_ / name), rank,
             model_parallel_rank_ > 0 ? fmt::format(" of part {} of the model", model_parallel_rank_) : "");
    }
    return folder_ / name;
}

} // namespace shardscope::deepspeed
