#include "tests/cli/harness.hpp"

#include "core/cli/cli.hpp"
#include "core/formats/memory_source.hpp"
#include "core/run/job.hpp"

#include <QJsonDocument>

#include <limits>
#include <numeric>
#include <sstream>

namespace shardscope::test {

QJsonObject Outcome::json() const
{
    const auto document = QJsonDocument::fromJson(QByteArray::fromStdString(out));
    if (!document.isObject()) {
        throw std::runtime_error("not a JSON object: " + out + err);
    }
    return document.object();
}

QJsonObject Outcome::leaf(const QString& path) const
{
    for (const auto& entry : json().value("leaves").toArray()) {
        if (entry.toObject().value("path") == path) {
            return entry.toObject();
        }
    }
    throw std::runtime_error("no leaf " + path.toStdString() + " in " + out);
}

Outcome run(const Words& words, const Surroundings& surroundings)
{
    std::ostringstream out;
    std::ostringstream err;
    const int status =
        cli::run(words, {out, err, surroundings.terminal, surroundings.terminal, [&] { return surroundings.stop; }});
    return {status, out.str(), err.str()};
}

std::string output_of(const Words& words)
{
    const Outcome outcome = run(words);
    if (outcome.status != 0) {
        throw std::runtime_error("status " + std::to_string(outcome.status) + ": " + outcome.err);
    }
    return outcome.out;
}

void start_shell(QProcess& process, const QString& script, const Words& arguments)
{
    QStringList words{"-c", script, SHARDSCOPE_PROGRAM};
    for (const std::string& argument : arguments) {
        words << QString::fromStdString(argument);
    }
    process.start("sh", words);
}

Outcome in_shell(const QString& script, const Words& arguments)
{
    QProcess process;
    start_shell(process, script, arguments);
    process.waitForFinished(-1);
    return {process.exitCode(), process.readAllStandardOutput().toStdString(),
            process.readAllStandardError().toStdString()};
}

std::string unexpected_refusal(const Outcome& outcome, int status, const Words& words)
{
    if (outcome.status != status || !outcome.out.empty() || std::ranges::count(outcome.err, '\n') != 1) {
        return "status " + std::to_string(outcome.status) + ", out: " + outcome.out + ", err: " + outcome.err;
    }
    for (const std::string& word : words) {
        if (!contains(outcome.err, word)) {
            return "no '" + word + "' in: " + outcome.err;
        }
    }
    return {};
}

std::string compact(const QJsonValue& value)
{
    return QJsonDocument(QJsonArray{value}).toJson(QJsonDocument::Compact).sliced(1).chopped(1).toStdString();
}

bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

std::string write_sample(const Scratch& scratch)
{
    std::vector<std::int32_t> counting(12);
    std::iota(counting.begin(), counting.end(), 0);
    using Limits = std::numeric_limits<float>;
    const std::vector moments{0.1F, Limits::quiet_NaN(), -Limits::infinity(), 2.0F};

    CheckpointBuilder builder(Mesh::parse("dp=2"));
    for (const char* path : {"model/layers.10.w", "model/layers.2.w"}) {
        builder.tensor(path, {DType::Int32, {4, 3}}, std::as_bytes(std::span(counting)), layout_over({{"dp"}}));
    }
    builder.tensor("model/abc", {DType::UInt8, {3}}, std::as_bytes(std::span("abc", 3)));
    builder.tensor("optimizer/m", {DType::Float32, {4}}, std::as_bytes(std::span(moments)));
    builder.value("step", std::int64_t{900});
    save_checkpoint(builder.build(), scratch / "sample");
    return scratch / "sample";
}

std::string safetensors_bytes(std::string_view header, std::string_view data)
{
    std::string bytes;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        bytes += static_cast<char>(header.size() >> shift);
    }
    return bytes.append(header).append(data);
}

} // namespace shardscope::test
