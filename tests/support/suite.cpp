#include "tests/support/suite.hpp"

#include <cstdio>
#include <map>
#include <vector>

namespace shardscope::test {
namespace {

auto& suites()
{
    static std::map<std::string, std::unique_ptr<QObject> (*)()> by_name;
    return by_name;
}

} // namespace

bool add_suite(const char* file, std::unique_ptr<QObject> (*make)()) noexcept
{
    std::string_view name = file;
    name.remove_prefix(name.rfind('/') + 1);
    return suites().emplace(name.substr(0, name.rfind("_test.cpp")), make).second;
}

int run_suites(int argc, char** argv)
{
    if (argc < 2) {
        int failures = 0;
        for (const auto& [name, make] : suites()) {
            failures += QTest::qExec(make().get(), argc, argv);
        }
        return failures == 0 ? 0 : 1;
    }
    const auto suite = suites().find(argv[1]);
    if (suite == suites().end()) {
        std::fprintf(stderr, "There is no suite '%s'.\n", argv[1]);
        return 2;
    }
    std::vector<char*> arguments(argv, argv + argc);
    arguments.erase(arguments.begin() + 1);
    return QTest::qExec(suite->second().get(), argc - 1, arguments.data());
}

std::string unexpected_outcome(const std::function<void()>& body, ErrorKind kind,
                               std::initializer_list<std::string_view> words)
{
    try {
        body();
    } catch (const Error& error) {
        const std::string sentence = error.what();
        if (error.kind() != kind) {
            return "an error of kind " + std::to_string(static_cast<int>(error.kind())) + ": " + sentence;
        }
        for (const auto word : words) {
            if (sentence.find(word) == std::string::npos) {
                return "no '" + std::string(word) + "' in: " + sentence;
            }
        }
        return {};
    }
    return "no error";
}

} // namespace shardscope::test
