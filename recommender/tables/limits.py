"""Size limits of input files. docs/importing.md lists them."""

MB = 1_000_000
MAX_FILE_BYTES = 1000 * MB
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
MAX_RECORD_CHARACTERS = 1 * MB
MAX_NESTING_DEPTH = 20
# A sheet cannot be streamed: it is loaded into memory whole, blank cells included.
MAX_UNPACKED_BYTES = 200 * MB
MAX_SHEET_CELLS = 6_000_000
MAX_ROWS_ABOVE_HEADER = 50
