"""`memscope bundle`: one archive from which someone else redraws or repeats a run."""
