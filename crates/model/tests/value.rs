use driftscope_testkit::{any_value, json, seeded};
use proptest::prelude::*;

#[test]
fn spelling_is_no_difference_but_content_is() {
    assert!(
        json(r#"{"a": ["x", "y"], "b": "30", "c": null}"#)
            .same(&json(r#"{"a": ["y", "x"], "b": 30, "c": []}"#))
    );
    assert!(!json(r#"["x"]"#).same(&json(r#"["x", "y"]"#)));
    assert!(!json(r#""1.10""#).same(&json(r#""1.1""#)));
}

proptest! {
    #![proptest_config(seeded(300))]
    #[test]
    fn values_survive_storage(value in any_value()) {
        prop_assert_eq!(json(&serde_json::to_string(&value).unwrap()), value);
    }
}
