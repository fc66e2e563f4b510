"""Questions, records and answers, and the files that hold them."""
