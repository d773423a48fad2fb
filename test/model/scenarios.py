"""What model_test.py searches.  The models say what their settings and safeguards mean."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Scenario:
    name: str
    model: str
    settings: dict[str, int]
    without: tuple[str, ...] = ()
    violates: str | None = None


def encoded(settings: dict[str, int | str]) -> dict[str, int]:
    """A string is a set of nodes, or of transactions."""
    return {
        key: sum(1 << int(digit) for digit in value) if isinstance(value, str) else value
        for key, value in settings.items()
    }


def cluster(name: str, p: str, writers: str = "", etcd: int = 1, **more: int | str) -> Scenario:
    settings: dict[str, int | str] = more | {"p_written": p, "writers": writers, "etcd": etcd}
    return Scenario(name, "cluster", encoded(settings))


def snapshot(name: str, cut: str, takers: str, **more: int | str) -> Scenario:
    settings: dict[str, int | str] = {"cut": cut, "takers": takers, "follower": 2, "jumps": 1}
    return Scenario(f"snapshot/{name}", "snapshot", encoded(settings | more))


def vote(name: str, *reads: str, **more: int | str) -> Scenario:
    """Each transaction has a string of those whose rows it reads."""
    settings = more | {f"reads_{reader}": writers for reader, writers in enumerate(reads)}
    return Scenario(f"vote/{name}", "vote", encoded(settings))


def fences(name: str, **settings: int) -> Scenario:
    return Scenario(f"fences/{name}", "fences", settings)


def foreign_key(name: str, **settings: int) -> Scenario:
    return Scenario(f"foreign-key/{name}", "foreign_key", settings)


def locks(name: str, **settings: int) -> Scenario:
    return Scenario(f"locks/{name}", "locks", settings)


QUICK = [
    cluster("commit/pair", "01", "012", fences=1),
    cluster("commit/sole", "0", "012", q_written="12", fences=1),
    cluster("commit/all-2", "012", "0", fences=2),
    cluster("move/copy", "01", "012", target="012", moves=1, fences=1),
    cluster("move/drop", "01", "0", p_syncing="1", target="0", moves=1, fences=1),
    cluster("return/all", "012", "0", fences=1, rejoins=1),
    cluster("return/sole", "01", "0", q_written="2", fences=1, rejoins=1),
    cluster("sequence/return", "012", grants=2, fences=1, rejoins=1),
    fences("etcd", etcd=1, fences=1, lease=1),
    fences("majority", fences=1, lease=1),
    fences("sides-etcd", etcd=1, fences=4),
    fences("sides-majority", fences=4),
    foreign_key("lost-lock"),
    foreign_key("prepared-lock", lock_is_prepared=1),
    foreign_key("failover", lock_is_prepared=1, fails_over=1),
    locks("advisory", advisory=1),
    locks("row"),
    snapshot("lone", "01", "01", y_nodes="0", z_nodes="1"),
    snapshot("after-branches", "01", "01", branches="01", z_nodes="01"),
    snapshot("before-branches", "01", "0", branches="01", y_nodes="01", follower=0),
    snapshot("three-branches", "012", "2", branches="012"),
    snapshot("recovery", "01", "01", branches="01", recovers=1),
    snapshot("recovery-outside", "12", "1", branches="01", z_nodes="2", recovers=1),
    vote("skew", "1", "0", wide="01"),
    vote("chain", "1", "2", wide="012"),
    vote("ring", "1", "2", "0", wide="012"),
    vote("reader", "12", "2"),
    vote("read-only", "12", "2", read_only="0"),
    vote("deferrable", "12", "2", read_only="0", deferrable=1),
]

FULL = [
    cluster("commit/pair-2", "01", "012", fences=2),
    cluster("commit/sole-2", "01", "012", q_written="2", fences=2),
    cluster("commit/two-pairs-2", "01", "012", q_written="12", fences=2),
    cluster("commit/majority-2", "012", "012", etcd=0, fences=2),
    cluster("move/copy-2", "01", "012", target="012", moves=1, fences=2),
    cluster("move/copy-sole-2", "0", "0", q_written="12", target="01", moves=1, fences=2),
    cluster("move/drop-2", "012", "1", p_syncing="2", target="01", moves=1, fences=2),
    cluster("move/drop-stale-2", "01", "0", q_written="12", target="0", moves=1, fences=2),
    cluster("move/majority-2", "01", "012", etcd=0, target="012", moves=1, fences=2),
    cluster("move/whole", "01", "012", target="12", moves=4, fences=1),
    cluster("return/all-2", "012", "012", fences=2, rejoins=1),
    cluster("return/pair-2", "01", "0", fences=2, rejoins=1),
    cluster("return/pair-3", "02", "2", fences=3, rejoins=1),
    cluster("return/sole-2", "01", "0", q_written="2", fences=2, rejoins=1),
    cluster("return/late-pair-3", "12", "2", fences=3, rejoins=1),
    cluster("return/remote-2", "12", "0", fences=2, rejoins=1),
    cluster("return/majority-2", "012", "012", etcd=0, fences=2, rejoins=1),
    cluster("return/refill", "01", "012", target="01", moves=2, fences=1, rejoins=1),
    cluster("return/refill-2", "01", "0", target="01", moves=1, fences=2, rejoins=1),
    cluster("sequence/two-down-2", "012", grants=2, fences=2),
    cluster("sequence/return-2", "012", grants=1, fences=2, rejoins=1),
    cluster("sequence/majority-2", "012", etcd=0, grants=2, fences=2),
    fences("etcd-2", etcd=1, fences=2, lease=2),
    fences("majority-2", fences=2, lease=2),
    fences("return-2", etcd=1, fences=2, lease=1, returning=1),
    snapshot("all", "01", "0", branches="01", y_nodes="01", z_nodes="01"),
    snapshot("two-jumps", "01", "012", branches="01", z_nodes="01", jumps=2),
    snapshot("recovery-three", "12", "02", branches="012", z_nodes="2", recovers=1),
    vote("reader-wide", "12", "2", wide="012"),
    vote("read-only-wide", "12", "2", read_only="0", wide="12"),
    vote("deferrable-wide", "12", "2", read_only="0", deferrable=1, wide="12"),
    vote("skew-and-third", "12", "02", wide="012", survives=1),
    vote("all-pairs", "12", "02", "01", wide="012", survives=1),
    vote("four", "1", "2", "", "02", wide="0"),
]


def mutant(scenario: str, safeguard: str, violates: str, **changes: int | str) -> Scenario:
    """The changes to the scenario's settings only make Spin find the violation sooner."""
    [whole] = [each for each in QUICK + FULL if each.name == scenario]
    name = f"mutant/{whole.model}/{safeguard}"
    settings = whole.settings | encoded(changes)
    return replace(whole, name=name, settings=settings, without=(safeguard,), violates=violates)


