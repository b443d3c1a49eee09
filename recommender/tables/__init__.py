"""A reader of CSV, XLSX, JSON and XML tables, with column-wise number and date parsing.

The entry points are `table.read_table` and `table.read_records`.
"""
