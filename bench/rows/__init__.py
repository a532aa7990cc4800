"""One module for each family of rows, with its .tdl, .c, .ispc and .cl sources of the same name."""
