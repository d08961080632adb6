"""Exports of a fit as files and text. Only the report loads Qt, through `regdesk.plotting`."""
