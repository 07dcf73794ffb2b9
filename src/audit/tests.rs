//! Checks the audit against the definitions of its figures, on outcomes that no algorithm would
//! give.

use rand::RngExt;

use super::*;
use crate::model::{Micros, Quota};
use crate::testing::{brute_peak, cases, one_of, requests, small_quota};
use crate::trace::{Budget, KeyTable, Requests};

/// A request's time and cost, and its wait if it was served.
type Row = (Micros, u64, Option<Micros>);

fn audited(quota: Quota, weighted: bool, keys: &[(usize, &Vec<Row>)]) -> Audit {
    let grid = Grid {
        start: Micros::ZERO,
        end: Micros(1),
        width: quota.window,
    };
    let mut audit = Audit::new(
        quota,
        Detail::Full(grid),
        &Overflow::within(Budget::default(), 1),
    );
    let mut scratch = Scratch::default();
    for (number, rows) in keys {
        let (times, costs): (Vec<_>, Vec<_>) =
            rows.iter().map(|&(time, cost, _)| (time, cost)).unzip();
        let name = number.to_string();
        let requests = Requests {
            times: &times,
            costs: weighted.then_some(&costs),
        };
        let fate = |index: usize, time, _| rows[index].2.map(|wait| Served::after(time, wait));
        audit.add_key(|| name.as_bytes(), requests, &mut scratch, fate);
    }
    audit
}

/// The same audit, with all the keys' requests given in time order.
fn audited_in_pieces(quota: Quota, keys: &[Vec<Row>]) -> Audit {
    let mut running = RunningAudit::new(audited(quota, true, &[]));
    let mut names = KeyTable::default();
    let mut all = Vec::new();
    for (number, rows) in keys.iter().enumerate() {
        let key = names.intern(number.to_string().as_bytes());
        all.extend(rows.iter().map(|&row| (key, row)));
    }
    all.sort_by_key(|&(_, (time, ..))| time);
    for (key, (time, cost, wait)) in all {
        running.forget_idle_keys(time);
        running.add(key, time, cost, wait.map(|wait| Served::after(time, wait)));
    }
    running.finish(&names).0
}

fn served(rows: &[Row]) -> Vec<(Micros, u64)> {
    let mut served: Vec<_> = rows
        .iter()
        .filter_map(|&(time, cost, wait)| Some((time + wait?, cost)))
        .collect();
    served.sort_by_key(|&(time, _)| time);
    served
}

fn has_room(before: &[(Micros, u64)], (now, cost): (Micros, u64), quota: &Quota) -> bool {
    let inside = before
        .iter()
        .filter(|&&(time, _)| time + quota.window > now);
    inside.map(|(_, cost)| cost).sum::<u64>() + cost <= quota.limit
}

fn leaked(rows: &[Row], quota: &Quota) -> u64 {
    let mut passed = Vec::new();
    for request in served(rows) {
        if has_room(&passed, request, quota) {
            passed.push(request);
        }
    }
    (served(rows).len() - passed.len()) as u64
}

fn wrongly_rejected(rows: &[Row], quota: &Quota) -> u64 {
    let mut accepted = Vec::new();
    let mut wrongly = 0;
    for &(time, cost, wait) in rows {
        wrongly += u64::from(wait.is_none() && has_room(&accepted, (time, cost), quota));
        accepted.extend(wait.map(|_| (time, cost)));
    }
    wrongly
}

fn queue_depth(rows: &[Row]) -> u64 {
    let waiting = |index: usize| {
        let still_queued =
            |&&(time, _, wait): &&Row| wait.is_some_and(|wait| time + wait > rows[index].0);
        rows[..=index].iter().filter(still_queued).count() as u64
    };
    (0..rows.len()).map(waiting).max().unwrap_or(0)
}

