"""`memscope pages`: which of a program's objects and pages matter, and a placement for them."""
