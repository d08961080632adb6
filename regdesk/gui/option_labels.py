"""The label of the control for each fit and reading option.

Controls take their text from here, and `UserError.format_message(OPTION_LABELS)` cites the same
text, so an error always names a control that the user can find.
"""

OPTION_LABELS = frozendict(
    # FitConfig
    target="Predict",
    model="Type",
    positive="Counts as 1",
    log_target="Log of the target",
    weights="Row weights",
    weight_type="Weights are",
    offset="Offset",
    where="Row filter",
    excluded="Exclude row",
    drop_incomplete="Drop incomplete rows",
    keep_extremes="Use extreme values as typed",
    features="Inputs",
    degree="Curves",
    degrees="Degree",
    interactions="Interactions",
    logs="Logarithm",
    splines="Spline",
    raw_powers="Raw powers",
    scale="Scale the terms",
    validation="Validation",
    folds="Folds",
    stratify="Stratify the folds",
    fold_column="Folds from a column",
    group_column="By group",
    time_column="In time order",
    test_fraction="Test set",
    seed="Seed",
    l1_ratio="L1 ratio ρ",
    penalty_factors="Penalty factor",
    spline_factor="Spline w",
    interaction_factor="Product w",
    lambdas="λ grid",  # no control; a project file can set it
    select="Selection",
    step="Step",
    lam="λ",
    solver="Solver",
    learning_rate="Rate α",
    iterations="Iterations",
    tolerance="Tolerance",
    threshold="Threshold",
    # ReadOptions
    encoding="Encoding",
    separator="Separator",
    decimal="Decimal mark",
    header_row="Header",
    sheet="Sheet",
    missing="Missing-value codes",
    date_order="Date order",
    kinds="Read as",
    rename="Rename",
)
