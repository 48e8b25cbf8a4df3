// SPDX-License-Identifier: GPL-2.0
/*
 * Decide when memory is so short that huge pages are worth watching.
 *
 * Reclaim alone is no reason: it may be finding cold memory. Page-ins alone are
 * none either: there may be room for them. A memcg, or the host, is short while
 * its reclaim takes anon memory and swapped-out memory keeps coming back.
 */
#include <linux/jiffies.h>
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>

#include "thp_watch.h"

/* Longer than the pauses of proactive reclaim, and of a guest that works in bursts. */
#define PRESSURE_LASTS	(20 * HZ)

/* This many page-ins in a second are a shortage. With readahead, that is eight faults. */
#define PAGE_IN_BATCH	64

/*
 * To watch a dense huge page costs a minor fault for each of its pages, and gains
 * nothing. One watch for this many page-ins keeps that to a few percent of what
 * the shortage costs anyway.
 */
#define PAGE_INS_PER_WATCH	(8 * HPAGE_PMD_NR)
#define MAX_CREDIT		64

static struct thp_pressure host_pressure;

static bool is_host(struct mem_cgroup *memcg)
{
	return !memcg || mem_cgroup_is_root(memcg);
}

static struct thp_pressure *pressure_of(struct mem_cgroup *target)
{
#ifdef CONFIG_MEMCG
	if (!is_host(target))
		return &target->thp_pressure;
#endif
	return &host_pressure;
}

static bool is_reclaiming(struct thp_pressure *pressure)
{
	return time_is_after_jiffies(READ_ONCE(pressure->reclaiming_until));
}

static bool is_short(struct thp_pressure *pressure)
{
	return time_is_after_jiffies(READ_ONCE(pressure->short_until));
}

/* Reclaim for @target, or for the host if that is NULL, has isolated anon memory. */
void thp_pressure_reclaim(struct mem_cgroup *target)
{
	struct thp_pressure *pressure = pressure_of(target);
	unsigned long now = jiffies;

	if (!thp_watchers_exist() || READ_ONCE(pressure->reclaiming_until) == now + PRESSURE_LASTS)
		return;

	if (!is_reclaiming(pressure)) {
		atomic_set(&pressure->page_ins, 0);
		atomic_set(&pressure->credit, 0);
		WRITE_ONCE(pressure->batch_start, now);
	}
	WRITE_ONCE(pressure->reclaiming_until, now + PRESSURE_LASTS);
}

static void count_page_ins(struct thp_pressure *pressure, unsigned int nr)
{
	unsigned long batch_start;
	unsigned int page_ins;
	bool was_short;

	page_ins = atomic_add_return_relaxed(nr, &pressure->page_ins);
	if (page_ins % PAGE_IN_BATCH >= nr)
		return;

	if (page_ins % PAGE_INS_PER_WATCH < nr)
		atomic_add_unless(&pressure->credit, 1, MAX_CREDIT);

	batch_start = xchg(&pressure->batch_start, jiffies);
	if (time_is_before_jiffies(batch_start + HZ))
		return;

	was_short = is_short(pressure);
	WRITE_ONCE(pressure->short_until, jiffies + PRESSURE_LASTS);
	thp_watchers_wake(!was_short);
}

/*
 * @folio is being read back from swap. Only the nearest target of reclaim is
 * blamed, so that a memcg which thrashes at its own limit leaves the host alone.
 */
void thp_pressure_page_in(struct folio *folio)
{
	struct mem_cgroup *memcg;

	if (!thp_watchers_exist())
		return;

	rcu_read_lock();
	memcg = folio_memcg(folio);
	while (!is_host(memcg) && !is_reclaiming(pressure_of(memcg)))
		memcg = parent_mem_cgroup(memcg);

	if (is_reclaiming(pressure_of(memcg)))
		count_page_ins(pressure_of(memcg), folio_nr_pages(folio));
	rcu_read_unlock();
}

static bool takes_from(struct mem_cgroup *target, struct mem_cgroup *memcg)
{
	return is_short(pressure_of(target)) && !mem_cgroup_below_min(target, memcg) &&
	       !mem_cgroup_below_low(target, memcg);
}

/* The nearest shortage that reclaim would relieve with the memory of @memcg, or NULL. */
static struct thp_pressure *shortage_of(struct mem_cgroup *memcg)
{
	struct mem_cgroup *target;

	if (!thp_watch_enabled())
		return NULL;

	for (target = memcg; !is_host(target); target = parent_mem_cgroup(target)) {
		if (takes_from(target, memcg))
			return pressure_of(target);
	}

	return takes_from(NULL, memcg) ? &host_pressure : NULL;
}

bool thp_pressure_is_short(struct mem_cgroup *memcg)
{
	return shortage_of(memcg);
}

/* Whether @mm has a secondary MMU, and its huge pages may be split to free memory. */
bool thp_pressure_mm_is_short(struct mm_struct *mm)
{
	struct mem_cgroup *memcg;
	bool ret;

	if (!mm_has_young_notifiers(mm))
		return false;

	memcg = get_mem_cgroup_from_mm(mm);
	ret = thp_pressure_is_short(memcg);
	mem_cgroup_put(memcg);

	return ret;
}

bool thp_pressure_has_credit(struct mem_cgroup *memcg)
{
	struct thp_pressure *pressure = shortage_of(memcg);

	return pressure && atomic_read(&pressure->credit) > 0;
}

/* Watchers that race for the last credit leave a debt. */
void thp_pressure_spend_credit(struct mem_cgroup *memcg)
{
	struct thp_pressure *pressure = shortage_of(memcg);

	if (pressure)
		atomic_dec(&pressure->credit);
}
