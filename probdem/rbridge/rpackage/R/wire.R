# The wire format: serialized lists of plain vectors, with strings in UTF-8. See also wire.py.
# Python decodes a vector of length one as a scalar, so numeric data is sent as a matrix and
# character vectors as lists.

encode_message <- function(message) serialize(message, NULL, version = 2)

# Converts from each string's declared encoding, or else the locale's. An invalid byte becomes <xx>.
encode_utf8 <- function(strings) iconv(strings, to = "UTF-8", sub = "byte")

pack_numbers <- function(values) matrix(as.double(values), ncol = 1)

pack_strings <- function(values) as.list(encode_utf8(as.character(values)))
