#include "core/formats/memory_source.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QComboBox>
#include <QHeaderView>
#include <QInputDialog>
#include <QListWidget>
#include <QMenu>
#include <QPlainTextEdit>

#include <array>

namespace shardscope::test {
namespace {

/// `head`, and five layers of `attn` and `mlp`, each a float32[4, 2].
SourcePtr five_layers()
{
    static constexpr std::array<float, 8> numbers{};
    CheckpointBuilder builder;
    builder.tensor("head", {DType::Float32, {4, 2}}, std::as_bytes(std::span(numbers)));
    for (int layer = 0; layer < 5; ++layer) {
        for (const char* part : {".attn", ".mlp"}) {
            builder.tensor("net.layers." + std::to_string(layer) + part, {DType::Float32, {4, 2}},
                           std::as_bytes(std::span(numbers)));
        }
    }
    return builder.build();
}

desktop::Document& document_behind(const Driver& user)
{
    return user.window.findChild<desktop::OutlineModel*>()->document();
}

void click_handle(const Driver& user, const QString& row)
{
    QTest::mouseClick(user.tree()->viewport(), Qt::LeftButton, {}, user.tree()->handle_rect(user.row(row)).center());
    settle();
}

QStringList listed_phrases(const Driver& user)
{
    const auto* list = user.find<QListWidget>("rule_list");
    QStringList phrases;
    for (int row = 0; row < list->count(); ++row) {
        phrases << list->item(row)->text();
    }
    return phrases;
}

class FoldingTest : public QObject {
    Q_OBJECT

private slots:
    void a_tick_in_a_fold_is_one_rule_for_every_layer()
    {
        Driver user;
        user.open(five_layers());
        user.click_box("mlp");
        QCOMPARE(user.rows(), (QStringList{"[x] head", "[-] net.layers", "  [-] layers 0–4", "    [x] attn",
                                           "    [ ] mlp Placeholder"}));
        QVERIFY(document_behind(user).recipe().marks == (std::vector<Mark>{{Mark::Action::Skip, "net.layers.*.mlp"}}));
        QCOMPARE(user.row("layers 0–4").siblingAtColumn(static_cast<int>(Column::Size)).data(), "each 64 B");
    }

    void a_fold_opens_and_closes_around_the_odd_one_out()
    {
        Driver user;
        user.open(five_layers());
        click_handle(user, "layers 0–4");
        QCOMPARE(user.rows().size(), 2 + (5 * 3));
        user.click_box("2");
        click_handle(user, "0");
        QCOMPARE(user.rows().filter(QRegularExpression("^  \\[")),
                 (QStringList{"  [x] layers 0–1, 3–4", "  [ ] 2 Placeholder"}));
        user.click_menu("mlp", {"Untick in every layer"});
        QCOMPARE(user.rows().filter("[x] mlp"), QStringList());
    }

    void going_to_a_hidden_node_sets_its_layer_apart()
    {
        Driver user;
        user.open(five_layers());
        for (const char* path : {"net.layers.3.mlp", "net.layers.0.attn"}) {
            const NodeId node = document_behind(user).outline().find(path).value();
            user.tree()->reveal(node);
            settle();
            QCOMPARE(desktop::OutlineModel::node_at(user.tree()->currentIndex()), node);
            QVERIFY(user.tree()->isExpanded(user.tree()->currentIndex().parent()));
        }
        QVERIFY(user.row("layers 1–4").isValid());
    }

    void rules_are_clicked_edited_moved_and_removed()
    {
        Driver user;
        user.open(five_layers());
        user.click_menu("net.layers", {"Cast to", "bfloat16"});
        user.click_menu("mlp", {"Cast to", "float16"});
        user.click_menu("attn", {"Rename…"});
        user.window.findChild<QInputDialog*>()->setTextValue("mixer");
        user.window.findChild<QInputDialog*>()->accept();
        settle();
        user.click_menu("net.layers", {"Make root"});
        QCOMPARE(user.rows().first(), "[x] head Skipped");
        user.press(Qt::Key_P, Qt::AltModifier);
        QVERIFY(user.label("verdict").startsWith("✓"));
        QCOMPARE(listed_phrases(user),
                 (QStringList{"Make net.layers the root", "Rename *.attn to mixer", "Cast net.layers to bfloat16",
                              "Cast net.layers.*.mlp to float16"}));

        user.click("remove_rule");
        QCOMPARE(user.rows().first(), "[x] head");
        QCOMPARE(listed_phrases(user).first(), "Rename net.layers.*.attn to mixer");
        QVERIFY(user.label("verdict").startsWith("✓"));
        user.click("remove_rule");
        user.click("lower_rule");
        user.click("edit_rule");
        user.find<QComboBox>("rule_setting")->setEditText("float17");
        user.click("apply_rule");
        QVERIFY(user.label("rule_fault").contains("float17"));
        user.find<QComboBox>("rule_setting")->setEditText("float32");
        user.click("apply_rule");
        QVERIFY(document_behind(user).settings().casts ==
                (std::vector<CastRule>{{"net.layers.*.mlp", DType::Float16}, {"net.layers", DType::Float32}}));
        QCOMPARE(user.find<QPlainTextEdit>("rules")->toPlainText(),
                 "cast net.layers.*.mlp=float16\ncast net.layers=float32");
    }

    void dtype_and_shape_fit_and_a_button_chooses_columns()
    {
        Driver user;
        user.open(five_layers());
        user.tree()->setFixedWidth(560);
        settle();
        for (const Column column : {Column::Type, Column::Extent, Column::Size}) {
            QVERIFY(!user.tree()->isColumnHidden(static_cast<int>(column)));
        }
        QVERIFY(user.tree()->header()->length() <= 560);
        user.click("columns");
        user.find<QMenu>()->actions().first()->trigger();
        user.find<QMenu>()->close();
        QVERIFY(user.tree()->isColumnHidden(static_cast<int>(Column::Type)));
    }
};

SHARDSCOPE_SUITE(FoldingTest)

} // namespace
} // namespace shardscope::test

#include "folding_test.moc"
