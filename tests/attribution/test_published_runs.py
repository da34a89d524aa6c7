"""Verdicts on published hardware runs."""

import qverdict


def test_a_ten_qubit_ghz_run_at_fidelity_0_59_is_noise_until_its_circuit_changes(shared_data):
    (run,) = qverdict.load_runs(shared_data / "hardware-runs" / "iqore-4edfc4da")
    assert qverdict.diagnose(run.circuit, run.counts, device=run.device).verdict == "HARDWARE_NOISE"
    changed = run.circuit.copy_empty_like()
    for item in run.circuit.data:
        if item.name == "measure" and changed.find_bit(item.qubits[0]).index == 4:
            changed.x(4)
        changed.append(item)
    diagnosis = qverdict.diagnose(changed, run.counts, device=run.device)
    assert diagnosis.verdict == "SOFTWARE_BUG"
    assert 4 in diagnosis.findings[0].qubits


def test_a_job_with_no_signal_left_is_neither_a_bug_nor_safe_to_mitigate(shared_data):
    (run,) = qverdict.load_runs(shared_data / "vendor-files" / "job-d02nmhfnjtis73cboqpg-info.json")
    for expected in (None, run.circuit):
        diagnosis = qverdict.diagnose(run.circuit, run.counts, device=run.device, expected=expected)
        assert diagnosis.verdict != "SOFTWARE_BUG"
        assert not diagnosis.safe_to_mitigate


def test_a_cleared_run_with_a_nearly_uniform_output_is_not_safe_to_mitigate(shared_data):
    (diagnosis,) = qverdict.diagnose_many([shared_data / "hardware-runs" / "rice-0eddae04"])
    assert diagnosis.logic_checked
    assert diagnosis.too_deep
    assert not diagnosis.safe_to_mitigate
