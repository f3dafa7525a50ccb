"""Text, workbooks and Parquet files as tables of cells."""
