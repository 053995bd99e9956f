"""Who runs the rows: threads over one table, batches of small fits, streams and clusters."""
