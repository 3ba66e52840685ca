//! Finds where the history may be cut. A cut is the index of the first entry after it.

use dsh_sdk::compaction::Entry;
use std::collections::BTreeMap;

pub fn tokens(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.tokens).sum()
}

/// Returns, in order, every cut that leaves each call on the same side as its result.
pub fn safe(entries: &[Entry]) -> Vec<usize> {
    // For each entry, the last entry that it must stay with. Some servers reuse ids, so a result belongs to the latest
    // call with its id.
    let mut bound_to: Vec<usize> = (0..entries.len()).collect();
    let mut unanswered = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Some(caller) = entry.answers.as_ref().and_then(|call| unanswered.remove(call)) {
            bound_to[caller] = index;
        }
        unanswered.extend(entry.calls.iter().map(|call| (call, index)));
    }
    // If only results follow an unanswered call, its result may still arrive.
    let newest = entries.iter().rposition(|entry| entry.answers.is_none());
    if let Some(caller) = newest.filter(|newest| unanswered.values().any(|caller| caller == newest)) {
        bound_to[caller] = entries.len();
    }
    let mut reach = 0;
    let ends = bound_to.into_iter().enumerate().filter_map(|(index, last)| {
        reach = reach.max(last);
        (reach == index).then_some(index + 1)
    });
    [0].into_iter().chain(ends).collect()
}

/// Returns the start of the longest suffix that has at most `budget` tokens.
pub fn tail(entries: &[Entry], budget: u64) -> usize {
    let mut kept = 0;
    let last_left_out = entries.iter().rposition(|entry| {
        kept += entry.tokens;
        kept > budget
    });
    last_left_out.map_or(0, |index| index + 1)
}

/// Returns the safe cut that keeps the most within `budget`. The newest message is always kept, with the entries that
/// it must stay with.
pub fn keeping_within(entries: &[Entry], budget: u64) -> usize {
    let newest = entries.iter().rposition(|entry| entry.tokens > 0).unwrap_or(0);
    let cuts: Vec<usize> = safe(entries).into_iter().filter(|cut| *cut <= newest).collect();
    let earliest = tail(entries, budget);
    cuts.iter().find(|cut| **cut >= earliest).or(cuts.last()).copied().unwrap_or(0)
}

/// Returns the safe cut that also gives up the newest results. A prompt that the model has not seen yet is still kept.
pub fn last_resort(entries: &[Entry]) -> usize {
    let after_results = entries.iter().rposition(|entry| entry.answers.is_some()).map_or(0, |index| index + 1);
    let cut = safe(entries).into_iter().find(|cut| *cut >= after_results);
    cut.unwrap_or(0).max(keeping_within(entries, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn entry(tokens: u64, calls: &[String], answers: Option<&String>) -> Entry {
        Entry { seq: 0, tokens, calls: calls.into(), answers: answers.cloned(), extra: None }
    }

    /// A step's call ids in the order of their results, the sizes to use, and where a stray message comes, if any.
    type Step = (Vec<String>, Vec<u64>, usize);

    fn step() -> impl Strategy<Value = Step> {
        let ids = (0..4).prop_map(|count| Vec::from_iter((0..count).map(|id| format!("call_{id}")))).prop_shuffle();
        (ids, prop::collection::vec(1..500u64, 5), 0..8usize)
    }

    /// Builds the entries, and pairs the index of each call's entry with that of its result.
    fn history(steps: &[Step]) -> (Vec<Entry>, Vec<(usize, usize)>) {
        let (mut entries, mut pairs) = (Vec::new(), Vec::new());
        for (ids, sizes, stray) in steps {
            let caller = entries.len();
            entries.push(entry(sizes[4], ids, None));
            for (index, id) in ids.iter().enumerate() {
                entries.extend((index == *stray).then(|| entry(9, &[], None)));
                pairs.push((caller, entries.len()));
                entries.push(entry(sizes[index], &[], Some(id)));
            }
        }
        (entries, pairs)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_cut_separates_a_call_from_its_result(steps in prop::collection::vec(step(), 1..20), budget in 0..4000u64) {
            let (entries, pairs) = history(&steps);
            let is_safe = |cut: &usize| !pairs.iter().any(|(call, result)| call < cut && cut <= result);
            let cuts: Vec<usize> = (0..=entries.len()).filter(is_safe).collect();
            prop_assert_eq!(&safe(&entries), &cuts);

            let cut = keeping_within(&entries, budget);
            prop_assert!(is_safe(&cut) && cut < entries.len());
            prop_assert!(tokens(&entries[cut..]) <= budget || cut == cuts[cuts.len() - 2]);
            prop_assert!(cuts.iter().all(|other| *other >= cut || tokens(&entries[*other..]) > budget));
            prop_assert!(is_safe(&last_resort(&entries)) && last_resort(&entries) >= cut);
        }
    }

    #[test]
    fn a_call_that_is_still_running_stays_but_one_that_was_abandoned_does_not() {
        let ids = ["a".to_string(), "b".to_string()];
        let mut entries = vec![entry(5, &[], None), entry(5, &ids, None), entry(5, &[], Some(&ids[0]))];
        assert_eq!((safe(&entries), last_resort(&entries)), (vec![0, 1], 1));
        entries.push(entry(5, &[], None));
        assert_eq!((safe(&entries), last_resort(&entries)), (vec![0, 1, 3, 4], 3));
    }
}
