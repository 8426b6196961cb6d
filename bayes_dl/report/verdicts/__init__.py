"""What the tables show, decided once and kept as data. `report.wording` makes the sentences."""
