"""What other tools call our metrics. A config must use our name, and is told which that is."""

_BY_OUR_NAME = {
    "average_precision": ("pr_auc", "prauc", "auc_pr", "aucpr", "auprc", "aupr", "ap", "areaunderpr", "avg_precision"),
    "roc_auc": ("auc", "auroc", "auc_roc", "rocauc", "areaunderroc"),
    "positive_rate": ("selection_rate", "flag_rate", "approval_rate", "predicted_positive_rate"),
    "prevalence": ("base_rate",),
    "recall": ("tpr", "sensitivity", "true_positive_rate", "hit_rate"),
    "precision": ("ppv", "positive_predictive_value"),
    "specificity": ("tnr", "true_negative_rate"),
    "npv": ("negative_predictive_value",),
    "fpr": ("false_positive_rate", "fallout", "fall_out"),
    "fnr": ("false_negative_rate", "miss_rate"),
    "mcc": ("matthews_corrcoef", "matthews_correlation"),
    "kappa": ("cohen_kappa", "cohens_kappa"),
    "log_loss": ("logloss", "mlogloss", "binary_logloss", "multi_logloss", "cross_entropy"),
    "brier": ("brier_score_loss", "brier_loss"),
    "recall_at_fpr@0.01": ("tpr_at_fpr", "recall_at_fpr", "sensitivity_at_specificity"),
    "mae": ("mean_absolute_error", "l1"),
    "rmse": ("root_mean_squared_error",),
    "mape": ("mean_absolute_percentage_error",),
    "wape": ("wmape", "weighted_mape"),
    "median_absolute_error": ("medae",),
    "r2": ("r_squared", "rsquared"),
    "mean_error": ("bias",),
    "pinball@0.9": ("pinball", "pinball_loss", "mean_pinball_loss", "quantile_loss"),
}
OTHER_NAMES = {other: ours for ours, others in _BY_OUR_NAME.items() for other in others}
