"""Reading only a window of time.

A `survey` of the files turns what the user asked for (`bounds`) into a window. `windowed` then passes over what the
`stamps` show to be outside it, by `seeking` where it can. All that only saves time: the readers make the exact cut.
"""
