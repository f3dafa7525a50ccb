"""Open a file as a table, by its ending."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property

from python_calamine import CalamineError, CalamineWorkbook

from omistrata.errors import InputError, examples, suggest
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.data_frames import open_frame
from omistrata.readers.tables.frame_table import open_parquet
from omistrata.readers.tables.r_objects import R_ENDINGS, open_r_file
from omistrata.readers.tables.table import Table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.readers.tables.text_table import TextTable
from omistrata.storage import files


@dataclass
class TableFile:
    """A table that is opened once in each process. It pickles as its address, without its cells.

    Attributes
    ----------
    uri : str
    options : TableOptions
    frame : data frame, optional
        The table itself, where `uri` is only its name. It is then read in this process alone.
    """

    uri: str
    options: TableOptions
    frame: object = None

    @cached_property
    def table(self) -> Table:
        """The open table."""
        return open_table(self.uri, self.options) if self.frame is None else open_frame(self.uri, self.frame)

    def __getstate__(self) -> dict[str, object]:
        return {"uri": self.uri, "options": self.options}


def open_table(uri: str, options: TableOptions) -> Table:
    """Open a Parquet file, an R object, a workbook's sheet or delimited text, and read its header and first rows.

    Parameters
    ----------
    uri : str
    options : TableOptions

    Returns
    -------
    Table
    """
    uri = files.one_file(uri)
    if uri.lower().endswith((".parquet", ".pq")):
        return open_parquet(uri)
    if uri.lower().endswith(R_ENDINGS):
        return open_r_file(uri, options)
    if uri.lower().endswith((".xlsx", ".xlsm", ".xls", ".ods")):
        return TextTable(TextLines(uri, content=_sheet_as_text(uri, options.sheet)), options)
    return TextTable(TextLines(uri, options.encoding), options)


def _sheet_as_text(uri: str, sheet: str | None) -> bytes:
    """A sheet as tab-separated UTF-8. Without a name, the only sheet that holds a table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(files.read(uri)))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{uri} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        names = [sheet] if sheet else book.sheet_names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise InputError(f"{uri} cannot be read as a workbook: {error}. Save it again as .xlsx.") from error
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
    if len(tables) > 1:
        raise InputError(
            f"{uri} has several sheets: {examples(table.name for table in tables)}. "
            "Set `sheet` for this file in the study."
        )
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in (tables or sheets)[0].to_python(skip_empty_area=False)
    )
    return text.getvalue().encode()
