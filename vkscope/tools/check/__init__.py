"""The checker: an ordinary plugin, with one module for each kind of finding.

A batch runs in lockstep and commands run one at a time, which hides every race. So no verdict
rests on the order in which things happened here, only on what the application did to order them.
Where that cannot be followed exactly, the doubt goes to the application.
"""
