"""From the parts that readers give to one dataset: the filter, repeated columns, elements of lists, decimal marks."""
