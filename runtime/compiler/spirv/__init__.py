"""Reading SPIR-V: the grammar, and the structure of a module. No meaning is given here."""
