"""Words in a column's name. They only break ties that its contents leave. A single letter counts as a whole name."""

LABEL = (
    r"^y$|\b(label|target|truth|true|actual|obs|observed|outcome|class|churn(ed)?|fraud|default(ed)?|left|exited|gt)\b"
)
SCORE = r"^[ps]$|\b(score|prob|proba|probability|propensity|risk|likelihood|confidence)\b"
PREDICTION = r"^(p|yhat)$|\b(pred|predict|prediction|predicted|hat|estimate|forecast|fitted|decision)\b"
ONLY_AN_OUTPUT = r"^(s|p|yhat|((y|model|raw|pred|prediction|predicted|decision|score) ?)+)$"
OLDER = r"\b(champion|old|previous|last|baseline|prod|current)\b"
COSTS = {
    "tp": r"\b(tp|true positives?)\b",
    "fp": r"\b(fp|false positives?)\b",
    "fn": r"\b(fn|false negatives?)\b",
    "tn": r"\b(tn|true negatives?)\b",
}
VALUE = r"\b(clv|ltv|value|revenue|fees?|charges?|mrr|arr|margin)\b"
ID = r"\b(id|uuid|key|customer|user|account)$|^id\b"
ARM = r"\b(arm|treat|treated|treatment)\b"
# Words in a cell.
YES = ("1", "true", "t", "yes", "y", "positive", "pos", "churn", "churned", "left", "fraud", "default", "bad", "spam")
NO = ("0", "false", "no")
CONTROL = r"control|hold ?out|placebo|no[ _-]\w.*"
