#pragma once

#include "core/view/tree/details.hpp"

#include <QTextEdit>

namespace shardscope::desktop {

/// Sections of facts as text that can be selected. None of it is ever read as markup.
class DetailsView : public QTextEdit {
public:
    explicit DetailsView(const QString& accessible_name);

    void show_sections(std::vector<DetailSection> sections);

protected:
    void changeEvent(QEvent* event) override;

private:
    void write();

    std::vector<DetailSection> sections_;
};

} // namespace shardscope::desktop
