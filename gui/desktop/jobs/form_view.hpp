#pragma once

#include "core/view/form.hpp"
#include "gui/desktop/base/file_chooser.hpp"

#include <QWidget>

#include <string>
#include <vector>

namespace shardscope::desktop {

/// Draws any form. Each control has the name of its field.
class FormView : public QWidget {
    Q_OBJECT

public:
    FormView();

    /// Keeps the controls, and so the cursor, unless the fields differ in more than their values and notes.
    void show_fields(const std::vector<FormField>& fields);

signals:
    void edited(const std::string& name, const std::string& value);

private:
    void rebuild();
    QWidget* make_control(const FormField& field);
    QWidget* make_browse_button(const FormField& field, Choose what);

    std::vector<FormField> fields_;
    /// As `fields_`.
    std::vector<QWidget*> controls_;
    QWidget* sheet_ = nullptr;
};

} // namespace shardscope::desktop
