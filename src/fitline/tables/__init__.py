"""Files, frames and arrays become checked columns, whole or in parts."""

from fitline.tables.columns import Column, as_category, days_to_text, recode, refuse_identifier
from fitline.tables.opening import open_table
from fitline.tables.table import Table

__all__ = ["Column", "Table", "as_category", "days_to_text", "open_table", "recode", "refuse_identifier"]
