/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Bugs that the simulation must find. Each is
 *
 *   BUG(name, the profile to run, the invariant that it breaks, file, text, replacement)
 *
 * The build replaces the text, which must occur once, in a copy of the file. In the replacement,
 * PLANTED is true while that bug is being tested.
 */

BUG(epoch_ignores_promises, PARTITIONS, UNIQUE_EPOCH, "kmod/named/reconfig.c",
    "query->promised) + 1", "PLANTED ? 0 : query->promised) + 1")

BUG(minority_is_a_quorum, PARTITIONS, LINEAGE, "kmod/named/query.c",
    "return 2 * query->nr_silent <", "return PLANTED || 2 * query->nr_silent <")

BUG(witnesses_forget, PARTITIONS, LINEAGE, "kmod/named/reconfig.c",
    "query->witnessed = query->nr_silent || query->nr_refusing",
    "query->witnessed = !PLANTED && (query->nr_silent || query->nr_refusing)")

BUG(stale_parts_keep_extents, PARTITIONS, LINEAGE, "kmod/donor/named/freeze.c",
    "if (new->flags & OCM_PART_STALE)", "if (!PLANTED && new->flags & OCM_PART_STALE)")

BUG(creation_reserves_no_name, MESSAGES, UNIQUE_NAME, "kmod/donor/named/table.c",
    "} else if (part->state.flags & OCM_PART_NEW &&",
    "} else if (!PLANTED && part->state.flags & OCM_PART_NEW &&")

BUG(minority_frees_a_name, OUTAGES, UNIQUE_NAME, "kmod/named/lookup.c",
    "return ocm_query_has_quorum(query)", "return (PLANTED || ocm_query_has_quorum(query))")

BUG(freeze_does_not_wait, MESSAGES, FENCING, "kmod/donor/named/part.c",
    "nr_active += user->active", "nr_active += !PLANTED && user->active")

BUG(fencing_leaves_keys, LATE_WRITE, FENCING, "kmod/donor/named/freeze.c",
    "ocm_user_revoke(user);", "if (!PLANTED) ocm_user_revoke(user);")

BUG(any_node_may_write, MESSAGES, ONE_WRITER, "kmod/donor/named/serve.c",
    "if (write && part->label.copies > 1", "if (!PLANTED && write && part->label.copies > 1")

BUG(repair_copies_nothing, MESSAGES, DURABILITY, "kmod/named/repair.c",
    "= ocm_copy_loan(", "= PLANTED ? 0 : ocm_copy_loan(")

BUG(loss_is_not_recorded, RESTARTS, DURABILITY, "kmod/named/reconfig.c",
    "nr_lost = query->nr_missing", "nr_lost = PLANTED ? 0 : query->nr_missing")

BUG(recovery_trims_too_much, MESSAGES, NO_NEEDLESS_LOSS, "kmod/named/reconfig.c",
    "<= query->label.copies", "<= query->label.copies - PLANTED")

BUG(loss_before_a_lease, PARTITIONS, NO_NEEDLESS_LOSS, "kmod/named/reconfig.c",
    "OCM_PEER_NO_PART, ocm_lease()", "OCM_PEER_NO_PART, PLANTED ? 0 : ocm_lease()")

BUG(move_forgets_the_last_member, MESSAGES, MEMBERSHIP, "kmod/named/reconfig.c",
    "last_member = query->state.last_member", "last_member = PLANTED ? 0 : query->state.last_member")

BUG(dead_members_return, OUTAGES, MEMBERSHIP, "kmod/named/member.c",
    "0 : -ESTALE", "0 : PLANTED ? 0 : -ESTALE")

BUG(lookup_skips_the_catalogs, RESTARTS, REMEMBERED_LOSS, "kmod/named/lookup.c",
    "= ocm_catalog_find_lost(", "= PLANTED ? -ENOENT : ocm_catalog_find_lost(")

BUG(witnesses_stay, PARTITIONS, PROGRESS, "kmod/named/repair.c",
    "return witness_forget(", "return PLANTED ? 0 : witness_forget(")

/* Each of these removes a guard against a race that the simulation found. */

BUG(join_with_a_lost_handle, OUTAGES, PROGRESS, "kmod/cluster/named/part.c",
    "if (msg->handle &&", "if (!(PLANTED && msg->op == OCM_PART_JOIN) && msg->handle &&")

BUG(freeze_with_a_lost_handle, RESTART_WHILE_FROZEN, PROGRESS, "kmod/cluster/named/part.c",
    "msg->handle <=", "!(PLANTED && msg->op == OCM_PART_FREEZE) && msg->handle <=")

BUG(open_trusts_a_minority, OPEN_IN_MINORITY, UNLINK_IS_FINAL, "kmod/named/open.c",
    "if (query->stable)", "if (PLANTED || query->stable)")

BUG(recovery_passes_for_creation, ONLY_A_NEW_PART_ANSWERS, UNIQUE_EPOCH, "kmod/named/reconfig.c",
    "freeze_handle && query->state.epoch",
    "freeze_handle && (PLANTED ? query->state.committed : query->state.epoch)")

BUG(witness_forgets_an_unlinking, UNLINK_WHILE_FORGETTING, UNLINK_IS_FINAL,
    "kmod/donor/named/serve.c",
    "if (!stale && part->witnessed", "if (!PLANTED && !stale && part->witnessed")

BUG(stale_part_takes_its_witness, STALE_WITNESS, UNLINK_IS_FINAL, "kmod/donor/named/serve.c",
    "if (stale && part->state.flags", "if (!PLANTED && stale && part->state.flags")
