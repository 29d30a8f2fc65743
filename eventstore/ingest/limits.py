"""The limits on input, all far above real use. docs/evidence.md states them."""

MEGABYTE = 2**20

LINE_BYTES = 16 * MEGABYTE
DOCUMENT_BYTES = 512 * MEGABYTE
YAML_BYTES = 128 * MEGABYTE
DOCUMENT_DEPTH = 100
ARCHIVE_NESTING = 4
ARCHIVE_MEMBERS = 10_000
# A flood of one line shrinks about 300 times under gzip; zeros shrink 1,000 times and more.
EXPANSION_RATIO = 900
EXPANSION_ALLOWANCE_BYTES = 256 * MEGABYTE
# A document is parsed whole, at several times its size, so it may expand far less. Real ones shrink up to 60 times.
DOCUMENT_RATIO = 100
DOCUMENT_ALLOWANCE_BYTES = 32 * MEGABYTE
# Each value costs up to 200 bytes once it is parsed. Dumps and lists spend more than 15 bytes of text on one.
DENSE_VALUES = 2_000_000
DENSE_BYTES_PER_VALUE = 8