MUTANTS = [
    # The faults of 0.1.0.
    mutant("move/drop", "write_awaits_placement", "acknowledged_stays"),
    mutant("commit/pair", "readers_await_final", "seen_stays"),
    mutant("commit/all-2", "client_waits", "no_stale_read"),
    mutant("commit/all-2", "writers_are_written_off", "survivor_goes_on"),
    mutant("sequence/two-down-2", "all_raise_marks", "no_value_twice"),
    # Commit and recovery.
    mutant("commit/all-2", "refuses_fenced", "all_or_none"),
    mutant("commit/pair", "restart_makes_final", "seen_stays"),
    mutant("commit/sole", "sole_copy_is_exposed", "seen_is_not_missed"),
    mutant("commit/pair", "notice_is_awaited", "seen_is_not_missed"),
    mutant("commit/majority-2", "silent_may_have_notes", "seen_is_not_missed"),
    mutant("commit/pair", "only_heeded_count", "all_or_none"),
    mutant("commit/sole", "sole_copy_is_heeded", "all_or_none"),
    mutant("commit/sole-2", "last_holders_are_kept", "all_or_none"),
    mutant("commit/pair-2", "write_off_is_final", "all_or_none"),
    mutant("commit/pair", "owner_is_evicted", "all_or_none"),
    mutant("commit/pair", "witnesses_are_asked", "seen_stays"),
    mutant("commit/pair", "witness_has_given_up", "all_or_none"),
    mutant("commit/pair-2", "witness_has_recorded", "all_or_none"),
    mutant("commit/pair", "notes_are_heeded", "seen_stays"),
    mutant("commit/all-2", "all_need_notes", "seen_stays"),
    mutant("commit/pair", "note_needs_same_view", "all_or_none"),
    mutant("commit/pair-2", "cleaning_needs_open_term", "all_or_none"),
    # Moves.
    mutant("move/copy", "move_pauses_writers", "acknowledged_stays"),
    mutant("move/copy", "copy_awaits_prepared", "acknowledged_stays"),
    mutant("move/copy", "copy_awaits_final", "all_or_none"),
    mutant("move/drop-stale-2", "drop_awaits_branches", "all_or_none"),
    mutant("move/drop-stale-2", "barrier", "all_or_none"),
    # Coming back.
    mutant("return/pair-2", "write_ends_with_term", "acknowledged_stays"),
    mutant("return/all", "old_notes_are_ignored", "all_or_none"),
    mutant("return/sole-2", "notes_are_locked", "no_stale_read"),
    mutant("return/all", "notes_are_handed_over", "all_or_none"),
    mutant("return/all", "old_records_are_dropped", "all_or_none"),
    mutant("return/sole", "sole_records_are_kept", "seen_is_not_missed"),
    mutant("return/all", "coordinator_keeps_out", "all_or_none"),
    mutant("return/sole", "noted_branch_keeps_out", "no_stale_read"),
    mutant("return/majority-2", "branches_are_examined", "seen_stays"),
    mutant("return/late-pair-3", "returning_goes_last", "acknowledged_stays"),
    mutant("return/late-pair-3", "notes_await_changes", "no_stale_read"),
    mutant("return/pair-3", "rollback_needs_a_member", "seen_stays"),
    mutant("return/pair-3", "returning_awaits_fences", "no_stale_read", writers="012"),
    mutant("return/pair-3", "own_fence_comes_first", "no_stale_read"),
    mutant("return/majority-2", "fenced_node_keeps_promises", "no_stale_read"),
    mutant("commit/majority-2", "majority_is_left", "seen_stays"),
    # Sequences.
    mutant("sequence/return", "grant_needs_same_view", "marks_are_past"),
    mutant("sequence/return", "returning_gets_mark", "marks_are_past"),
    # The right to serve.
    mutant("fences/majority", "right_runs_out", "stops_before_failover"),
    mutant("fences/majority", "right_counts_from_start", "stops_before_failover"),
    mutant("fences/etcd", "term_is_read_after_renewal", "stops_before_failover"),
    mutant("fences/etcd", "lease_is_awaited", "stops_before_failover"),
    mutant("fences/sides-etcd", "fenced_key_needs_open_term", "one_side_goes_on"),
    mutant("fences/majority", "promise_is_awaited", "stops_before_failover"),
    mutant("fences/majority", "promise_needs_open_term", "stops_before_failover"),
    mutant("fences/majority", "restart_awaits_promises", "stops_before_failover"),
    mutant("fences/return-2", "new_term_awaits_promises", "stops_before_failover"),
    mutant("fences/etcd-2", "all_promise_with_etcd", "stops_before_failover"),
    mutant("fences/majority-2", "majority_is_left", "stops_before_failover"),
    mutant("fences/majority", "all_have_recorded", "stops_before_failover"),
    # Foreign keys.
    mutant("foreign-key/lost-lock", "parent_is_flushed", "no_orphan"),
    mutant("foreign-key/lost-lock", "lock_is_confirmed", "no_orphan"),
    mutant("foreign-key/lost-lock", "committing_comes_first", "no_orphan"),
    mutant("foreign-key/prepared-lock", "remover_awaits_writers", "no_orphan"),
    mutant("foreign-key/failover", "backup_awaits_branches", "no_orphan"),
    mutant("foreign-key/failover", "barrier", "no_orphan"),
    # Locks.
    mutant("locks/advisory", "claim_comes_first", "one_holder"),
    mutant("locks/advisory", "holders_end", "one_holder"),
    mutant("locks/advisory", "commit_is_locked", "sees_last_holder"),
    mutant("locks/row", "row_lock_is_prepared", "one_holder"),
    mutant("locks/row", "row_lock_goes_last", "sees_last_holder"),
    mutant("locks/row", "decision_excludes_failover", "one_holder"),
    # Commit times and cuts.
    mutant("snapshot/lone", "messages_carry_clock", "cut_is_closed"),
    mutant("snapshot/lone", "clock_times_visible", "cut_is_closed"),
    mutant("snapshot/after-branches", "time_is_the_latest", "cut_is_atomic"),
    mutant("snapshot/after-branches", "lone_reader_awaits_final", "cut_is_closed"),
    mutant("snapshot/after-branches", "first_round_raises_clock", "cut_is_atomic"),
    mutant("snapshot/lone", "exact_needs_no_later", "cut_is_closed"),
    mutant("snapshot/after-branches", "exact_needs_no_obstacle", "cut_is_atomic"),
    mutant("snapshot/after-branches", "floor_is_awaited", "cut_is_atomic"),
    mutant("snapshot/after-branches", "replies_raise_time", "cut_is_atomic"),
    mutant("snapshot/lone", "second_round_raises_clock", "cut_has_one_time"),
    mutant("snapshot/after-branches", "second_round_awaits", "cut_is_atomic"),
    mutant("snapshot/lone", "later_are_hidden", "cut_has_one_time"),
    mutant("snapshot/before-branches", "exposed_are_hidden", "cut_is_atomic"),
    mutant("snapshot/recovery", "overdue_is_awaited", "cut_is_current"),
    mutant("snapshot/recovery", "recovery_voids_cut", "cut_is_atomic"),
    mutant("snapshot/recovery-outside", "slow_cut_is_void", "cut_is_closed"),
    # The vote.  The first leaves PostgreSQL's checks on each node, and two-phase commit.
    mutant("vote/skew", "writers_vote", "no_cycle"),
    mutant("vote/skew", "read_nodes_vote", "no_cycle"),
    mutant("vote/skew", "vote_counts_at_once", "no_cycle"),
    mutant("vote/four", "strictness_spreads", "no_cycle"),
    mutant("vote/four", "pivot_fails_vote", "no_cycle"),
    mutant("vote/skew", "pivot_fails_confirmation", "no_cycle"),
    mutant("vote/ring", "confirmation_marks", "no_cycle"),
    mutant("vote/ring", "mark_outlasts_commit", "no_cycle"),
    mutant("vote/skew", "reader_is_awaited", "no_cycle"),
    mutant("vote/ring", "reader_is_final", "no_cycle"),
    mutant("vote/ring", "commit_is_recorded_at_once", "no_cycle"),
    mutant("vote/reader", "readers_commit", "no_cycle"),
    mutant("vote/skew", "begins_everywhere", "no_cycle"),
    mutant("vote/skew", "floor_is_final", "no_cycle"),
    mutant("vote/reader", "snapshot_number_is_raised", "no_cycle"),
    mutant("vote/read-only", "snapshot_number_is_normal", "no_cycle"),
    mutant("vote/deferrable", "deferrable_waits", "no_cycle"),
    # This pivot is in no cycle: its reader is overtaken, and so can have no conflict in.
    mutant("vote/chain", "writer_is_awaited", "no_pivot"),
]
