#pragma once

#include "tests/support/tensors.hpp"

#include <QTest>

namespace shardscope::test {

/// One way to write a checkpoint.
struct Writer {
    std::string name;
    std::vector<std::string> words;
};

/// The data of a test: the columns `writer` and `overwrite`, with each writer both ways.
void add_writer_rows();

/// Two steps of one model, of which a destination must always hold one whole.
class TwoSteps {
public:
    explicit TwoSteps(std::int64_t rows);

    /// "old", "new", "absent", or else what is wrong with it.
    [[nodiscard]] std::string step_at(const std::filesystem::path& path) const;

    [[nodiscard]] const SourcePtr& old_step() const { return old_; }
    [[nodiscard]] const SourcePtr& new_step() const { return new_; }

private:
    std::array<std::vector<std::byte>, 4> data_;
    SourcePtr old_;
    SourcePtr new_;
};

/// Set by SHARDSCOPE_THOROUGH, for the tests that otherwise take a sample.
bool is_thorough();

} // namespace shardscope::test

Q_DECLARE_METATYPE(shardscope::test::Writer)
