#pragma once

#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

#include <QJsonArray>
#include <QJsonObject>
#include <QProcess>

#include <stop_token>

namespace shardscope::test {

using Words = std::vector<std::string>;

struct Outcome {
    int status = 0;
    std::string out;
    std::string err;

    /// Standard output, parsed by Qt. Throws unless it is one JSON object.
    [[nodiscard]] QJsonObject json() const;

    /// The entry of json()["leaves"] with that path.
    [[nodiscard]] QJsonObject leaf(const QString& path) const;
};

struct Surroundings {
    bool terminal = false;
    std::stop_token stop;
};

/// Runs a command line in this process.
Outcome run(const Words& words, const Surroundings& surroundings = {});

/// Standard output of a command. Throws unless it exits with 0.
std::string output_of(const Words& words);

/// Starts `script` in a shell, with the built program as $0 and `arguments` from $1.
void start_shell(QProcess& process, const QString& script, const Words& arguments);

/// start_shell(), and waits for the end.
Outcome in_shell(const QString& script, const Words& arguments);

/// Empty if the command exited with `status`, printed no result and said one line with all of `words`.
std::string unexpected_refusal(const Outcome& outcome, int status, const Words& words);

/// Compact JSON, with the keys of objects sorted.
std::string compact(const QJsonValue& value);

bool contains(std::string_view text, std::string_view part);

/// A native checkpoint on dp=2, with these leaves:
///     model/layers.10.w, model/layers.2.w   int32[4, 3] counting from 0, cut into rows
///     model/abc                             uint8[3], the bytes "abc"
///     optimizer/m                           float32[4]: 0.1, NaN, -infinity, 2
///     step                                  900
std::string write_sample(const Scratch& scratch);

/// A safetensors file as its specification lays it out: the header's length, the header, the data.
std::string safetensors_bytes(std::string_view header, std::string_view data);

} // namespace shardscope::test

/// VERIFY_REFUSAL(run({"ls", "x"}), 2, "x", "does not exist");
#define VERIFY_REFUSAL(outcome, status, ...)                                                                           \
    QCOMPARE(shardscope::test::unexpected_refusal(outcome, status, {__VA_ARGS__}), std::string())

#define VERIFY_CONTAINS(text, part)                                                                                    \
    do {                                                                                                               \
        const std::string searched_text{std::string_view(text)};                                                       \
        QVERIFY2(shardscope::test::contains(searched_text, part), searched_text.c_str());                              \
    } while (false)
