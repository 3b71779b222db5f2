"""How results are kept and shown: the folder of a run, files of tensors, and tables."""
