use driftscope_model::Value;
use driftscope_testkit::{any_value, seeded};
use proptest::prelude::*;

use super::Verdict::{self, *};

fn reordered(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().rev().map(reordered).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), reordered(value)))
            .collect::<driftscope_model::Map>()
            .into(),
        other => other.clone(),
    }
}

#[test]
fn the_table_of_three_values() {
    let verdict = |[config, state, reality]: [&str; 3]| {
        Verdict::of(Some(&config.into()), &state.into(), &reality.into())
    };
    let rows = [
        ["A", "A", "A"],
        ["A", "A", "B"],
        ["B", "A", "A"],
        ["B", "A", "B"],
        ["A", "B", "C"],
    ];
    assert_eq!(
        rows.map(verdict),
        [InSync, ChangedInAws, NotApplied, StaleState, Conflict]
    );
    assert_eq!(Verdict::of(None, &"A".into(), &"B".into()), ChangedInAws);
}

proptest! {
    #![proptest_config(seeded(1000))]
    #[test]
    fn the_order_of_members_is_no_drift(value in any_value().prop_filter("known", |value| !value.has_unknown())) {
        prop_assert_eq!(Verdict::of(Some(&value), &reordered(&value), &value), InSync);
    }

    #[test]
    fn no_config_hides_a_difference_between_state_and_reality(config in any_value(), state in any_value(), live in any_value()) {
        prop_assert_eq!(state.same(&live), live.same(&state));
        prop_assert!(state.same(&live) || Verdict::of(Some(&config), &state, &live).is_difference());
    }

    #[test]
    fn an_unknown_config_is_no_drift(state in any_value().prop_filter("known", |value| !value.has_unknown())) {
        prop_assert_eq!(Verdict::of(Some(&vec![Value::unknown("x")].into()), &state, &state), InSync);
    }
}
