"""The overview in Prometheus' text format, for node_exporter's textfile collector or a Pushgateway."""

from collections.abc import Iterator, Sequence

from evalsteps.reports.overview.lines import WORDS
from evalsteps.result.standing import Standing

_GAUGES = {
    "audit_status": "1 for how the audit stands now, and 0 for each other status.",
    "audit_last_run_timestamp_seconds": "When its latest run was made.",
    "gate_breached": "1 if the gate is breached in any slice, also if that is waived.",
    "gate_waived": "1 if a waiver covers the gate's worst breach.",
    "gate_value": "The gate's figure in its worst slice.",
    "metric": "The model's figure over all rows.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(standings: Sequence[Standing]) -> str:
    """Two audits of one name would repeat a series, so each also has its config's file as a label."""
    lines: dict[str, list[str]] = {gauge: [] for gauge in _GAUGES}
    for standing in standings:
        for gauge, labels, value in _samples(standing):
            labels = {"audit": standing.name, "config": standing.config} | labels
            pairs = ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in labels.items())
            lines[gauge].append(f"evalsteps_{gauge}{{{pairs}}} {value!r}\n")
    return "".join(
        f"# HELP evalsteps_{gauge} {_GAUGES[gauge]}\n# TYPE evalsteps_{gauge} gauge\n{''.join(samples)}"
        for gauge, samples in lines.items()
        if samples
    )


def _samples(standing: Standing) -> Iterator[tuple[str, dict[str, str], float]]:
    for mark in WORDS:
        yield "audit_status", {"status": mark}, int(mark == standing.mark)
    if standing.run is None:
        return
    yield "audit_last_run_timestamp_seconds", {}, standing.run.time.timestamp()
    for gate in standing.run.gates:
        labels = {"gate": gate.name, "severity": gate.severity}
        yield "gate_breached", labels, int(gate.is_breach)
        yield "gate_waived", labels, int(gate.waived_until is not None)
        if gate.value is not None:
            yield "gate_value", labels, gate.value
    for name, figure in standing.run.metrics.items():
        if figure.value is not None:
            yield "metric", {"metric": name}, figure.value
