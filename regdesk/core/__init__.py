"""The numerical core. It works on arrays, and imports neither pandas nor Qt.

Shapes are written with m rows, n terms, L values of λ, S splits, P partitions and C outputs (one,
or one for each class of a multinomial model). θ has n + 1 entries, the intercept first. Rows lie
along the last axis, so X is stored as (n, m). z = θᵀx + offset is the linear predictor.
"""
