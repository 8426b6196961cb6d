"""How results are shown: the blocks that they are made of, and a renderer each for text and for HTML."""
