"""The stages of a run, the tasks that they meet, and the rows that they record."""
