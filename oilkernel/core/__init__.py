"""Utilities shared by every stage: errors, options, validation, calendars, resampling and threading."""
