"""The pf.conf parser. Use it through `p4pf.compiler.load`.

It is a hand-written recursive descent rather than a generated parser, for three reasons. Macros are
replaced as text while the line is read, with values set by earlier lines. The reserved words depend on
the dialect. And every error must name its cause and let parsing go on at the next statement, which a
function for each construct does directly.
"""
