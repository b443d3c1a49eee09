"""The record of what each import and bulk action changed, and undo."""
