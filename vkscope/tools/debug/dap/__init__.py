"""The editors' front end: the Debug Adapter Protocol, as the debugger's own requests.

`wire` frames messages. `adapter` holds the session, with `breakpoints` for what the editor has set,
`inspection` for what it asks at a stop, and `sources` for the files that it shows.
"""
