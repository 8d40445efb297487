"""From a file's bytes or a sheet's cells to the table among them: dialect, header and rows."""
