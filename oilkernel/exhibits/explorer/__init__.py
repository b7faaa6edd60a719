"""The explorer: one offline HTML page. Python computes its data, and the scripts in assets/ draw it."""
