#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/commands/report_file.hpp"
#include "core/cli/output/json_writer.hpp"
#include "core/model/text.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <condition_variable>

namespace shardscope::cli {
namespace {

std::string host_name()
{
    std::array<char, 256> name{};
    return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "HOST";
}

std::string login()
{
    const passwd* user = ::getpwuid(::geteuid()); // NOLINT(concurrency-mt-unsafe)
    return (user != nullptr ? std::string(user->pw_name) + "@" : "") + host_name();
}

/// How the server is called on its own machine.
std::string local_host(const std::string& address)
{
    if (address == "0.0.0.0" || address == "::") {
        return address == "::" ? "[::1]" : "127.0.0.1";
    }
    return address.find(':') != std::string::npos ? "[" + address + "]" : address;
}

void announce(const Invocation& call, const ServeOptions& options, int port, const std::string& token)
{
    const std::string host = local_host(options.address);
    const std::string url = fmt::format("http://{}:{}/{}/", host, port, token);
    const std::string ssh =
        fmt::format("ssh -N -L {} {}", shell_quote(fmt::format("{0}:{1}:{0}", port, host)), shell_quote(login()));
    if (call.wants_json()) {
        JsonWriter json(call.out);
        json.begin_object().key("url").string(url).key("port").integer(port).key("token").string(token);
        json.key("ssh").string(ssh).end();
    } else {
        call.out.line("Open " + url);
        call.out.line("From another machine, first run: " + ssh);
        if (host != "127.0.0.1" && host != "[::1]") {
            call.out.line(fmt::format("There the address is http://127.0.0.1:{}/{}/", port, token));
        }
        call.out.line((options.output_dir ? "Jobs write into " + *options.output_dir
                                          : "Nothing is written; --output-dir DIR allows jobs") +
                      ". Ctrl-C stops the server.");
    }
    call.out.flush();
}

int run_serve(const Invocation& call)
{
    const Arguments& arguments = call.arguments;
    ServeOptions options{.address = arguments.value("bind").value_or("127.0.0.1"),
                         .port = arguments.integer("port", 0, 65535).value_or(0),
                         .output_dir = arguments.value("output-dir"),
                         .work = work_options(arguments)};
    for (const std::string& path : arguments.operands) {
        const auto merge = options.checkpoints.empty() ? merge_recipe(arguments).merge : std::vector<MergeRule>();
        options.checkpoints.emplace_back(
            path, std::make_shared<const OpenCheckpoint>(
                      open_source(path, {.step = merge.empty() || arguments.has(step_option.name)}), merge));
    }
    const bool is_loopback = options.address.starts_with("127.") || options.address == "::1";
    options.hosts = {local_host(options.address)};
    if (!is_loopback) {
        options.hosts.push_back(host_name());
    }
    const std::stop_token stop = call.console.catch_interrupts ? call.console.catch_interrupts() : std::stop_token();
    browser_of(call.console).serve(options, [&](int port, const std::string& token) {
        if (!is_loopback) {
            report(call.console,
                   "warning: other machines can reach this server, and nothing is encrypted; prefer ssh -L");
        }
        announce(call, options, port, token);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait(lock, stop, [] { return false; });
    });
    return exit_fine;
}

} // namespace

Command serve_command()
{
    return {
        .name = "serve",
        .summary = "Browse, select and plan in a web browser, on a machine with no display",
        .operands = {{"CKPT", checkpoint_help},
                     {"MORE", "Further checkpoints to browse, or to name as a target or a fallback", true}},
        .options = {{"output-dir", "DIR", "Let the page run jobs, and only into this folder, which may be in a bucket"},
                    {"port", "N", "By default any free one"},
                    {"bind", "ADDRESS", "Listen here instead of 127.0.0.1"},
                    merge_option,
                    step_option,
                    memory_option,
                    threads_option},
        .examples = {{"Look, and write nothing", "serve step-900"},
                     {"Run jobs too", "serve step-900 --output-dir . --port 8900"}},
        .run = run_serve,
    };
}

} // namespace shardscope::cli