#[test]
fn the_audit_equals_brute_force_however_the_keys_are_split() {
    for (case, mut random) in cases(400) {
        let quota = small_quota(&mut random);
        let weighted = case % 2 == 0;
        let queues = case % 3 == 0;
        let key = |_| {
            let share = one_of(&mut random, &[0.1, 0.6, 1.0]);
            let rows = requests(&mut random, &quota, weighted)
                .into_iter()
                .map(|(time, cost)| {
                    let wait = if queues && cost > 0 {
                        Micros(random.random_range(0..2 * quota.window.0))
                    } else {
                        Micros::ZERO
                    };
                    (
                        time,
                        cost,
                        (cost == 0 || random.random_bool(share)).then_some(wait),
                    )
                });
            rows.collect()
        };
        let keys: Vec<Vec<Row>> = (0..4).map(key).collect();
        let numbered: Vec<_> = keys.iter().enumerate().collect();
        let mut merged = audited(quota, weighted, &numbered[2..]);
        merged.merge(audited(quota, weighted, &numbered[..2]));
        let whole = audited(quota, weighted, &numbered);
        // A rule's own keys have no figure for their queues.
        let mut in_pieces = audited_in_pieces(quota, &keys);
        in_pieces.queue_depth = whole.queue_depth;
        for other in [&merged, &in_pieces] {
            assert_eq!(
                (&other.worst.key, other.worst.start),
                (&whole.worst.key, whole.worst.start),
                "case {case}"
            );
        }

        let sum =
            |figure: &dyn Fn(&[Row]) -> u64| keys.iter().map(|rows| figure(rows)).sum::<u64>();
        let most =
            |figure: &dyn Fn(&[Row]) -> u64| keys.iter().map(|rows| figure(rows)).max().unwrap();
        let rejected = |rows: &[Row]| (rows.len() - served(rows).len()) as u64;
        let expected = [
            sum(&|rows| served(rows).len() as u64),
            sum(&rejected),
            sum(&|rows| rejected(rows).min(1)),
            sum(&|rows| leaked(rows, &quota)),
            sum(&|rows| wrongly_rejected(rows, &quota)),
            most(&|rows| brute_peak(&served(rows), quota.window)),
            most(&|rows| {
                rows.iter()
                    .filter_map(|row| row.2)
                    .max()
                    .unwrap_or(Micros::ZERO)
                    .0
            }),
            most(&queue_depth),
        ];
        for audit in [whole, merged, in_pieces] {
            let Audit {
                accepted,
                rejected,
                keys_throttled,
                leaked,
                wrongly_rejected,
                ..
            } = audit;
            let found = [
                accepted,
                rejected,
                keys_throttled,
                leaked,
                wrongly_rejected,
                audit.worst.peak,
            ];
            assert_eq!(
                [&found[..], &[audit.max_delay.0, audit.queue_depth]].concat(),
                expected,
                "case {case}"
            );
            for at in &audit.burst_profile {
                assert_eq!(
                    at.peak,
                    most(&|rows| brute_peak(&served(rows), at.span_us)),
                    "case {case}"
                );
            }
        }
    }
}

#[test]
fn a_gauge_finds_the_fullest_of_its_instants() {
    for (case, mut random) in cases(200) {
        let scale = one_of(&mut random, &[50, 1_000_000]);
        let mut times: Vec<Micros> = (0..40)
            .map(|_| Micros(random.random_range(0..scale)))
            .collect();
        times.sort_unstable();
        times.dedup();
        let instants = Instants::new(&times);
        let stretch = |_| {
            let from = one_of(&mut random, &times) + Micros(random.random_range(0..2));
            from..from + Micros(random.random_range(0..scale))
        };
        let stretches: Vec<_> = (0..30).map(stretch).collect();
        let mut gauge = Gauge::new(&instants);
        stretches
            .iter()
            .for_each(|stretch| gauge.hold(stretch.start, stretch.end, 1));
        let level = |time| {
            stretches
                .iter()
                .filter(|stretch| stretch.contains(time))
                .count() as u64
        };
        assert_eq!(
            Some(gauge.fullest().0),
            times.iter().map(level).max(),
            "case {case}"
        );
    }
}

#[test]
fn a_list_on_disk_ranks_and_pairs_up_as_one_in_memory_does() {
    for (case, mut random) in cases(30) {
        let mut overflow = Overflow::within(Budget::default(), 1);
        overflow.bytes_in_memory = one_of(&mut random, &[1, 2000, 1 << 20]);
        let [one, other] = [(); 2].map(|()| {
            let entry = |number: u64| {
                let key = number.to_string().into_bytes().into();
                let entry = Throttled {
                    key,
                    offered: number,
                    rejected: random.random_range(1..5),
                    peak: 2,
                    first_refusal: Micros(3),
                };
                random.random_bool(0.7).then_some(entry)
            };
            let mut entries: Vec<Throttled> = (0..300).filter_map(entry).collect();
            let mut halves = [(); 2].map(|()| ThrottledList::new(&overflow));
            entries
                .iter()
                .for_each(|entry| halves[entry.offered as usize % 2].push(entry.clone()));
            let [mut list, half] = halves;
            list.append(half);
            list.finish().unwrap();
            entries.sort_by_key(|entry| (std::cmp::Reverse(entry.rejected), entry.key.clone()));
            (list, entries)
        });
        let all = |list: &ThrottledList| list.iter().map(Result::unwrap).collect::<Vec<_>>();
        assert!(
            all(&one.0) == one.1 && one.0.count() == one.1.len() as u64,
            "case {case}"
        );
        assert_eq!(one.0.top(), &one.1[..100], "case {case}");
        let mut sides = [Vec::new(), Vec::new()];
        let paired = one.0.pair_up(&other.0, |[ours, theirs]| {
            let key = &ours.as_ref().or(theirs.as_ref()).unwrap().key;
            let entry_in =
                |list: &[Throttled]| list.iter().find(|entry| entry.key == *key).cloned();
            assert_eq!([&ours, &theirs], [&entry_in(&one.1), &entry_in(&other.1)]);
            sides[0].extend(ours);
            sides[1].extend(theirs);
        });
        paired.unwrap();
        assert_eq!(
            sides.map(|side| side.len()),
            [one.1.len(), other.1.len()],
            "case {case}"
        );
    }
}
