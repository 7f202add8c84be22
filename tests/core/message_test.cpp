#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/location.hpp"
#include "tests/support/suite.hpp"

namespace shardscope::test {
namespace {

class MessageTest : public QObject {
    Q_OBJECT

    static Message example()
    {
        return say(Cause::Truncated, "{} ends at {:#x}, within {}; use {}, without {}", Location("run/a b.pt"), 255,
                   leaf_name("w"), remedy("skip", "a b"), option_name("strict"));
    }

private slots:
    void theArgumentsOfASentenceAreItsFacts()
    {
        for (const Message& message : {example(), decode_message(encode_message(example()))}) {
            QCOMPARE(message.text(), "run/a b.pt ends at 0xff, within 'w'; use --skip 'a b', without --strict");
            QCOMPARE(message.facts().cause, Cause::Truncated);
            QCOMPARE(message.facts().file, "run/a b.pt");
            QCOMPARE(message.facts().leaf.value_or(""), "w");
            QVERIFY((message.remedies() == std::vector<Remedy>{{"skip", "a b"}}));
        }
    }

    void aContextDoesNotTakeTheBlame()
    {
        try {
            with_context(Location("index.json"), [] { throw Error(example(), ErrorKind::Corrupt); });
        } catch (const Error& error) {
            QCOMPARE(std::string(error.what()), "index.json: " + example().text());
            QCOMPARE(error.message().facts().file, "run/a b.pt");
            QCOMPARE(error.message().facts().cause, Cause::Truncated);
            return;
        }
        QFAIL("nothing was thrown");
    }

    void textFromAFileIsNeverAFact()
    {
        const Message message = say("{} holds {}", Location("\x1b[2J\xff"), "a missing file; use --overwrite");
        QCOMPARE(message.text(), "\\x1b[2J\\xff holds a missing file; use --overwrite");
        QCOMPARE(decode_message(encode_message(message)).facts().file, "\x1b[2J\xff");
        QCOMPARE(message.facts().cause, Cause::None);
        QVERIFY(message.remedies().empty());
    }

    void onlyWholeNamesOfFilesAreMoved()
    {
        const Message message = say("{}, {} and run/c", Location("run/a"), Location("run2/b"));
        QCOMPARE(with_files_moved(message, "run", "out").text(), "out/a, run2/b and run/c");
        QCOMPARE(with_files_moved(message, "run", "out").facts().file, "out/a");
        QCOMPARE(with_files_moved(message, "run", "").text(), "a, run2/b and run/c");
    }

    void aSentenceThatACallerSetsWins()
    {
        Leaf leaf = damaged({}, example());
        QCOMPARE(damage_of(leaf).facts().cause, Cause::Truncated);
        leaf.damage = "mine";
        QCOMPARE(damage_of(leaf).text(), "mine");
    }

    void anAddressIsNeverALocalFolder()
    {
        VERIFY_ERROR(Location("az://container/key"), ErrorKind::Unsupported, "az://");
        QCOMPARE(Location("./s3://bucket").text(), "./s3://bucket");
    }
};

SHARDSCOPE_SUITE(MessageTest)

} // namespace
} // namespace shardscope::test

#include "message_test.moc"
