"""The menus and the toolbar."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QPushButton, QWidget

from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.gui import style
from regdesk.gui.document_controller import DocumentController
from regdesk.gui.help_dialogs import AboutDialog, UserGuideDialog, show_singleton_dialog
from regdesk.gui.session import Session
from regdesk.gui.widgets import create_button, create_hbox, escape_menu_text
lazy from regdesk.gui.export_controller import ExportController
lazy from regdesk.gui.model_pinning import pin_current_model
lazy from regdesk.gui.table_reloader import TableReloader

StandardKey = QKeySequence.StandardKey
LEFT_TOOLBAR_TOOLTIPS = frozendict(
    {
        "Open…": "Open a table or a project.",
        "Save": "Save the table, the settings and the pinned models as a project.",
        "Undo": "Undo the last change.",
        "Redo": "Redo the last undone change.",
    }
)
RIGHT_TOOLBAR_TOOLTIPS = frozendict(
    {
        "Pin model": "Keep this model to compare with others.",
        "Score new rows…": "Predict the rows of another file with this model.",
    }
)


class WindowActions:
    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        document_controller: DocumentController,
        cancel_task: Callable[[], None],
    ) -> None:
        self.window = window
        self.session = session
        self.document_controller = document_controller
        self.actions_by_name: dict[str, QAction] = {}
        self._enabled_predicates: dict[QAction | QPushButton, Callable[[], bool]] = {}
        self.export_menu = QMenu("&Export", window)
        menu_bar = window.menuBar()
        self._populate_file_menu(menu_bar.addMenu("&File"))
        self._populate_edit_menu(menu_bar.addMenu("&Edit"), cancel_task)
        self._populate_model_menu(menu_bar.addMenu("&Model"))
        self._populate_view_menu(menu_bar.addMenu("&View"))
        self._populate_help_menu(menu_bar.addMenu("&Help"))

        self.export_button = create_button(
            "Export", "Export the model: θ, code, a workbook or a report.", style_class="primary"
        )
        self.export_button.setMenu(self.export_menu)
        self._enabled_predicates[self.export_button] = self._has_model
        self._enabled_predicates[self.export_menu.menuAction()] = self._has_model
        self._add_toolbar()

        session.state_changed.connect(self.update_action_states)
        session.result_changed.connect(self.update_action_states)
        session.undo_stack.indexChanged.connect(self.update_action_states)
        self.update_action_states()

    def add_export_actions(self) -> None:
        """Populate the Export menu. Call this after `import_deferred_modules`."""
        self.export_controller = ExportController(self.window, self.session)
        self.export_controller.populate_menu(self.export_menu)
        for action in self.export_menu.actions():
            self._enabled_predicates[action] = self._has_model
        self.update_action_states()

    def update_action_states(self, *_: object) -> None:
        for control, is_enabled in self._enabled_predicates.items():
            control.setEnabled(is_enabled())
        undo_stack = self.session.undo_stack
        self.actions_by_name["Undo"].setText(f"&Undo {undo_stack.undoText()}".strip())
        self.actions_by_name["Redo"].setText(f"&Redo {undo_stack.redoText()}".strip())

    def _has_table(self) -> bool:
        return self.session.state.loaded_table is not None

    def _has_source_file(self) -> bool:
        loaded_table = self.session.state.loaded_table
        return loaded_table is not None and bool(loaded_table.source and loaded_table.table.path)

    def _has_model(self) -> bool:
        return self.session.config is not None and self.session.fit_error is None

    def _populate_file_menu(self, menu: QMenu) -> None:
        controller = self.document_controller
        add_action = partial(self._add_action, menu)
        add_action("&Open…", controller.prompt_open_file, StandardKey.Open)
        recent_menu = menu.addMenu("Open &recent")
        recent_menu.aboutToShow.connect(partial(self._populate_recent_menu, recent_menu))
        example_menu = menu.addMenu("Open e&xample")
        for example in EXAMPLE_DATASETS.values():
            self._add_action(example_menu, example.title, partial(controller.open_example, example))
        add_action("Re&load from disk", self._reload_table, "F5", self._has_source_file)
        menu.addSeparator()
        add_action("&Save", controller.save_project, StandardKey.Save, self._has_table)
        save_as = partial(controller.save_project, prompt_for_path=True)
        add_action("Save &as…", save_as, "Ctrl+Shift+S", self._has_table)
        menu.addMenu(self.export_menu)
        menu.addSeparator()
        add_action("&Close", controller.close_document, "Ctrl+W", self._has_table)
        add_action("&Quit", self.window.close, "Ctrl+Q")

    def _populate_edit_menu(self, menu: QMenu, cancel_task: Callable[[], None]) -> None:
        undo_stack = self.session.undo_stack
        add_action = partial(self._add_action, menu)
        add_action("&Undo", undo_stack.undo, StandardKey.Undo, undo_stack.canUndo)
        add_action("&Redo", undo_stack.redo, StandardKey.Redo, undo_stack.canRedo)
        menu.addSeparator()
        new_column = partial(self.session.profile_requested.emit, None)
        add_action("&New column", new_column, StandardKey.New, self._has_table)
        add_action(
            "&Paste cells as a new table", self.document_controller.paste_table, StandardKey.Paste
        )
        add_action("&Cancel the running work", cancel_task, "Esc")

    def _populate_model_menu(self, menu: QMenu) -> None:
        session = self.session
        add_action = partial(self._add_action, menu, is_enabled=self._has_model)
        add_action("&Best λ", partial(session.edit_config, "λ", lam="min"), "Ctrl+B")
        add_action("&Simplest λ", partial(session.edit_config, "λ", lam="1se"), "Ctrl+Shift+B")
        menu.addSeparator()
        # Lambdas, because these names are not available before the deferred imports.
        add_action("&Pin model", lambda: pin_current_model(session), "Ctrl+D")
        add_action("Score &new rows…", lambda: self.export_controller.score_new_rows(), "Ctrl+R")

    def _populate_view_menu(self, menu: QMenu) -> None:
        group = QActionGroup(menu)
        for preference in style.THEME_PREFERENCES:
            action = self._add_action(
                menu, f"&{preference} theme", partial(style.set_theme_preference, preference)
            )
            action.setCheckable(True)
            action.setChecked(preference == style.get_theme_preference())
            group.addAction(action)

    def _populate_help_menu(self, menu: QMenu) -> None:
        show_dialog = partial(show_singleton_dialog, parent=self.window)
        self._add_action(menu, "&User guide", partial(show_dialog, UserGuideDialog), "F1")
        self._add_action(menu, "&About RegDesk", partial(show_dialog, AboutDialog))

    def _populate_recent_menu(self, menu: QMenu) -> None:
        menu.clear()
        for entry in self.document_controller.list_recent_entries():
            menu.addAction(escape_menu_text(entry.title), entry.open_callback)
        if menu.isEmpty():
            menu.addAction("None yet").setEnabled(False)

    def _reload_table(self) -> None:
        TableReloader(self.session).reload_source()

    def _add_action(
        self,
        menu: QMenu,
        text: str,
        callback: Callable[[], object],
        shortcut: StandardKey | str = "",
        is_enabled: Callable[[], bool] | None = None,
    ) -> QAction:
        action = menu.addAction(text, lambda: callback())  # drops Qt's `checked` argument
        action.setShortcuts(
            shortcut if isinstance(shortcut, StandardKey) else [QKeySequence(shortcut)]
        )
        self.actions_by_name[text.replace("&", "")] = action
        if is_enabled:
            self._enabled_predicates[action] = is_enabled
        return action

    def _add_toolbar(self) -> None:
        left_buttons = [self._create_button(*item) for item in LEFT_TOOLBAR_TOOLTIPS.items()]
        right_buttons = [self._create_button(*item) for item in RIGHT_TOOLBAR_TOOLTIPS.items()]
        content = QWidget()
        content.setLayout(
            create_hbox(*left_buttons, None, *right_buttons, self.export_button, spacing=6)
        )
        toolbar = self.window.addToolBar("Tools")
        toolbar.setMovable(False)
        toolbar.toggleViewAction().setVisible(False)
        toolbar.addWidget(content)

    def _create_button(self, action_name: str, tooltip: str) -> QPushButton:
        action = self.actions_by_name[action_name]
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        button = create_button(action_name, f"{tooltip} ({shortcut})", action.trigger)
        self._enabled_predicates[button] = action.isEnabled
        return button
