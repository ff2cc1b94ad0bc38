"""`memscope explain`: how much neighbours slow a program, through which channel, and what helps."""
