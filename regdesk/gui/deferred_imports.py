"""Imports NumPy, pandas and SciPy on a worker. Importing them first delays the window by 0.4 s."""

lazy import threadpoolctl

lazy from regdesk.gui import export_controller, worker_tasks, workspace


def import_deferred_modules() -> None:
    """Resolve the lazy imports above. The first call takes a second, so make it on a worker."""
    _ = workspace, export_controller, worker_tasks, threadpoolctl
