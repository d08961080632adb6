"""The context menu of a column: its transforms, type and name."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import COLUMN_TYPES, ColumnType
from regdesk.config.stages import MAX_DEGREE
from regdesk.features.term_constraints import find_bounds_conflict
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.panels.bounds_dialog import BoundsDialog
from regdesk.gui.prepare.formula_columns import remove_formula_column
from regdesk.gui.session import Session
from regdesk.gui.table_reloader import TableReloader
from regdesk.gui.widgets import prompt_new_name


def create_column_menu(parent: QWidget, session: Session, column_name: str) -> QMenu:
    loaded_table, config = session.state.loaded_table, session.config
    assert loaded_table
    current_type = session.column_types[column_name]
    reloader = TableReloader(session)
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if config and column_name != config.target:
        _add_transform_actions(menu, session, config, column_name, current_type)
        menu.addSeparator()
        _add_constraint_actions(menu, session, config, column_name)
        menu.addSeparator()
    if column_name in session.editable_config.derive:
        menu.addAction("Edit formula", partial(session.profile_requested.emit, column_name))
        menu.addAction("Remove column", partial(remove_formula_column, session, column_name))
    if column_name not in loaded_table.column_types:
        return menu
    type_menu = menu.addMenu(OPTION_LABELS["kinds"])
    for column_type in COLUMN_TYPES:
        set_type = partial(reloader.set_column_type, column_name, column_type)
        is_current = column_type == current_type
        _add_checkable_action(type_menu, column_type.capitalize(), is_current, set_type)

    def rename_column() -> None:
        if new_name := prompt_new_name(parent, column_name):
            reloader.rename_column(column_name, new_name)

    menu.addAction(f"{OPTION_LABELS['rename']}…", rename_column)
    return menu


def _add_transform_actions(
    menu: QMenu, session: Session, config: FitConfig, column_name: str, column_type: ColumnType
) -> None:
    def add_toggle_action(text: str, field_name: str, is_enabled: bool) -> None:
        """Add an action that toggles the column's membership in the list `field_name`."""
        names = getattr(config, field_name) or ()
        other_names = tuple(name for name in names if name != column_name)
        is_checked = column_name in names
        toggled_names = other_names if is_checked else (*other_names, column_name)
        toggle_column = partial(session.edit_config, text, False, **{field_name: toggled_names})
        _add_checkable_action(menu, text, is_checked, toggle_column, is_enabled)

    def set_degree(degree: int | None) -> None:
        degrees = {name: value for name, value in config.degrees.items() if name != column_name}
        if degree is not None:
            degrees[column_name] = degree
        session.edit_config(OPTION_LABELS["degrees"], degrees=degrees)

    is_numeric = column_type in ("number", "date")
    degree_menu = menu.addMenu(OPTION_LABELS["degrees"])
    degree_menu.setEnabled(is_numeric)
    for degree in (None, *range(1, MAX_DEGREE + 1)):
        text = f"Same as {OPTION_LABELS['degree']}" if degree is None else str(degree)
        is_current = config.degrees.get(column_name) == degree
        _add_checkable_action(degree_menu, text, is_current, partial(set_degree, degree))
    add_toggle_action(OPTION_LABELS["splines"], "splines", is_numeric)
    add_toggle_action(OPTION_LABELS["logs"], "logs", column_type == "number")
    if config.interactions is not True:
        add_toggle_action("Include in interactions", "interactions", True)


def _add_constraint_actions(
    menu: QMenu, session: Session, config: FitConfig, column_name: str
) -> None:
    result, parent = session.result, menu.parentWidget()
    reason = find_bounds_conflict(result.target.family) if result else None
    directions = {"increasing": config.increasing, "decreasing": config.decreasing}

    def toggle_direction(field_name: str) -> None:
        changes = {
            name: tuple(other for other in names if other != column_name)
            for name, names in directions.items()
        }
        if column_name not in directions[field_name]:
            changes[field_name] += (column_name,)
        session.edit_config(OPTION_LABELS[field_name], False, solver="auto", **changes)

    for name, names in directions.items():
        is_checked = column_name in names
        toggle = partial(toggle_direction, name)
        _add_checkable_action(
            menu, OPTION_LABELS[name], is_checked, toggle, is_checked or not reason
        )
    menu.addAction(
        f"{OPTION_LABELS['bounds']}…", lambda: BoundsDialog(parent, session, column_name).open()
    ).setEnabled(not reason)
    menu.setToolTipsVisible(bool(reason))
    for action in menu.actions()[-3:]:
        action.setToolTip(reason or "")


def _add_checkable_action(
    menu: QMenu, text: str, is_checked: bool, callback: Callable[[], None], is_enabled: bool = True
) -> None:
    action = menu.addAction(text)
    action.setCheckable(True)
    action.setChecked(is_checked)
    action.setEnabled(is_enabled)
    action.triggered.connect(lambda: callback())  # the lambda drops the `checked` argument
