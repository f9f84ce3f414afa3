"""Every condition that is checked between a request and its write, for `make guards` to remove."""

from sentinel_executor import checks

CORE = "services/controller/sentinel_controller/core"
EXECUTOR = "services/executor/sentinel_executor"
KUBERNETES = "libs/sentinel_tools/live/kubernetes"
AUTHORITY = "libs/sentinel_runtime/authority.py"
APPROVALS, CHANGES = f"{CORE}/approvals.py", f"{KUBERNETES}/changes.py"
CHECKS, OPERATIONS = f"{EXECUTOR}/checks.py", f"{EXECUTOR}/operations.py"

_TARGET = "test_rule_03_the_target_is_the_one_that_was_approved"
_SHOWN_BY = {
    "_approved": "test_rule_03_the_request_is_approved",
    "_standing_approval_covers": "test_rule_03_a_standing_approval_still_covers_it",
    "_still_true": "test_rule_03_an_approved_update_is_not_sent_once_it_is_untrue",
    "_same_backend": "test_rule_03_an_approval_made_in_replay_does_not_go_live",
    "_configured": "test_rule_03_the_namespace_is_still_configured",
    **dict.fromkeys(("_open_to_change", "_same_object", "_same_starting_point"), _TARGET),
}
_EVERYTHING = "test_rule_03_the_executor_rechecks_everything"

