"""CSV, TSV and XLSX files: series, incidents and business records."""
