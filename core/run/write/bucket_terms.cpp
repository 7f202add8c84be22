#include "core/run/write/bucket_terms.hpp"

#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/run/write/carrying.hpp"
#include "core/run/write/packaging.hpp"
#include "core/storage/store.hpp"

namespace shardscope {

void require_publishable_afar(const Plan& plan, const Location& destination, bool replaces)
{
    const bool is_one_file = writes_one_file(plan, destination);
    destination.store().check_publishing(destination, !is_one_file);
    const OutputFormat& format = output_format(plan.target.format);
    if (!is_one_file && format.marker == nullptr) {
        fail(ErrorKind::Usage,
             "{} cannot take a whole step, because no one file shows its trainer that a step is complete, and a bucket "
             "cannot rename; write it to a local folder and copy that, or choose another format with {}",
             destination, remedy("to"));
    }
    if (replaces && !is_one_file && (!format.can_write_beside_old || package_of(plan, destination))) {
        fail(ErrorKind::Usage,
             "{} exists and will not be overwritten, because the files of such a folder have fixed names and a bucket "
             "cannot replace them all at once; choose another destination, or remove this one first",
             destination);
    }
}

std::string marker_of(const Plan& plan, const Location& destination, const Neighbours& source)
{
    if (writes_one_file(plan, destination)) {
        return {};
    }
    const auto package = package_of(plan, destination);
    const OutputFormat& format = output_format(plan.target.format);
    std::string within = package ? package->within : "";
    if (!within.empty() && format.is_one_file != nullptr && format.is_one_file(plan.target, destination / within)) {
        return within;
    }
    return within + (within.empty() ? "" : "/") + format.marker(plan.target, source, plan.recipe.max_shard_bytes);
}

} // namespace shardscope
