"""Limits on input, set well above real use."""

LINE_BYTES = 4 * 2**20
COLUMNS = 1000
MATRIX_COLUMNS = 20_000
FILES = 100_000
SOURCE_BYTES = 64 * 2**30
#: An archive may unpack to this many times its size, once it is past `UNPACKED_FREELY`.
UNPACK_RATIO = 200
UNPACKED_FREELY = 64 * 2**20
ARCHIVE_DEPTH = 2
SHEET_CELLS = 50_000_000
BROKEN_LINES = 1_000_000
ROWS = 2_000_000_000
