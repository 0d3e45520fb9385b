"""Words in a column's name. They only break ties that its contents leave. A single letter counts as a whole name."""

LABEL = (
    r"^y$|\b(label|target|truth|true|actual|obs|observed|outcome|class|churn(ed)?|fraud|default(ed)?|left|exited|gt)\b"
)
# A feature may be called `default`, `class` or `fraud_reports`, and hardly one of these.
ONLY_A_LABEL = r"^(is |has )?((y|label|target|truth|true|actual|obs|observed|outcome|gt|churn(ed)?|fraud|exited) ?)+$"
SCORE = r"^[ps]$|\b(score|prob|proba|probability|propensity|risk|likelihood|confidence|logits?)\b"
PREDICTION = r"^(p|yhat)$|\b(pred|predict|prediction|predicted|hat|estimate|forecast|fitted|decision)\b"
OUTPUT_WORDS = (
    *("y", "s", "p", "hat", "yhat", "model", "raw", "output", "pred", "predict", "prediction", "predicted", "fitted"),
    *("forecast", "decision", "score", "scored", "prob", "proba", "probability", "logit", "label", "class", "value"),
)
ONLY_AN_OUTPUT = rf"^(?=.*({SCORE}|{PREDICTION}|output)) ?(({'|'.join(OUTPUT_WORDS)}) ?)+$"
BOUND = r"\b(lower|upper|low|high|min|max|std|sd|se|err|error)\b"
OLDER = r"\b(champion|old|previous|last|baseline|prod|current)\b"
COSTS = {
    "tp": r"\b(tp|true positives?)\b",
    "fp": r"\b(fp|false positives?)\b",
    "fn": r"\b(fn|false negatives?)\b",
    "tn": r"\b(tn|true negatives?)\b",
}
VALUE = r"\b(clv|ltv|value|revenue|fees?|charges?|mrr|arr|margin)\b"
ID = r"\b(id|uuid|key|customer|user|account)$|^id\b"
PERSON = r"\b(customer|user|account)\b"
ARM = r"\b(arm|treat|treated|treatment)\b"
# Words in a cell.
YES = ("1", "true", "t", "yes", "y", "positive", "pos", "churn", "churned", "left", "fraud", "default", "bad", "spam")
NO = ("0", "false", "no")
CONTROL = r"control|hold ?out|placebo|no[ _-]\w.*"
