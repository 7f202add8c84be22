#pragma once

#include "gui/desktop/base/preferences.hpp"
#include "gui/desktop/jobs/job_dialog.hpp"

#include <QMainWindow>
#include <QTimer>

#include <list>

class QComboBox;
class QVBoxLayout;

namespace shardscope {
struct Intent;
}

namespace shardscope::desktop {

class Banner;
class DocumentPage;
class ElidedLabel;
class JobList;
class SourceBar;

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    MainWindow();
    ~MainWindow() override;

    /// Returns at once. If opening fails, a banner says why and what was open stays open.
    void open(const QString& typed);
    /// `load` runs off the GUI thread.
    void open(const QString& name, std::function<SourcePtr()> load);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    struct Actions {
        QAction* open_file = nullptr;
        QAction* open_folder = nullptr;
        QAction* open_address = nullptr;
        QAction* stop_opening = nullptr;
        QAction* open_demo = nullptr;
        QAction* join_ranks = nullptr;
        QAction* restore = nullptr;
        QAction* reshard = nullptr;
        QAction* convert = nullptr;
        QAction* copy_command = nullptr;
        QAction* copy_python = nullptr;
        QAction* undo = nullptr;
        QAction* redo = nullptr;
        QAction* saved_layout = nullptr;
        QAction* scan = nullptr;
        QAction* verify = nullptr;
        QAction* skip_damaged = nullptr;
        QMenu* open = nullptr;
        QMenu* presets = nullptr;
        QList<QAction*> intents;
        QList<QAction*> need_document;
    };

    // In main_window_menus.cpp.
    void add_file_menu();
    void add_edit_menu();
    void add_jobs_menu();
    void add_view_menu();
    void add_inspect_menu();
    void add_help_menu();
    void update_actions();

    QWidget* make_header();
    void open_demo();
    /// `recipe_file`, unless empty, is loaded into the new document.
    void start_opening(const QString& name, std::function<OpenCheckpointPtr()> load, const QString& recipe_file = {});
    void stop_opening();
    void open_pasted();
    void open_step(int step);
    void ask_for_merge();
    void join_ranks(const std::vector<MergeRule>& rules, const QString& recipe_file);
    void show_document(OpenCheckpointPtr opened);
    void show_whereabouts();
    void notice(const QString& sentence);

    // In main_window_jobs.cpp.
    QLayout* make_job_buttons();
    void ask_for_job(JobDialog::Kind kind);
    void ask_for_intent(const Intent& intent);
    void take_orders(OrderButtons* buttons);
    void start_job(const JobOrder& order);
    void save_recipe_as(const Recipe& recipe, const QString& file);
    void copy_command();
    void copy_python();
    [[nodiscard]] QString suggested_destination(bool reshards) const;

    Preferences preferences_;
    Actions actions_;
    QVBoxLayout* column_ = nullptr;
    QWidget* header_ = nullptr;
    ElidedLabel* title_;
    QComboBox* steps_ = nullptr;
    SourceBar* source_bar_ = nullptr;
    ElidedLabel* headline_;
    ElidedLabel* notice_;
    QTimer notice_timer_;
    Banner* banner_;
    JobList* jobs_;
    QWidget* welcome_ = nullptr;
    /// The page refers to the document, so it is declared after it and goes first.
    std::unique_ptr<Document> document_;
    std::unique_ptr<DocumentPage> page_;
    LatestRequest opening_{LatestRequest::Overlap::Allow};
    std::list<LatestRequest> saves_;
};

} // namespace shardscope::desktop
