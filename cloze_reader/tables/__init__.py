"""The papers' tables. Use them through scripts/table_*.sh; see docs/tables.md."""

__all__: list[str] = []
