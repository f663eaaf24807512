"""How a policy and its arms are laid out for the kernels."""

KIND, SIGN, LIMITED, FIRST, SECOND, LOWEST, HIGHEST, WHOLE, SETTINGS = range(9)
"""Places in a `rule`. FIRST and SECOND are the policy's own; the last three say which rewards are allowed."""

GIVEN, THOMPSON, BAYES_UCB, LIN_UCB, GREEDY, UCB1, UCB_V, KL_UCB, UNIFORM, EXP3 = range(10)
"""Kinds of rule. GIVEN takes weights that were worked out from the whole posterior."""

ACTIVE, FLOOR, CAP, LOSS, SCORE, SHARE, FREE, BOARD_FIELDS = range(8)
"""Fields of a `board`, by arm. LOSS is Exp3's memory, and those after it are working space."""
