"""The standard order of the 64 response cards. The test deals them twice over."""

import numpy as np

# Each card as the piles, from 1, that it matches in colour, form and number.
_ORDER = """
    211 134 412 141 224 331 414 143 234 342 421 113 432 321 213 444
    122 343 114 341 422 233 322 413 124 312 433 144 222 131 244 121
    443 334 221 314 442 323 241 434 111 423 344 212 123 332 441 313
    232 324 411 223 142 214 431 243 132 311 133 242 424 333 112 231
"""
# (card, attribute), with piles from 0.
STANDARD_CARDS = np.array([[int(pile) - 1 for pile in card] for card in _ORDER.split()])
