#include "tests/cli/harness.hpp"

namespace shardscope::test {
namespace {

/// Runs the installer with a PATH of stand-ins only, so that it never reaches the system's package manager.
class InstallerTest : public QObject {
    Q_OBJECT

    static void add_program(const Scratch& path, std::string_view name, const std::string& script)
    {
        write_file(path / name, "#!/bin/sh\n" + script + "\n");
        std::filesystem::permissions(path / name, std::filesystem::perms::owner_all);
    }

    static Outcome install(const Scratch& path, const std::string& purpose)
    {
        return in_shell(R"(bash=$(command -v bash); PATH="$1" "$bash" "$2" "$3")",
                        {path.path(), project_file("packaging/install-dependencies"), purpose});
    }

private slots:
    void aSystemWithoutAptGetsTheList()
    {
        const Outcome outcome = install(Scratch(), "core");
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out, "  libhdf5-dev\n");
    }

    void installsOnlyWhatIsMissingAndSaysSo()
    {
        const Scratch path;
        add_program(path, "dpkg-query", R"([ "$3" != libfmt-dev ] && echo installed)");
        add_program(path, "apt-get", R"(echo "apt-get $*")");
        add_program(path, "sudo", R"("$@")");
        add_program(path, "env", R"(shift; "$@")");
        const Outcome outcome = install(path, "core");
        VERIFY_CONTAINS(outcome.out, ": libfmt-dev\n");
        VERIFY_CONTAINS(outcome.out, "apt-get install -y -qq --no-install-recommends libfmt-dev\n");
        QCOMPARE(install(path, "window").out, std::string());
    }

    void refusesAnUnknownPurpose() { VERIFY_REFUSAL(install(Scratch(), "windows"), 2, "'windows'"); }
};

SHARDSCOPE_SUITE(InstallerTest)

} // namespace
} // namespace shardscope::test

#include "installer_test.moc"
