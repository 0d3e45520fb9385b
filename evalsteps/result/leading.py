"""The metrics that reports and trends lead with. Nothing else that shows a result asks for a metric by name."""

ROWS = "rows"
PREVALENCE = "prevalence"  # the precision of guessing
LABEL_COVERAGE = "label_coverage"  # slices can be ranked by it in every task
OF_THE_FEED = (ROWS, "age_days", LABEL_COVERAGE)  # no weak segment of the model explains a breach of these
WITHOUT_LABELS = ("positive_rate", "flip_rate", ROWS)  # lead where no figure of labels has a value

COST = "cost"
SPEND = "spend"
NET_GAIN = "net_gain"
CASH_OUT = "cash_out"
ROI = "roi"
CUSTOMERS_KEPT = "customers_kept"
CHANCE_OF_LOSS = "chance_of_loss"
SAVINGS_SHARE = "savings"
SAVINGS_AMOUNT = "savings_amount"
MEASURED_SAVINGS_AMOUNT = "measured_savings_amount"
QINI, EFFECT = "qini", "effect"
REALISED_SAVINGS_AMOUNT = "realised_savings_amount"
REALISED_CASH_OUT, REALISED_CUSTOMERS_KEPT, REALISED_ROI = (
    "realised_cash_out",
    "realised_customers_kept",
    "realised_roi",
)

OF_COLUMNS = ("psi", "missing", "unseen")  # each with a column in brackets

# Each list is in order of preference, and a result has only those of its task.
IN_TILES = {SAVINGS_AMOUNT: "Projected gain over the cheapest baseline"}
IN_REQUEST_TILES = {
    NET_GAIN: "Projected net gain",
    CASH_OUT: "Cash out, already deducted",
    ROI: "Return",
    CUSTOMERS_KEPT: "Customers kept",
}
IN_OVERVIEWS = {
    REALISED_SAVINGS_AMOUNT: "Net gain as it ran",
    MEASURED_SAVINGS_AMOUNT: "Measured net gain",
    SAVINGS_AMOUNT: "Projected saving",
}
IN_TABLES = (
    QINI,
    *("roc_auc", "average_precision", "precision", "recall", "f1", "accuracy", "balanced_accuracy"),
    *("f1_macro", "roc_auc_macro", "mcc", "log_loss", "r2", "rmse", "mae", "mape", "wape", "median_error", "mad"),
)
IN_SLICES = (SAVINGS_SHARE, "roc_auc", "balanced_accuracy", "rmse", "recall", "accuracy", "mae")
IN_TRENDS = (SAVINGS_SHARE, "roc_auc", "accuracy", "rmse")