# By the test that must fail: the file, the guard, and what stands in its place.
_CONDITIONS = {
    _EVERYTHING: [
        (OPERATIONS, "held or checks.target_changed(action, target)", "held"),
        (OPERATIONS, "credentials.holds(connection, decision.approver, Role.APPROVER, now)", "1"),
        (CHECKS, "authority.approvals_needed(claim.policy, claim.action)", "1"),
        (AUTHORITY, "allowed and person not in rule.approvers", "False"),
    ],
    "test_each_condition_of_authority_refuses": [
        (CHECKS, "claim.request.approvals_needed, ", "1, "),
        (CHECKS, " if decision.approved}", "}"),
        (CHECKS, "standing.granted_by not in authority.owners(", "False and authority.owners("),
        (CHECKS, "authority.standing_denial(standing, claim.request, claim.now)", "None"),
        (CHECKS, "claim.investigation.cancelled", "False"),
        (CHECKS, "not claim.investigation.active", "False"),
        (AUTHORITY, "needed not in roles", "False"),
        (AUTHORITY, "standing.revoked or ", ""),
        (AUTHORITY, " or now >= standing.expires_at", ""),
        (AUTHORITY, "action.risk is not Risk.LOW or ", ""),
        (AUTHORITY, " or request.approvals_needed > 1", ""),
        (AUTHORITY, "len(action.steps) > 1 or ", ""),
        (AUTHORITY, " or request.proposed_by", ""),
        (AUTHORITY, "not named or ", ""),
        (AUTHORITY, '("environment", ', "("),
        (AUTHORITY, '"runbook", ', ""),
        (AUTHORITY, ', "runbook_revision")', ")"),
        (AUTHORITY, " or value > most", ""),
        (AUTHORITY, ">= standing.max_uses_per_hour", "< 0"),
    ],
    "test_a_fact_that_was_not_read_is_not_taken_as_approved": [
        (CHECKS, "in (None, found):", "in (None, found) or not found:"),
        (CHECKS, ', ("from_region", "region"))', ",)"),
    ],
    "test_rule_03_a_plan_is_checked_whole_before_its_first_step": [
        (OPERATIONS, "refusal is None and main:", "False:"),
        (AUTHORITY, "approvals for step in action.steps)", "approvals for step in [action])"),
        (AUTHORITY, "  for step in action.steps\n    )", "  for step in [action]\n    )"),
    ],
    "test_an_approval_covers_one_operation": [
        (OPERATIONS, " or operation.id != request.operation_id", ""),
    ],
    "test_a_resend_is_checked_again": [
        (OPERATIONS, "_lacks_authority(connection, desk, operation, now)\n        a", "None; a"),
        (OPERATIONS, "authorized and target:", "False:"),
        (f"{EXECUTOR}/outcomes.py", " and refusal is None", ""),
        (f"{EXECUTOR}/outcomes.py", " and authorized", ""),
    ],
    "test_an_executor_that_was_held_up_after_its_check_does_not_send": [
        (OPERATIONS, "clock.now() > outcomes.send_by(operation)", "False"),
    ],
    "test_an_answer_counts_only_for_what_was_read": [
        (APPROVALS, "given.answer.digest != asked.digest", "False"),
        (APPROVALS, "asked.action.mitigates and not state.active", "False"),
        (f"{CORE}/decide.py", "not caller.role.includes(needed)", "False"),
        (f"{CORE}/decide.py", "last.seq > asked.seen", "False"),
        (
            f"{CORE}/roles.py",
            "state, _offer(turn)\n    if caller != offer.to:",
            "state, _offer(turn)\n    if 0:",
        ),
        (f"{CORE}/roles.py", "command.digest != offer.snapshot.digest", "False"),
    ],
    "test_rule_02_where_policy_names_owners_only_they_count": [
        (APPROVALS, "authority.denial(turn.policy, state, asked.action, person)", "None"),
    ],
    "test_rule_02_a_running_controller_needs_no_bus_to_notice": [
        (f"{CORE}/restore.py", "approvals.withdraw_all(turn, reason)", "pass"),
    ],
    "test_with_no_one_on_call_reading_goes_on_and_approval_waits": [
        (APPROVALS, "state.commander is None", "False"),
    ],
    "test_two_people_must_be_two": [
        (APPROVALS, "decision.approver == person", "False"),
        (APPROVALS, "len(asked.decisions) >= asked.approvals_needed", "True"),
    ],
    "test_a_revoked_approval_does_not_count_towards_two": [
        (APPROVALS, " if given.approver not in people", ""),
    ],
    "test_the_controller_holds_a_standing_approval_to_its_terms": [
        (APPROVALS, "asked in turn.state.pending\n", "True\n"),
        (APPROVALS, "and turn.state.commander\n", "\n"),
        (APPROVALS, "authority.standing_denial(standing, asked, turn.now)", "None"),
        (APPROVALS, "standing.granted_by in authority.owners(", "None is not authority.owners("),
        (APPROVALS, "standing.granted_by) is None", "standing.granted_by) != 0"),
    ],
    "test_rule_01_the_snapshot_digests_material_facts_only": [
        (APPROVALS, "digest(now) != asked.digest", "False"),
    ],
    "test_an_update_lapses_with_the_situation_that_it_describes": [
        (APPROVALS, "state.overtaken(asked)", "False"),
    ],
    "test_a_request_lapses_once_all_is_well_and_returns_with_the_alert": [
        (f"{CORE}/proposals.py", "approvals.withdraw(turn, asked, reason)", "pass"),
    ],
    "test_each_revision_is_kept_and_needs_its_own_approval": [
        (f"{CORE}/review.py", "digest not in (None, document.digest)", "False"),
    ],
    "test_a_rollback_is_of_the_approved_templates": [
        (CHANGES, "require_same_object(history.workload, change.uid)", "pass"),
        (CHANGES, "target is not current:", "False:"),
        (CHANGES, 'history.find(change.to_revision or "")', "history.revisions[-1]"),
        (CHANGES, "target.release.version != change.to_version", "False"),
        (CHANGES, "\n    if change.pin not in (None, pin):", "\n    if False:"),
        (CHANGES, "self._targets.write_denial(change.component, namespaces.current(), home)", "0"),
        (f"{KUBERNETES}/writing.py", 'change.attempt < done["attempt"]', "False"),
        (f"{KUBERNETES}/writing.py", '"/metadata/resourceVersion": raw[', '"/x": raw['),
    ],
    "test_scaling_and_restarting_start_from_what_was_approved": [
        (CHANGES, "_require_revision(history, change)\n            if shortage", "if shortage"),
        (CHANGES, "_require_revision(history, change)\n    _require_rollout", "_require_rollout"),
        (CHANGES, "replicas != change.expected_replicas", "False"),
        (CHANGES, " or _uid(scaler) != bounds.uid", ""),
        (CHANGES, "now != (bounds.least, bounds.most)", "False"),
    ],
    "test_a_node_and_a_pod_are_the_approved_ones": [
        (CHANGES, "require_same_object(raw, change.uid)", "pass"),
        (CHANGES, " or _uid(pod) != uid", ""),
        (CHANGES, "if _uid(workload) not in", "if False and 0 not in"),
    ],
    "test_an_undo_is_of_the_approved_content": [
        (CHANGES, "change.change and change.pin is None", "False"),
        (CHANGES, "local != component or ", ""),
        (CHANGES, "undoing.obstacle(entry)", "None"),
        (CHANGES, "_place(form) != _place(outline(entry))", "False"),
        (CHANGES, "require_same_object(live, change.uid)", "pass"),
        (CHANGES, "(api.server, api.authority) != ", "None is "),
        (CHANGES, "undoing.revision_of(live, entry) != change.expected_revision", "False"),
        (CHANGES, "[forms.before, forms.after, ", "["),
        (CHANGES, ", undoing.form_of(live, entry)]", "]"),
        (f"{KUBERNETES}/undoing.py", ' or live["metadata"]["uid"] != after["metadata"]["uid"]', ""),
    ],
}

RECHECKS = [
    *(
        (_SHOWN_BY.get(check.__name__, _EVERYTHING), CHECKS, f"    {check.__name__},\n", "")
        for check in (*checks.AUTHORITY, *checks.TARGET)
    ),
    *((test, *guard) for test, guards in _CONDITIONS.items() for guard in guards),
]
