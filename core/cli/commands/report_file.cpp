#include "core/cli/commands/report_file.hpp"

#include "core/model/fail.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

namespace shardscope::cli {
namespace {

bool is_report_or_empty(const std::filesystem::path& file)
{
    const ByteSourcePtr bytes = open_input(file);
    const std::uint64_t size = std::min<std::uint64_t>(bytes->size_bytes(), report_signature.size());
    return size == 0 || bytes->read_string(0, size) == report_signature;
}

} // namespace

const Browser& browser_of(const Console& console)
{
    if (console.browser == nullptr) {
        fail(ErrorKind::Unsupported, "this program was built without the browser view; use the shardscope command");
    }
    return *console.browser;
}

void check_report_file(const Invocation& call, const std::vector<SourcePtr>& sources)
{
    const auto file = call.arguments.value(report_option.name);
    if (!file) {
        return;
    }
    for (const SourcePtr& source : sources) {
        with_context("--report", [&] { require_apart_from_source(*file, source->checkpoint().location); });
    }
    std::error_code ignored;
    if (file->empty() || (std::filesystem::exists(*file, ignored) && !(is_file(*file) && is_report_or_empty(*file)))) {
        fail(ErrorKind::Usage, "--report: '{}' is not a report, so it was not replaced; choose another name", *file);
    }
}

void write_report(const Invocation& call, const std::function<std::string(const Browser&)>& page)
{
    if (const auto file = call.arguments.value(report_option.name)) {
        replace_file(*file, page(browser_of(call.console)));
    }
}

} // namespace shardscope::cli
