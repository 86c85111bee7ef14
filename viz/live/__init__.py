"""The op table as JavaScript, and the playground that trains a model in the page."""
