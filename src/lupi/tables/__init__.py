"""Tables as people save them.

`sources` opens any form as batches of cells. For a text file or a sheet, `header` and `layout` find
the table among its rows. `training` gives the columns their roles, and `new_rows` reads later
tables as the training table was read. What a column's cells mean is decided in `lupi.columns`.
"""
