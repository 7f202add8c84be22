#pragma once

#include "core/model/error.hpp"

#include <QObject>
#include <QTest>

#include <functional>
#include <memory>
#include <string>

namespace shardscope::test {

/// Registers a Qt Test class under the stem of its file: "box" for box_test.cpp.
bool add_suite(const char* file, std::unique_ptr<QObject> (*make)()) noexcept;

template <typename Suite>
bool add_suite(const char* file) noexcept
{
    return add_suite(file, []() -> std::unique_ptr<QObject> { return std::make_unique<Suite>(); });
}

/// Runs the suite named by the first argument, with Qt Test's own arguments after it, or else every suite.
int run_suites(int argc, char** argv);

/// Empty if `body` throws an Error of `kind` whose sentence holds every one of `words`; else what it did instead.
std::string unexpected_outcome(const std::function<void()>& body, ErrorKind kind,
                               std::initializer_list<std::string_view> words);

} // namespace shardscope::test

#define SHARDSCOPE_SUITE(Suite)                                                                                        \
    [[maybe_unused]] const bool registered##Suite = shardscope::test::add_suite<Suite>(__FILE__);

/// VERIFY_ERROR(open(file), ErrorKind::Corrupt, "model.safetensors", "truncated");
#define VERIFY_ERROR(expression, kind, ...)                                                                            \
    QCOMPARE(shardscope::test::unexpected_outcome([&] { static_cast<void>(expression); }, kind, {__VA_ARGS__}),        \
             std::string())

namespace QTest {

template <>
inline char* toString(const std::string& text)
{
    return qstrdup(text.c_str());
}

} // namespace QTest
